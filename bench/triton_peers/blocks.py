"""What several kernels share: the choice of a block, and steps on one. Arithmetic is in f32."""

import triton
import triton.language as tl
from triton.language import constexpr, tensor

FLAT = 1024  # Elements in a block of elementwise work, for Triton's default of 4 warps.
PARTS = 512  # Programs that each leave one partial result of a long reduction: about 4 for each H100 multiprocessor.
STEPS = {"BLOCK": 4096, "num_warps": 8}  # For a row that is too long for registers, and is read in a loop.


def whole_row(length: int) -> dict[str, int]:
    """The options of a kernel that keeps a row in one block."""
    block = triton.next_power_of_2(length)
    return {"BLOCK": block, "num_warps": 32 if block >= 32768 else 16 if block >= 8192 else 8 if block >= 2048 else 4}


@triton.jit
def span(axis: constexpr, BLOCK: constexpr) -> tensor:
    """This program's indices along one axis of the grid."""
    return tl.program_id(axis) * BLOCK + tl.arange(0, BLOCK)


@triton.jit
def load(pointers: tensor, mask: tensor) -> tensor:
    return tl.load(pointers, mask, other=0.0).to(tl.float32)


@triton.jit
def softmax(x: tensor) -> tensor:
    e = tl.exp(x - tl.max(x, 0))
    return e / tl.sum(e, 0)


@triton.jit
def softmax_statistics(row: tensor, length: tensor, BLOCK: constexpr) -> tuple[tensor, tensor]:
    """The row's greatest element, and the sum of exp(x - greatest), in one pass."""
    top = -float("inf")
    total = 0.0
    for first in range(0, length, BLOCK):
        at = first + tl.arange(0, BLOCK)
        x = tl.load(row + at, at < length, other=-float("inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(x, 0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(x - new_top), 0)
        top = new_top
    return top, total


@triton.jit
def layer_norm(
    x: tensor, weight: tensor, bias: tensor, at: tensor, H: tensor, eps: tensor
) -> tuple[tensor, tensor, tensor]:
    """The result, the mean and 1 / deviation. `x` must be 0 past the row's end."""
    mu = tl.sum(x, 0) / H
    centred = tl.where(at < H, x - mu, 0.0)
    rstd = tl.rsqrt(tl.sum(centred * centred, 0) / H + eps)
    return centred * rstd * load(weight + at, at < H) + load(bias + at, at < H), mu, rstd
