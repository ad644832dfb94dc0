"""Reductions, scans and products."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ._writer import Formula, Op, Subscripts, Unsupported, Value, plus, replaced, rule, times

_REDUCTIONS = {
    "sum": "sum",
    "mean": "sum",
    "prod": "prod",
    "amax": "max",
    "amin": "min",
    "max": "max",
    "min": "min",
    "any": "any",
    "all": "all",
}


def _merged(at: Subscripts, axes: Sequence[int], along: Subscripts, keepdim: bool) -> list[str]:
    subscripts = list(at)
    for axis, index in zip(axes, along, strict=True):
        subscripts[axis : axis + keepdim] = [index]
    return subscripts


def _require_no_narrowing(op: Op, x: Value) -> None:
    if torch.promote_types(x.dtype, op.dtype) != op.dtype:
        raise Unsupported("it narrows its terms first")


@rule("sum", "mean", "prod", "amax", "amin", "max.default", "min.default", "any", "all")
def _reduce(
    op: Op, x: Value, dim: int | Sequence[int] | None = None, keepdim: bool = False, dtype: Any = None
) -> Formula:
    if op.name in ("any", "all") and dim == []:
        raise Unsupported("it reduces over no dimension")
    if dtype is not None:
        _require_no_narrowing(op, x)
    axes = sorted(x.axis(d) for d in ([dim] if isinstance(dim, int) else dim or range(len(x.shape))))
    extents = [x.shape[axis] for axis in axes]

    def formula(at: Subscripts) -> str:
        def term(along: Subscripts) -> str:
            element = x.at(_merged(at, axes, along, keepdim))
            if op.name in ("any", "all") and x.dtype != torch.bool:
                return f"(not ({element} == 0))"
            return f"(1.0 * {element})" if op.dtype.is_floating_point and not x.dtype.is_floating_point else element

        total = op.writer.reduce(_REDUCTIONS[op.name], extents, term)
        if op.name == "mean":
            return f"{total} / {op.writer.scalar(math.prod(extents))}"
        return op.wrapped(total) if op.name in ("sum", "prod") else total

    return formula


@rule("argmax", "argmin")
def _position(op: Op, x: Value, dim: int | None = None, keepdim: bool = False) -> Formula:
    if dim is None and len(x.shape) != 1:
        raise Unsupported("it searches several dimensions")
    axis = x.axis(dim or 0)
    if x.shape[axis] == 1:
        return lambda _: "0"
    return lambda at: op.writer.reduce(
        op.name, [x.shape[axis]], lambda along: x.at(_merged(at, [axis], along, keepdim))
    )


@rule("cumsum")
def _cumsum(op: Op, x: Value, dim: int, dtype: Any = None) -> Formula:
    _require_no_narrowing(op, x)
    axis = x.axis(dim)
    return x.at if x.shape[axis] == 1 else lambda at: op.wrapped(f"cumsum[{at[axis]}]({x.at(at)})")


@rule("_softmax", "_log_softmax", "_safe_softmax")
def _softmax(op: Op, x: Value, dim: int, _: Any = None) -> Formula:
    axis = x.axis(dim)
    if op.name == "_safe_softmax":
        # A row of -inf gives 0, as in the language's shorthand.
        if x.shape[axis] == 1:
            return lambda at: f"where({x.at(at)} == -inf, 0.0, exp({x.at(at)} - {x.at(at)}))"
        return lambda at: f"softmax[{at[axis]}]({x.at(at)})"
    rows = [1 if d == axis else extent for d, extent in enumerate(x.shape)]

    def along(reduction: str, term: Callable[[Subscripts], str]) -> Value:
        return op.step(
            reduction,
            rows,
            lambda at: op.writer.reduce(reduction, [x.shape[axis]], lambda r: term(replaced(at, axis, *r))),
        )

    largest = along("max", x.at)
    weights = op.step("exp", x.shape, lambda at: f"exp({x.at(at)} - {largest.broadcast(at)})")
    total = along("sum", weights.at)
    if op.name == "_softmax":
        return lambda at: f"{weights.at(at)} / {total.broadcast(at)}"
    return lambda at: f"{x.at(at)} - {largest.broadcast(at)} - log({total.broadcast(at)})"


@rule("mm.default", "bmm.default")
def _product(op: Op, a: Value, b: Value) -> Formula:
    return lambda at: op.wrapped(
        op.writer.reduce("sum", a.shape[-1:], lambda k: f"({a.at([*at[:-1], *k])} * {b.at([*at[:-2], *k, at[-1]])})")
    )


@rule("convolution")
def _convolution(
    op: Op,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Sequence[Any],
    padding: Sequence[Any],
    dilation: Sequence[Any],
    transposed: bool,
    _: Any,
    groups: Any,
) -> Formula:
    if transposed or not op.dtype.is_floating_point:
        raise Unsupported("it is transposed, or on integers")
    scalar, rank = op.writer.scalar, len(x.shape) - 2
    stride, padding, dilation = (list(each) * (rank // len(each)) for each in (stride, padding, dilation))
    pads = any(each != 0 for each in padding)
    # A read outside a definition gives 0, which is the padding.
    image = op.writer.define("image", x.shape, x.dtype, x.at) if pads else x

    def term(at: Subscripts, taps: Subscripts) -> str:
        group = "0" if groups == 1 else f"({at[1]} floordiv {scalar(op.shape[1] // groups)})"
        places = [
            plus(
                plus(times(at[2 + d], scalar(stride[d])), times(taps[1 + d], scalar(dilation[d]))), scalar(-padding[d])
            )
            for d in range(rank)
        ]
        pixel = image.at([at[0], plus(times(group, scalar(weight.shape[1])), taps[0]), *places])
        for place, extent in zip(places, x.shape[2:], strict=True):
            pixel = f"where({place} == 0, {pixel}, 0.0)" if pads and extent == 1 else pixel
        return f"({pixel} * {weight.at([at[1], *taps])})"

    return lambda at: plus(
        op.writer.reduce("sum", weight.shape[1:], lambda taps: term(at, taps)), bias.at(at[1:2]) if bias else "0"
    )
