"""Cuts a graph into runs of ops, each of which becomes a spec. What fuses inside a run is the compiler's choice.

A run ends
  1. before an op that stays in PyTorch and needs one of its values;
  2. at a reshape of one of its values that splits or merges the innermost dimension. Across memory that is free,
     and inside a kernel it would turn every row into a gather. It also makes a model's layers into equal specs;
  3. where the device changes, or the need for f64, which would slow the whole spec.

Views belong to no run, and neither does a cheap value that is larger than what it is made from, such as a mask.
Each run that reads one works it out again.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import torch
from torch.fx import Graph, Node

from ._pointwise import CHEAP
from ._sizes import is_dense, shape_of, typical_count
from ._translate import Symbols, find_rule, name_of, needs_doubles, obstacle, tensor_of, tensor_operands
from ._views import keeps_rows, reshape
from ._writer import VIEWS

_LONGEST_RUN = 400
_MOST_REPEATED_OPS = 48


@dataclass(eq=False)
class Run:
    kind: tuple[torch.device, bool]
    members: set[Node] = field(default_factory=set)


@dataclass(frozen=True)
class _Recipe:
    """How a value is made again: by these ops, from these tensors."""

    ops: frozenset[Node]
    leaves: frozenset[Node]


class Partition:
    def __init__(self, graph: Graph, symbols: Symbols) -> None:
        #: Runs, and the nodes that PyTorch evaluates if they are needed, in an order that works.
        self.steps: list[Node | Run] = []
        #: Why each op that stays in PyTorch does.
        self.obstacles: dict[Node, str] = {}
        self._views: set[Node] = set()
        self._recipes: dict[Node, _Recipe] = {}
        self._run: Run | None = None
        # The views of the open run's values, and whether the run can see through each.
        self._waiting: dict[Node, bool] = {}

        for node in graph.nodes:
            reason = obstacle(node, symbols) if node.op == "call_function" else ""
            if reason is not None:
                self._add_eager(node, reason)
            elif find_rule(node, VIEWS) and not self._is_last_step(node):
                self._add_view(node)
            else:
                self._add_member(node)

    def is_inside(self, run: Run, node: Node) -> bool:
        return node in run.members or node in self._views or node in self._recipes

    def _is_open(self, node: Node) -> bool:
        return node in self._waiting or (self._run is not None and node in self._run.members)

    def _close(self) -> None:
        self.steps += [self._run, *self._waiting] if self._run else []
        self._run, self._waiting = None, {}

    def _is_soft(self, view: Node) -> bool:
        source = tensor_operands(view)[0]
        return find_rule(view, VIEWS) is not reshape or keeps_rows(
            shape_of(tensor_of(source)), shape_of(tensor_of(view))
        )

    def _is_last_step(self, view: Node) -> bool:
        """A product works on flattened batches. If it is stored as it is reshaped back, it needs no floordiv."""
        source = tensor_operands(view)[0]
        return (
            find_rule(view, VIEWS) is reshape
            and self._run is not None
            and source in self._run.members
            and len(source.users) == 1
            and source not in self._recipes
            and tensor_of(view).dim() > tensor_of(source).dim()
            and is_dense(tensor_of(view))
            and self._is_soft(view)
        )

    def _add_eager(self, node: Node, reason: str) -> None:
        if any(map(self._is_open, node.all_input_nodes)):
            self._close()
        if reason:
            self.obstacles[node] = reason
        self.steps.append(node)

    def _add_view(self, node: Node) -> None:
        source = tensor_operands(node)[0]
        recipe = self._recipes.get(source)
        if recipe:
            self._recipes[node] = recipe
        elif self._is_soft(node):
            self._views.add(node)
        if self._is_open(source):
            self._waiting[node] = (bool(recipe) or node in self._views) and self._waiting.get(source, True)
        else:
            self.steps.append(node)

    def _base_of(self, node: Node) -> Node:
        while node in self._views:
            node = tensor_operands(node)[0]
        return node

    def _add_member(self, node: Node) -> None:
        operands, kind = tensor_operands(node), (tensor_of(node).device, needs_doubles(node))
        if self._run and (
            self._run.kind != kind
            or len(self._run.members) >= _LONGEST_RUN
            or not all(self._waiting.get(each, True) for each in operands)
        ):
            self._close()
        self._run = self._run or Run(kind)
        self._run.members.add(node)

        parts = [self._recipes.get(each) or _Recipe(frozenset(), frozenset([self._base_of(each)])) for each in operands]
        recipe = _Recipe(
            frozenset([node]).union(*(part.ops for part in parts)), frozenset().union(*(part.leaves for part in parts))
        )
        is_larger = typical_count(tensor_of(node)) > sum(typical_count(tensor_of(leaf)) for leaf in recipe.leaves)
        if name_of(node) in CHEAP and is_larger and len(recipe.ops) <= _MOST_REPEATED_OPS and not kind[1]:
            self._recipes[node] = recipe
