#!/usr/bin/python3 -B
"""Runs rdma-core's tests on the first RDMA device: urxe run -- tests/pyverbs/run.py [REGEX]"""

import argparse
import collections
import re
import sys
import tempfile
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import suite
from expectations import Expectations
from suite import Outcome, Status


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("regex", nargs="?", default="", help="run the tests whose names match")
    parser.add_argument(
        "--expect",
        nargs=2,
        metavar=("RELEASE", "PROVIDER"),
        help="hold the outcomes to what expectations.py says",
    )
    parser.add_argument("--junit", type=Path, help="write a <testsuite> to this file")
    return parser.parse_args()


def show(outcome: Outcome) -> None:
    print(f"{outcome.status.value:8}{outcome.name}  {outcome.reason}".rstrip(), flush=True)
    if outcome.status == Status.FAILED:
        print(textwrap.indent(outcome.output, "    "), end="", flush=True)


def write_junit(path: Path, name: str, outcomes: list[Outcome]) -> None:
    root = ElementTree.Element("testsuite", name=name, tests=str(len(outcomes)))
    for outcome in outcomes:
        case = ElementTree.SubElement(
            root, "testcase", classname=name, name=outcome.name, time=f"{outcome.seconds:.3f}"
        )
        if outcome.status != Status.PASSED:
            tag = "skipped" if outcome.status == Status.SKIPPED else "failure"
            ElementTree.SubElement(case, tag, message=outcome.reason)
    ElementTree.ElementTree(root).write(path)


def main() -> int:
    arguments = parse_arguments()
    expectations = Expectations(*arguments.expect) if arguments.expect else None

    outcomes = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, test in suite.load(Path(scratch)).items():
            if re.search(arguments.regex, name):
                outcome = suite.run(name, test)
                outcomes.append(expectations.judge(outcome) if expectations else outcome)
                show(outcomes[-1])
    if arguments.junit:
        write_junit(arguments.junit, " ".join(["pyverbs", *(arguments.expect or [])]), outcomes)

    faults = [f"{each.name}: {each.reason}" for each in outcomes if each.status == Status.FAILED]
    if not outcomes:
        faults.append("no test matches")
    if expectations and not arguments.regex:
        faults += expectations.shortfalls(outcomes)
    counts = collections.Counter(outcome.status for outcome in outcomes)
    print("", *faults, sep="\n")
    print(", ".join(f"{counts[status]} {status.name.lower()}" for status in Status))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
