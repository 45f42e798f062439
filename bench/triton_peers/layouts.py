"""Workloads that move elements to other places."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from triton_peers.blocks import FLAT, load, span, whole_row


@triton.jit
def rotate_heads(
    x: tensor, out: tensor, c: tensor, s: tensor, heads: constexpr, D: constexpr, HEADS: constexpr, BLOCK: constexpr
) -> None:
    head, column = tl.arange(0, HEADS)[:, None], tl.arange(0, BLOCK)[None, :]
    at = tl.program_id(0).to(tl.int64) * (heads * 2 * D) + head * (2 * D) + column
    mask = (head < heads) & (column < D)
    low, high = load(x + at, mask), load(x + at + D, mask)
    tl.store(out + at, low * c - high * s, mask)
    tl.store(out + at + D, high * c + low * s, mask)


@triton.jit
def rope_kernel(
    q: tensor,
    k: tensor,
    cosines: tensor,
    sines: tensor,
    q_out: tensor,
    k_out: tensor,
    start: tensor,
    Hq: constexpr,
    Hk: constexpr,
    D: constexpr,
    BLOCK_Q: constexpr,
    BLOCK_K: constexpr,
    BLOCK: constexpr,
) -> None:
    column = tl.arange(0, BLOCK)[None, :]
    at = (start + tl.program_id(0)) * D + column
    c, s = tl.load(cosines + at, column < D), tl.load(sines + at, column < D)
    rotate_heads(q, q_out, c, s, Hq, D, BLOCK_Q, BLOCK)
    rotate_heads(k, k_out, c, s, Hk, D, BLOCK_K, BLOCK)


def rope(q: Tensor, k: Tensor, cosines: Tensor, sines: Tensor, start: int = 0) -> tuple[Tensor, Tensor]:
    sizes = q.shape[1], k.shape[1], cosines.shape[1]
    q_out, k_out = torch.empty_like(q), torch.empty_like(k)
    rope_kernel[(len(q),)](q, k, cosines, sines, q_out, k_out, start, *sizes, *map(triton.next_power_of_2, sizes))
    return q_out, k_out


@triton.jit
def split_heads_kernel(
    qkv: tensor, bias: tensor, q: tensor, k: tensor, v: tensor, S: tensor, heads: tensor, BLOCK: constexpr
) -> None:
    batch_head = tl.program_id(0).to(tl.int64)
    token, lane = span(1, BLOCK)[:, None], tl.arange(0, 64)[None, :]
    width = heads * 64
    column = batch_head % heads * 64 + lane
    source = qkv + (batch_head // heads * S + token) * (3 * width) + column
    at = (batch_head * S + token) * 64 + lane
    mask = token < S
    tl.store(q + at, (load(source, mask) + tl.load(bias + column).to(tl.float32)) * 0.125, mask)
    tl.store(k + at, load(source + width, mask) + tl.load(bias + width + column).to(tl.float32), mask)
    tl.store(v + at, load(source + 2 * width, mask) + tl.load(bias + 2 * width + column).to(tl.float32), mask)


def split_heads(qkv: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    B, S, width = qkv.shape
    heads = width // (3 * 64)
    q, k, v = (qkv.new_empty(B, heads, S, 64) for _ in range(3))
    tokens = FLAT // 64
    split_heads_kernel[B * heads, triton.cdiv(S, tokens)](qkv, bias, q, k, v, S, heads, BLOCK=tokens)
    return q, k, v


@triton.jit
def transpose_add_kernel(a: tensor, b: tensor, out: tensor, M: tensor, N: tensor, BLOCK: constexpr) -> None:
    row, column = span(0, BLOCK)[:, None], span(1, BLOCK)[None, :]
    mask = (row < M) & (column < N)
    at = row * N + column
    tl.store(out + at, tl.load(a + at, mask) + tl.load(b + column * M + row, mask), mask)


def transpose_add(a: Tensor, b: Tensor) -> Tensor:
    M, N = a.shape
    out = torch.empty_like(a)
    transpose_add_kernel[triton.cdiv(M, 32), triton.cdiv(N, 32)](a, b, out, M, N, BLOCK=32)
    return out


@triton.jit
def normalize_image_kernel(
    pixels: tensor, mu: tensor, sigma: tensor, out: tensor, area: tensor, BLOCK: constexpr
) -> None:
    image = tl.program_id(0).to(tl.int64) * 3 * area
    at = span(1, BLOCK)
    for channel in tl.static_range(3):
        x = tl.load(pixels + image + at * 3 + channel, at < area).to(tl.float32)
        y = (x * (1 / 255) - tl.load(mu + channel)) / tl.load(sigma + channel)
        tl.store(out + image + channel * area + at, y, at < area)


def normalize_image(pixels: Tensor, mu: Tensor, sigma: Tensor) -> Tensor:
    N, H, W, _ = pixels.shape
    out = pixels.new_empty(N, 3, H, W, dtype=torch.float16)
    normalize_image_kernel[N, triton.cdiv(H * W, FLAT)](pixels, mu, sigma, out, H * W, BLOCK=FLAT)
    return out


@triton.jit
def append_to_cache_kernel(
    cache: tensor, k: tensor, ids: tensor, scale: tensor, width: tensor, BLOCK: constexpr
) -> None:
    token = tl.program_id(0).to(tl.int64)
    slot = tl.load(ids + token)
    if slot >= 0:
        at = tl.arange(0, BLOCK)
        x = load(k + token * width + at, at < width) * tl.load(scale)
        tl.store(cache + slot * width + at, x.to(tl.float8e4nv), at < width)


def append_to_cache(cache: Tensor, k: Tensor, ids: Tensor, scale: Tensor) -> None:
    T, heads, D = k.shape
    append_to_cache_kernel[(T,)](cache, k, ids, scale, heads * D, **whole_row(heads * D))
