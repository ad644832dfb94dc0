"""A spec as a function."""

from __future__ import annotations

import numbers
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from . import _native
from ._arrays import Arrays, Memory, arrays_for, is_tensor, mark_changed
from ._native import InputError
from ._program import Program, find_ptxas, target_of


def _width_of(memory: Memory) -> int:
    return 1 if memory.type == "i1" or "8" in memory.type else int(memory.type[-2:]) // 8


def _bytes_of(memory: Memory) -> range:
    width = _width_of(memory)
    reaches = [(extent - 1) * stride * width for extent, stride in zip(memory.shape, memory.strides, strict=True)]
    first, last = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
    return range(0) if 0 in memory.shape else range(memory.address + first, memory.address + last + width)


def _overlap(a: Memory, b: Memory) -> bool:
    x, y = _bytes_of(a), _bytes_of(b)
    if max(x.start, y.start) >= min(x.stop, y.stop):
        return False

    # Two views may interleave, as the keys and the values of one cache do. NumPy looks only at their addresses.
    def as_array(memory: Memory) -> Any:
        width = _width_of(memory)
        layout = {"shape": tuple(memory.shape), "strides": tuple(stride * width for stride in memory.strides)}
        return np.asarray(
            SimpleNamespace(
                __array_interface__=layout | {"version": 3, "typestr": f"<u{width}", "data": (memory.address, True)}
            )
        )

    return bool(np.may_share_memory(as_array(a), as_array(b), max_work=10_000))  # type: ignore[arg-type]


class Kernel:
    """A spec or a saved Module, as `compile` and `load` give it. Threads may call one at the same time."""

    def __init__(
        self,
        source: _native.Spec | _native.Module,
        target: str | None = None,
        precision: str = "default",
        sizes: Mapping[str, int] | None = None,
        emulate: bool = False,
        threads: int = 0,
        cache: bool = True,
    ) -> None:
        self._source = source
        self._target, self._precision, self._sizes = target, precision, dict(sizes or {})
        self._emulate, self._threads, self._cache = emulate, threads, cache
        self.name, self._parameters, results, _ = source.signature()
        self.parameters = tuple(name for name, _, _ in self._parameters)
        self.results = tuple(name for name, _, _ in results)
        self._loaded = Program(source, emulate) if isinstance(source, _native.Module) else None
        self._programs: dict[str, list[Program]] = {}
        self._compiling = threading.Lock()

    def __repr__(self) -> str:
        return f"<nautilus.Kernel {self.name}({', '.join(self.parameters)}) -> {', '.join(self.results)}>"

    def __call__(self, *inputs: Any, out: Any = None, sizes: Mapping[str, int] | None = None, **named: Any) -> Any:
        """Gives the result, or a tuple of them. Tensors on a GPU use PyTorch's current stream there.

        `out` is dense memory for the results. `sizes` sets the dynamic sizes that no input has as a dimension.
        """
        given = [] if out is None else list(out) if isinstance(out, tuple | list) else [out]
        fresh = [name for name in self.results if name not in self.parameters]
        if out is not None and len(given) != len(fresh):
            raise InputError(f"'out' needs an array for each result that is not written in place: {', '.join(fresh)}")
        arrays, values = self._gather(inputs, named, given)
        memories = self._describe(arrays, values)
        results: list[Any] = []
        written: list[Memory] = []

        def provide(position: int, type: str, shape: list[int]) -> Memory:
            name = self.results[position]
            if name in fresh:
                others = memories + written if given else []
                results.append(given[fresh.index(name)] if given else arrays.empty(shape, type))
            else:
                own = self.parameters.index(name)
                others = memories[:own] + memories[own + 1 :]
                results.append(values[own])
            if not is_tensor(results[-1]) and not (isinstance(results[-1], np.ndarray) and results[-1].flags.writeable):
                raise InputError(f"the memory for '{name}' is no array that can be written")
            memory = arrays.describe(results[-1], name)
            if any(_overlap(memory, other) for other in others):
                raise InputError(f"the memory for '{name}' overlaps an input or another result; give it its own")
            written.append(memory)
            if (given or name not in fresh) and is_tensor(results[-1]):
                mark_changed(results[-1])
            return memory

        self._program(arrays, memories).run(arrays, memories, sizes or {}, self._threads, provide)
        return results[0] if len(results) == 1 else tuple(results)

    def save(self, path: str | os.PathLike[str], *inputs: Any, **named: Any) -> None:
        """Writes a Module, for the static sizes of these inputs or else those that are stated."""
        self._program(*self._examples(inputs, named)).module.save(os.fsencode(path))

    def explain(self, *inputs: Any, **named: Any) -> str:
        """How the spec is fused and tiled, for the static sizes of these inputs or else those that are stated."""
        return self._compile(*self._examples(inputs, named), explain=True).explanation()

    def _examples(self, inputs: Sequence[Any], named: Mapping[str, Any]) -> tuple[Arrays, list[Memory]]:
        arrays, values = self._gather(inputs, named, []) if inputs or named else (arrays_for([]), [])
        return arrays, self._describe(arrays, values)

    def _describe(self, arrays: Arrays, values: Sequence[Any]) -> list[Memory]:
        return [arrays.describe(value, name) for value, name in zip(values, self.parameters, strict=False)]

    def _gather(self, inputs: Sequence[Any], named: Mapping[str, Any], out: Sequence[Any]) -> tuple[Arrays, list[Any]]:
        rest = self.parameters[len(inputs) :]
        if len(inputs) > len(self.parameters) or set(named) != set(rest):
            raise TypeError(f"{self.name}() takes {', '.join(self.parameters) or 'no inputs'}, each once")
        values = [*inputs, *(named[name] for name in rest)]
        arrays = arrays_for([*values, *out])
        for position, (value, (name, type, shape)) in enumerate(zip(values, self._parameters, strict=True)):
            if isinstance(value, np.ndarray) or is_tensor(value):
                continue
            is_real = "f" in type
            if shape or not isinstance(value, (numbers.Real if is_real else numbers.Integral, np.bool_)):
                wanted = "a NumPy array or a PyTorch tensor" if shape else "a number" if is_real else "an integer"
                raise TypeError(f"'{name}' takes {wanted}, and was given a {value.__class__.__name__}")
            values[position] = arrays.scalar((float if is_real else int)(values[position]), type)
        return arrays, values

    def _target_for(self, arrays: Arrays) -> str:
        return self._target or ("sm_90" if self._emulate else target_of(*arrays.device))

    def _compile(self, arrays: Arrays, inputs: Sequence[Memory], explain: bool = False) -> _native.Module:
        if isinstance(self._source, _native.Module):
            raise InputError("a saved Module is already compiled; explain its spec instead")
        find_ptxas()
        module = self._source.compile(
            self._target_for(arrays), self._precision, self._sizes, inputs, explain, self._cache
        )
        for line in module.warnings().splitlines():
            warnings.warn(line, stacklevel=4)
        return module

    def _program(self, arrays: Arrays, inputs: Sequence[Memory]) -> Program:
        if self._loaded:
            return self._loaded
        if len(inputs) != len(self.parameters):
            return Program(self._compile(arrays, inputs), self._emulate)
        known = self._programs.setdefault(self._target_for(arrays), [])

        def find() -> Program | None:
            return next((program for program in known if program.takes(inputs)), None)

        if program := find():
            return program
        with self._compiling:
            if not (program := find()):
                known.append(program := Program(self._compile(arrays, inputs), self._emulate))
            return program


def compile(
    text: str | bytes | os.PathLike[str],
    target: str | None = None,
    *,
    entry: str | None = None,
    precision: str = "default",
    sizes: Mapping[str, int] | None = None,
    emulate: bool = False,
    threads: int = 0,
    cache: bool = True,
) -> Kernel:
    """Checks a spec, or a function over linalg, and gives it as a function. A `Path` is read as a file.

    Code is generated at the first call with each set of static sizes, for `target` or else the inputs' device.
    With `emulate`, a GPU target runs in the emulator, on arrays of the CPU.
    """
    name = "<spec>"
    if isinstance(text, os.PathLike):
        name = os.fsencode(text).decode(errors="replace")
        with open(text, "rb") as file:
            text = file.read()
    spec = _native.parse(text.encode() if isinstance(text, str) else text, name, entry or "")
    return Kernel(spec, target, precision, sizes, emulate, threads, cache)


def load(path: str | os.PathLike[str], *, emulate: bool = False, threads: int = 0) -> Kernel:
    """Opens a saved Module. It holds machine code, so load only one that you would run as a program."""
    return Kernel(_native.load(os.fsencode(path)), emulate=emulate, threads=threads)
