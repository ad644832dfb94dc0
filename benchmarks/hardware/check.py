"""check.py WHERE CASE: holds one Module to its expected results, with aligned inputs and then misaligned ones.

It prints a line of JSON for each, so that a fault in the second does not hide the first.
"""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from runtime import HERE, Module, Runtime

Array = np.ndarray[Any, Any]
STORAGE = {"F16": "<f2", "BF16": "<u2", "F32": "<f4", "F64": "<f8", "F8_E4M3": "u1", "F8_E5M2": "u1"}
STORAGE |= {"BOOL": "u1", "I8": "i1", "U8": "u1", "I32": "<i4", "I64": "<i8"}


class Stored(NamedTuple):
    type: str
    shape: list[int]
    data: bytes

    def values(self) -> Array:
        bits = np.frombuffer(self.data, STORAGE[self.type])
        if self.type == "BF16":
            bits = (bits.astype("<u4") << 16).view("<f4")
        elif self.type == "F8_E5M2":
            bits = (bits.astype("<u2") << 8).view("<f2")
        elif self.type == "F8_E4M3":
            # Moved into an f16, whose exponent has a bias greater by 8.
            wide = bits.astype("<u2")
            bits = np.where(wide & 127 == 127, np.nan, ((wide & 128) << 8 | (wide & 127) << 7).view("<f2") * 256.0)
        return bits.astype(np.float64 if bits.dtype.kind == "f" else np.int64)


def read_safetensors(path: Path) -> dict[str, Stored]:
    file = path.read_bytes()
    start = 8 + int.from_bytes(file[:8], "little")
    data = file[start:]
    entries = json.loads(file[8:start])
    return {name: Stored(e["dtype"], e["shape"], data[slice(*e["data_offsets"])]) for name, e in entries.items()}


def objection(actual: Array, expected: Array, tolerance: float) -> str | None:
    """The rule of `nautilus-run --verify`."""
    finite = np.isfinite(expected)
    rms = np.sqrt(np.mean(np.square(expected[finite], dtype=np.float64))) if finite.any() else 0.0
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    wrong = ~same
    if expected.dtype.kind == "f":
        wrong &= ~(finite & (np.abs(actual - expected) <= tolerance * (np.abs(expected) + rms)))
    if wrong.any():
        at = int(np.argmax(wrong))
        return f"{wrong.sum()} of {wrong.size} wrong; element {at} is {actual[at]} and should be {expected[at]}"
    if rms and (error := np.sqrt(np.mean(np.square((actual - expected)[finite]))) / rms) > tolerance / 5:
        return f"the relative rms error is {error:.2g}"
    return None


def check(runtime: Runtime, case: dict[str, Any], misaligned: bool) -> dict[str, Any]:
    module = Module(runtime, HERE / case["module"])
    stored_inputs, stored_results = read_safetensors(HERE / case["inputs"]), read_safetensors(HERE / case["results"])
    inputs = [stored_inputs[name] for name, *_ in module.inputs]
    expected = {name: stored_results[name] for name, *_ in module.results}
    addresses = [runtime.upload(x.data, misaligned * np.dtype(STORAGE[x.type]).itemsize) for x in inputs]
    # An element that is never written stays NaN.
    results = [runtime.upload(b"\xff" * len(x.data)) for x in expected.values()]
    places = {name: address for (name, *_), address in zip(module.inputs, addresses, strict=True)}
    results = [places.get(name, address) for name, address in zip(expected, results, strict=True)]
    variant = module.bind(addresses, [x.shape for x in inputs], results)
    module.launch()
    errors = []
    for (name, wanted), address in zip(expected.items(), results, strict=True):
        actual = wanted._replace(data=runtime.download(address, len(wanted.data)))
        if error := objection(actual.values(), wanted.values(), case["tolerances"][name]):
            errors.append(f"{name}: {error}")
    return {"layout": "misaligned" if misaligned else "dense", "variant": variant, "errors": errors}


if __name__ == "__main__":
    np.seterr(all="ignore")
    machine = Runtime(sys.argv[1])
    for shifted in (False, True):
        print(json.dumps(check(machine, json.loads(sys.argv[2]), shifted) | {"machine": machine.name}), flush=True)
