"""PyTorch's sizes, which may be symbolic. Nothing here adds a guard, so nothing causes a recompilation."""

from __future__ import annotations

import math
from typing import Any, TypeAlias

import sympy
import torch
from torch import Tensor

#: A SymPy expression.
Size: TypeAlias = Any


def size_of(value: Any) -> Size:
    return value.node.expr if isinstance(value, torch.SymInt | torch.SymFloat | torch.SymBool) else sympy.sympify(value)


def shape_of(tensor: Tensor) -> list[Size]:
    return [size_of(extent) for extent in tensor.shape]


def hint(value: Any) -> int:
    """Its value while it was traced; 1 for one that depends on data."""
    traced = value.node.hint if isinstance(value, torch.SymInt) else value
    return 1 if traced is None else int(traced)


def typical_count(tensor: Tensor) -> int:
    return math.prod(map(hint, tensor.shape))


def are_equal(a: Size, b: Size) -> bool:
    return bool(a == b or sympy.expand(a - b) == 0)


def physical_order(tensor: Tensor) -> list[int]:
    """Its dimensions, from the outermost in memory. One that is broadcast counts as outermost."""
    return sorted(
        range(tensor.dim()), key=lambda d: (-(hint(tensor.stride(d)) or math.inf), hint(tensor.shape[d]) == 1)
    )


def is_dense(tensor: Tensor) -> bool:
    """Whether its elements lie next to each other, in some order of its dimensions."""
    expected = 1
    for d in reversed(physical_order(tensor)):
        if hint(tensor.shape[d]) != 1 and hint(tensor.stride(d)) != expected:
            return False
        expected *= hint(tensor.shape[d])
    return True
