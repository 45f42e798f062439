"""Finds a workload's host function."""

from collections.abc import Callable
from typing import Any

from triton_peers import elementwise, grid_wide, layouts, norms, softmaxes, tiles

MODULES = [elementwise, grid_wide, layouts, norms, softmaxes, tiles]


def triton_peer(name: str) -> Callable[..., Any]:
    functions: list[Callable[..., Any]] = [getattr(module, name) for module in MODULES if hasattr(module, name)]
    if len(functions) != 1:
        raise LookupError(f"bench/triton_peers has {len(functions)} functions called {name}, and needs one")
    return functions[0]
