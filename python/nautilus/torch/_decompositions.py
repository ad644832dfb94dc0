"""The ops that are traced as others, so that each op which is left has one result and a short rule."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import core_aten_decompositions, get_decompositions

aten = torch.ops.aten


def _addmm(bias: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    product = a @ b if alpha == 1 else alpha * (a @ b)
    return product if beta == 0 else product + (bias if beta == 1 else beta * bias)


def _var_mean(
    x: Tensor, dim: Sequence[int] | None = None, *, correction: float | None = None, keepdim: bool = False
) -> Any:
    if x.is_complex() or x.dim() == 0:
        return NotImplemented
    axes = list(dim or range(x.dim()))
    wide = x if x.dtype == torch.float64 else x.float()
    mean = wide.mean(axes, keepdim=True)
    count = math.prod(x.shape[axis] for axis in axes)
    deviation = wide - mean
    freedom = count if correction == 0 else torch.sym_max(0, count - (1 if correction is None else correction))
    variance = (deviation * deviation).sum(axes, keepdim=keepdim) / freedom
    return variance.to(x.dtype), (mean if keepdim else mean.squeeze(axes)).to(x.dtype)


def _var(x: Tensor, *arguments: Any, **named: Any) -> Any:
    both = _var_mean(x, *arguments, **named)
    return both if both is NotImplemented else both[0]


def _split(x: Tensor, extents: Sequence[int], dim: int = 0) -> list[Tensor]:
    return [
        aten.slice(x, dim, end - extent, end)
        for extent, end in zip(extents, itertools.accumulate(extents), strict=True)
    ]


def _extreme(
    value: Callable[..., Tensor], position: Callable[..., Tensor], x: Tensor, dim: int, keepdim: bool = False
) -> Any:
    return NotImplemented if x.dtype == torch.bool else (value(x, dim, keepdim), position(x, dim, keepdim))


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = dict(core_aten_decompositions().items())
    table |= get_decompositions(
        [
            aten.native_layer_norm,
            aten.native_layer_norm_backward,
            aten.native_group_norm,
            aten._native_batch_norm_legit_no_training,
            aten._native_batch_norm_legit,
            aten._native_batch_norm_legit_functional,
            aten.leaky_relu,
            aten.hardtanh,
            aten.elu,
            aten.linalg_vector_norm,
            aten.clamp,
        ]
    )
    for whole in [
        aten._safe_softmax.default,
        aten.silu.default,
        aten.embedding.default,
        aten._scaled_dot_product_flash_attention_for_cpu.default,
    ]:
        table.pop(whole, None)
    return table | {
        aten.addmm.default: _addmm,
        aten.var_mean.correction: _var_mean,
        aten.var.correction: _var,
        aten.split_with_sizes.default: _split,
        aten.max.dim: functools.partial(_extreme, torch.amax, torch.argmax),
        aten.min.dim: functools.partial(_extreme, torch.amin, torch.argmin),
    }
