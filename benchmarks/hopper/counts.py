"""Prints what can be known of the sm_90 kernels without a GPU, beside the peers': main loops as counted in the
disassembly, the assembler's report, and the emulator's counters. The exit status is 1 if a goal is missed."""

import argparse
import importlib
import json
import math
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import sass
from profile_lines import shares_of_trips

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"
RARE = 0.1
SCORE_MULTIPLIES = 2 * 128
STEP_MULTIPLIES = 128 * 256 * 64 // 256
# From the disassembly of FlashAttention-3's kernels (f16, head size 128, ptxas 13.0): whole, lean, exponentials.
QUOTED = {"attention": ("6.53", "6.38", "23 of 90"), "attention/causal_gqa": ("7.08", "7.08", "")}
ELEMENT_BYTES = {"f32": 4, "bf16": 2, "f16": 2, "f8E4M3FN": 1}


class Counts:
    def __init__(self, tool: Path, folder: Path) -> None:
        self.tool, self.folder, self.missed = tool, folder, 0

    def run(self, example: str, *flags: str) -> dict[str, Any]:
        command = [str(self.tool), str(EXAMPLES / f"{example}.mlir"), "--target=sm_90", "--json", *flags]
        return dict(json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout))

    def emit(self, kind: str, example: str, *flags: str) -> Path:
        self.run(example, *flags, f"--emit={kind}", "-o", str(self.folder / kind))
        return self.folder / kind

    def verdict(self, is_met: bool) -> str:
        self.missed += not is_met
        return "met" if is_met else "MISSED"

    def our_loop(self, example: str, *flags: str) -> sass.Loop:
        return sass.main_loop(sass.disassemble(self.emit("cubin", example, *flags)))

    def peer_loop(self, compiler: str, kernel: str, *options: object, **more: object) -> sass.Loop:
        """The peers are those that vouch for the emulator, built from pinned packages."""
        sys.path.append(str(ROOT / "test"))
        build = getattr(importlib.import_module(f"Peers.{compiler}_peers"), kernel)
        (self.folder / "peer.ptx").write_text(build(*options, **more).ptx)
        ptxas = shutil.which("ptxas") or str(self.tool.with_name("ptxas"))
        subprocess.run([ptxas, "-arch=sm_90a", "peer.ptx", "-o", "peer.cubin"], cwd=self.folder, check=True)
        return sass.main_loop(sass.disassemble(self.folder / "peer.cubin"))

    def attention(self) -> None:
        def cells(loop: sass.Loop) -> str:
            scores = loop.multiplies / SCORE_MULTIPLIES
            counts = (f"{(len(code) - loop.products) / scores:.2f}" for code in (loop.whole, loop.lean))
            return "{} | {} | {} of {}".format(*counts, *loop.exponentials())

        print("| Other instructions for each score | Whole loop | Lean path | Exponentials under a product | Goal |")
        print("| --- | --- | --- | --- | --- |")
        # One head, in a batch that keeps the schedule of the example's own sizes.
        for example, one_head, most in (("attention", "H=1,B=64", 6.3), ("attention/causal_gqa", "H=1,G=1,B=64", 7.0)):
            loop = self.our_loop(example)
            report = self.run(example, f"--size={one_head}", "--run-size=B=1,S=4096,T=4096", "--profile-lines")
            shares = shares_of_trips(self.emit("ptx", example, f"--size={one_head}").read_text(), report["line_counts"])
            skipped = max((share for share in shares if share < 1), default=0)
            counted = loop.lean if skipped < RARE else loop.whole
            covered, total = loop.exponentials()
            each = (len(counted) - loop.products) / (loop.multiplies / SCORE_MULTIPLIES)
            goal = f"{most}: {self.verdict(each <= most and 4 * covered >= total)}"
            print(f"| Nautilus, {example} | {cells(loop)} | {goal}; blocks left out ran on {skipped:.1%} of trips |")
            print(f"| FlashAttention-3, {example} (quoted) | {' | '.join(QUOTED[example])} | |")
        triton = self.peer_loop("triton", "attention", "specialised", warps=4)
        print(f"| Triton, specialised | {cells(triton)} | |\n")

    def product(self) -> None:
        print("| Instructions for each 128x256x64 step | Whole loop | Goal |\n| --- | --- | --- |")
        loops = {"Nautilus": self.our_loop("matmul/plain"), "CUTLASS": self.peer_loop("cutlass", "gemm")}
        loops["Triton, specialised"] = self.peer_loop("triton", "gemm", "specialised", (128, 256, 64), stages=3)
        for name, loop in loops.items():
            each = len(loop.whole) * STEP_MULTIPLIES / loop.multiplies
            print(f"| {name} | {each:.0f} | {f'50: {self.verdict(each <= 50)}' if name == 'Nautilus' else ''} |")
        print()

    def hazards(self) -> None:
        print("| Spec | Bytes spilled | Assembler's notes | Bank conflicts (emulated) | Goal |")
        print("| --- | --- | --- | --- | --- |")
        names = [str(path.relative_to(EXAMPLES).with_suffix("")) for path in sorted(EXAMPLES.rglob("*.mlir"))]
        cases = [(name, "") for name in names if "// tensor-cores" in (EXAMPLES / f"{name}.mlir").read_text()]
        cases += [(name, f"D={d}") for name in QUOTED for d in (64, 96, 192, 256)]
        for name, head in cases:
            flags = [f"--size={head}"] * bool(head)
            compiled = self.run(name, *flags, "--compile-only")
            line = re.search(r"^// check:(.*)$", (EXAMPLES / f"{name}.mlir").read_text(), re.MULTILINE)
            for size in line[1].split() if line else []:
                flags.append(f"--{'run-size' if size.split('=')[0] in compiled['typical_sizes'] else 'size'}={size}")
            spilled = sum(kernel["spill_bytes"] for kernel in compiled["kernels"])
            faults = spilled, len(compiled["warnings"]), self.run(name, *flags)["counters"]["bank_conflicts"]
            print(f"| {name} {head} | {' | '.join(map(str, faults))} | {self.verdict(not any(faults))} |", flush=True)
        print()

    def rows(self) -> None:
        print("| Spec | dram_bytes over the least possible (emulated) | Goal |\n| --- | --- | --- |")
        for path in sorted((EXAMPLES / "rows").glob("*.mlir")):
            size = "N=4194304" if path.stem == "total" else "M=256"
            report = self.run(f"rows/{path.stem}", f"--run-size={size}")
            sizes = report["static_sizes"] | report["run_sizes"]
            inputs = re.findall(r"\w+: (\w+)\[([^\]]*)\]", path.read_text())
            tensors = [(element, [sizes[name] for name in shape.split(", ")]) for element, shape in inputs]
            for result in report["results"]:
                element, _, shape = result["type"].partition("[")
                tensors.append((element, [int(extent) for extent in re.findall(r"\d+", shape)]))
            least = sum(ELEMENT_BYTES[element] * math.prod(shape) for element, shape in tensors)
            ratio = report["counters"]["dram_bytes"] / least
            print(f"| rows/{path.stem} | {ratio:.3f} | 1.05: {self.verdict(ratio <= 1.05)} |")
        print()


def main() -> int:
    tables = ["attention", "product", "hazards", "rows"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=tables, help=f"any of {', '.join(tables)}")
    parser.add_argument("--tool", type=Path, default=ROOT / "build/bin/nautilus-run")
    options = parser.parse_args()
    if unknown := set(options.tables) - set(tables):
        parser.error(f"no table is called {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        counts = Counts(options.tool.resolve(), Path(folder))
        for table in options.tables:
            getattr(counts, table)()
    return int(counts.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
