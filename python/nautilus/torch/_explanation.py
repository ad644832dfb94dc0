"""What became of a model's graphs."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.flop_counter import flop_registry

from ._sizes import hint


@dataclass
class CompiledSpec:
    text: str
    target: str
    #: The ATen ops that it stands for.
    ops: list[str]
    flops: int
    #: What it launched when it last ran.
    kernels: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class EagerOp:
    op: str
    reason: str
    flops: int


@dataclass
class Explanation:
    graphs: int = 0
    specs: list[CompiledSpec] = field(default_factory=list)
    eager: list[EagerOp] = field(default_factory=list)

    @property
    def kernels(self) -> list[str]:
        return [kernel for spec in self.specs for kernel in spec.kernels]

    @property
    def flop_share(self) -> float:
        """Of the traced graphs' FLOPs, those in kernels."""
        ours, theirs = sum(spec.flops for spec in self.specs), sum(op.flops for op in self.eager)
        return ours / max(ours + theirs, 1)

    def __str__(self) -> str:
        lines = [f"graphs: {self.graphs}, kernels: {len(self.kernels)}, with {self.flop_share:.1%} of the FLOPs"]
        runs = Counter(spec.text for spec in self.specs)
        for number, spec in enumerate({spec.text: spec for spec in self.specs}.values()):
            ops = ", ".join(op if count == 1 else f"{op} x{count}" for op, count in Counter(spec.ops).items())
            times = f", run {runs[spec.text]} times" if runs[spec.text] > 1 else ""
            lines += [f"spec {number} on {spec.target}{times}: {ops}", *(f"  kernel {name}" for name in spec.kernels)]
        for (op, reason), count in Counter((op.op, op.reason) for op in self.eager).items():
            lines.append(f"in PyTorch: {op}{f' x{count}' if count > 1 else ''}, as {reason}")
        return "\n".join(lines)


def flops_of(node: Node) -> int:
    """By PyTorch's formula where it has one, and otherwise one for each element of the largest tensor."""

    def concrete(value: Any) -> Any:
        value = value.meta.get("val") if isinstance(value, Node) else value
        if isinstance(value, torch.Tensor):
            return torch.Size(hint(extent) for extent in value.shape)
        return hint(value) if isinstance(value, torch.SymInt) else value

    if formula := flop_registry.get(getattr(node.target, "overloadpacket", None)):
        return int(
            formula(
                *tree_map(concrete, node.args),
                **tree_map(concrete, dict(node.kwargs)),
                out_val=tree_map(concrete, node.meta["val"]),
            )
        )
    tensors = [
        each
        for each in tree_leaves([n.meta.get("val") for n in [node, *node.all_input_nodes]])
        if isinstance(each, torch.Tensor)
    ]
    return max((math.prod(concrete(tensor)) for tensor in tensors), default=0)
