"""Has Triton's JIT compile a host function's kernels for sm_90, with no GPU."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import triton
from triton.backends.compiler import GPUTarget


class NamedTarget:
    """All that the JIT asks of a driver before it launches."""

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", 90, 32)

    def get_current_device(self) -> int:
        return 0

    def get_current_stream(self, device: int) -> int:
        return 0


@dataclass(frozen=True)
class Launch:
    kernel: triton.JITFunction
    arguments: tuple[Any, ...]
    options: dict[str, Any]


def launches_of(call: Callable[[], object]) -> list[Launch]:
    """What `call` would launch. No kernel is compiled or run."""
    launches = []

    def record(kernel: triton.JITFunction, *arguments: Any, warmup: bool, **options: Any) -> None:
        launches.append(Launch(kernel, arguments, options))

    run, triton.JITFunction.run = triton.JITFunction.run, record
    try:
        call()
    finally:
        triton.JITFunction.run = run
    return launches


def compile_afresh(launches: list[Launch], empty_folder: str) -> int:
    """Specializes and compiles as a first call does, and gives the number of cubins.

    A first call also builds a launcher for each kernel with the C compiler, which is left out.
    """
    triton.runtime.driver.set_active(NamedTarget())
    triton.knobs.cache.dir = empty_folder
    for launch in launches:
        launch.kernel.device_caches.clear()
    return len({launch.kernel.warmup(*launch.arguments, **launch.options).kernel for launch in launches})
