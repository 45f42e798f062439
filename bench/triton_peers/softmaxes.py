"""Workloads over rows of scores: a program for each row."""

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from triton_peers.blocks import STEPS, load, softmax, softmax_statistics, whole_row


@triton.jit
def softmax_kernel(x: tensor, out: tensor, H: tensor, BLOCK: constexpr) -> None:
    row = tl.program_id(0).to(tl.int64) * H
    at = tl.arange(0, BLOCK)
    tl.store(out + row + at, softmax(tl.load(x + row + at, at < H, other=-float("inf")).to(tl.float32)), at < H)


def softmax_rows(x: Tensor) -> Tensor:
    M, H = x.shape
    out = torch.empty_like(x)
    softmax_kernel[(M,)](x, out, H, **whole_row(H))
    return out


@triton.jit
def masked_softmax_kernel(
    scores: tensor, keep: tensor, out: tensor, scale: tensor, rows: tensor, T: tensor, BLOCK: constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64) * T
    at = tl.arange(0, BLOCK)
    kept = tl.load(keep + tl.program_id(0) // rows * T + at, at < T, other=0)
    x = tl.where(kept, load(scores + row + at, at < T) * scale, -float("inf"))
    tl.store(out + row + at, softmax(x), at < T)


def masked_softmax(scores: Tensor, keep: Tensor, scale: float = 0.125) -> Tensor:
    B, heads, S, T = scores.shape
    out = torch.empty_like(scores)
    masked_softmax_kernel[(B * heads * S,)](scores, keep, out, scale, heads * S, T, **whole_row(T))
    return out


@triton.jit
def causal_softmax_kernel(scores: tensor, out: tensor, scale: tensor, S: tensor, T: tensor, BLOCK: constexpr) -> None:
    row = tl.program_id(0).to(tl.int64) * T
    at = tl.arange(0, BLOCK)
    visible = at <= tl.program_id(0) % S + (T - S)
    x = tl.where(visible, load(scores + row + at, at < T) * scale, -float("inf"))
    tl.store(out + row + at, softmax(x), at < T)


def causal_softmax(scores: Tensor, scale: float = 0.125) -> Tensor:
    B, S, T = scores.shape
    out = torch.empty_like(scores)
    causal_softmax_kernel[(B * S,)](scores, out, scale, S, T, **whole_row(T))
    return out


@triton.jit
def cross_entropy_kernel(
    logits: tensor, labels: tensor, loss: tensor, grad: tensor, V: tensor, BLOCK: constexpr
) -> None:
    row = tl.program_id(0).to(tl.int64)
    logits += row * V
    label = tl.load(labels + row)
    top, total = softmax_statistics(logits, V, BLOCK)
    log_total = top + tl.log(total)
    tl.store(loss + row, tl.where(label >= 0, log_total - load(logits + label, label >= 0), 0.0))
    for first in range(0, V, BLOCK):
        at = first + tl.arange(0, BLOCK)
        p = tl.exp(load(logits + at, at < V) - log_total)
        tl.store(grad + row * V + at, tl.where(label >= 0, tl.where(at == label, p - 1, p), 0.0), at < V)


def cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    M, V = logits.shape
    loss, grad = logits.new_empty(M, dtype=torch.float32), torch.empty_like(logits)
    cross_entropy_kernel[(M,)](logits, labels, loss, grad, V, **STEPS)
    return loss, grad


@triton.jit
def sample_kernel(logits: tensor, out: tensor, seed: tensor, sharpness: tensor, V: tensor, BLOCK: constexpr) -> None:
    row = tl.program_id(0).to(tl.int64)
    best = -float("inf")
    chosen = 0
    for first in range(0, V, BLOCK):
        at = first + tl.arange(0, BLOCK)
        gumbel = -tl.log(-tl.log(tl.maximum(tl.rand(seed, row * V + at), 1e-9)))
        x = tl.load(logits + row * V + at, at < V, other=-float("inf"))
        top, place = tl.max(x * sharpness + gumbel, 0, return_indices=True)
        chosen = tl.where(top > best, first + place, chosen)
        best = tl.maximum(best, top)
    tl.store(out + row, chosen)


def sample(logits: Tensor, seed: int, temperature: float = 0.8) -> Tensor:
    B, V = logits.shape
    out = logits.new_empty(B, dtype=torch.int64)
    # The random numbers bound it, and not memory, so a thread takes only 4 elements a step.
    sample_kernel[(B,)](logits, out, seed, 1 / temperature, V, BLOCK=1024, num_warps=8)
    return out


@triton.jit
def cumulative_probability_kernel(logits: tensor, out: tensor, V: tensor, BLOCK: constexpr) -> None:
    row = tl.program_id(0).to(tl.int64) * V
    top, total = softmax_statistics(logits + row, V, BLOCK)
    before = 0.0
    for first in range(0, V, BLOCK):
        at = first + tl.arange(0, BLOCK)
        p = tl.exp(tl.load(logits + row + at, at < V, other=-float("inf")) - top) / total
        tl.store(out + row + at, before + tl.cumsum(p, 0), at < V)
        before += tl.sum(p, 0)


def cumulative_probability(logits: Tensor) -> Tensor:
    B, V = logits.shape
    out = torch.empty_like(logits)
    cumulative_probability_kernel[(B,)](logits, out, V, **STEPS)
    return out
