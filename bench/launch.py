"""Times launches, and starts from a warm disk cache, with a driver that does nothing."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tables import markdown_table
from workloads import WORKLOADS, Workload, add_only_option, show_dims


def warm_start(build: Path, workload: Workload, runs: int) -> list[str]:
    words = [str(build / "bench/warm_start"), str(workload.path), workload.name, show_dims(workload.dims["large"])]
    cold, *warm = (subprocess.check_output(words, text=True).split() for _ in range(runs + 1))
    if any(run[1:] != ["1", "false"] for run in warm):
        sys.exit(f"error: {workload.name} missed the cache, or loaded NVRTC")
    return [workload.name, f"{int(cold[0]) / 1000:.1f}", f"{statistics.median(int(run[0]) for run in warm) / 1000:.2f}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--runs", type=int, default=21, help="fresh processes for each warm start")
    add_only_option(parser)
    options, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(FUSEPLAN_CACHE_DIR=cache, LD_LIBRARY_PATH=str(options.build / "bench/null_driver"))
        rows = [warm_start(options.build, workload, options.runs) for workload in options.only]
        print(markdown_table(["Workload", "Empty cache, ms", "Warm cache, ms"], rows, 1), flush=True)
        launches = [str(options.build / "bench/launch"), *others, str(WORKLOADS["add_rms_norm"].path)]
        return subprocess.run(launches, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
