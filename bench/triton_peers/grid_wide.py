"""Reductions across programs. Sums go through partial results and not atomics, so that they repeat as fuseplan's do."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from triton_peers.blocks import FLAT, PARTS, load, span, whole_row


@triton.jit
def column_sums_kernel(partial: tensor, out: tensor, parts: tensor, H: tensor, BLOCK: constexpr) -> None:
    column = span(0, BLOCK)
    sums = tl.zeros((BLOCK, BLOCK), tl.float32)
    for first in range(0, parts, BLOCK):
        part = first + tl.arange(0, BLOCK)[:, None]
        sums += load(partial + part * H + column[None, :], (part < parts) & (column[None, :] < H))
    tl.store(out + column, tl.sum(sums, 0), column < H)


def column_sums(partial: Tensor) -> Tensor:
    parts, H = partial.shape
    out = partial.new_empty(H)
    column_sums_kernel[(triton.cdiv(H, 32),)](partial, out, parts, H, BLOCK=32)
    return out


@triton.jit
def layer_norm_backward_kernel(
    dy: tensor,
    x: tensor,
    weight: tensor,
    mu: tensor,
    rstd: tensor,
    dx: tensor,
    partial: tensor,
    M: tensor,
    H: tensor,
    BLOCK: constexpr,
) -> None:
    at = tl.arange(0, BLOCK)
    w = load(weight + at, at < H)
    dweight = tl.zeros((BLOCK,), tl.float32)
    dbias = tl.zeros((BLOCK,), tl.float32)
    for row in range(tl.program_id(0), M, tl.num_programs(0)):
        row_dy = load(dy + row * H + at, at < H)
        row_rstd = tl.load(rstd + row)
        unit = (load(x + row * H + at, at < H) - tl.load(mu + row)) * row_rstd
        g = row_dy * w
        tl.store(dx + row * H + at, row_rstd * (g - tl.sum(g, 0) / H - unit * (tl.sum(g * unit, 0) / H)), at < H)
        dweight += row_dy * unit
        dbias += row_dy
    partial += tl.program_id(0) * 2 * H
    tl.store(partial + at, dweight, at < H)
    tl.store(partial + H + at, dbias, at < H)


def layer_norm_backward(
    dy: Tensor, x: Tensor, weight: Tensor, mu: Tensor, rstd: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    M, H = x.shape
    dx, partial = torch.empty_like(x), mu.new_empty(min(M, PARTS), 2 * H)
    layer_norm_backward_kernel[(len(partial),)](dy, x, weight, mu, rstd, dx, partial, M, H, **whole_row(H))
    dweight, dbias = column_sums(partial).chunk(2)
    return dx, dweight, dbias


@triton.jit
def relu_backward_kernel(
    dy: tensor, y: tensor, dx: tensor, partial: tensor, M: tensor, H: tensor, BLOCK: constexpr
) -> None:
    at = span(1, BLOCK)
    dbias = tl.zeros((BLOCK,), tl.float32)
    for row in range(tl.program_id(0), M, tl.num_programs(0)):
        passed = tl.where(load(y + row * H + at, at < H) > 0, load(dy + row * H + at, at < H), 0.0)
        tl.store(dx + row * H + at, passed, at < H)
        dbias += passed
    tl.store(partial + tl.program_id(0) * H + at, dbias, at < H)


def relu_backward(dy: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    M, H = y.shape
    dx, partial = torch.empty_like(y), y.new_empty(min(M, PARTS), H, dtype=torch.float32)
    relu_backward_kernel[len(partial), triton.cdiv(H, FLAT)](dy, y, dx, partial, M, H, BLOCK=FLAT)
    return dx, column_sums(partial)


@triton.jit
def channel_statistics_kernel(
    x: tensor,
    mu: tensor,
    rstd: tensor,
    running_mean: tensor,
    momentum: tensor,
    N: tensor,
    C: tensor,
    area: tensor,
    BLOCK: constexpr,
) -> None:
    channel = tl.program_id(0)
    sums = tl.zeros((BLOCK,), tl.float32)
    squares = tl.zeros((BLOCK,), tl.float32)
    for image in range(N):
        plane = x + (image * C + channel).to(tl.int64) * area
        for first in range(0, area, BLOCK):
            at = first + tl.arange(0, BLOCK)
            value = load(plane + at, at < area)
            sums += value
            squares += value * value
    mean = tl.sum(sums, 0) / (N * area)
    tl.store(mu + channel, mean)
    tl.store(rstd + channel, tl.rsqrt(tl.sum(squares, 0) / (N * area) - mean * mean + 1e-5))
    old = tl.load(running_mean + channel)
    tl.store(running_mean + channel, old + momentum * (mean - old))


@triton.jit
def batch_norm_relu_kernel(
    x: tensor,
    weight: tensor,
    bias: tensor,
    mu: tensor,
    rstd: tensor,
    out: tensor,
    C: tensor,
    area: tensor,
    BLOCK: constexpr,
) -> None:
    channel = tl.program_id(0) % C
    plane = tl.program_id(0).to(tl.int64) * area
    at = span(1, BLOCK)
    scale = tl.load(rstd + channel) * tl.load(weight + channel)
    y = (tl.load(x + plane + at, at < area) - tl.load(mu + channel)) * scale + tl.load(bias + channel)
    tl.store(out + plane + at, tl.maximum(y, 0.0), at < area)


def batch_norm_relu(x: Tensor, weight: Tensor, bias: Tensor, running_mean: Tensor, momentum: float = 0.1) -> Tensor:
    N, C, H, W = x.shape
    out, mu, rstd = torch.empty_like(x), x.new_empty(C), x.new_empty(C)
    channel_statistics_kernel[(C,)](x, mu, rstd, running_mean, momentum, N, C, H * W, BLOCK=4096, num_warps=16)
    batch_norm_relu_kernel[N * C, triton.cdiv(H * W, FLAT)](x, weight, bias, mu, rstd, out, C, H * W, BLOCK=FLAT)
    return out


@triton.jit
def squares_kernel(x: tensor, partial: tensor, N: tensor, BLOCK: constexpr) -> None:
    squares = tl.zeros((BLOCK,), tl.float32)
    for first in range(tl.program_id(0) * BLOCK, N, tl.num_programs(0) * BLOCK):
        at = first + tl.arange(0, BLOCK)
        value = load(x + at, at < N)
        squares += value * value
    tl.store(partial + tl.program_id(0), tl.sum(squares, 0))


@triton.jit
def clip_kernel(
    x: tensor, partial: tensor, norm: tensor, limit: tensor, N: tensor, PARTIALS: constexpr, BLOCK: constexpr
) -> None:
    length = tl.sqrt(tl.sum(tl.load(partial + tl.arange(0, PARTIALS)), 0))
    tl.store(norm, length, tl.program_id(0) == 0)
    scale = tl.minimum(limit / (length + 1e-6), 1.0)
    for first in range(tl.program_id(0) * BLOCK, N, tl.num_programs(0) * BLOCK):
        at = first + tl.arange(0, BLOCK)
        tl.store(x + at, tl.load(x + at, at < N) * scale, at < N)


def clip_gradients(a: Tensor, b: Tensor, limit: float = 1.0) -> Tensor:
    partial, norm = a.new_empty(2, PARTS), a.new_empty(())
    for x, part in zip((a, b), partial, strict=True):
        squares_kernel[(PARTS,)](x, part, x.numel(), BLOCK=FLAT)
    for x in (a, b):
        clip_kernel[(PARTS,)](x, partial, norm, limit, x.numel(), PARTIALS=2 * PARTS, BLOCK=FLAT)
    return norm


@triton.jit
def heat_step_kernel(
    u: tensor, out: tensor, largest: tensor, alpha: tensor, H: tensor, W: tensor, BLOCK: constexpr
) -> None:
    row, column = tl.program_id(0), span(1, BLOCK)
    at = row.to(tl.int64) * W + column
    mask = column < W
    centre = load(u + at, mask)
    around = load(u + at - W, mask & (row > 0)) + load(u + at + W, mask & (row < H - 1))
    around += load(u + at - 1, mask & (column > 0)) + load(u + at + 1, column < W - 1)
    change = alpha * (around - 4 * centre)
    tl.store(out + at, centre + change, mask)
    tl.atomic_max(largest, tl.max(tl.abs(change), 0), sem="relaxed")


def heat_step(u: Tensor, alpha: float = 0.2) -> tuple[Tensor, Tensor]:
    H, W = u.shape
    out, largest = torch.empty_like(u), u.new_zeros(())
    heat_step_kernel[H, triton.cdiv(W, FLAT)](u, out, largest, alpha, H, W, BLOCK=FLAT)
    return out, largest
