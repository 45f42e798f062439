"""What the suite found, as JSON and as text."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from tables import markdown_table

Verdict = Literal["passed", "failed", "skipped"]

OUT_OF_TIME = "out of time"
PEERS = {"eager": "eager", "eager_graph": "in a graph", "compiled": "torch.compile", "compiled_graph": "in a graph"}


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
        best_peer = min(each.peer_seconds.values(), default=None)
        rows.append([each.workload, each.size, *("-" if time is None else f"{1e6 * time:.1f}" for time in times)])
        rows[-1] += [f"{copy / ours:.2f}", f"{best_peer / ours:.2f}" if best_peer else "-"]
    head = ["workload", "size", "fuseplan", "copy", *PEERS.values(), "copy / ours", "best peer / ours"]
    return (
        "Microseconds a call. Outside a graph, the host's time to launch counts where it is the longer.\n\n"
        + markdown_table(head, rows, text_columns=2)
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
        parts.append((times_table if results.device == "cuda" else counts_table)(results.measurements))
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
