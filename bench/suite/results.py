"""What the suite found, as JSON and as text."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any, Literal

from tables import markdown_table

Verdict = Literal["passed", "failed", "skipped"]

OUT_OF_TIME = "out of time"
PEERS = {
    "eager": "eager",
    "eager_graph": "in a graph",
    "compiled": "torch.compile",
    "compiled_graph": "in a graph",
    "dynamic": "dynamic shapes",
}
COMPARED_SIZES = ["large", "awkward", "small"]  # Dynamic shapes are compiled, and so tuned, at the first.


@dataclass(frozen=True)
class Step:
    stage: str
    name: str
    verdict: Verdict
    detail: str = ""


@dataclass
class Measurement:
    workload: str
    size: str
    dims: dict[str, int]
    profile: dict[str, Any]  # What `fuseplan profile --json` printed.
    peer_seconds: dict[str, float] = field(default_factory=dict)

    def copy_share(self) -> float:
        return float(self.profile["time"]["copy_seconds"] / self.profile["time"]["seconds"])

    def speedup(self, *peers: str) -> float:
        """Over the fastest of those `peers` that were timed; one must have been."""
        fastest = min(self.peer_seconds[peer] for peer in peers if peer in self.peer_seconds)
        return float(fastest / self.profile["time"]["seconds"])


@dataclass
class Results:
    device: str
    machine: dict[str, str]
    steps: list[Step] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    wall_seconds: float = 0

    def count(self, verdict: Verdict) -> int:
        return sum(step.verdict == verdict for step in self.steps)

    def write(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self), indent=1) + "\n")


def times_table(measurements: list[Measurement]) -> str:
    rows = []
    for each in measurements:
        ours, copy = each.profile["time"]["seconds"], each.profile["time"]["copy_seconds"]
        times = [ours, copy, *map(each.peer_seconds.get, PEERS)]
        rows.append([each.workload, each.size, *("-" if time is None else f"{1e6 * time:.1f}" for time in times)])
        rows[-1] += [f"{each.copy_share():.2f}", f"{each.speedup(*PEERS):.2f}" if each.peer_seconds else "-"]
    head = ["workload", "size", "fuseplan", "copy", *PEERS.values(), "copy / ours", "best peer / ours"]
    return (
        "Microseconds a call. Outside a graph, the host's time to launch counts where it is the longer.\n\n"
        + markdown_table(head, rows, text_columns=2)
    )


def shortfalls(what: str, ratios: dict[str, float], goal: float) -> str:
    below = [f"{name} {ratio:.3f}" for name, ratio in sorted(ratios.items(), key=lambda x: x[1]) if ratio < goal]
    count = f"{len(ratios) - len(below)} of {len(ratios)} timed" if ratios else "not measured"
    return f"Large sizes {what}: {count}" + (f"; below it: {', '.join(below)}" if below else "")


def large_summary(measurements: list[Measurement]) -> str:
    large = [each for each in measurements if each.size == "large"]
    shares = {each.workload: each.copy_share() for each in large}
    speedups = {each.workload: each.speedup("compiled", "dynamic") for each in large if "compiled" in each.peer_seconds}
    return "\n".join(
        [
            shortfalls("at 0.9 of a device copy's rate or better", shares, 0.9),
            shortfalls("at torch.compile's rate or better", speedups, 1),
        ]
    )


def means_table(measurements: list[Measurement]) -> str:
    """A mean covers only the cases in which all its peers were timed, and says how many those are."""
    rows = []
    for name, peers in [("static shapes", ["compiled"]), ("the better of static and dynamic", ["compiled", "dynamic"])]:
        rows.append([name])
        for sizes in [*([size] for size in COMPARED_SIZES), COMPARED_SIZES]:
            cases = [each for each in measurements if each.size in sizes and set(peers) <= set(each.peer_seconds)]
            speedups = [each.speedup(*peers) for each in cases]
            rows[-1].append(f"{geometric_mean(speedups):.2f} ({len(cases)})" if cases else "not measured")
    return (
        "torch.compile's time over fuseplan's, outside a graph, so with the host's: geometric means (and cases).\n"
        "torch.compile is called from Python and allocates its results; fuseplan is called from C++ and does not.\n\n"
        + markdown_table(["torch.compile with", *COMPARED_SIZES, "all"], rows, text_columns=1)
    )


def counts_table(measurements: list[Measurement]) -> str:
    rows = [
        [
            each.workload,
            str(len(each.profile["kernels"])),
            str(each.profile["bytes"]),
            str(each.profile["instructions"]),
        ]
        for each in measurements
    ]
    head = ["workload", "kernels", "bytes", "instructions"]
    return "A rehearsal on the simulator, at tiny sizes. Nothing was timed.\n\n" + markdown_table(head, rows, 1)


def report(results: Results) -> str:
    """The summary comes last, where a log that is cut to its end keeps it."""
    parts = [f"FAILED {step.stage} {step.name}: {step.detail}" for step in results.steps if step.verdict == "failed"]
    parts.append("; ".join(f"{name}: {value}" for name, value in results.machine.items()))
    if results.measurements:
        views = [times_table, large_summary, means_table] if results.device == "cuda" else [counts_table]
        parts += [view(results.measurements) for view in views]
    groups: dict[tuple[str, Verdict, str], list[str]] = {}
    for step in results.steps:
        reason = f" ({step.detail})" if step.verdict == "skipped" else ""
        name = f"{step.name} ({step.detail})" if step.verdict == "passed" and step.detail else step.name
        groups.setdefault((step.stage, step.verdict, reason), []).append(name)
    lines = []
    for (stage, verdict, reason), names in sorted(groups.items()):
        # A test program that passed is shown with its number of cases.
        listed = "" if verdict == "passed" and stage != "test" else ": " + ", ".join(names)
        lines.append(f"{stage}: {len(names)} {verdict}{reason}{listed}")
    lines.append(f"{results.count('skipped')} steps skipped; {results.wall_seconds:.0f} s in all")
    lines.append(f"{results.count('passed')} passed, {results.count('failed')} failed")
    return "\n\n".join([*parts, "\n".join(lines)])
