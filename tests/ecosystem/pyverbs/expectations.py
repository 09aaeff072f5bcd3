"""What must become of rdma-core's tests under each provider."""

import dataclasses
import re
from pathlib import Path

from suite import Outcome, Status

HERE = Path(__file__).parent
DOCS = Path("docs/other-software.md")

# The figures of the docs. A machine with huge pages passes a few more.
LEAST_PASSES = {
    "44": {"urxe": 143, "rxe": 105, "mlx5": 150},
    "56": {"urxe": 154, "rxe": 111, "mlx5": 158},
}


def documented_skips(provider: str) -> list[str]:
    """The phrases in the first column of the docs' table of skips."""
    text = (HERE.parents[2] / DOCS).read_text()
    rows = re.findall(rf"^\| (`.*`) \| (?:all|`{provider}`) \|", text, re.MULTILINE)
    return re.findall("`(.*?)`", "".join(rows))


def linux_passes(release: str) -> set[str]:
    lines = (HERE / f"linux_passes_{release}.txt").read_text().splitlines()
    return {line for line in lines if not line.startswith("#")}


class Expectations:
    def __init__(self, release: str, provider: str) -> None:
        # A ConnectX lacks some of what Linux's rxe has.
        self._must_pass = linux_passes(release) if provider != "mlx5" else set()
        self._least_passes = LEAST_PASSES[release][provider]
        self._known_skips = documented_skips(provider)

    def judge(self, outcome: Outcome) -> Outcome:
        """Turns a skip that should not be into a failure."""
        if outcome.status == Status.FAILED and "Command '['devlink'" in outcome.reason:
            # Two tests of flow steering ask devlink before they find that they must skip.
            return dataclasses.replace(outcome, status=Status.SKIPPED)
        if outcome.status != Status.SKIPPED:
            return outcome
        if outcome.name in self._must_pass:
            fault = "passes on Linux, yet skipped"
        elif not any(phrase in outcome.reason for phrase in self._known_skips):
            fault = f"a skip that {DOCS} lacks"
        else:
            return outcome
        reason = f"{fault}: {outcome.reason}"
        return dataclasses.replace(outcome, status=Status.FAILED, reason=reason)

    def shortfalls(self, outcomes: list[Outcome]) -> list[str]:
        """What is wrong with a run of the whole suite, besides its failures."""
        absent = self._must_pass - {outcome.name for outcome in outcomes}
        found = [f"{name} was not found" for name in sorted(absent)]
        if sum(outcome.status == Status.PASSED for outcome in outcomes) < self._least_passes:
            found.append(f"fewer than {self._least_passes} tests passed")
        return found
