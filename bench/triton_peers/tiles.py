"""Quantization, and other short reductions of which a program holds one or several."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor
from triton.language.extra import libdevice

from triton_peers.blocks import load, span, whole_row


@triton.jit
def quantize_rows_kernel(x: tensor, q: tensor, scale: tensor, H: tensor, BLOCK: constexpr) -> None:
    row = tl.program_id(0).to(tl.int64)
    at = tl.arange(0, BLOCK)
    value = load(x + row * H + at, at < H)
    step = tl.maximum(tl.max(tl.abs(value), 0), 1e-12) / 127
    tl.store(q + row * H + at, libdevice.rint(value * (1 / step)).to(tl.int8), at < H)
    tl.store(scale + row, step)


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    M, H = x.shape
    q, scale = torch.empty_like(x, dtype=torch.int8), x.new_empty(M, 1, dtype=torch.float32)
    quantize_rows_kernel[(M,)](x, q, scale, H, **whole_row(H))
    return q, scale


@triton.jit
def quantize_blocks_kernel(x: tensor, q: tensor, scale: tensor, groups: tensor, BLOCK: constexpr) -> None:
    group = span(0, BLOCK)
    at = group[:, None].to(tl.int64) * 128 + tl.arange(0, 128)[None, :]
    mask = group[:, None] < groups
    value = load(x + at, mask)
    step = tl.maximum(tl.max(tl.abs(value), 1), 1e-12) / 448
    tl.store(q + at, (value * (1 / step)[:, None]).to(tl.float8e4nv), mask)
    tl.store(scale + group, step, group < groups)


def quantize_blocks(x: Tensor) -> tuple[Tensor, Tensor]:
    q = torch.empty_like(x, dtype=torch.float8_e4m3fn)
    scale = x.new_empty(len(x), x.shape[1] // 128, dtype=torch.float32)
    quantize_blocks_kernel[(triton.cdiv(scale.numel(), 16),)](x, q, scale, scale.numel(), BLOCK=16)
    return q, scale


@triton.jit
def int4_matvec_kernel(
    packed: tensor, scales: tensor, x: tensor, out: tensor, N: tensor, G: tensor, BLOCK: constexpr
) -> None:
    row = span(0, BLOCK)
    byte = tl.arange(0, 64)
    sums = tl.zeros((BLOCK, 64), tl.float32)
    for group in range(G):
        pairs = tl.load(packed + (row[:, None] * G + group) * 64 + byte[None, :], row[:, None] < N, other=0)
        even = tl.load(x + group * 128 + 2 * byte).to(tl.float32)[None, :]
        odd = tl.load(x + group * 128 + 2 * byte + 1).to(tl.float32)[None, :]
        products = ((pairs & 15).to(tl.float32) - 8) * even + ((pairs >> 4).to(tl.float32) - 8) * odd
        sums += products * load(scales + row * G + group, row < N)[:, None]
    tl.store(out + row, tl.sum(sums, 1), row < N)


def int4_matvec(packed: Tensor, scales: Tensor, x: Tensor) -> Tensor:
    N, G = scales.shape
    out = x.new_empty(N)
    int4_matvec_kernel[(triton.cdiv(N, 32),)](packed, scales, x, out, N, G, BLOCK=32)
    return out


@triton.jit
def nearest_centre_kernel(
    points: tensor,
    centres: tensor,
    index: tensor,
    distance: tensor,
    N: tensor,
    K: tensor,
    D: constexpr,
    BLOCK: constexpr,
    BLOCK_D: constexpr,
) -> None:
    point = span(0, BLOCK)
    axis = tl.arange(0, BLOCK_D)[None, :]
    x = load(points + point[:, None] * D + axis, (point[:, None] < N) & (axis < D))
    best = tl.full((BLOCK,), float("inf"), tl.float32)
    chosen = tl.zeros((BLOCK,), tl.int32)
    for centre in range(K):
        difference = x - load(centres + centre * D + axis, axis < D)
        squared = tl.sum(difference * difference, 1)
        chosen = tl.where(squared < best, centre, chosen)
        best = tl.minimum(best, squared)
    tl.store(index + point, chosen, point < N)
    tl.store(distance + point, best, point < N)


def nearest_centre(points: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    N, D = points.shape
    index, distance = points.new_empty(N, dtype=torch.int64), points.new_empty(N)
    blocks = {"BLOCK": 128, "BLOCK_D": triton.next_power_of_2(D)}
    nearest_centre_kernel[(triton.cdiv(N, 128),)](points, centres, index, distance, N, len(centres), D, **blocks)
    return index, distance
