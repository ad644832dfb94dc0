"""A spec of specs.mlir, compiled by nautilus-run and loaded into this process."""

import ctypes
import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ.get("NAUTILUS_BUILD", HERE.parents[1] / "build"))

bridge = ctypes.CDLL(str(BUILD / "lib" / "libNautilusCpuBenchmark.so"))
bridge.benchmarkOpen.restype = ctypes.c_void_p
bridge.benchmarkMemory.restype = ctypes.c_int64
bridge.benchmarkPeak.restype = ctypes.c_double


def compile_module(entry: str, sizes: dict[str, int]) -> tuple[bytes, float]:
    """The Module, and the seconds that a new process took to make all its variants."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "module"
        listed = ",".join(f"{name}={value}" for name, value in sizes.items())
        command = [str(BUILD / "bin" / "nautilus-run"), str(HERE / "specs.mlir"), "--entry", entry, "--size", listed]
        start = time.perf_counter()
        subprocess.run(
            [*command, "--no-cache", "--emit", "module", "-o", str(path)], check=True, stdout=subprocess.DEVNULL
        )
        return path.read_bytes(), time.perf_counter() - start


class Compiled:
    """Calls a Module on fixed inputs."""

    def __init__(self, module: bytes, inputs: Sequence[Tensor], shape: Sequence[int], threads: int) -> None:
        self.inputs, self.result = inputs, torch.full(tuple(shape), torch.nan)
        extents = [extent for tensor in inputs for extent in tensor.shape]
        self.shapes = (ctypes.c_int64 * len(extents))(*extents)
        pointers = (ctypes.c_void_p * len(inputs))(*(tensor.data_ptr() for tensor in inputs))
        result = ctypes.c_void_p(self.result.data_ptr())
        opened = bridge.benchmarkOpen(module, ctypes.c_size_t(len(module)), threads, pointers, self.shapes, result)
        self.session = ctypes.c_void_p(opened)
        if not opened:
            raise SystemExit("the module did not load")
        self.memory: int = bridge.benchmarkMemory(self.session, threads)

    def __call__(self, calls: int = 1) -> Tensor:
        bridge.benchmarkRun(self.session, ctypes.c_int64(calls))
        return self.result

    def __del__(self) -> None:
        bridge.benchmarkClose(self.session)
