"""From the nodes of a core ATen graph to a spec."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch import Tensor
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from . import _gathers, _pointwise, _reductions, _views  # noqa: F401 (they fill the tables of rules)
from ._sizes import hint, is_dense, physical_order, shape_of, size_of, typical_count
from ._writer import RULES, VIEWS, Formula, Op, Rule, Unsupported, Value, Writer, type_name

_MOST_DIMENSIONS = 12


def tensor_of(node: Node) -> Tensor:
    tensor: Tensor = node.meta["val"]
    return tensor


def is_tensor(node: Node) -> bool:
    return isinstance(node.meta.get("val"), Tensor)


def tensor_operands(node: Node) -> list[Node]:
    # Only the shape of this one's operand matters.
    return [] if name_of(node) == "full_like" else [each for each in node.all_input_nodes if is_tensor(each)]


def name_of(node: Node) -> str:
    packet = getattr(node.target, "overloadpacket", node.target)
    return str(getattr(packet, "__name__", packet))


def find_rule(node: Node, table: Mapping[str, Rule]) -> Rule | None:
    op = node.target
    if not isinstance(op, torch._ops.OpOverload) or op.namespace not in ("aten", "prims") or op._schema.is_mutable:
        return None
    # These few of prims mean what a rule says; its others differ from their namesakes in ATen.
    if op.namespace == "prims" and name_of(node) not in ("iota", "convert_element_type", "broadcast_in_dim", "rev"):
        return None
    return table.get(op.__name__) or table.get(name_of(node))


def needs_doubles(node: Node) -> bool:
    return any(tensor_of(each).dtype == torch.float64 for each in [node, *tensor_operands(node)])


class Symbols:
    """A graph's dynamic sizes. Each comes from an input: a number, or a tensor's dimension."""

    def __init__(self, graph: Graph) -> None:
        self.typical: dict[sympy.Symbol, int] = {}
        self.sources: dict[sympy.Symbol, tuple[Node, int | None]] = {}
        for node in graph.find_nodes(op="placeholder"):
            value = node.meta.get("val")
            places: list[tuple[int | None, Any]] = (
                list(enumerate(value.shape)) if isinstance(value, Tensor) else [(None, value)]
            )
            for dimension, size in places:
                symbol = size_of(size) if isinstance(size, torch.SymInt) and size.node.hint is not None else None
                if symbol is not None and symbol.is_Symbol and symbol.is_nonnegative and symbol not in self.sources:
                    self.typical[symbol], self.sources[symbol] = hint(size), (node, dimension)


def _apply_rule(writer: Writer, node: Node, value_of: Callable[[Node], Value]) -> Formula:
    def argument(each: Node) -> Any:
        if is_tensor(each):
            return value_of(each) if each in tensor_operands(node) else None
        if not isinstance(each.meta.get("val"), int | float | torch.SymInt | torch.SymFloat):
            raise Unsupported("one of its arguments is no number or tensor")
        return size_of(each.meta["val"])

    rule = find_rule(node, RULES) or find_rule(node, VIEWS)
    if rule is None:
        raise Unsupported("the back end has no rule for it")
    result = tensor_of(node)
    arguments = (Op(writer, name_of(node), shape_of(result), result.dtype), *map_arg(node.args, argument))
    named = map_arg(node.kwargs, argument)
    try:
        inspect.signature(rule).bind(*arguments, **named)
    except TypeError:
        raise Unsupported("the back end has no rule for these arguments") from None
    return rule(*arguments, **named)


def obstacle(node: Node, symbols: Symbols) -> str | None:
    """Why the node cannot be part of a spec, if it cannot."""
    if not is_tensor(node) or not (find_rule(node, RULES) or find_rule(node, VIEWS)):
        return "the back end has no rule for it"
    result, operands = tensor_of(node), [tensor_of(each) for each in tensor_operands(node)]
    if result.device.type not in ("cpu", "cuda") or any(
        each.device != result.device and (each.dim() or each.device.type != "cpu") for each in operands
    ):
        return "it moves between devices, or is on one that has no target"
    if any(
        each.layout != torch.strided or each.is_neg() or each.dim() > _MOST_DIMENSIONS for each in [result, *operands]
    ) or node.kwargs.get("pin_memory"):
        return "one of its tensors is no plain one"
    if not typical_count(result) or (name_of(node) != "cat" and not all(map(typical_count, operands))):
        return "one of its tensors is empty"
    if find_rule(node, RULES) and not is_dense(result):
        return "its result is not dense"
    if needs_doubles(node) and not any(each.dim() for each in [result, *operands]):
        return "it is arithmetic on a Python number"
    writer = Writer(symbols.typical, torch.float32)

    def stand_in(each: Node) -> Value:
        return writer.parameter(shape_of(tensor_of(each)), tensor_of(each).dtype, range(tensor_of(each).dim()))

    try:
        type_name(result.dtype)
        writer.define("trial", shape_of(result), result.dtype, _apply_rule(writer, node, stand_in))
    except Unsupported as reason:
        return str(reason)
    return None


@dataclass
class Translation:
    text: str
    #: Each input, with the dimensions that the spec sees, in its order. A last f64 scalar may follow them.
    inputs: list[tuple[Node, list[int]]]
    takes_double: bool
    #: The dynamic sizes that no input has as a dimension.
    sizes: dict[sympy.Symbol, str]
    #: Whether a last result says that an index was out of range.
    checks_indices: bool
    nodes: list[Node]


def _visible_dimensions(node: Node) -> list[int]:
    tensor = tensor_of(node)
    # A graph's inputs are guarded to keep their strides.
    is_broadcast = [node.op == "placeholder" and size_of(stride) == 0 for stride in tensor.stride()]
    return [d for d in physical_order(tensor) if size_of(tensor.shape[d]) != 1 and not is_broadcast[d]]


def translate(outputs: Sequence[Node], is_inside: Callable[[Node], bool], symbols: Symbols) -> Translation:
    """A spec of `outputs`, from the nodes behind them that are inside."""
    reached, pending = set(outputs), list(outputs)
    while pending:
        operands = [each for each in tensor_operands(pending.pop()) if each not in reached and is_inside(each)]
        reached.update(operands)
        pending += operands
    nodes = sorted(reached)
    real = torch.float64 if any(map(needs_doubles, nodes)) else torch.float32
    writer = Writer(symbols.typical, real)
    values: dict[Node, Value] = {}
    inputs: list[tuple[Node, list[int]]] = []

    def value_of(node: Node) -> Value:
        if node not in values:
            tensor = tensor_of(node)
            if not typical_count(tensor):
                return Value(shape_of(tensor), tensor.dtype, lambda _: "0")
            inputs.append((node, _visible_dimensions(node)))
            values[node] = writer.parameter(shape_of(tensor), tensor.dtype, inputs[-1][1])
        return values[node]

    for node in nodes:
        tensor, formula = tensor_of(node), _apply_rule(writer, node, value_of)
        if find_rule(node, VIEWS) and node not in outputs:
            values[node] = Value(shape_of(tensor), tensor.dtype, formula)
        else:
            values[node] = writer.define(
                name_of(node).strip("_"), shape_of(tensor), tensor.dtype, formula, physical_order(tensor)
            )

    results = [values[node] for node in outputs]
    # On a GPU, to look at the answer would be to wait for it.
    checks = bool(writer.strays) and tensor_of(outputs[0]).device.type == "cpu"
    if checks:
        results.append(writer.define("stray", [], torch.bool, lambda _: " or ".join(dict.fromkeys(writer.strays))))
    takes_double = real == torch.float64 and all(tensor_of(node).dtype != real for node, _ in inputs)
    if takes_double:
        writer.parameter([], real, [])
    bound = {size_of(tensor_of(node).shape[d]) for node, kept in inputs for d in kept}
    unbound = {symbol: name for symbol, name in writer.sizes.items() if symbol not in bound}
    return Translation(writer.finish(results), inputs, takes_double, unbound, checks, nodes)
