"""Workloads with no reduction and one layout. PyTorch is not imported, so that first_cubin.py can do without it."""

from typing import TYPE_CHECKING

import triton
import triton.language as tl
from triton.language import constexpr, tensor

from triton_peers.blocks import FLAT, load, span

if TYPE_CHECKING:
    from torch import Tensor


@triton.jit
def axpy_kernel(x: tensor, y: tensor, out: tensor, a: tensor, N: tensor, BLOCK: constexpr) -> None:
    at = span(0, BLOCK)
    tl.store(out + at, a * tl.load(x + at, at < N) + tl.load(y + at, at < N), at < N)


def axpy(x: "Tensor", y: "Tensor", a: float = 2.0) -> "Tensor":
    out = x.new_empty(x.shape)
    axpy_kernel[(triton.cdiv(len(x), FLAT),)](x, y, out, a, len(x), BLOCK=FLAT)
    return out


@triton.jit
def normal_cdf(x: tensor) -> tensor:
    return 0.5 * (1 + tl.erf(x * 0.7071067811865476))


@triton.jit
def bias_gelu_kernel(x: tensor, bias: tensor, out: tensor, H: tensor, BLOCK: constexpr) -> None:
    row = tl.program_id(0).to(tl.int64) * H
    at = span(1, BLOCK)
    h = load(x + row + at, at < H) + load(bias + at, at < H)
    tl.store(out + row + at, h * normal_cdf(h), at < H)


def bias_gelu(x: "Tensor", bias: "Tensor") -> "Tensor":
    M, H = x.shape
    out = x.new_empty(x.shape)
    bias_gelu_kernel[M, triton.cdiv(H, FLAT)](x, bias, out, H, BLOCK=FLAT)
    return out


@triton.jit
def black_scholes_kernel(
    spot: tensor,
    strike: tensor,
    years: tensor,
    call: tensor,
    put: tensor,
    rate: tl.float64,
    sigma: tl.float64,
    N: tensor,
    BLOCK: constexpr,
) -> None:
    at = span(0, BLOCK)
    s = tl.load(spot + at, at < N, other=1.0)
    k = tl.load(strike + at, at < N, other=1.0)
    t = tl.load(years + at, at < N, other=1.0)
    spread = tl.sqrt(t) * sigma
    d1 = (tl.log(s / k) + t * (rate + sigma * sigma / 2)) / spread
    discounted = k * tl.exp(-t * rate)
    price = s * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
    tl.store(call + at, price, at < N)
    tl.store(put + at, price - s + discounted, at < N)


def black_scholes(
    spot: "Tensor", strike: "Tensor", years: "Tensor", rate: float = 0.03, sigma: float = 0.2
) -> tuple["Tensor", "Tensor"]:
    N = len(spot)
    call, put = spot.new_empty(N), spot.new_empty(N)
    block = 256  # 16 bytes a thread.
    black_scholes_kernel[(triton.cdiv(N, block),)](spot, strike, years, call, put, rate, sigma, N, BLOCK=block)
    return call, put


@triton.jit
def swiglu_kernel(gate_up: tensor, out: tensor, width: tensor, BLOCK: constexpr) -> None:
    row = tl.program_id(0).to(tl.int64) * width
    at = span(1, BLOCK)
    gate = load(gate_up + 2 * row + at, at < width)
    up = load(gate_up + 2 * row + width + at, at < width)
    tl.store(out + row + at, gate * tl.sigmoid(gate) * up, at < width)


def swiglu(gate_up: "Tensor") -> "Tensor":
    M, width = len(gate_up), gate_up.shape[1] // 2
    out = gate_up.new_empty(M, width)
    swiglu_kernel[M, triton.cdiv(width, FLAT)](gate_up, out, width, BLOCK=FLAT)
    return out


@triton.jit
def adamw_kernel(
    p: tensor,
    g: tensor,
    m: tensor,
    v: tensor,
    kept: tensor,
    rate: tensor,
    correction: tensor,
    N: tensor,
    BLOCK: constexpr,
) -> None:
    at = span(0, BLOCK)
    mask = at < N
    gradient = load(g + at, mask)
    first = 0.9 * tl.load(m + at, mask) + 0.1 * gradient
    second = 0.999 * tl.load(v + at, mask) + 0.001 * gradient * gradient
    tl.store(m + at, first, mask)
    tl.store(v + at, second, mask)
    tl.store(p + at, tl.load(p + at, mask) * kept - rate * first / (tl.sqrt(second * correction) + 1e-8), mask)


def adamw(p: "Tensor", g: "Tensor", m: "Tensor", v: "Tensor", step: int, lr: float = 1e-3, decay: float = 0.01) -> None:
    numbers = 1 - lr * decay, lr / (1 - 0.9**step), 1 / (1 - 0.999**step)
    adamw_kernel[(triton.cdiv(len(p), FLAT),)](p, g, m, v, *numbers, len(p), BLOCK=FLAT)
