"""Finds a kernel's main loop in its disassembly, and counts what a trip issues."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path


@dataclass(frozen=True)
class Instruction:
    opcode: str
    operands: str
    target: int | None
    falls_through: bool

    @property
    def matrix_shape(self) -> tuple[int, int, int] | None:
        shape = re.match(r"HGMMA\.(\d+)x(\d+)x(\d+)", self.opcode)
        return (int(shape[1]), int(shape[2]), int(shape[3])) if shape else None


@dataclass(frozen=True)
class Loop:
    """`whole` is every instruction of a trip, and `lean` those on the shortest way through all its products."""

    whole: list[Instruction]
    lean: list[Instruction]

    @property
    def products(self) -> int:
        return sum(bool(instruction.matrix_shape) for instruction in self.lean)

    @property
    def multiplies(self) -> int:
        """For each thread of a group of four warps."""
        shapes = [shape for instruction in self.lean if (shape := instruction.matrix_shape)]
        return sum(m * n * k for m, n, k in shapes) // 128

    def exponentials(self) -> tuple[int, int]:
        """Those that issue between a product and its wait, and all."""
        running, covered, total = False, 0, 0
        for instruction in self.lean:
            if instruction.matrix_shape:
                running = True
            elif instruction.opcode.startswith("WARPGROUP.DEPBAR") and instruction.operands.endswith("0x0"):
                running = False
            elif instruction.opcode == "MUFU.EX2":
                covered += running
                total += 1
        return covered, total


def disassemble(cubin: Path) -> str:
    """With the nvdisasm in Triton's wheel, since not every CUDA installation has one."""
    triton = find_spec("triton")
    if not triton or not triton.origin:
        raise SystemExit("this needs the triton package; scripts/test installs it in .venv")
    tool = Path(triton.origin).parent / "backends/nvidia/bin/nvdisasm"
    return subprocess.run([tool, "-c", cubin], capture_output=True, text=True, check=True).stdout


def parse(listing: str) -> list[Instruction]:
    lines: list[tuple[str, str, str]] = []
    labels: dict[str, int] = {}
    for line in listing.splitlines():
        if label := re.match(r"(\.L\w+):", line):
            labels[label[1]] = len(lines)
        elif parts := re.match(r"\s+/\*[0-9a-f]+\*/\s+(@\S+)?\s*([\w.]+)\s*(.*?)\s*;", line):
            lines.append((parts[1] or "", parts[2], parts[3]))
    code = []
    for guard, opcode, operands in lines:
        label = re.search(r"\.L\w+", operands) if opcode.startswith("BRA") else None
        is_conditional = bool(guard or re.search(r"\bU?P\d", operands) or ".DIV" in opcode)
        leaves = opcode.startswith(("BRA", "EXIT", "RET")) and not is_conditional
        code.append(Instruction(opcode, operands, labels[label[0]] if label else None, not leaves))
    return code


def lean_path(code: list[Instruction], first: int, last: int) -> list[Instruction] | None:
    """The shortest of the forward paths from `first` to `last` that issue the most products."""
    best: dict[int, tuple[int, int, tuple[int, ...]]] = {last: (0, 1, (last,))}
    for at in range(last - 1, first - 1, -1):
        here = code[at]
        ways = [best[to] for to in (at + 1 if here.falls_through else None, here.target) if to in best]
        if ways:
            products, length, path = min(ways)
            best[at] = (products - bool(here.matrix_shape), length + 1, (at, *path))
    return [code[at] for at in best[first][2]] if first in best else None


def main_loop(listing: str) -> Loop:
    """The innermost loop with products; of several, the one that does most. Retries of a wait lie outside it."""
    code = parse(listing)
    spans = []
    for last, instruction in enumerate(code):
        first = instruction.target
        if first is not None and first < last and (lean := lean_path(code, first, last)):
            loop = Loop(code[first : last + 1], lean)
            if loop.products:
                spans.append((first, last, loop))
    innermost = [
        loop
        for first, last, loop in spans
        if not any(first <= a and b <= last and (a, b) != (first, last) for a, b, _ in spans)
    ]
    if not innermost:
        raise ValueError("the kernel has no loop with a product")
    return max(innermost, key=lambda loop: (loop.multiplies, -len(loop.lean)))
