"""Takes M, H and an empty folder, and compiles bias_gelu: the least that a fresh process can do, without PyTorch."""

import sys
from dataclasses import dataclass

import triton.language as tl

from triton_peers.elementwise import bias_gelu
from triton_peers.offline import compile_afresh, launches_of


@dataclass
class Shape:
    """An aligned bf16 tensor, as far as the host function and the JIT look."""

    shape: tuple[int, ...]
    dtype = tl.bfloat16

    def new_empty(self, shape: tuple[int, ...]) -> "Shape":
        return Shape(shape)

    def data_ptr(self) -> int:
        return 0


if __name__ == "__main__":
    # The JIT would import PyTorch, which takes longer than all the rest. This hides it, as if it were not installed.
    sys.modules["torch"] = None  # type: ignore[assignment]
    M, H = map(int, sys.argv[1:3])
    compile_afresh(launches_of(lambda: bias_gelu(Shape((M, H)), Shape((H,)))), sys.argv[3])
