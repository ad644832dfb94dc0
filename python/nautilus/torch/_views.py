"""Views, as arithmetic on subscripts."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import sympy

from ._sizes import Size, are_equal
from ._writer import VIEWS, Formula, Op, Subscripts, Value, plus, replaced, rule, times

view = functools.partial(rule, table=VIEWS)
RESHAPES = ("view.default", "_unsafe_view", "reshape", "squeeze", "unsqueeze")


def _matching_runs(a: Sequence[Size], b: Sequence[Size]) -> Iterator[tuple[list[int], list[int]]]:
    """Cuts two shapes into the shortest runs of dimensions that hold as many elements as each other."""
    left, right = ([d for d, extent in enumerate(shape) if extent != 1] for shape in (a, b))
    while left and right:
        lengths = sorted(((m + 1, n + 1) for m in range(len(left)) for n in range(len(right))), key=sum)
        m, n = next(
            (m, n)
            for m, n in lengths
            if (m, n) == lengths[-1] or are_equal(math.prod(a[d] for d in left[:m]), math.prod(b[d] for d in right[:n]))
        )
        yield left[:m], right[:n]
        left, right = left[m:], right[n:]


def keeps_rows(a: Sequence[Size], b: Sequence[Size]) -> bool:
    """Whether a reshape leaves the innermost dimension as it is."""
    return all(len(left) == len(right) == 1 for left, right in list(_matching_runs(a, b))[-1:])


@view(*RESHAPES)
def reshape(op: Op, x: Value, *_: Any) -> Formula:
    runs = list(_matching_runs(x.shape, op.shape))

    def formula(at: Subscripts) -> str:
        subscripts = ["0"] * len(x.shape)
        for sources, targets in runs:
            position = at[targets[0]]
            for d in targets[1:]:
                position = plus(times(position, op.writer.scalar(op.shape[d])), at[d])
            for d in reversed(sources[1:]):
                extent = op.writer.scalar(x.shape[d])
                subscripts[d], position = f"({position} mod {extent})", f"({position} floordiv {extent})"
            subscripts[sources[0]] = position
        return x.at(subscripts)

    return formula


@view("alias", "detach", "expand")
def _expand(op: Op, x: Value, *_: Any, implicit: bool = False) -> Formula:
    return x.broadcast


@view("broadcast_in_dim")
def _broadcast_in_dim(op: Op, x: Value, shape: Any, places: Sequence[int]) -> Formula:
    return lambda at: x.broadcast([at[d] for d in places])


@view("permute")
def _permute(op: Op, x: Value, dims: Sequence[int]) -> Formula:
    order = [x.axis(dim) for dim in dims]
    return lambda at: x.at([at[order.index(d)] for d in range(len(order))])


def position_in(op: Op, position: Size, extent: Size) -> str:
    """A negative position counts from the end."""
    position = sympy.sympify(position)
    if position.is_nonnegative:
        return op.writer.scalar(position)
    text, from_end = op.writer.scalar(position), op.writer.scalar(sympy.Max(position + extent, 0))
    return from_end if position.is_negative else f"where({text} < 0, {from_end}, {text})"


@view("slice.Tensor")
def _slice(op: Op, x: Value, dim: int = 0, start: Size = None, end: Size = None, step: Size = 1) -> Formula:
    axis = x.axis(dim)
    first, stride = position_in(op, 0 if start is None else start, x.shape[axis]), op.writer.scalar(step)
    return lambda at: x.at(replaced(at, axis, plus(times(at[axis], stride), first)))


@view("select.int")
def _select(op: Op, x: Value, dim: int, index: Size) -> Formula:
    axis = x.axis(dim)
    position = position_in(op, index, x.shape[axis])
    return lambda at: x.at([*at[:axis], position, *at[axis:]])
