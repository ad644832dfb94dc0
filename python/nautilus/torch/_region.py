"""A compiled spec, as the function that stands in a graph for a run of ops."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from .. import _native
from .._arrays import Memory, torch_arrays
from .._program import Program, find_ptxas, target_of
from ._sizes import physical_order, size_of
from ._translate import Translation, tensor_of


@dataclass(frozen=True)
class Options:
    target: str | None = None
    precision: str = "default"
    emulate: bool = False
    cache: bool = True

    def target_for(self, device: torch.device) -> str:
        return self.target or ("sm_90" if self.emulate else target_of(*torch_arrays(device).device))


@functools.lru_cache(maxsize=1024)
def compile_spec(text: str, target: str, options: Options) -> Program:
    find_ptxas()
    spec = _native.parse(text.encode(), "<graph>", "")
    return Program(spec.compile(target, options.precision, {}, [], False, options.cache), options.emulate)


def _seen_through(memory: Memory, kept: Sequence[int]) -> Memory:
    address, type, shape, strides, device_type, ordinal = memory
    return Memory(address, type, [shape[d] for d in kept], [strides[d] for d in kept], device_type, ordinal)


@dataclass(frozen=True)
class _Result:
    dtype: torch.dtype
    order: list[int]
    kept: list[int]


class Region(torch.nn.Module):
    """Takes the translation's inputs and then its sizes. Each result has the strides that eager PyTorch's has."""

    program: Program

    def __init__(self, translation: Translation, outputs: Sequence[Node], launched: list[str] | None) -> None:
        super().__init__()
        self.text = translation.text
        self.device = tensor_of(outputs[0]).device
        self._kept = [kept for _, kept in translation.inputs]
        self._size_names = list(translation.sizes.values())
        self._takes_double = translation.takes_double
        self._launched = launched
        self._results = []
        for tensor in map(tensor_of, outputs):
            order = physical_order(tensor)
            self._results.append(_Result(tensor.dtype, order, [d for d in order if size_of(tensor.shape[d]) != 1]))
        self._checks_indices = translation.checks_indices
        if self._checks_indices:
            self._results.append(_Result(torch.bool, [], []))

    def forward(self, *arguments: Any) -> list[Tensor]:
        arrays, count = torch_arrays(self.device), len(self._kept)
        # PyTorch lets a scalar on the CPU join tensors on a GPU.
        tensors = [each if each.device == self.device else each.to(self.device) for each in arguments[:count]]
        inputs = [
            _seen_through(arrays.describe(each, "an input"), kept)
            for each, kept in zip(tensors, self._kept, strict=True)
        ]
        if self._takes_double:
            tensors.append(arrays.empty([], "f64"))
            inputs.append(arrays.describe(tensors[-1], "an input"))
        results: list[Tensor] = []

        def provide(position: int, _: str, extents: list[int]) -> Memory:
            result = self._results[position]
            known = dict(zip(result.kept, extents, strict=True))
            shape = [known.get(d, 1) for d in range(len(result.order))]
            results.append(torch.empty_permuted(shape, result.order, dtype=result.dtype, device=self.device))
            return _seen_through(arrays.describe(results[-1], "a result"), result.kept)

        sizes = dict(zip(self._size_names, arguments[count:], strict=True))
        self.program.run(arrays, inputs, sizes, torch.get_num_threads(), provide, self._launched)
        if self._checks_indices and results.pop().item():
            raise IndexError("an index is out of range, in an embedding, a gather or a tensor's subscript")
        return results
