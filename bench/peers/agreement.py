"""Shows that a peer computes what its fusion does."""

import subprocess
import tempfile
from collections.abc import Callable
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from peers.cases import random_arguments, result_names
from workloads import Dims, Workload

# Of the error's norm to the result's. PyTorch rounds after every operation, and fuseplan only when it stores, so the
# narrowest float among a call's tensors sets the bound.
TOLERANCES = {
    torch.float8_e4m3fn: 2e-2,
    torch.bfloat16: 1e-2,
    torch.float16: 2e-3,
    torch.float32: 2e-5,
    torch.float64: 1e-12,
}


def fused_results(fuseplan: str, workload: Workload, arguments: dict[str, Any], device: str) -> dict[str, Any]:
    tensors = {name: value for name, value in arguments.items() if torch.is_tensor(value)}
    numbers = [f"{name}={value}" for name, value in arguments.items() if name not in tensors]
    with tempfile.TemporaryDirectory() as folder:
        save_file(tensors, f"{folder}/in.safetensors")
        command = [fuseplan, "run", str(workload.path), "--fusion", workload.name, f"{folder}/in.safetensors", *numbers]
        command += ["-o", f"{folder}/out.safetensors", "--device", "cuda" if device == "cuda" else "sim"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"fuseplan run gave status {done.returncode}: {done.stderr.strip()}")
        return dict(load_file(f"{folder}/out.safetensors"))


def require_agreement(fuseplan: str, workload: Workload, dims: Dims, peer: Callable[..., Any], device: str) -> None:
    arguments: dict[str, Any] = random_arguments(workload, dims, device) | workload.certain
    ours = fused_results(fuseplan, workload, arguments, device)
    returned = peer(**arguments)
    results = returned if isinstance(returned, tuple) else () if returned is None else (returned,)
    theirs = arguments | dict(zip(result_names(workload), results, strict=True))
    tensors = [value for value in (*arguments.values(), *ours.values()) if torch.is_tensor(value)]
    tolerance = max(TOLERANCES.get(tensor.dtype, 0) for tensor in tensors)
    for name, wanted in ours.items():
        got = theirs[name]
        if got.shape != wanted.shape or not got.is_contiguous():
            raise RuntimeError(f"the peer's {name} is not a contiguous tensor of shape {list(wanted.shape)}")
        error = (got.cpu().double() - wanted.double()).norm().item()
        size = wanted.double().norm().item()
        if not error <= tolerance * size:
            raise RuntimeError(f"the peer's {name} is off by {error:.3g}, in a norm of {size:.3g}")
