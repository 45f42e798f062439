"""Counts test cases from what doctest and pytest print. As a script, it sums up Meson's testlog.json."""

import json
import re
import sys
from pathlib import Path
from typing import NamedTuple

SKIPPED_STATUS = 77


class Tally(NamedTuple):
    passed: int
    failed: int

    def __str__(self) -> str:
        return f"{self.passed} passed, {self.failed} failed"


def tally(output: str, succeeded: bool) -> Tally:
    """The cases of one test program. One with no summary is a single case, and one that failed has a failed case."""
    summaries = re.findall(r"^\[doctest\] test cases:.*|^\d+ (?:passed|failed).* in [\d.]+s.*", output, re.MULTILINE)
    if not summaries:
        return Tally(int(succeeded), int(not succeeded))
    counts = {word: int(count) for count, word in re.findall(r"(\d+) (passed|failed|error)", summaries[-1])}
    return Tally(counts.get("passed", 0), max(counts.get("failed", 0) + counts.get("error", 0), int(not succeeded)))


def total(tallies: list[Tally]) -> Tally:
    return Tally(sum(each.passed for each in tallies), sum(each.failed for each in tallies))


if __name__ == "__main__":
    runs = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    for run in runs:
        if run["result"] == "SKIP":
            print(f"skipped {run['name']}: {run.get('stdout', '').strip()}")
    print(total([tally(run["stdout"], run["result"] == "OK") for run in runs if run["result"] != "SKIP"]))
