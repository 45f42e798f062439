"""Compares a cold `fuseplan compile`, as a whole process, with a bare NVRTC program on the same source."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from tables import markdown_table
from workloads import WORKLOADS, Workload

ARCHITECTURE = "sm_90"


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command: list[str]) -> tuple[float, float]:
    """The CPU seconds and the wall seconds of one process."""
    cpu, wall = children_cpu_seconds(), time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return children_cpu_seconds() - cpu, time.perf_counter() - wall


def compile_command(fuseplan: str, workload: Workload, folder: str) -> list[str]:
    return [
        fuseplan,
        "compile",
        *workload.words(workload.dims["large"]),
        "--arch",
        ARCHITECTURE,
        "--no-cache",
        "-o",
        folder,
    ]


def comparison(label: str, ours: list[float], bare: list[float]) -> list[str]:
    low, middle, high = quantiles([a / b for a, b in zip(ours, bare, strict=True)])
    return [
        label,
        f"{1e3 * median(ours):.1f}",
        f"{1e3 * median(bare):.1f}",
        f"{middle:.3f}",
        f"{low:.2f} to {high:.2f}",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fuseplan")
    parser.add_argument("bare_nvrtc")
    parser.add_argument("--workload", choices=WORKLOADS, default="bias_gelu", metavar="NAME")
    parser.add_argument("--pairs", type=int, default=40, help="how often each runs")
    options = parser.parse_args()
    if options.pairs < 2:
        parser.error("--pairs must be 2 or more")
    workload = WORKLOADS[options.workload]
    with tempfile.TemporaryDirectory() as folder:
        stem, bare_cubin = f"{folder}/{workload.name}", f"{folder}/bare.cubin"
        commands = (
            compile_command(options.fuseplan, workload, folder),
            [options.bare_nvrtc, f"{stem}.cu", ARCHITECTURE, bare_cubin],
        )
        for command in commands:
            measure(command)
        if Path(f"{stem}.cubin").read_bytes() != Path(bare_cubin).read_bytes():
            sys.exit("error: the cubins differ, so bare_nvrtc has other options, or another NVRTC, than fuseplan")
        runs: list[list[tuple[float, float]]] = [[], []]
        for pair in range(options.pairs):
            for which in (0, 1) if pair % 2 == 0 else (1, 0):
                runs[which].append(measure(commands[which]))
    rows = [
        comparison(label, [run[at] for run in runs[0]], [run[at] for run in runs[1]])
        for at, label in enumerate(["user + system", "wall"])
    ]
    print(f"{workload.name} for {ARCHITECTURE}; medians of {options.pairs} interleaved pairs of processes\n")
    print(markdown_table(["time", "fuseplan, ms", "bare NVRTC, ms", "ratio", "its quartiles"], rows, text_columns=1))
    return 0


if __name__ == "__main__":
    sys.exit(main())
