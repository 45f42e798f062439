"""A workload's PyTorch function, and random arguments that fit the fusion's own signature."""

import ast
from collections.abc import Callable
from typing import Any

import torch

from peers import models, rows
from workloads import Dims, Workload

DTYPES = {
    "bool": torch.bool,
    "u8": torch.uint8,
    "i32": torch.int32,
    "i64": torch.int64,
    "f8e4m3": torch.float8_e4m3fn,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f32": torch.float32,
    "f64": torch.float64,
}

# A boolean mask makes the host wait for the GPU, so this can be neither one compiled graph nor a CUDA graph.
WAITS_FOR_GPU = {"append_to_cache"}


def eager_peer(workload: Workload) -> Callable[..., Any]:
    function: Callable[..., Any] = getattr({"rows.fuse": rows, "models.fuse": models}[workload.file], workload.name)
    return function


def compiled_peer(workload: Workload, device: str, dynamic: bool = False) -> Callable[..., Any]:
    """Unless `dynamic`, it is specialized to its first call's sizes. On a CPU it is traced, but makes no code."""
    torch.compiler.reset()
    function: Callable[..., Any] = torch.compile(
        eager_peer(workload),
        dynamic=dynamic,
        fullgraph=workload.name not in WAITS_FOR_GPU,
        backend="inductor" if device == "cuda" else "aot_eager",
    )
    return function


def definition(workload: Workload) -> ast.FunctionDef:
    statements = ast.parse(workload.path.read_text()).body
    return next(each for each in statements if isinstance(each, ast.FunctionDef) and each.name == workload.name)


def result_names(workload: Workload) -> list[str]:
    last = definition(workload).body[-1]
    if not isinstance(last, ast.Return) or last.value is None:
        return []
    values = last.value.elts if isinstance(last.value, ast.Tuple) else [last.value]
    return [value.id if isinstance(value, ast.Name) else f"out{at}" for at, value in enumerate(values)]


def random_tensor(dtype: torch.dtype, shape: tuple[int, ...], bounds: list[Any], device: str) -> torch.Tensor:
    if dtype == torch.bool:
        return torch.rand(shape, device=device) < 0.8
    if dtype.is_floating_point:
        tensor = torch.empty(shape, dtype=dtype if dtype.itemsize > 1 else torch.float16, device=device)
        return (tensor.uniform_(*bounds) if bounds else tensor.normal_()).to(dtype)
    low, high = bounds
    # Indices that are written through must differ.
    if len(shape) == 1 and shape[0] <= high - low:
        return (torch.randperm(high - low, device=device)[: shape[0]] + low).to(dtype)
    return torch.randint(low, high, shape, dtype=dtype, device=device)


def random_arguments(workload: Workload, dims: Dims, device: str) -> dict[str, Any]:
    torch.manual_seed(0)
    arguments: dict[str, Any] = {}
    for parameter in definition(workload).args.args:
        name, annotation = parameter.arg, parameter.annotation
        if isinstance(annotation, ast.Subscript):
            shape = eval(ast.unparse(annotation.slice), {}, dims)
            bounds = [dims[each] if isinstance(each, str) else each for each in workload.ranges.get(name, [])]
            dtype = DTYPES[ast.unparse(annotation.value)]
            arguments[name] = random_tensor(dtype, shape if isinstance(shape, tuple) else (shape,), bounds, device)
        elif name in dims:
            arguments[name] = dims[name]
    return arguments
