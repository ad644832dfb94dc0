"""What a kernel needs of NumPy's arrays and PyTorch's tensors. Neither is ever copied."""

from __future__ import annotations

import functools
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from ._native import InputError

# DLPack's numbers.
CPU, CUDA, ROCM = 1, 2, 10

# The language's types, by the name that NumPy, ml_dtypes and PyTorch all give them.
TYPES = {
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e5m2": "f8E5M2",
    "bool": "i1",
    "int8": "i8",
    "uint8": "ui8",
    "int32": "i32",
    "int64": "i64",
}
_DTYPE_NAMES = {ours: theirs for theirs, ours in TYPES.items()}


class Memory(NamedTuple):
    address: int
    type: str
    shape: Sequence[int]
    strides: Sequence[int]
    device_type: int
    ordinal: int


class Arrays(Protocol):
    """One library's arrays on one device."""

    device: tuple[int, int]

    def describe(self, array: Any, name: str) -> Memory: ...
    def empty(self, shape: Sequence[int], type: str) -> Any: ...
    def scalar(self, value: float, type: str) -> Any: ...
    def stream(self) -> int: ...


@functools.cache
def _type_of(dtype: Any) -> str | None:
    return TYPES.get(str(dtype).removeprefix("torch."))


def _describe_numpy(array: Any, name: str) -> Memory:
    type, width = _type_of(array.dtype), array.itemsize
    if type is None:
        remedy = "convert it with astype" if array.dtype.isnative else "swap its bytes to this machine's order"
        raise InputError(f"'{name}' is {array.dtype}, which the language lacks; {remedy}")
    if any(stride % width for stride in array.strides):
        raise InputError(f"the strides of '{name}' are no multiples of its element's size; copy it")
    if isinstance(array, np.ma.MaskedArray):
        raise InputError(f"'{name}' is a masked array; pass {name}.filled(...)")
    return Memory(array.ctypes.data, type, array.shape, [stride // width for stride in array.strides], CPU, 0)


class NumpyArrays:
    device = (CPU, 0)

    def describe(self, array: Any, name: str) -> Memory:
        return _describe_numpy(array, name)

    def empty(self, shape: Sequence[int], type: str) -> Any:
        try:
            return np.empty(shape, _DTYPE_NAMES[type])
        except TypeError:
            raise InputError(f"NumPy has no {type}; import ml_dtypes first, or pass PyTorch tensors") from None

    def scalar(self, value: float, type: str) -> Any:
        array = self.empty((), type)
        array[()] = value
        return array

    def stream(self) -> int:
        return 0


class TorchArrays:
    def __init__(self, device: Any) -> None:
        self._torch = sys.modules["torch"]
        self._device = device
        if device.type not in ("cpu", "cuda"):
            raise InputError(f"no target runs on the device '{device}'; move the tensors to the CPU or a GPU")
        self.device = (CPU, 0) if device.type == "cpu" else (ROCM if self._torch.version.hip else CUDA, device.index)

    def describe(self, array: Any, name: str) -> Memory:
        if isinstance(array, np.ndarray):
            return _describe_numpy(array, name)
        type = _type_of(array.dtype)
        if type is None:
            raise InputError(f"'{name}' is {array.dtype}, which the language lacks; convert it with .to()")
        if array.device != self._device:
            raise InputError(f"'{name}' is on {array.device}, and another tensor on {self._device}; move one")
        if array.layout != self._torch.strided or array.is_nested or array.is_neg():
            raise InputError(f"'{name}' is sparse, nested or lazily negated; make it a plain tensor")
        return Memory(array.data_ptr(), type, array.shape, array.stride(), *self.device)

    def empty(self, shape: Sequence[int], type: str) -> Any:
        return self._torch.empty(shape, dtype=getattr(self._torch, _DTYPE_NAMES[type]), device=self._device)

    def scalar(self, value: float, type: str) -> Any:
        return self.empty((), type).fill_(value)

    def stream(self) -> int:
        return 0 if self.device[0] == CPU else int(self._torch.cuda.current_stream(self._device).cuda_stream)


torch_arrays = functools.cache(TorchArrays)


def is_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def mark_changed(tensor: Any) -> None:
    """So that autograd refuses a backward pass that saved what was there before."""
    sys.modules["torch"].autograd.graph.increment_version(tensor)


def arrays_for(values: Sequence[Any]) -> Arrays:
    """PyTorch's if any value is a tensor, and otherwise NumPy's."""
    tensors = [value for value in values if is_tensor(value)]
    if not tensors:
        return NumpyArrays()
    if sys.modules["torch"].is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        raise InputError(
            'a kernel has no gradient; call it under torch.no_grad(), or use torch.compile(backend="nautilus")'
        )
    return torch_arrays(tensors[0].device)
