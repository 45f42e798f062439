"""Times cold compiles of the workloads at their large sizes, by fuseplan and by Triton, in turns."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import triton

from chart import paired_bars
from cold_compile import ARCHITECTURE, children_cpu_seconds, compile_command, measure
from peers.cases import random_arguments
from tables import markdown_table
from triton_peers.lookup import triton_peer
from triton_peers.offline import compile_afresh, launches_of
from workloads import ROOT, WORKLOADS, Workload, add_only_option, show_dims

HEAD = ["kernels", "fuseplan, wall", "Triton, wall", "ratio", "fuseplan, CPU", "Triton, CPU", "ratio"]


@dataclass(frozen=True)
class Run:
    cpu_seconds: float
    wall_seconds: float
    kernels: int = 1


@dataclass(frozen=True)
class Race:
    fuseplan: list[Run]
    triton: list[Run]

    def milliseconds(self, clock: str) -> tuple[float, float]:
        ours, theirs = (
            median(getattr(run, f"{clock}_seconds") for run in runs) for runs in (self.fuseplan, self.triton)
        )
        return 1e3 * ours, 1e3 * theirs


Contender = Callable[[Workload], Run]


def warm_fuseplan(timer: subprocess.Popen[str], workload: Workload) -> Run:
    assert timer.stdin
    assert timer.stdout
    print(workload.path, workload.name, show_dims(workload.dims["large"]), sep="\n", file=timer.stdin, flush=True)
    if not (answer := timer.stdout.readline().split()):
        sys.exit(f"error: fuseplan did not compile {workload.name}")
    return Run(float(answer[0]), float(answer[1]), int(answer[2]))


def warm_triton(workload: Workload) -> Run:
    # A tensor on the meta device has no memory, and its address of 0 is as aligned as a new tensor's.
    arguments = random_arguments(workload, workload.dims["large"], "meta")
    launches = launches_of(partial(triton_peer(workload.name), **arguments))
    with tempfile.TemporaryDirectory() as folder:
        cpu, wall = time.process_time() + children_cpu_seconds(), time.perf_counter()
        kernels = compile_afresh(launches, folder)
        return Run(time.process_time() + children_cpu_seconds() - cpu, time.perf_counter() - wall, kernels)


def fresh_fuseplan(program: str, workload: Workload) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        return Run(*measure(compile_command(program, workload, folder)))


def fresh_triton(workload: Workload) -> Run:
    sizes = map(str, workload.dims["large"].values())
    with tempfile.TemporaryDirectory() as folder:
        return Run(*measure([sys.executable, "-m", "triton_peers.first_cubin", *sizes, folder]))


def race(
    contenders: tuple[Contender, Contender], warm_up: Workload, workloads: list[Workload], rounds: int
) -> dict[str, Race]:
    """A round takes every workload once, so that a spell of load falls on at most one of a workload's runs."""
    for contender in contenders:
        contender(warm_up)  # This loads the compiler, and brings its files into memory.
    races = {workload.name: Race([], []) for workload in workloads}
    for round_number in range(rounds):
        for workload in workloads:
            turns = list(zip(contenders, (races[workload.name].fuseplan, races[workload.name].triton), strict=True))
            for contender, runs in reversed(turns) if round_number % 2 else turns:
                runs.append(contender(workload))
    return races


def pairs_of(races: dict[str, Race], clock: str) -> dict[str, tuple[float, float]]:
    pairs = {name: each.milliseconds(clock) for name, each in races.items()}
    if len(pairs) > 1:
        ours, theirs = map(geometric_mean, zip(*pairs.values(), strict=True))
        pairs["geometric mean"] = ours, theirs
    return pairs


def table(races: dict[str, Race]) -> str:
    kernels = {name: f"{each.fuseplan[0].kernels} : {each.triton[0].kernels}" for name, each in races.items()}
    wall, cpu = pairs_of(races, "wall"), pairs_of(races, "cpu")
    rows = [[name, kernels.get(name, "")] for name in wall]
    for row in rows:
        for ours, theirs in (wall[row[0]], cpu[row[0]]):
            row.extend([f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}"])
    return markdown_table(["workload", *HEAD], rows, text_columns=1)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench compile", description=__doc__)
    parser.add_argument("fuseplan")
    parser.add_argument("compile_timer")
    add_only_option(parser)
    parser.add_argument("--rounds", type=int, default=3, help="how often each is compiled; default: 3")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every run's times")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the wall times of the warm processes")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be 1 or more")
    for path in filter(None, (options.json, options.chart)):
        if path.is_dir() or not path.parent.is_dir():
            parser.error(f"{path} must name a file in a folder that exists")
    return options


def main() -> int:
    options = parse_options()
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "bench"), os.environ.get("PYTHONPATH")]))
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed Triton has its bytecode.
    command = [options.compile_timer, ARCHITECTURE]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as timer:
        contenders = partial(warm_fuseplan, timer), warm_triton
        # The warm-up is at a size that has other kernels than any that are timed.
        other = replace(WORKLOADS["softmax_rows"], dims={"large": {"M": 1000, "H": 1001}})
        warm = race(contenders, other, options.only, options.rounds)
    first = WORKLOADS["bias_gelu"]
    fresh = race((partial(fresh_fuseplan, options.fuseplan), fresh_triton), first, [first], options.rounds)

    peer = f"Triton {triton.__version__}"
    print(f"Milliseconds to {ARCHITECTURE} cubins with no cache, beside {peer}; medians of {options.rounds} rounds.")
    print("A ratio is Triton's time over fuseplan's. CPU time includes child processes.")
    print(f"\nIn a warm process:\n\n{table(warm)}\n\nAs a whole fresh process, without PyTorch:\n\n{table(fresh)}")
    if options.json:
        found = {"architecture": ARCHITECTURE, "triton": triton.__version__, "warm": warm, "fresh": fresh}
        options.json.write_text(json.dumps(found, default=asdict, indent=1) + "\n")
    if options.chart:
        title = f"A cold compile for {ARCHITECTURE} in a warm process, in milliseconds"
        options.chart.write_text(paired_bars(title, ("fuseplan", peer), pairs_of(warm, "wall")))
    return 0


if __name__ == "__main__":
    sys.exit(main())
