"""Normalizations that one program finishes."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from triton_peers.blocks import STEPS, layer_norm, load, whole_row


@triton.jit
def add_rms_norm_kernel(
    x: tensor, residual: tensor, weight: tensor, y: tensor, h: tensor, eps: tensor, H: tensor, BLOCK: constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64) * H
    at = tl.arange(0, BLOCK)
    added = load(x + row + at, at < H) + load(residual + row + at, at < H)
    tl.store(h + row + at, added, at < H)
    rstd = tl.rsqrt(tl.sum(added * added, 0) / H + eps)
    tl.store(y + row + at, added * rstd * load(weight + at, at < H), at < H)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, eps: float = 1e-6) -> tuple[Tensor, Tensor]:
    M, H = x.shape
    y, h = torch.empty_like(x), torch.empty_like(x)
    add_rms_norm_kernel[(M,)](x, residual, weight, y, h, eps, H, **whole_row(H))
    return y, h


@triton.jit
def layer_norm_kernel(
    x: tensor,
    weight: tensor,
    bias: tensor,
    y: tensor,
    mu: tensor,
    rstd: tensor,
    eps: tensor,
    H: tensor,
    BLOCK: constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    at = tl.arange(0, BLOCK)
    result, row_mu, row_rstd = layer_norm(load(x + row * H + at, at < H), weight, bias, at, H, eps)
    tl.store(y + row * H + at, result, at < H)
    tl.store(mu + row, row_mu)
    tl.store(rstd + row, row_rstd)


def layer_norm_forward(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> tuple[Tensor, Tensor, Tensor]:
    M, H = x.shape
    y = torch.empty_like(x)
    mu, rstd = (x.new_empty(M, 1, dtype=torch.float32) for _ in range(2))
    layer_norm_kernel[(M,)](x, weight, bias, y, mu, rstd, eps, H, **whole_row(H))
    return y, mu, rstd


@triton.jit
def embed_kernel(
    ids: tensor,
    words: tensor,
    positions: tensor,
    weight: tensor,
    bias: tensor,
    out: tensor,
    S: tensor,
    H: tensor,
    BLOCK: constexpr,
) -> None:
    token = tl.program_id(0)
    at = tl.arange(0, BLOCK)
    word = tl.load(ids + token).to(tl.int64)
    x = load(words + word * H + at, at < H) + load(positions + token % S * H + at, at < H)
    result, _, _ = layer_norm(x, weight, bias, at, H, 1e-5)
    tl.store(out + token.to(tl.int64) * H + at, result, at < H)


def embed(ids: Tensor, words: Tensor, positions: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    (B, S), H = ids.shape, len(weight)
    out = words.new_empty(B, S, H)
    embed_kernel[(B * S,)](ids, words, positions, weight, bias, out, S, H, **whole_row(H))
    return out


@triton.jit
def dropout_add_norm_kernel(
    x: tensor,
    residual: tensor,
    weight: tensor,
    bias: tensor,
    out: tensor,
    keep: tensor,
    seed: tensor,
    p: tensor,
    H: tensor,
    BLOCK: constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64) * H
    at = tl.arange(0, BLOCK)
    # One call of Philox serves four elements.
    a, b, c, d = tl.rand4x(seed, row + tl.arange(0, BLOCK // 4))
    kept = tl.reshape(tl.join(tl.join(a, b), tl.join(c, d)), (BLOCK,)) >= p
    h = tl.where(kept, load(x + row + at, at < H) * (1 / (1 - p)), 0.0) + load(residual + row + at, at < H)
    result, _, _ = layer_norm(h, weight, bias, at, H, 1e-5)
    tl.store(out + row + at, result, at < H)
    tl.store(keep + row + at, kept, at < H)


def dropout_add_norm(
    x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor, seed: int, p: float = 0.1
) -> tuple[Tensor, Tensor]:
    M, H = x.shape
    out, keep = torch.empty_like(x), torch.empty_like(x, dtype=torch.bool)
    dropout_add_norm_kernel[(M,)](x, residual, weight, bias, out, keep, seed, p, H, **whole_row(max(H, 4)))
    return out, keep


@triton.jit
def group_norm_silu_kernel(
    x: tensor, weight: tensor, bias: tensor, out: tensor, G: tensor, area: tensor, BLOCK: constexpr
) -> None:
    length = G * area
    group = tl.program_id(0).to(tl.int64) * length
    sums = tl.zeros((BLOCK,), tl.float32)
    squares = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, length, BLOCK):
        at = first + tl.arange(0, BLOCK)
        value = load(x + group + at, at < length)
        sums += value
        squares += value * value
    mu = tl.sum(sums, 0) / length
    rstd = tl.rsqrt(tl.sum(squares, 0) / length - mu * mu + 1e-5)
    for member in range(G):
        channel = tl.program_id(0) % 32 * G + member
        scale = rstd * tl.load(weight + channel).to(tl.float32)
        shift = tl.load(bias + channel).to(tl.float32)
        plane = group + member * area
        for first in range(0, area, BLOCK):
            at = first + tl.arange(0, BLOCK)
            y = (load(x + plane + at, at < area) - mu) * scale + shift
            tl.store(out + plane + at, y * tl.sigmoid(y), at < area)


def group_norm_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    N, C, H, W = x.shape
    out = torch.empty_like(x)
    group_norm_silu_kernel[(N * 32,)](x, weight, bias, out, C // 32, H * W, **STEPS)
    return out
