"""What must become of rdma-core's tests under each provider."""

import dataclasses
import re
from pathlib import Path

from suite import Outcome, Status

HERE = Path(__file__).parent
DOCS = Path("docs/other-software.md")

LEAST_PASSES_WITH_OURS = {"44": 135, "56": 145}

# For each release, the tests that fail under the stock provider, and why.
STOCK_FAILURES: dict[str, dict[str, str]] = {
    "44": {},
    "56": {},
}


def documented_skips(provider: str) -> list[str]:
    """The phrases in the first column of the docs' table of skips."""
    text = (HERE.parent.parent / DOCS).read_text()
    rows = re.findall(rf"^\| (`.*`) \| (?:both|`{provider}`) \|", text, re.MULTILINE)
    return re.findall("`(.*?)`", "".join(rows))


def linux_passes(release: str) -> set[str]:
    lines = (HERE / f"linux_passes_{release}.txt").read_text().splitlines()
    return {line for line in lines if not line.startswith("#")}


class Expectations:
    def __init__(self, release: str, provider: str) -> None:
        is_ours = provider == "urxe"
        self._must_pass = linux_passes(release)
        self._least_passes = LEAST_PASSES_WITH_OURS[release] if is_ours else len(self._must_pass)
        self._known_failures = {} if is_ours else STOCK_FAILURES[release]
        self._known_skips = documented_skips(provider)

    def judge(self, outcome: Outcome) -> Outcome:
        """Turns an expected failure into a skip, and any surprise into a failure."""

        def becomes(status: Status, reason: str) -> Outcome:
            return dataclasses.replace(outcome, status=status, reason=reason)

        if why := self._known_failures.get(outcome.name):
            if outcome.status == Status.FAILED:
                return becomes(Status.SKIPPED, f"fails as expected: {why}")
            return becomes(Status.FAILED, f"no longer fails, as it did because {why}")
        if outcome.status == Status.SKIPPED:
            if outcome.name in self._must_pass:
                return becomes(Status.FAILED, f"passes on Linux, yet skipped: {outcome.reason}")
            if not any(phrase in outcome.reason for phrase in self._known_skips):
                return becomes(Status.FAILED, f"a skip that {DOCS} lacks: {outcome.reason}")
        return outcome

    def shortfalls(self, outcomes: list[Outcome]) -> list[str]:
        """What is wrong with a run of the whole suite, besides its failures."""
        names = {outcome.name for outcome in outcomes}
        absent = (self._must_pass | self._known_failures.keys()) - names
        found = [f"{name} was not found" for name in sorted(absent)]
        if sum(outcome.status == Status.PASSED for outcome in outcomes) < self._least_passes:
            found.append(f"fewer than {self._least_passes} tests passed")
        return found
