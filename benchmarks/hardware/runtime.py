"""Runs Modules through Bridge.cpp."""

import ctypes
import json
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
LIBRARY = HERE / "libbridge.so"


class Runtime:
    def __init__(self, where: str) -> None:
        self.library = ctypes.CDLL(str(LIBRARY))
        name = c_char_p()
        self.call("Open", where.encode(), byref(name))
        self.name = (name.value or b"").decode()

    def call(self, name: str, *arguments: Any) -> None:
        function = getattr(self.library, f"bridge{name}")
        function.restype = c_char_p
        if error := function(*arguments):
            raise RuntimeError(error.decode())

    def upload(self, data: bytes, offset: int = 0) -> int:
        address = c_void_p()
        self.call("Upload", data, c_size_t(len(data)), c_size_t(offset), byref(address))
        return address.value or 0

    def download(self, address: int, size: int) -> bytes:
        data = ctypes.create_string_buffer(size)
        self.call("Download", data, c_void_p(address), c_size_t(size))
        return data.raw


class Module:
    """`inputs` and `results` list each tensor's name, type and typical shape."""

    def __init__(self, runtime: Runtime, path: Path) -> None:
        self.runtime, self.handle = runtime, c_void_p()
        data, signature = path.read_bytes(), c_char_p()
        runtime.call("Load", data, c_size_t(len(data)), byref(self.handle), byref(signature))
        self.inputs, self.results = json.loads(signature.value or b"")

    def bind(self, inputs: Sequence[int], shapes: Sequence[Sequence[int]], results: Sequence[int]) -> str:
        """Takes addresses, and returns the name of the variant that they select."""
        extents, guarded = [extent for shape in shapes for extent in shape], c_int()
        lists = [(c_void_p * len(inputs))(*inputs), (c_int64 * len(extents))(*extents)]
        self.runtime.call("Bind", self.handle, *lists, (c_void_p * len(results))(*results), byref(guarded))
        return "aligned" if guarded.value else "general"

    def launch(self, stream: int = 0) -> None:
        self.runtime.call("Launch", self.handle, c_void_p(stream))

    def unload(self) -> None:
        self.runtime.call("Unload", self.handle)
