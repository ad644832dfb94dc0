"""Ops that copy elements to other places."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

from ._pointwise import converted
from ._sizes import Size
from ._views import position_in
from ._writer import Formula, Op, Subscripts, Unsupported, Value, replaced, rule


def _checked(op: Op, index: Value, extent: Size, wraps: bool = False) -> Value:
    """An index into a dimension of that extent. With `wraps`, a negative one counts from the end."""
    if index.dtype not in (torch.int32, torch.int64):
        raise Unsupported("it indexes by a mask")
    end = op.writer.scalar(extent)
    op.writer.strays.append(
        op.writer.reduce(
            "any", index.shape, lambda at: f"(not ({f'-{end}' if wraps else 0} <= {index.at(at)} < {end}))"
        )
    )
    if not wraps:
        return index
    return Value(
        index.shape, index.dtype, lambda at: f"where({index.at(at)} < 0, {index.at(at)} + {end}, {index.at(at)})"
    )


@rule("embedding")
def _embedding(op: Op, table: Value, rows: Value, *_: Any) -> Formula:
    rows = _checked(op, rows, table.shape[0])
    return lambda at: table.at([rows.at(at[:-1]), at[-1]])


@rule("index_select")
def _index_select(op: Op, x: Value, dim: int, index: Value) -> Formula:
    axis = x.axis(dim)
    index = _checked(op, index, x.shape[axis])
    return lambda at: x.at(replaced(at, axis, index.broadcast([at[axis]])))


@rule("gather")
def _gather(op: Op, x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Formula:
    axis = x.axis(dim)
    if len(index.shape) != len(x.shape):
        raise Unsupported("its index is a scalar")
    index = _checked(op, index, x.shape[axis])
    return lambda at: x.at(replaced(at, axis, index.at(at)))


@rule("index.Tensor", "_unsafe_index")
def _index(op: Op, x: Value, indices: Sequence[Value | None]) -> Formula:
    given = {d: _checked(op, index, x.shape[d], wraps=True) for d, index in enumerate(indices) if index}
    rank = max(len(index.shape) for index in given.values())
    # The indices' dimensions take their place if they are adjacent, and otherwise come first.
    first = min(given) if max(given) - min(given) + 1 == len(given) else 0

    def formula(at: Subscripts) -> str:
        others = iter([*at[:first], *at[first + rank :]])
        return x.at(
            [given[d].broadcast(at[first : first + rank]) if d in given else next(others) for d in range(len(x.shape))]
        )

    return formula


@rule("cat")
def _cat(op: Op, parts: Sequence[Value], dim: int = 0) -> Formula:
    most_parts = 64
    if len(parts) > most_parts:
        raise Unsupported(f"it joins over {most_parts} tensors")
    axis = dim % len(op.shape)

    def formula(at: Subscripts) -> str:
        text, start = "", 0
        for part in parts:
            if 0 in part.shape:
                continue
            first = op.writer.scalar(start)
            element = part.at(replaced(at, axis, f"({at[axis]} - {first})" if text else at[axis]))
            text = f"where({at[axis]} < {first}, {text}, {element})" if text else element
            start += part.shape[axis]
        return text

    return formula


@rule("constant_pad_nd")
def _pad(op: Op, x: Value, amounts: Sequence[Size], value: Any = 0) -> Formula:
    def formula(at: Subscripts) -> str:
        subscripts, inside = list(at), ["(0 < 1)"]
        for d, before in zip(reversed(range(len(at))), amounts[::2], strict=False):
            subscripts[d] = f"({at[d]} - {op.writer.scalar(before)})"
            inside.append(f"0 <= {subscripts[d]} < {op.writer.scalar(x.shape[d])}")
        return f"where({' and '.join(inside)}, {x.at(subscripts)}, {op.writer.scalar(value)})"

    return formula


@rule("slice_scatter")
def _slice_scatter(
    op: Op, x: Value, part: Value, dim: int = 0, start: Size = None, end: Size = None, step: Size = 1
) -> Formula:
    axis, scalar = x.axis(dim), op.writer.scalar
    first, inserted = position_in(op, 0 if start is None else start, x.shape[axis]), converted(op, part)

    def formula(at: Subscripts) -> str:
        position = f"(({at[axis]} - {first}) floordiv {scalar(step)})"
        inside = f"0 <= {position} < {scalar(part.shape[axis])} and ({at[axis]} - {first}) mod {scalar(step)} == 0"
        return f"where({inside}, {inserted(replaced(at, axis, position))}, {x.at(at)})"

    return formula


@rule("select_scatter")
def _select_scatter(op: Op, x: Value, part: Value, dim: int, index: Size) -> Formula:
    axis = x.axis(dim)
    position, inserted = position_in(op, index, x.shape[axis]), converted(op, part)
    return lambda at: f"where({at[axis]} == {position}, {inserted(replaced(at, axis))}, {x.at(at)})"


@rule("flip", "rev")
def _flip(op: Op, x: Value, dims: Sequence[int]) -> Formula:
    axes = [x.axis(dim) for dim in dims]
    return lambda at: x.at(
        [f"({op.writer.scalar(x.shape[d] - 1)} - {each})" if d in axes else each for d, each in enumerate(at)]
    )


@rule("repeat")
def _repeat(op: Op, x: Value, _: Any) -> Formula:
    return lambda at: x.at(
        [
            f"({each} mod {op.writer.scalar(extent)})"
            for each, extent in zip(at[len(at) - len(x.shape) :], x.shape, strict=True)
        ]
    )
