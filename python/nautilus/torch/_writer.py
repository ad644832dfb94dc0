"""Writes one spec. Expressions are text, which the compiler simplifies."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy
import torch

from .._arrays import TYPES
from ._sizes import Size

Subscripts: TypeAlias = Sequence[str]
Formula: TypeAlias = Callable[[Subscripts], str]

_INFIX = {
    "Add": "+",
    "Mul": "*",
    "FloorDiv": "floordiv",
    "CleanDiv": "floordiv",
    "Mod": "mod",
    "PythonMod": "mod",
    "FloatTrueDiv": "/",
    "IntTrueDiv": "/",
    "FloatPow": "**",
}
_FUNCTIONS = {"Max": "max", "Min": "min", "OpaqueUnaryFn_sqrt": "sqrt", "ToFloat": "1.0 * "}


class Unsupported(Exception):
    """An op stays in PyTorch. The message completes "in PyTorch, as"."""


@dataclass(frozen=True)
class Value:
    """A tensor, as a function from subscripts to an expression. A view changes only that function."""

    shape: Sequence[Size]
    dtype: torch.dtype
    at: Formula

    def broadcast(self, subscripts: Subscripts) -> str:
        own = subscripts[len(subscripts) - len(self.shape) :]
        return self.at(["0" if extent == 1 else each for each, extent in zip(own, self.shape, strict=True)])

    def axis(self, dim: int) -> int:
        if not self.shape:
            raise Unsupported("it takes a dimension of a scalar")
        return dim % len(self.shape)


def type_name(dtype: torch.dtype) -> str:
    name = TYPES.get(str(dtype).removeprefix("torch."))
    if name is None:
        raise Unsupported(f"the language has no {dtype}")
    return name


def number(value: float) -> str:
    if isinstance(value, bool):
        return "(0 < 1)" if value else "(1 < 0)"
    if not isinstance(value, int | float) or (isinstance(value, int) and not -(2**63) <= value < 2**63):
        raise Unsupported(f"the language has no number like {value!r}")
    if value == -(2**63) and isinstance(value, int):
        return f"({value + 1} - 1)"
    return f"({value!r})" if math.copysign(1, value) < 0 else repr(value)


def plus(a: str, b: str) -> str:
    return b if a == "0" else a if b == "0" else f"({a} + {b})"


def times(a: str, b: str) -> str:
    return "0" if "0" in (a, b) else b if a == "1" else a if b == "1" else f"({a} * {b})"


def replaced(subscripts: Subscripts, axis: int, *others: str) -> list[str]:
    return [*subscripts[:axis], *others, *subscripts[axis + 1 :]]


def _read(name: str, kept: Sequence[int]) -> Formula:
    return lambda at: f"{name}[{', '.join(at[d] for d in kept)}]" if kept else name


class Writer:
    """Names go by order of appearance, so the layers of a model come out as one text, and compile once."""

    def __init__(self, typical: Mapping[sympy.Symbol, int], real: torch.dtype) -> None:
        self.sizes: dict[sympy.Symbol, str] = {}
        self.real = real
        #: Conditions, each true if an index tensor points outside what it indexes.
        self.strays: list[str] = []
        self._typical = typical
        self._parameters: list[str] = []
        self._lines: list[str] = []

    def scalar(self, value: Any) -> str:
        """A number, or an expression of sizes."""
        if not isinstance(value, sympy.Basic):
            return number(value)
        if value.is_Symbol:
            if value not in self._typical:
                raise Unsupported("one of its sizes or numbers depends on data")
            return self.sizes.setdefault(value, f"N{len(self.sizes)}")
        if value.is_Number:
            return number(int(value) if value.is_Integer else float(value))
        kind, operands = type(value).__name__, [self.scalar(each) for each in value.args]
        if kind in _INFIX:
            return "(" + f" {_INFIX[kind]} ".join(operands) + ")"
        if kind == "Pow" and value.exp.is_Integer and value.exp > 0:
            return "(" + " * ".join(operands[:1] * int(value.exp)) + ")"
        if kind in _FUNCTIONS and len(operands) <= 2:
            return f"({_FUNCTIONS[kind]}({', '.join(operands)}))"
        raise Unsupported(f"the language has no {kind} of sizes")

    def indices(self, shape: Sequence[Size], stem: str) -> tuple[list[str], list[str]]:
        """Subscripts for a shape, and their declarations. A dimension of extent 1 needs no index."""
        subscripts = ["0" if extent == 1 else f"{stem}{d}" for d, extent in enumerate(shape)]
        return subscripts, [
            f"{index} < {self.scalar(extent)}" for index, extent in zip(subscripts, shape, strict=True) if index != "0"
        ]

    def reduce(self, reduction: str, shape: Sequence[Size], body: Formula) -> str:
        subscripts, declared = self.indices(shape, "r")
        return f"{reduction}[{', '.join(declared)}]({body(subscripts)})" if declared else body(subscripts)

    def parameter(self, shape: Sequence[Size], dtype: torch.dtype, kept: Sequence[int]) -> Value:
        """An input, of which the spec sees the dimensions `kept`, in that order."""
        name, extents = f"x{len(self._parameters)}", ", ".join(self.scalar(shape[d]) for d in kept)
        self._parameters.append(f"{name}: {type_name(dtype)}" + (f"[{extents}]" if kept else ""))
        return Value(shape, dtype, _read(name, kept))

    def define(
        self, stem: str, shape: Sequence[Size], dtype: torch.dtype, formula: Formula, order: Sequence[int] | None = None
    ) -> Value:
        """`formula` must already be of the type's kind, and in its range."""
        kept = [d for d in (range(len(shape)) if order is None else order) if shape[d] != 1]
        subscripts, _ = self.indices(shape, "i")
        value = formula(subscripts)
        name, declared = (
            f"{stem}_{len(self._lines)}",
            ", ".join(f"{subscripts[d]} < {self.scalar(shape[d])}" for d in kept),
        )
        self._lines.append(f"  {name}{f'[{declared}]' if kept else ''} = {type_name(dtype)}({value})")
        return Value(shape, dtype, _read(name, kept))

    def finish(self, results: Sequence[Value]) -> str:
        names = [result.at(["0"] * len(result.shape)).partition("[")[0] for result in results]
        sizes = ", ".join(f"{name} = {self._typical[symbol]}" for symbol, name in self.sizes.items())
        head = f"nautilus.spec @graph({', '.join(self._parameters)}){f' dynamic({sizes})' if sizes else ''} {{"
        return "\n".join([head, *self._lines, f"  return {', '.join(names)}", "}\n"])


@dataclass(frozen=True)
class Op:
    """What a rule knows of the op that it translates, beside its arguments."""

    writer: Writer
    name: str
    shape: Sequence[Size]
    dtype: torch.dtype

    def operand(self, value: Any, at: Subscripts) -> str:
        """A tensor, broadcast to the result, or a number."""
        return value.broadcast(at) if isinstance(value, Value) else self.writer.scalar(value)

    def step(self, suffix: str, shape: Sequence[Size], formula: Formula) -> Value:
        """A real on the way to the result."""
        return self.writer.define(f"{self.name}_{suffix}", shape, self.writer.real, formula)

    def wrapped(self, integer: str) -> str:
        """PyTorch's narrow integers wrap, where the language's casts saturate."""
        if self.dtype.is_floating_point or self.dtype in (torch.bool, torch.int64):
            return integer
        limits = torch.iinfo(self.dtype)
        return f"(({integer} + {-limits.min}) mod {2**limits.bits} - {-limits.min})"


#: A rule takes an Op and the op's arguments, with a Value for each tensor, and gives the result's formula.
Rule: TypeAlias = Callable[..., Formula]
RULES: dict[str, Rule] = {}
VIEWS: dict[str, Rule] = {}


def rule(*names: str, table: dict[str, Rule] = RULES) -> Callable[[Rule], Rule]:
    """A name is that of one overload, such as "sum.dim_IntList", or of all of an op's."""

    def register(function: Rule) -> Rule:
        table.update(dict.fromkeys(names, function))
        return function

    return register
