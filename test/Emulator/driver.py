"""The emulator's driver API, for tests and benchmarks that bring their own PTX."""

import contextlib
import ctypes
import functools
import os
import re
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("NAUTILUS_BUILD", ROOT / "build"))
COUNTERS = ("tensor_core_flops", "scalar_flops", "bank_conflicts", "global_bytes", "dram_bytes")
ELEMENTS = {"uint8": 0, "uint16": 1, "uint32": 2, "int32": 3, "float16": 6, "float32": 7}
SWIZZLES = {0: 0, 32: 1, 64: 2, 128: 3}


class Fault(Exception):
    def __init__(self, status, message):
        super().__init__(f"{status}: {message}")
        self.status = status
        self.message = message


class LaunchAttribute(ctypes.Structure):
    _fields_ = (("id", c_int), ("padding", c_int), ("value", c_uint * 16))


class LaunchConfiguration(ctypes.Structure):
    _fields_ = (
        ("grid", c_uint * 3),
        ("block", c_uint * 3),
        ("shared", c_uint),
        ("stream", c_void_p),
        ("attributes", ctypes.POINTER(LaunchAttribute)),
        ("count", c_uint),
    )


@functools.cache
def library():
    # Global, so that a peer's host code finds the driver's functions in it.
    loaded = ctypes.CDLL(str(BUILD / "lib" / "libNautilusEmulator.so"), ctypes.RTLD_GLOBAL)
    loaded.nautilusEmulatorLastFault.restype = loaded.nautilusEmulatorTakeForms.restype = c_char_p
    context = c_void_p()
    assert loaded.cuInit(0) == loaded.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert loaded.cuCtxSetCurrent(context) == 0
    return loaded


def call(name, *arguments):
    if status := getattr(library(), name)(*arguments):
        text = c_char_p()
        library().cuGetErrorName(status, byref(text))
        raise Fault(text.value.decode(), library().nautilusEmulatorLastFault().decode(errors="replace"))


def take_counters():
    values = (c_uint64 * len(COUNTERS))()
    library().nautilusEmulatorTakeCounters(values)
    return dict(zip(COUNTERS, values, strict=True))


def take_line_counts():
    counts = (c_uint64 * library().nautilusEmulatorTakeLineCounts(None, c_size_t(0)))()
    library().nautilusEmulatorTakeLineCounts(counts, c_size_t(len(counts)))
    return list(counts)


@contextlib.contextmanager
def device(capability):
    """Stands in for another GPU than the H100 for a while."""
    call("nautilusEmulatorSetDevice", capability)
    try:
        yield
    finally:
        call("nautilusEmulatorSetDevice", 90)


def take_forms():
    return set(library().nautilusEmulatorTakeForms().decode().splitlines())


class Buffer:
    """An array on the device. It counts as never written until `write` or a kernel fills it."""

    def __init__(self, shape, dtype):
        self.shape, self.dtype, self.address = tuple(np.atleast_1d(shape)), np.dtype(dtype), 0
        address = c_uint64()
        call("cuMemAlloc_v2", byref(address), c_size_t(int(np.prod(self.shape)) * self.dtype.itemsize))
        self.address = address.value
        self._free = library().cuMemFree_v2

    @classmethod
    def of(cls, array):
        return cls(array.shape, array.dtype).write(array)

    def write(self, array):
        array = np.ascontiguousarray(array)
        call("cuMemcpyHtoD_v2", c_uint64(self.address), c_void_p(array.ctypes.data), c_size_t(array.nbytes))
        return self

    def read(self):
        array = np.empty(self.shape, self.dtype)
        call("cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), c_uint64(self.address), c_size_t(array.nbytes))
        return array

    def __del__(self):
        if self.address:
            self._free(c_uint64(self.address))


def encode_tensor_map(address, element, extents, strides, box, steps=None, swizzle=0, fill=0):
    """cuTensorMapEncodeTiled's own arguments: the fastest axis first, and strides in bytes."""
    space = ctypes.create_string_buffer(192)
    start = -ctypes.addressof(space) % 64
    wide, narrow = c_uint64 * len(extents), c_uint * len(extents)
    shape = wide(*extents), wide(*strides), narrow(*box), narrow(*(steps or [1] * len(extents)))
    modes = 0, swizzle, 0, fill
    call("cuTensorMapEncodeTiled", byref(space, start), element, len(extents), c_uint64(address), *shape, *modes)
    return space.raw[start : start + 128]


def tensor_map(buffer, box, swizzle=0):
    """A map of a whole dense buffer. The box is in the order of its shape, and the swizzle in bytes."""
    extents = buffer.shape[::-1]
    strides = np.cumprod(extents)[:-1] * buffer.dtype.itemsize
    element = ELEMENTS[buffer.dtype.name]
    return encode_tensor_map(buffer.address, element, extents, strides, box[::-1], swizzle=SWIZZLES[swizzle])


def _bytes_of(argument):
    if isinstance(argument, Buffer):
        return np.uint64(argument.address).tobytes()
    return argument if isinstance(argument, bytes) else argument.tobytes()


def _extent(value):
    return (*np.atleast_1d(value), 1, 1)[:3]


def launch(ptx, arguments, grid=1, threads=32, shared=0, cluster=1, seed=0, entry=None, hardware_rounding=False):
    """Runs a kernel, by default the first of `ptx`. An argument is a Buffer, a NumPy scalar or bytes."""
    module, function = c_void_p(), c_void_p()
    entry = entry or re.search(r"\.entry\s+([\w$]+)", ptx)[1]
    call("cuModuleLoadData", byref(module), ptx.encode())
    try:
        call("cuModuleGetFunction", byref(function), module, entry.encode())
        call("cuFuncSetAttribute", function, 8, shared)
        library().nautilusEmulatorSetSeed(c_uint64(seed))
        library().nautilusEmulatorSetHardwareRounding(int(hardware_rounding))
        values = [_bytes_of(argument) for argument in arguments]
        attribute = ctypes.pointer(LaunchAttribute(4, 0, _extent(cluster)))
        configuration = LaunchConfiguration(_extent(grid), _extent(threads), shared, None, attribute, 1)
        call("cuLaunchKernelEx", byref(configuration), function, (c_char_p * len(values))(*values), None)
    finally:
        library().cuModuleUnload(module)
