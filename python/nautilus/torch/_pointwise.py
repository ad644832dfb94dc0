"""Ops that work on each element by itself, and ops that make a tensor from nothing."""

from __future__ import annotations

from typing import Any

import torch

from ._writer import RULES, Formula, Op, Subscripts, Unsupported, Value, plus, rule, times, type_name

_TRUNCATED = "where({0} < 0, ceil({0}), floor({0}))"

# Of any type, with no danger to a narrow integer's range.
_SELECTIONS = {
    "maximum": "max({0}, {1})",
    "minimum": "min({0}, {1})",
    "clamp_min": "max({0}, {1})",
    "clamp_max": "min({0}, {1})",
    "relu": "max({0}, 0)",
    "where.self": "where({0}, {1}, {2})",
    "sign": "(0 < {0}) - ({0} < 0)",
    "isnan": "not ({0} == {0})",
    "isinf": "abs({0}) == inf",
    "logical_not": "{0} == 0",
    "logical_and": "{0} and {1}",
    "logical_or": "{0} or {1}",
    "logical_xor": "not (({0} == 0) == ({1} == 0))",
}
_ARITHMETIC = {"mul": "{0} * {1}", "neg": "-{0}", "abs": "abs({0})"}
# Whose result is a real.
_REALS = {
    **{
        name: name + "({0})"
        for name in [
            "exp",
            "exp2",
            "expm1",
            "log",
            "log2",
            "log1p",
            "sqrt",
            "rsqrt",
            "sin",
            "cos",
            "tanh",
            "erf",
            "floor",
            "ceil",
            "sigmoid",
            "silu",
        ]
    },
    "round.default": "round({0})",
    "trunc": _TRUNCATED,
    "reciprocal": "1 / {0}",
    "div.Tensor": "{0} / {1}",
    "div.Scalar": "{0} / {1}",
    "tan": "sin({0}) / cos({0})",
    "log10": "log({0}) / 2.302585092994046",
    "pow": "{0} ** {1}",
}
# Of conditions alone.
_BITWISE = {
    "bitwise_not": "not {0}",
    "bitwise_and": "{0} and {1}",
    "bitwise_or": "{0} or {1}",
    "bitwise_xor": "not ({0} == {1})",
}
_COMPARISONS = {
    "lt": "{0} < {1}",
    "le": "{0} <= {1}",
    "gt": "{0} > {1}",
    "ge": "{0} >= {1}",
    "eq": "{0} == {1}",
    "ne": "not ({0} == {1})",
}

#: Ops that cost less to repeat than to read back from memory.
CHEAP = {name.partition(".")[0] for table in [_SELECTIONS, _ARITHMETIC, _BITWISE, _COMPARISONS] for name in table} | {
    "add",
    "sub",
    "div",
    "remainder",
    "clone",
    "copy",
    "_to_copy",
    "convert_element_type",
    "full",
    "full_like",
    "scalar_tensor",
    "arange",
    "iota",
    "index",
    "repeat",
}


def _apply(op: Op, form: str, *operands: Any) -> Formula:
    return lambda at: form.format(*(op.operand(each, at) for each in operands))


def _selection(op: Op, *operands: Any) -> Formula:
    return _apply(op, _SELECTIONS.get(op.name) or _SELECTIONS["where.self"], *operands)


def _arithmetic(op: Op, *operands: Any) -> Formula:
    return _apply(op, op.wrapped(f"({_ARITHMETIC[op.name]})"), *operands)


def _bitwise(op: Op, *operands: Any) -> Formula:
    if op.dtype != torch.bool:
        raise Unsupported("the language has no bitwise operators on integers")
    return _apply(op, _BITWISE[op.name], *operands)


def _comparison(op: Op, a: Value, b: Any) -> Formula:
    # PyTorch brings both sides to one type first.
    other = (
        b.dtype
        if isinstance(b, Value)
        else torch.float32
        if isinstance(b, float) or getattr(b, "is_integer", True) is False
        else torch.bool
    )
    common = torch.promote_types(a.dtype, other)
    has_dimensions = [isinstance(side, Value) and bool(side.shape) for side in (a, b)]
    leader = b if has_dimensions == [False, True] else a
    if (has_dimensions[0] != has_dimensions[1] and leader.dtype.is_floating_point) or (
        not isinstance(b, Value) and a.dtype.is_floating_point
    ):
        common = leader.dtype
    sides = [
        f"exact({type_name(common)}({{{n}}}))"
        if common.is_floating_point and common != op.writer.real and getattr(side, "dtype", None) != common
        else f"{{{n}}}"
        for n, side in enumerate((a, b))
    ]
    return _apply(op, _COMPARISONS[op.name].format(*sides), a, b)


def _real(form: str) -> Any:
    def translate(op: Op, *operands: Any) -> Formula:
        if not op.dtype.is_floating_point:
            raise Unsupported("the language has it for reals alone")
        return _apply(op, form, *operands)

    return translate


RULES.update({name: _real(form) for name, form in _REALS.items()})
for table, function in [
    (_SELECTIONS, _selection),
    (_ARITHMETIC, _arithmetic),
    (_BITWISE, _bitwise),
    (_COMPARISONS, _comparison),
]:
    RULES.update(dict.fromkeys(table, function))


@rule("add", "sub")
def _add(op: Op, a: Any, b: Any, alpha: Any = 1) -> Formula:
    form = "({0} " + ("+" if op.name == "add" else "-") + (" {1})" if alpha == 1 else " {2} * {1})")
    return _apply(op, op.wrapped(form), a, b, alpha)


@rule("pow.Tensor_Scalar")
def _power(op: Op, x: Value, exponent: Any) -> Formula:
    if exponent in (1, 2, 3, 4) and op.dtype != torch.bool:
        return _apply(op, op.wrapped("(" + " * ".join(["{0}"] * int(exponent)) + ")"), x)
    form = {0.5: "sqrt({0})", -0.5: "rsqrt({0})", -1: "1 / {0}"}.get(exponent, "{0} ** {1}")
    formula: Formula = _real(form)(op, x, exponent)
    return formula


@rule("gelu")
def _gelu(op: Op, x: Value, approximate: str = "none") -> Formula:
    by_tanh = "0.5 * {0} * (1 + tanh(0.7978845608028654 * ({0} + 0.044715 * {0} * {0} * {0})))"
    return _apply(op, by_tanh if approximate == "tanh" else "gelu({0})", x)


def _require_divisor(divisor: Any) -> None:
    if isinstance(divisor, Value) or divisor == 0:
        raise Unsupported("its divisor may be 0, where the language gives 0")


@rule("div.Tensor_mode", "div.Scalar_mode")
def _divide(op: Op, a: Any, b: Any, rounding_mode: str | None = None) -> Formula:
    if rounding_mode is None:
        return _apply(op, "{0} / {1}", a, b)
    if op.dtype.is_floating_point:
        raise Unsupported("the language rounds the quotient of reals otherwise")
    _require_divisor(b)
    form = (
        "({0} floordiv {1})"
        if rounding_mode == "floor"
        else "where(({0} < 0) == ({1} < 0), {0} floordiv {1}, -(-{0} floordiv {1}))"
    )
    return _apply(op, op.wrapped(form), a, b)


@rule("remainder", "fmod")
def _remainder(op: Op, a: Any, b: Any) -> Formula:
    _require_divisor(b)
    return _apply(
        op, "{0} mod {1}" if op.name == "remainder" else "where({0} < 0, -1, 1) * (abs({0}) mod abs({1}))", a, b
    )


def converted(op: Op, x: Value) -> Formula:
    if op.dtype == torch.bool:
        return _apply(op, "{0}" if x.dtype == torch.bool else "not ({0} == 0)", x)
    if op.dtype.is_floating_point and op.dtype.itemsize == 1 and x.dtype != op.dtype:
        raise Unsupported("the language's casts to 8 bits saturate, and PyTorch's do not")
    return _apply(
        op, "{0}" if op.dtype.is_floating_point or x.dtype in (op.dtype, torch.bool) else op.wrapped("i64({0})"), x
    )


@rule("clone", "lift_fresh_copy", "_to_copy", "convert_element_type")
def _clone(op: Op, x: Value, *_: Any, **__: Any) -> Formula:
    return converted(op, x)


@rule("copy")
def _copy(op: Op, _: Value, source: Value, non_blocking: bool = False) -> Formula:
    return converted(op, source)


@rule("full", "full_like")
def _full(op: Op, _: Any, value: Any, **__: Any) -> Formula:
    return _apply(
        op,
        "not ({0} == 0)" if op.dtype == torch.bool else "{0}" if op.dtype.is_floating_point else op.wrapped("i64({0})"),
        value,
    )


@rule("scalar_tensor")
def _scalar_tensor(op: Op, value: Any, **_: Any) -> Formula:
    return _full(op, None, value)


@rule("iota")
def _iota(op: Op, _: Any, *, start: Any, step: Any, **__: Any) -> Formula:
    def formula(at: Subscripts) -> str:
        return plus(times(at[0], op.writer.scalar(step)), op.writer.scalar(start))

    return formula


@rule("arange")
def _arange(op: Op, first: Any, end: Any = None, step: Any = 1, **_: Any) -> Formula:
    if (isinstance(first, float) or isinstance(step, float)) and not op.dtype.is_floating_point:
        raise Unsupported("it counts in reals to give integers")
    return _iota(op, None, start=0 if end is None else first, step=step)
