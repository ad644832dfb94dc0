"""Nautilus's own PTX for a spec, in the shape that the mutation machinery takes.

As a program it lists the fences, waits and arrivals whose loss nothing notices, which are the ones to question:

    PYTHONPATH=test .venv/bin/python -m Emulator.spec_kernel examples/attention.mlir H=1 B=1,S=200,T=700
"""

import json
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from Emulator.driver import BUILD, Fault
from Emulator.mutation import deletions, survivors

# A module file starts with its magic and version, then the length and the FNV-1a hash of the rest.
HEADER = struct.Struct("<12sQQ")


def fnv1a(payload):
    state = 0xCBF29CE484222325
    for byte in payload:
        state = (state ^ byte) * 0x100000001B3 & 0xFFFFFFFFFFFFFFFF
    return state


def stored(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


class SpecKernel:
    """`ptx` is the variant for the typical sizes; `run` puts another text in its place in the saved module."""

    def __init__(self, spec, sizes, run_sizes, folder, target="sm_90"):
        self.folder = Path(folder)
        self.command = [BUILD / "bin" / "nautilus-run", spec, f"--target={target}", f"--size={sizes}"]
        for kind in "module", "ptx":
            subprocess.run([*self.command, f"--emit={kind}", "-o", self.folder / kind], check=True, capture_output=True)
        self.module, self.ptx = (self.folder / "module").read_bytes(), (self.folder / "ptx").read_text()
        assert stored(self.ptx) in self.module

        first = self._call(
            self.folder / "module", f"--run-size={run_sizes}", f"--save-inputs={self.folder}/in", "--verify"
        )
        self.results = {result["name"]: self.folder / f"{result['name']}.npy" for result in first["results"]}

    def _call(self, module, *flags):
        command = [*self.command, f"--module={module}", "--emulate", "--json", *flags]
        done = subprocess.run(command, check=False, capture_output=True, text=True)
        assert done.returncode in (0, 2), done.stderr
        report = json.loads(done.stdout)
        if done.returncode:
            raise Fault("INVALID_PTX" if "INVALID_PTX" in str(report["error"]) else "failed", str(report["error"]))
        return report

    def run(self, ptx, seed):
        payload = self.module[HEADER.size :].replace(stored(self.ptx), stored(ptx))
        mutant = self.folder / "mutant"
        mutant.write_bytes(HEADER.pack(HEADER.unpack_from(self.module)[0], len(payload), fnv1a(payload)) + payload)
        inputs = [f"--input={path.stem}={path}" for path in (self.folder / "in").iterdir()]
        self._call(
            mutant, f"--seed={seed}", *inputs, *(f"--output={name}={path}" for name, path in self.results.items())
        )
        return np.concatenate([np.load(path).ravel() for path in self.results.values()])


def main(spec, sizes, run_sizes):
    with tempfile.TemporaryDirectory() as folder:
        kernel = SpecKernel(spec, sizes, run_sizes, folder)
        mutants = list(deletions(kernel.ptx))
        unnoticed = survivors(kernel.ptx, kernel.run, mutants, seeds=2)
    for mutant in unnoticed:
        print(f"{mutant}: {kernel.ptx[mutant.start : mutant.end]}")
    print(f"{len(unnoticed)} of {len(mutants)} deletions went unnoticed")


if __name__ == "__main__":
    main(*sys.argv[1:])
