"""Loads rdma-core's tests from Debian's package, and runs each in a process of its own."""

import contextlib
import dataclasses
import enum
import faulthandler
import gc
import gzip
import importlib
import multiprocessing
import os
import signal
import sys
import tempfile
import time
import unittest
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

PACKAGED = Path("/usr/share/doc/rdma-core/tests")
PATIENCE_SECONDS = 40


class Status(enum.Enum):
    PASSED = "ok"
    SKIPPED = "skipped"
    FAILED = "FAILED"


@dataclasses.dataclass(frozen=True)
class Outcome:
    name: str
    status: Status
    reason: str = ""
    output: str = ""
    seconds: float = 0


def unpack(directory: Path) -> None:
    """Debian compresses the larger files."""
    directory.mkdir()
    for file in PACKAGED.glob("*.py"):
        (directory / file.name).write_bytes(file.read_bytes())
    for file in PACKAGED.glob("*.py.gz"):
        (directory / file.stem).write_bytes(gzip.decompress(file.read_bytes()))


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from flatten(test)
        else:
            yield test


def load(scratch: Path) -> dict[str, unittest.TestCase]:
    """Finds the tests as their own run_tests.py does when it is given no arguments."""
    unpack(scratch / "tests")
    sys.path[:0] = [str(scratch), str(scratch / "tests")]
    del sys.argv[1:]
    package = importlib.import_module("tests")
    package.parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromModule(package)
    gc.freeze()  # Or each child's collection would copy every page.
    return {test.id().removeprefix("tests."): test for test in flatten(suite)}


def run_here(test: unittest.TestCase) -> tuple[Status, str]:
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    traces = [trace for _, trace in result.errors + result.failures]
    if traces:
        print(*traces, sep="\n", end="")
        return Status.FAILED, traces[0].splitlines()[-1]
    if result.skipped:
        return Status.SKIPPED, result.skipped[0][1]
    return Status.PASSED, ""


def be_child(test: unittest.TestCase, output: int, parent: Connection) -> None:
    os.setpgid(0, 0)
    os.dup2(output, sys.stdout.fileno())
    os.dup2(output, sys.stderr.fileno())
    # The alarm shows where a test hangs, and then ends it.
    faulthandler.register(signal.SIGALRM, chain=True)
    signal.alarm(PATIENCE_SECONDS)
    verdict = run_here(test)
    # What the test leaves to the collector is destroyed too.
    vars(test).clear()
    gc.collect()
    parent.send(verdict)


def run(name: str, test: unittest.TestCase) -> Outcome:
    """A crash or a hang fails this test alone, and the processes that it started are killed."""
    start = time.monotonic()
    verdicts, to_parent = multiprocessing.Pipe(duplex=False)
    with tempfile.TemporaryFile("a+", errors="replace") as output, verdicts, to_parent:
        child = multiprocessing.get_context("fork").Process(
            target=be_child, args=(test, output.fileno(), to_parent)
        )
        child.start()
        child.join()
        assert child.pid
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        if child.exitcode == 0 and verdicts.poll():
            status, reason = verdicts.recv()
        elif child.exitcode == -signal.SIGALRM:
            status, reason = Status.FAILED, f"timed out after {PATIENCE_SECONDS} s"
        else:
            status, reason = Status.FAILED, f"its process ended with status {child.exitcode}"
        output.seek(0)
        return Outcome(name, status, reason, output.read(), time.monotonic() - start)
