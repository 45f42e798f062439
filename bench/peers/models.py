"""examples/models.fuse in PyTorch. Results are contiguous, as fuseplan's are, and random ones use PyTorch's seed."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor


def swiglu(gate_up: Tensor) -> Tensor:
    gate, up = gate_up.chunk(2, -1)
    return F.silu(gate) * up


def rope(q: Tensor, k: Tensor, cosines: Tensor, sines: Tensor, start: int = 0) -> tuple[Tensor, Tensor]:
    c = cosines[start : start + len(q), None]
    s = sines[start : start + len(q), None]

    def rotate(x: Tensor) -> Tensor:
        low, high = x.chunk(2, -1)
        return torch.cat([low * c - high * s, high * c + low * s], -1).to(x.dtype)

    return rotate(q), rotate(k)


def causal_softmax(scores: Tensor, scale: float = 0.125) -> Tensor:
    queries, keys = scores.shape[1:]
    visible = torch.ones(queries, keys, dtype=torch.bool, device=scores.device).tril(keys - queries)
    return torch.where(visible, scores * scale, -math.inf).softmax(-1)


def cross_entropy(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    log_p = logits.log_softmax(-1, dtype=torch.float32)
    loss = F.nll_loss(log_p, labels, reduction="none")
    is_label = torch.arange(logits.shape[1], device=logits.device) == labels[:, None]
    p = log_p.exp()
    return loss, torch.where(labels[:, None] >= 0, torch.where(is_label, p - 1, p), 0).bfloat16()


def embed(ids: Tensor, words: Tensor, positions: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(F.embedding(ids, words) + positions[: ids.shape[1]], weight.shape, weight, bias)


def dropout_add_norm(
    x: Tensor, residual: Tensor, weight: Tensor, bias: Tensor, seed: int, p: float = 0.1
) -> tuple[Tensor, Tensor]:
    dropped, keep = torch.native_dropout(x, p, train=True)
    return F.layer_norm(dropped + residual, weight.shape, weight, bias), keep


def layer_norm_backward(
    dy: Tensor, x: Tensor, weight: Tensor, mu: Tensor, rstd: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    # This is the call that autograd makes. On a CPU it would add up the columns in bf16.
    if not x.is_cuda:
        dy, x, weight = dy.float(), x.float(), weight.float()
    dx, dweight, dbias = torch.ops.aten.native_layer_norm_backward(
        dy, x, weight.shape, mu, rstd, weight, weight, [True, True, True]
    )
    return dx, dweight, dbias


def relu_backward(dy: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    dx = torch.ops.aten.threshold_backward(dy, y, 0)
    return dx, dx.sum(0, dtype=torch.float32)


def batch_norm_relu(x: Tensor, weight: Tensor, bias: Tensor, running_mean: Tensor, momentum: float = 0.1) -> Tensor:
    running_var = torch.ones_like(running_mean)
    return F.batch_norm(x, running_mean, running_var, weight, bias, training=True, momentum=momentum).relu_()


def group_norm_silu(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.silu(F.group_norm(x, 32, weight, bias))


def split_heads(qkv: Tensor, bias: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    q, k, v = (qkv + bias).unflatten(-1, (3, -1, 64)).permute(2, 0, 3, 1, 4)
    return (q * 0.125).contiguous(), k.contiguous(), v.contiguous()


def transpose_add(a: Tensor, b: Tensor) -> Tensor:
    return a + b.T


def normalize_image(pixels: Tensor, mu: Tensor, sigma: Tensor) -> Tensor:
    return ((pixels / 255 - mu) / sigma).permute(0, 3, 1, 2).to(torch.float16, memory_format=torch.contiguous_format)


def quantize_blocks(x: Tensor) -> tuple[Tensor, Tensor]:
    blocks = x.unflatten(-1, (-1, 128))
    scale = blocks.abs().amax(-1).float().clamp(min=1e-12) / 448
    return (blocks * scale.reciprocal()[:, :, None]).to(torch.float8_e4m3fn).flatten(1), scale


def adamw(p: Tensor, g: Tensor, m: Tensor, v: Tensor, step: int, lr: float = 1e-3, decay: float = 0.01) -> None:
    # torch.optim's fused step refuses gradients of another type than the parameters, so this follows its plain one.
    g = g.float()
    m.lerp_(g, 0.1)
    v.mul_(0.999).addcmul_(g, g, value=0.001)
    denominator = v.sqrt().div_(math.sqrt(1 - 0.999**step)).add_(1e-8)
    p.mul_(1 - lr * decay).addcdiv_(m, denominator, value=-lr / (1 - 0.9**step))


def clip_gradients(a: Tensor, b: Tensor, limit: float = 1.0) -> Tensor:
    norm = torch.hypot(torch.linalg.vector_norm(a), torch.linalg.vector_norm(b))
    scale = (limit / (norm + 1e-6)).clamp(max=1)
    a *= scale
    b *= scale
    return norm


def append_to_cache(cache: Tensor, k: Tensor, ids: Tensor, scale: Tensor) -> None:
    valid = ids >= 0
    cache[ids[valid]] = (k[valid].float() * scale).clamp(-448, 448).to(cache.dtype)


def sample(logits: Tensor, seed: int, temperature: float = 0.8) -> Tensor:
    gumbel = -(-torch.rand_like(logits).clamp(min=1e-9).log()).log()
    return (logits / temperature + gumbel).argmax(-1)


def cumulative_probability(logits: Tensor) -> Tensor:
    return logits.softmax(-1).cumsum(-1)


def int4_matvec(packed: Tensor, scales: Tensor, x: Tensor) -> Tensor:
    w = torch.stack([packed & 15, packed >> 4], -1).half().view(len(packed), -1, 128) - 8
    return (w * scales[:, :, None] * x.view(-1, 128)).sum((1, 2))


def heat_step(u: Tensor, alpha: float = 0.2) -> tuple[Tensor, Tensor]:
    p = F.pad(u, (1, 1, 1, 1))
    change = alpha * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u)
    return u + change, change.abs().max()


def nearest_centre(points: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    distance, index = (points[:, None] - centres).square().sum(-1).min(1)
    return index, distance
