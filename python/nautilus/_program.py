"""A compiled Module, and its launches."""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from . import _native
from ._arrays import CPU, Arrays, Memory

_WORKSPACE_ALIGNMENT = 256


@functools.cache
def find_ptxas() -> None:
    """The wheels of NVIDIA and of Triton hold the assembler. Without it, the driver assembles the PTX."""
    for package, folder in [("nvidia", "cu13/bin"), ("triton", "backends/nvidia/bin")]:
        found = importlib.util.find_spec(package)
        for root in (found and found.submodule_search_locations) or []:
            _native.add_ptxas_folder(str(Path(root, folder)))


target_of = functools.cache(_native.target_of)


class Program:
    """Threads may share one."""

    def __init__(self, module: _native.Module, emulate: bool) -> None:
        self.module = module
        _, self.inputs, self.results, self.typical_sizes = module.signature()
        self._emulate = emulate
        self._places: dict[tuple[int, int, int], tuple[_native.Executable, list[_native.Call]]] = {}

    def takes(self, inputs: Sequence[Memory]) -> bool:
        """Whether it was compiled for these static sizes."""
        return all(
            len(shape) == len(memory.shape)
            and all(wanted in (-1, extent) for wanted, extent in zip(shape, memory.shape, strict=True))
            for (_, _, shape), memory in zip(self.inputs, inputs, strict=True)
        )

    def _place(self, device: tuple[int, int], threads: int) -> tuple[_native.Executable, list[_native.Call]]:
        key = (*device, threads)
        if key not in self._places:
            emulates = self._emulate and device[0] == CPU
            self._places[key] = (self.module.emulate() if emulates else self.module.place(*key), [])
        return self._places[key]

    def run(
        self,
        arrays: Arrays,
        inputs: Sequence[Memory],
        sizes: Mapping[str, int],
        threads: int,
        provide: Callable[[int, str, list[int]], Memory],
        launched: list[str] | None = None,
    ) -> None:
        """`provide` gives the memory of a result, from its position, type and shape."""
        executable, idle = self._place(arrays.device, threads)
        try:
            call = idle.pop()
        except IndexError:
            call = executable.call()
        shapes = call.infer(inputs, self.typical_sizes | dict(sizes), len(self.results))
        needed = call.bind(inputs, [provide(position, type, shape) for position, (_, type, shape) in enumerate(shapes)])
        address = 0
        if needed:
            # PyTorch hands freed memory only to later work on the same stream, so this may go before the kernels end.
            workspace = arrays.empty([needed + _WORKSPACE_ALIGNMENT], "ui8")
            address = arrays.describe(workspace, "workspace").address
        call.launch(address + -address % _WORKSPACE_ALIGNMENT, needed, arrays.stream())
        if launched is not None:
            launched[:] = call.kernels()
        idle.append(call)
