from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd
from torch.fx import GraphModule
from torch.nn.attention import SDPBackend, sdpa_kernel

from .._native import InputError
from ._decompositions import decompositions
from ._explanation import Explanation
from ._longhand import write_out_attention
from ._region import Options
from ._rewrite import rewrite


def _read_options(options: Mapping[str, Any] | None) -> Options:
    known = [field.name for field in dataclasses.fields(Options)]
    for name in options or {}:
        if name not in known:
            raise InputError(f"the back end has no option '{name}'; it has {', '.join(known)}")
    return Options(**(options or {}))


def _compile(module: GraphModule, inputs: Sequence[Any], options: Options, explanation: Explanation | None) -> Any:
    def compile_graph(graph: GraphModule, _: Sequence[Any]) -> Any:
        return make_boxed_func(rewrite(graph, options, explanation))

    write_out_attention(module)
    # This reaches the attention inside those of PyTorch's functions that the graph holds whole.
    with sdpa_kernel(SDPBackend.MATH):
        trace = aot_autograd(
            fw_compiler=compile_graph, decompositions=decompositions(), partition_fn=min_cut_rematerialization_partition
        )
        return trace(module, inputs)


def backend(
    module: GraphModule, inputs: Sequence[Any], *, options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Any:
    """Takes `options={"target": ..., "precision": ..., "emulate": ..., "cache": ...}`. Every `mode` is the same."""
    return _compile(module, inputs, _read_options(options), None)


def explain_call(
    model: Callable[..., Any], inputs: Sequence[Any], named: Mapping[str, Any], options: Mapping[str, Any] | None
) -> Explanation:
    explanation, chosen = Explanation(), _read_options(options)
    torch.compiler.reset()
    try:
        torch.compile(model, backend=lambda module, examples: _compile(module, examples, chosen, explanation))(
            *inputs, **named
        )
    finally:
        torch.compiler.reset()
    return explanation
