"""Runs fuseplan's tests on this machine's GPU, and times its workloads beside a device copy and PyTorch."""

import argparse
import contextlib
import importlib.metadata
import importlib.util
import os
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from suite import stages
from suite.processes import Deadline, run
from suite.results import Results, Step, report
from workloads import ROOT, WORKLOADS, add_only_option

PARTS = ["tests", "checks", "sanitizer", "times", "peers"]
SIZES = ["large", "long", "awkward", "small"]  # What comes last is skipped first.

# Everything untimed runs side by side, in at most this share of the time; then the timings have the GPU alone.
UNTIMED_SHARE = 0.4
MOST_PEER_PROCESSES = 8  # Each may hold 6 GB of the GPU's memory.


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "sim"], default="cuda", help="sim rehearses, and times nothing")
    parser.add_argument("--seconds", type=float, default=540, help="what does not fit is skipped; default: 540")
    parser.add_argument("--skip", nargs="+", choices=PARTS, default=[], help="parts to leave out")
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES, help="which to time")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes at a time")
    parser.add_argument("--json", type=Path, default=Path("results.json"), help="default: results.json")
    add_only_option(parser)
    options = parser.parse_args()
    if options.jobs < 1:
        parser.error("--jobs must be 1 or more")
    if not options.json.parent.is_dir():
        parser.error(f"--json names a file in {options.json.parent}, which is not a folder")
    return options


def require_working_device(device: str, deadline: Deadline) -> None:
    """Where there is no toolkit, this turns to the NVRTC that comes with PyTorch's wheels."""
    command = [stages.FUSEPLAN, "run", *WORKLOADS["axpy"].words({"N": 1}), "--device", device]
    ended = run(command, deadline)
    wheels = [path for folder in sys.path for path in Path(folder).glob("nvidia/*/lib/libnvrtc.so.1[23]")]
    if "NVRTC" in ended.stderr and "was not found" in ended.stderr and wheels:
        os.environ["FUSEPLAN_NVRTC"] = str(wheels[0])
        ended = run(command, deadline)
    if ended.status != 0:
        advice = "\n--device sim rehearses without a GPU." if device == "cuda" else ""
        sys.exit(f"fuseplan can't run a kernel here: {ended.stderr.strip() or 'it gave no answer'}{advice}")


def describe_machine(device: str, deadline: Deadline) -> dict[str, str]:
    machine = {"fuseplan": (ROOT / "VERSION").read_text().strip()}
    if device == "cuda" and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        machine["GPU and driver"] = run(query, deadline).stdout.strip()
    for package in ("torch", "triton"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            machine[package] = importlib.metadata.version(package)
    return machine


def run_untimed(options: argparse.Namespace, peers: stages.Peers, deadline: Deadline) -> list[Step]:
    jobs = []
    # The long jobs come first, and the sanitizer, whose absence loses least, comes last.
    if "peers" not in options.skip:
        sizes = [] if "times" in options.skip else options.sizes
        jobs += peers.jobs(options.only, sizes, min(MOST_PEER_PROCESSES, (options.jobs + 1) // 2))
    if "tests" not in options.skip:
        jobs += stages.test_jobs(options.device)
    if "checks" not in options.skip:
        jobs += stages.check_jobs(options.only, options.device)
    if "sanitizer" not in options.skip:
        jobs += stages.sanitizer_jobs(options.only, options.device)
    with ThreadPoolExecutor(options.jobs) as pool:
        return [step for steps in pool.map(lambda job: job(deadline), jobs) for step in steps]


def run_timed(
    options: argparse.Namespace, size: str, peers: stages.Peers, deadline: Deadline, results: Results
) -> None:
    measured = {}
    for workload in (each for each in options.only if size in each.dims):
        step, measurement = stages.measure(workload, size, options.device, deadline)
        results.steps.append(step)
        if measurement is not None:
            measured[f"time:{workload.name}:{size}"] = measurement
    if options.device == "cuda" and "peers" not in options.skip:
        results.steps += peers.do(list(measured), deadline)
    for task, measurement in measured.items():
        measurement.peer_seconds = peers.seconds.get(task, {})
        results.measurements.append(measurement)


def main() -> int:
    options = parse_options()
    start, deadline = time.monotonic(), Deadline.after(options.seconds)
    require_working_device(options.device, Deadline.after(90))
    results = Results(options.device, describe_machine(options.device, deadline))
    results.steps += [Step(part, "all", "skipped", "--skip") for part in options.skip]
    missing = [package for package in ("torch", "safetensors") if importlib.util.find_spec(package) is None]
    if missing and "peers" not in options.skip:
        results.steps.append(Step("peers", "all", "skipped", f"{missing[0]} is not installed"))
        options.skip.append("peers")
    if options.device == "sim":
        options.sizes = ["small"]

    def progress(text: str) -> None:
        results.wall_seconds = time.monotonic() - start
        results.write(options.json)
        print(f"[{results.wall_seconds:3.0f} s] {text}", file=sys.stderr, flush=True)

    with tempfile.TemporaryDirectory() as cache:
        os.environ["FUSEPLAN_CACHE_DIR"] = f"{cache}/fuseplan"
        peers = stages.Peers(options.device, Path(cache) / "inductor", {})
        timed = "times" not in options.skip
        progress("testing and checking")
        results.steps += run_untimed(options, peers, deadline.share(UNTIMED_SHARE if timed else 1))
        for size in options.sizes if timed else []:
            progress(f"profiling the {size} sizes")
            run_timed(options, size, peers, deadline, results)
        if timed and options.device == "cuda" and "peers" not in options.skip:
            progress("timing torch.compile with dynamic shapes")
            results.steps += peers.time_dynamic(options.only, options.sizes, results.measurements, deadline)
    progress(f"wrote {options.json}")
    print(report(results))
    return 1 if results.count("failed") else 0


if __name__ == "__main__":
    sys.exit(main())
