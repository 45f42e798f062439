"""Does each TASK, which is check:WORKLOAD, compile:WORKLOAD:SIZE or time:WORKLOAD:SIZE, and prints a JSON line for it.

`compile` only fills Inductor's cache, so that many processes can compile while none is being timed.
compile_dynamic:WORKLOAD:SIZE... and time_dynamic:WORKLOAD:SIZE... do the same with one function for all their sizes.
"""

import argparse
import json
import sys
from functools import partial

import torch
import torch._inductor.config

from peers.agreement import require_agreement
from peers.cases import WAITS_FOR_GPU, compiled_peer, eager_peer, random_arguments
from peers.timing import graph_seconds, stream_seconds
from workloads import WORKLOADS, Workload


def time_peers(workload: Workload, size: str, seconds: dict[str, float]) -> None:
    arguments = random_arguments(workload, workload.dims[size], "cuda")
    for name, peer in [("eager", eager_peer(workload)), ("compiled", compiled_peer(workload, "cuda"))]:
        work = partial(peer, **arguments)
        seconds[name] = stream_seconds(work)
        if workload.name not in WAITS_FOR_GPU:
            seconds[f"{name}_graph"] = graph_seconds(work, seconds[name])


def time_dynamic(workload: Workload, sizes: list[str], seconds: dict[str, float]) -> None:
    peer = compiled_peer(workload, "cuda", dynamic=True)
    for size in sizes:
        seconds[size] = stream_seconds(partial(peer, **random_arguments(workload, workload.dims[size], "cuda")))


def compile_peer(fuseplan: str, workload: Workload, sizes: list[str], device: str, dynamic: bool) -> None:
    peer = compiled_peer(workload, device, dynamic)
    if device == "cuda":
        for size in sizes:
            peer(**random_arguments(workload, workload.dims[size], device))
    else:
        require_agreement(fuseplan, workload, workload.check[0], peer, device)


def do(task: str, fuseplan: str, device: str, seconds: dict[str, float]) -> None:
    action, name, *sizes = task.split(":")
    workload = WORKLOADS[name]
    if action == "check":
        require_agreement(fuseplan, workload, workload.check[0], eager_peer(workload), device)
    elif action == "time":
        time_peers(workload, sizes[0], seconds)
    elif action == "time_dynamic":
        time_dynamic(workload, sizes, seconds)
    else:
        compile_peer(fuseplan, workload, sizes, device, dynamic=action == "compile_dynamic")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m peers", description=__doc__)
    parser.add_argument("fuseplan")
    parser.add_argument("device", choices=["cuda", "cpu"])
    parser.add_argument("tasks", nargs="+", metavar="TASK")
    options = parser.parse_args()
    # A choice among kernels that was timed on a shared GPU must not be kept for the process that does the timing.
    torch._inductor.config.autotune_local_cache = False
    for task in options.tasks:
        seconds: dict[str, float] = {}
        error = ""
        try:
            do(task, options.fuseplan, options.device, seconds)
        except Exception as failure:
            error = f"{type(failure).__name__}: {failure}"
        print(json.dumps({"task": task, "seconds": seconds, "error": error}), flush=True)
        if error and options.device == "cuda":
            sys.exit(1)  # The error may have ended CUDA for this process; the caller starts another for the rest.
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
