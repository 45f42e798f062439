"""Operations that are traced as simpler ones, so that `operations` stays short and they fuse with their neighbours."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

aten = torch.ops.aten
MEAN = 1  # A loss's `reduction`.

# PyTorch's own decompositions of these end in what we translate. Products, attention and convolutions stay whole.
BY_PYTORCH = """
    native_layer_norm native_layer_norm_backward _fused_rms_norm _fused_rms_norm_backward
    native_group_norm native_group_norm_backward native_batch_norm native_batch_norm_backward
    _native_batch_norm_legit _native_batch_norm_legit_functional _native_batch_norm_legit_no_training
    _safe_softmax _softmax_backward_data _log_softmax_backward_data native_dropout_backward
    gelu_backward silu_backward sigmoid_backward tanh_backward threshold threshold_backward glu glu_backward
    elu elu_backward celu leaky_relu leaky_relu_backward softplus softplus_backward mish mish_backward
    hardtanh hardtanh_backward hardsigmoid hardsigmoid_backward hardswish hardswish_backward log_sigmoid_backward
    mse_loss mse_loss_backward huber_loss huber_loss_backward smooth_l1_loss smooth_l1_loss_backward
    nll_loss_forward binary_cross_entropy_with_logits
    addcmul addcdiv lerp rsub masked_fill nan_to_num isposinf isneginf sgn frac xlogy std linalg_vector_norm
    arange fill tril triu stack unbind slice_backward select_backward
""".split()  # noqa: SIM905


def var_mean(x: Any, dim: Any = None, *, correction: Any = None, keepdim: bool = False) -> tuple[Any, Any]:
    return aten.var.correction(x, dim, correction=correction, keepdim=keepdim), aten.mean.dim(x, dim, keepdim)


def best_with_index(best: Any, index: Any, x: Any, dim: int, keepdim: bool = False) -> Any:
    return NotImplemented if x.dtype == torch.bool else (best(x, [dim], keepdim), index(x, dim, keepdim))


def split_with_sizes(x: Any, sizes: list[Any], dim: int = 0) -> list[Any]:
    parts, start = [], 0
    for size in sizes:
        parts.append(aten.slice.Tensor(x, dim, start, start + size))
        start = start + size
    return parts


def nll_loss_backward(
    gradient: Any, x: Any, target: Any, weight: Any, reduction: int, ignore_index: int, total_weight: Any
) -> Any:
    """PyTorch's scatters into zeros, which would have to be stored: as many as a language model has logits."""
    if x.ndim != 2:
        return NotImplemented
    counted = target != ignore_index
    scale = -(gradient / total_weight if reduction == MEAN else gradient).expand(target.shape)
    if weight is not None:
        scale = scale * weight[torch.where(counted, target.long(), 0)]
    chosen = torch.arange(x.shape[1], device=x.device) == target[:, None]
    return torch.where(chosen & counted[:, None], scale[:, None], 0)


@functools.cache
def decomposition_table() -> dict[Any, Callable[..., Any]]:
    """Ours give each result of an operation a node of its own."""
    theirs = get_decompositions([getattr(aten, name) for name in [*BY_PYTORCH, "split"] if hasattr(aten, name)])
    return dict(theirs) | {
        aten.var_mean.correction: var_mean,
        aten.max.dim: functools.partial(best_with_index, aten.amax, aten.argmax),
        aten.min.dim: functools.partial(best_with_index, aten.amin, aten.argmin),
        aten.nll_loss_backward.default: nll_loss_backward,
        aten.split_with_sizes.default: split_with_sizes,
    }
