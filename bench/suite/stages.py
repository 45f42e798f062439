"""The steps of the suite. A job does some of them, and stops at its deadline."""

import json
import math
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from suite.processes import Deadline, Ended, run
from suite.results import COMPARED_SIZES, OUT_OF_TIME, Measurement, Step
from tally import SKIPPED_STATUS, tally
from workloads import ROOT, Dims, Workload, show_dims

FUSEPLAN = str(ROOT / "bin/fuseplan")

Job = Callable[[Deadline], list[Step]]


def judge(stage: str, name: str, ended: Ended, detail: str = "") -> Step:
    if ended.status is None:
        return Step(stage, name, "skipped", OUT_OF_TIME)
    return Step(stage, name, "passed", detail) if ended.status == 0 else Step(stage, name, "failed", ended.tail())


def run_test(test: dict[str, Any], device: str, deadline: Deadline) -> list[Step]:
    command = [word.replace("@BUNDLE@", str(ROOT)) for word in test["command"]]
    env = {name: value.replace("@BUNDLE@", str(ROOT)) for name, value in test["env"].items()}
    env |= {"FUSEPLAN_TEST_DEVICE": device, "FUSEPLAN_EXAMPLES": str(ROOT / "examples")}
    with tempfile.TemporaryDirectory() as folder:
        ended = run(command, deadline, env, Path(folder), test["timeout"] or math.inf)
    if ended.status == SKIPPED_STATUS:
        return [Step("test", test["name"], "skipped", ended.stdout.strip())]
    return [judge("test", test["name"], ended, str(tally(ended.stdout, True).passed))]


def test_jobs(device: str) -> list[Job]:
    return [partial(run_test, test, device) for test in json.loads((ROOT / "tests.json").read_text())]


def run_check(workload: Workload, dims: Dims, device: str, more: list[str], deadline: Deadline) -> list[Step]:
    ended = run([FUSEPLAN, "run", *workload.words(dims), "--check", "--device", device, *more], deadline)
    return [judge("check", " ".join([workload.name, show_dims(dims), *more]), ended)]


def check_jobs(workloads: list[Workload], device: str) -> list[Job]:
    jobs: list[Job] = []
    for each in workloads:
        sizes = [*each.check, each.dims["small"]] if device == "cuda" else each.check[:1]
        jobs += [partial(run_check, each, dims, device, []) for dims in sizes]
        jobs.append(partial(run_check, each, each.check[0], device, ["--general"]))
    return jobs


def run_sanitizer(tool: str, workload: Workload, dims: Dims, deadline: Deadline) -> list[Step]:
    name = f"{workload.name} {show_dims(dims)}"
    command = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "9", FUSEPLAN, "run", *workload.words(dims)]
    ended = run([*command, "--device", "cuda"], deadline)
    if "Device not supported" in ended.stdout + ended.stderr:
        return [Step(tool, name, "skipped", "compute-sanitizer does not support this device")]
    return [judge(tool, name, ended)]


def sanitizer_jobs(workloads: list[Workload], device: str) -> list[Job]:
    if device != "cuda" or shutil.which("compute-sanitizer") is None:
        reason = "compute-sanitizer is not on the PATH" if device == "cuda" else "compute-sanitizer needs a GPU"
        return [lambda _: [Step("memcheck", "all", "skipped", reason), Step("racecheck", "all", "skipped", reason)]]
    # A workload's first size to check is mostly a round one, and its second a ragged one, where accesses may stray.
    cases = [("memcheck", each, each.check[:2][-1]) for each in workloads]
    cases += [("racecheck", each, each.check[0]) for each in workloads]
    return [partial(run_sanitizer, *case) for case in cases]


def measure(workload: Workload, size: str, device: str, deadline: Deadline) -> tuple[Step, Measurement | None]:
    dims = workload.dims[size] if device == "cuda" else workload.check[0]
    ended = run([FUSEPLAN, "profile", *workload.words(dims), "--json", "--device", device], deadline)
    measurement = Measurement(workload.name, size, dims, json.loads(ended.stdout)) if ended.status == 0 else None
    return judge("profile", f"{workload.name}:{size}", ended), measurement


def dynamic_tasks(action: str, workloads: list[Workload], sizes: list[str]) -> dict[str, str]:
    """By workload. A task has all the sizes, since dynamic shapes are compiled once, which takes the most time."""
    chosen = [size for size in COMPARED_SIZES if size in sizes]
    return {each.name: ":".join([action, each.name, *chosen]) for each in workloads if chosen}


@dataclass
class Peers:
    """Gives tasks to `python3 -m peers`, many to a process, since importing PyTorch takes seconds."""

    device: str
    cache: Path
    seconds: dict[str, dict[str, float]]  # By task.

    def do(self, tasks: list[str], deadline: Deadline) -> list[Step]:
        command = [sys.executable, "-m", "peers", FUSEPLAN, "cuda" if self.device == "cuda" else "cpu"]
        env = {"TORCHINDUCTOR_CACHE_DIR": str(self.cache), "TORCHINDUCTOR_COMPILE_THREADS": "1", "OMP_NUM_THREADS": "1"}
        steps = []

        def record(task: str, ended: Ended) -> None:
            action, name = task.split(":", 1)
            steps.append(judge(f"peer {action}", name, ended))

        while tasks:
            ended = run([*command, *tasks], deadline, env, ROOT / "bench", patience=math.inf)
            answers = [json.loads(line) for line in ended.stdout.splitlines() if line.startswith('{"task"')]
            for answer in answers:
                self.seconds[answer["task"]] = answer["seconds"]
                record(answer["task"], Ended(1 if answer["error"] else 0, answer["error"][:2000]))
            tasks = tasks[len(answers) :]
            if tasks and not (answers and answers[-1]["error"]):
                # It was stopped, or it died, in this task.
                record(tasks.pop(0), Ended(ended.status and 1, stderr=ended.stderr))
        return steps

    def jobs(self, workloads: list[Workload], sizes: list[str], processes: int) -> list[Job]:
        tasks = [f"check:{each.name}" for each in workloads]
        tasks += [f"compile:{each.name}:{size}" for size in sizes for each in workloads if size in each.dims]
        tasks += dynamic_tasks("compile_dynamic", workloads, sizes).values()
        return [partial(self.do, tasks[first::processes]) for first in range(processes)]

    def time_dynamic(
        self, workloads: list[Workload], sizes: list[str], measurements: list[Measurement], deadline: Deadline
    ) -> list[Step]:
        """Adds the times of dynamic shapes to `measurements`."""
        tasks = dynamic_tasks("time_dynamic", workloads, sizes)
        steps = self.do(list(tasks.values()), deadline)
        for each in measurements:
            if seconds := self.seconds.get(tasks.get(each.workload, ""), {}).get(each.size):
                each.peer_seconds["dynamic"] = seconds
        return steps
