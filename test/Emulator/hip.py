"""The AMD emulator's HIP calls, for tests and benchmarks that bring their own LLVM IR."""

import ctypes
import functools
import re
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p

import numpy as np
from Emulator.driver import BUILD, COUNTERS, Fault


@functools.cache
def library():
    loaded = ctypes.CDLL(str(BUILD / "lib" / "libNautilusAmdEmulator.so"))
    loaded.nautilusEmulatorLastFault.restype = loaded.nautilusEmulatorTakeForms.restype = c_char_p
    loaded.hipGetErrorName.restype = c_char_p
    return loaded


def call(name, *arguments):
    if status := getattr(library(), name)(*arguments):
        message = library().nautilusEmulatorLastFault().decode(errors="replace")
        raise Fault(library().hipGetErrorName(status).decode(), message)


def take_counters():
    values = (c_uint64 * len(COUNTERS))()
    library().nautilusEmulatorTakeCounters(values)
    return dict(zip(COUNTERS, values, strict=True))


def take_line_counts():
    counts = (c_uint64 * library().nautilusEmulatorTakeLineCounts(None, c_size_t(0)))()
    library().nautilusEmulatorTakeLineCounts(counts, c_size_t(len(counts)))
    return list(counts)


class Buffer:
    """An array on the device. It counts as never written unless it comes from `of`, or a kernel fills it."""

    def __init__(self, shape, dtype):
        self.shape, self.dtype, self.address = shape, np.dtype(dtype), c_void_p()
        self._free = library().hipFree
        call("hipMalloc", byref(self.address), c_size_t(int(np.prod(shape)) * self.dtype.itemsize))

    @classmethod
    def of(cls, array):
        buffer, array = cls(array.shape, array.dtype), np.ascontiguousarray(array)
        call("hipMemcpyHtoD", buffer.address, c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return buffer

    def read(self):
        array = np.empty(self.shape, self.dtype)
        call("hipMemcpyDtoH", c_void_p(array.ctypes.data), self.address, c_size_t(array.nbytes))
        return array

    def __del__(self):
        self._free(self.address)


def launch(code, arguments, grid=1, threads=64, shared=0, seed=0):
    """Runs the first kernel of `code`. An argument is a Buffer or a NumPy scalar."""
    module, function = c_void_p(), c_void_p()
    call("hipModuleLoadData", byref(module), code.encode())
    try:
        call("hipModuleGetFunction", byref(function), module, re.search(r"amdgpu_kernel void @(\w+)", code)[1].encode())
        library().nautilusEmulatorSetSeed(c_uint64(seed))
        values = [bytes(value.address) if isinstance(value, Buffer) else value.tobytes() for value in arguments]
        extents = [int(extent) for shape in (grid, threads) for extent in (*np.atleast_1d(shape), 1, 1)[:3]]
        call("hipModuleLaunchKernel", function, *extents, shared, None, (c_char_p * len(values))(*values), None)
    finally:
        library().hipModuleUnload(module)
