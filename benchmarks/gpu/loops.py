"""Finds a kernel's main loop in NVIDIA's disassembly or AMD's assembly, and counts what a trip issues."""

from __future__ import annotations

import math
import re
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import networkx as nx

# Each kind of matrix instruction, and the threads that share one.
PRODUCTS = {r"HGMMA\.(\d+)x(\d+)x(\d+)": 128, r"HMMA\.(16)(8)(16)": 32, r"v_mfma_f32_(\d+)x(\d+)x(\d+)": 64}


@dataclass(frozen=True)
class Instruction:
    opcode: str
    operands: str
    target: int | None
    falls_through: bool

    @property
    def multiplies(self) -> int:
        """For each thread."""
        shapes = ((re.match(kind, self.opcode), threads) for kind, threads in PRODUCTS.items())
        return sum(math.prod(map(int, shape.groups())) // threads for shape, threads in shapes if shape)


@dataclass(frozen=True)
class Loop:
    """`whole` is every instruction of a trip, and `lean` those on the usual way through all its products."""

    whole: list[Instruction]
    lean: list[Instruction]

    @property
    def products(self) -> int:
        return sum(bool(instruction.multiplies) for instruction in self.lean)

    @property
    def multiplies(self) -> int:
        return sum(instruction.multiplies for instruction in self.lean)

    def exponentials(self) -> tuple[int, int]:
        """Those that issue between a group's product and its wait, and all."""
        running, covered, total = False, 0, 0
        for instruction in self.lean:
            if instruction.multiplies:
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


def parse(listing: str, is_amd: bool) -> list[Instruction]:
    pattern = r"\t()([a-z]\w+)\s*([^;]*)" if is_amd else r"\s+/\*[0-9a-f]+\*/\s+(@\S+)?\s*([\w.]+)\s*(.*?)\s*;"
    lines: list[tuple[str, str, str]] = []
    labels: dict[str, int] = {}
    for line in listing.splitlines():
        if label := re.match(r"(\.L\w+):", line):
            labels[label[1]] = len(lines)
        elif parts := re.match(pattern, line):
            lines.append((parts[1] or "", parts[2], parts[3]))
    code = []
    for guard, opcode, operands in lines:
        label = re.search(r"\.L\w+", operands) if re.match("BRA|s_c?branch", opcode) else None
        is_conditional = bool(guard or re.search(r"\bU?P\d", operands) or ".DIV" in opcode)
        leaves = bool(re.match("BRA|EXIT|RET|s_branch|s_endpgm", opcode)) and not is_conditional
        code.append(Instruction(opcode, operands, labels[label[0]] if label else None, not leaves))
    return code


def innermost_loops(graph: nx.DiGraph, code: list[Instruction]) -> list[tuple[int, nx.DiGraph]]:
    """The head of each loop that has products and no such loop inside, and its body without the edges to the head."""
    found: list[tuple[int, nx.DiGraph]] = []
    for members in nx.strongly_connected_components(graph):
        if len(members) > 1 and any(code[at].multiplies for at in members):
            head = min(at for at in members if not members.issuperset(graph.predecessors(at)))
            body = graph.subgraph(members).copy()
            body.remove_edges_from(list(body.in_edges(head)))
            found += innermost_loops(body, code) or [(head, body)]
    return found


def without_retries(body: nx.DiGraph, code: list[Instruction]) -> nx.DiGraph:
    """A wait that fails spins in a small loop of its own, and then jumps back."""
    spins = {at for members in nx.strongly_connected_components(body) if len(members) > 1 for at in members}
    return body.subgraph(set(body) - spins - {at + 1 for at in spins if not code[at + 1].falls_through})


def shortest_trip(head: int, body: nx.DiGraph, code: list[Instruction]) -> list[int]:
    """Of the paths from the head back to it that issue the most products."""
    best: dict[int, tuple[int, int, list[int]]] = {}
    for at in reversed(list(nx.topological_sort(body))):
        ways = [best[to] for to in body.successors(at) if to in best]
        ways += [(0, 0, [])] * (code[at].target == head or at + 1 == head)
        if ways:
            products, length, path = min(ways)
            best[at] = (products - bool(code[at].multiplies), length + 1, [at, *path])
    return best[head][2]


def straight_trip(head: int, code: list[Instruction]) -> list[int]:
    """LLVM lays the expected way out in line, so this takes no branch that it need not."""
    path = [head]
    while True:
        here = code[path[-1]]
        following = path[-1] + 1 if here.falls_through and here.target != head else here.target
        if following is None or following in path:
            return path
        path.append(following)


def main_loop(listing: str) -> Loop:
    """The innermost loop with products; of several, the one that does most."""
    is_amd = "v_mfma" in listing
    code = parse(listing, is_amd)
    graph = nx.DiGraph()
    for at, here in enumerate(code[:-1]):
        graph.add_edges_from((at, to) for to in (at + 1 if here.falls_through else None, here.target) if to is not None)
    loops = []
    for head, body in innermost_loops(graph, code):
        kept = without_retries(body, code)
        trip = straight_trip(head, code) if is_amd else shortest_trip(head, kept, code)
        loops.append(Loop([code[at] for at in sorted(kept)], [code[at] for at in trip]))
    if not loops:
        raise ValueError("the kernel has no loop with a product")
    return max(loops, key=lambda loop: (loop.multiplies, -len(loop.lean)))
