"""examples/rows.fuse in PyTorch."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def axpy(x: Tensor, y: Tensor, a: float = 2.0) -> Tensor:
    return torch.add(y, x, alpha=a)


def bias_gelu(x: Tensor, bias: Tensor) -> Tensor:
    return F.gelu(x + bias)


def softmax_rows(x: Tensor) -> Tensor:
    return x.softmax(-1)


def masked_softmax(scores: Tensor, keep: Tensor, scale: float = 0.125) -> Tensor:
    return torch.where(keep, scores * scale, -math.inf).softmax(-1)


def add_rms_norm(x: Tensor, residual: Tensor, weight: Tensor, eps: float = 1e-6) -> tuple[Tensor, Tensor]:
    h = x + residual
    return F.rms_norm(h, weight.shape, weight, eps), h


def layer_norm_forward(x: Tensor, weight: Tensor, bias: Tensor, eps: float = 1e-5) -> tuple[Tensor, Tensor, Tensor]:
    y, mu, rstd = torch.native_layer_norm(x, weight.shape, weight, bias, eps)
    return y, mu, rstd


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.abs().amax(-1, keepdim=True).float().clamp(min=1e-12) / 127
    return (x * scale.reciprocal()).round().to(torch.int8), scale


def black_scholes(
    spot: Tensor, strike: Tensor, years: Tensor, rate: float = 0.03, sigma: float = 0.2
) -> tuple[Tensor, Tensor]:
    spread = sigma * years.sqrt()
    d1 = ((spot / strike).log() + (rate + sigma**2 / 2) * years) / spread
    discounted = strike * (-rate * years).exp()
    call = spot * torch.special.ndtr(d1) - discounted * torch.special.ndtr(d1 - spread)
    return call, call - spot + discounted
