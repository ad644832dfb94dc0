"""Writes PyTorch's fused attention calls out as plain ops, before any gradient is taken.

From here on, nothing can tell them from attention that a user wrote by hand.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import GraphModule

from ._sizes import physical_order


def _widened(x: Tensor) -> Tensor:
    return x if x.dtype == torch.float64 else x.float()


def _repeated(x: Tensor, heads: int) -> Tensor:
    return x if x.shape[-3] == heads else x.repeat_interleave(heads // x.shape[-3], -3)


def _laid_out(x: Tensor, order: Sequence[int]) -> Tensor:
    """Code that follows may rely on the strides of the fused call's result."""
    return x.permute(*order).contiguous().permute(*sorted(range(len(order)), key=order.__getitem__))


def _sdpa(
    order: Sequence[int],
    dtype: torch.dtype,
    /,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    with torch.autocast(query.device.type, enabled=False):
        query, key, value = (_widened(x.to(dtype)) for x in (query, key, value))
        if enable_gqa:
            key, value = (_repeated(x, query.shape[-3]) for x in (key, value))
        scores = query @ key.mT * (1 / torch.sym_sqrt(query.shape[-1]) if scale is None else scale)
        if is_causal:
            rows, columns = (torch.arange(extent, device=query.device) for extent in scores.shape[-2:])
            scores = torch.where(columns <= rows[:, None], scores, -math.inf)
        if attn_mask is not None:
            scores = torch.where(attn_mask, scores, -math.inf) if attn_mask.dtype == torch.bool else scores + attn_mask
        weights = torch.ops.aten._safe_softmax(scores, -1)
        if dropout_p:
            weights = torch.dropout(weights, dropout_p, True)
        return _laid_out((weights @ value).to(dtype), order)


def _at_every_position(
    function: Callable[..., Tensor], scores: Tensor, takes_score: bool, captured: Sequence[Any]
) -> Tensor:
    for axis in reversed(range(4)):
        positions = [0 if other == axis else None for other in range(4)]
        function = torch.vmap(function, (*[0] * takes_score, *positions, *[None] * len(captured)))
    indices = [torch.arange(extent, device=scores.device) for extent in scores.shape]
    return function(*[scores] * takes_score, *indices, *captured)


def _flex(
    order: Sequence[int],
    dtype: torch.dtype,
    /,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    score_mod: Callable[..., Tensor],
    block_mask: Sequence[Any],
    scale: float,
    kernel_options: Any,
    score_captures: Sequence[Any] = (),
    mask_captures: Sequence[Any] = (),
) -> tuple[Tensor, Tensor, Tensor]:
    with torch.autocast(query.device.type, enabled=False):
        key, value = (_repeated(_widened(x), query.shape[-3]) for x in (key, value))
        plain = _widened(query) @ key.mT * scale
        scores = _at_every_position(score_mod, plain, True, score_captures).to(plain.dtype)
        scores = torch.where(_at_every_position(block_mask[-1], plain, False, mask_captures), scores, -math.inf)
        result = _laid_out((torch.ops.aten._safe_softmax(scores, -1) @ value).to(dtype), order)
        # The call gives both in units of log 2.
        return result, scores.logsumexp(-1) / math.log(2), scores.amax(-1).detach() / math.log(2)


def write_out_attention(module: GraphModule) -> None:
    longhands: dict[Any, Callable[..., Any]] = {
        torch.nn.functional.scaled_dot_product_attention: _sdpa,
        torch.ops.aten.scaled_dot_product_attention: _sdpa,
        torch.ops.aten.scaled_dot_product_attention.default: _sdpa,
        torch.ops.higher_order.flex_attention: _flex,
    }
    for part in module.modules():
        if not isinstance(part, GraphModule):
            continue
        for node in part.graph.nodes:
            example = node.meta.get("example_value")
            example = example[0] if isinstance(example, tuple) and example else example
            if (
                node.op == "call_function"
                and node.target in longhands
                and isinstance(example, Tensor)
                and not example.is_nested
            ):
                node.target, node.args = longhands[node.target], (physical_order(example), example.dtype, *node.args)
        part.recompile()
