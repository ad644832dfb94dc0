"""Prints what can be known of a GPU's kernels without a GPU, beside the peers': main loops as counted in the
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

from loops import Loop, disassemble, main_loop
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
    def __init__(self, tool: Path, target: str, folder: Path) -> None:
        self.tool, self.target, self.folder, self.missed = tool, target, folder, 0
        self.is_amd = target.startswith("gfx")

    def run(self, example: str, *flags: str) -> dict[str, Any]:
        command = [str(self.tool), str(EXAMPLES / f"{example}.mlir"), f"--target={self.target}", "--json", *flags]
        return dict(json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout))

    def emit(self, kind: str, example: str, *flags: str) -> Path:
        self.run(example, *flags, f"--emit={kind}", "-o", str(self.folder / kind))
        return self.folder / kind

    def verdict(self, is_met: bool) -> str:
        self.missed += not is_met
        return "met" if is_met else "MISSED"

    def our_loop(self, example: str, *flags: str) -> Loop:
        if self.is_amd:
            return main_loop(self.emit("asm", example, *flags).read_text())
        return main_loop(disassemble(self.emit("cubin", example, *flags)))

    def peer_loop(self, compiler: str, kernel: str, *options: object, **more: object) -> Loop:
        """The peers are those that vouch for the emulator, built from pinned packages."""
        sys.path.append(str(ROOT / "test"))
        peer = getattr(importlib.import_module(f"Peers.{compiler}_peers"), kernel)(*options, **more)
        if self.is_amd:
            return main_loop(peer.listing)
        (self.folder / "peer.ptx").write_text(peer.ptx)
        ptxas = shutil.which("ptxas") or str(self.tool.with_name("ptxas"))
        architecture = re.findall(r"^\.target (\w+)", peer.ptx, re.MULTILINE)[0]
        subprocess.run([ptxas, f"-arch={architecture}", "peer.ptx", "-o", "peer.cubin"], cwd=self.folder, check=True)
        return main_loop(disassemble(self.folder / "peer.cubin"))

    def triton_attention(self) -> Loop:
        if self.is_amd:
            return self.peer_loop("triton_amd", "attention", (128, 64), 128)
        if self.target == "sm_90":
            return self.peer_loop("triton", "attention", "specialised", warps=4)
        return self.peer_loop("triton", "attention", "pointer", (128, 64), architecture=int(self.target[3:]))

    def share_left_out(self, example: str, one_head: str) -> float:
        """The greatest share of trips on which a block ran that did not run on all. The batch keeps the schedule
        of the example's own sizes."""
        report = self.run(example, f"--size={one_head}", "--run-size=B=1,S=4096,T=4096", "--profile-lines")
        code = self.emit("llvm" if self.is_amd else "ptx", example, f"--size={one_head}").read_text()
        return max((share for share in shares_of_trips(code, report["line_counts"]) if share < 1), default=0)

    def attention(self) -> None:
        is_hopper = self.target == "sm_90"

        def each_score(loop: Loop) -> list[float]:
            scores = loop.multiplies / SCORE_MULTIPLIES
            return [(len(code) - loop.products) / scores for code in (loop.whole, loop.lean)]

        def cells(loop: Loop) -> str:
            return "{:.2f} | {:.2f} | ".format(*each_score(loop)) + "{} of {}".format(*loop.exponentials()) * is_hopper

        print("| Other instructions for each score | Whole loop | Lean path | Exponentials under a product | Goal |")
        print("| --- | --- | --- | --- | --- |")
        triton = self.triton_attention()
        goals = [("attention", "H=1,B=64", 6.3), ("attention/causal_gqa", "H=1,G=1,B=64", 7.0)]
        for example, one_head, most in goals if is_hopper else [(*goals[0][:2], each_score(triton)[1])]:
            loop, skipped = self.our_loop(example), self.share_left_out(example, one_head)
            covered, total = loop.exponentials()
            is_met = each_score(loop)[skipped < RARE] <= most and (4 * covered >= total or not is_hopper)
            goal = f"{most:.2f}: {self.verdict(is_met)}; blocks left out ran on {skipped:.1%} of trips"
            print(f"| Nautilus, {example} | {cells(loop)} | {goal} |")
            if is_hopper:
                print(f"| FlashAttention-3, {example} (quoted) | {' | '.join(QUOTED[example])} | |")
        print(f"| Triton | {cells(triton)} | |\n")

    def product(self) -> None:
        if self.target != "sm_90":
            return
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

    def serving(self) -> None:
        def row(spec: str, figure: str, ratio: float, most: float) -> None:
            print(f"| {spec} | {figure} | {ratio:.3f} | {most}: {self.verdict(ratio <= most)} |", flush=True)

        def counters(example: str, *flags: str) -> dict[str, int]:
            return dict(self.run(example, *flags)["counters"])

        print("| Spec | Figure (emulated) | Ratio | Goal |\n| --- | --- | --- | --- |")
        keys = 16384
        live_bytes = (keys - 5 + keys // 10 - 5) * 128 * 2 * 2  # by the example's lengths
        for page in (1, 16, 64):
            pages = keys // page
            moved = counters(
                "attention/decode_paged", f"--size=P={page},H=4,G=1,B=16", f"--run-size=B=2,M={pages},N={2 * pages + 3}"
            )
            row(
                f"attention/decode_paged P={page}",
                "dram_bytes over the live keys and values",
                moved["dram_bytes"] / live_bytes,
                1.05,
            )

        # Each tile of heads asks for the cache once. A copy for each product would make that 1.89 times.
        runs = [counters("attention/decode_latent", "--size=H=64", f"--run-size=B=1,T={t}") for t in (2048, 4096)]
        more = runs[1]["global_bytes"] - runs[0]["global_bytes"]
        row("attention/decode_latent H=64", "Further global_bytes over further cache", more / (2048 * 576 * 2), 1.05)

        m, n, k = 16, 8192, 8192
        least = 2 * m * k + n * k // 2 + 2 * n * k // 128 + 2 * m * n
        row(
            "matmul/int4_weights",
            "dram_bytes over the packed inputs and the result",
            counters("matmul/int4_weights")["dram_bytes"] / least,
            1.15,
        )

        moved = counters("matmul/conv2d", "--run-size=B=1")
        least = 2 * (2 * 56 * 56 * 128 + 128 * 9 * 128)
        row("matmul/conv2d", "dram_bytes over the inputs and the result", moved["dram_bytes"] / least, 1.05)

        for name in ("linear_attention", "state_space"):
            runs = [counters(f"sequence/{name}", "--size=H=1,B=128", f"--run-size=B=1,S={s}") for s in (1024, 2048)]
            short, long = (run["tensor_core_flops"] + run["scalar_flops"] for run in runs)
            row(f"sequence/{name}", "FLOPs at length 2048 over those at 1024", long / short, 2.2)
        print()


def main() -> int:
    tables = ["attention", "product", "hazards", "rows", "serving"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=tables, help=f"any of {', '.join(tables)}")
    parser.add_argument("--tool", type=Path, default=ROOT / "build/bin/nautilus-run")
    parser.add_argument("--target", default="sm_90", choices=["sm_80", "sm_90", "sm_120", "gfx942"])
    options = parser.parse_args()
    if unknown := set(options.tables) - set(tables):
        parser.error(f"no table is called {', '.join(unknown)}")
    with tempfile.TemporaryDirectory() as folder:
        counts = Counts(options.tool.resolve(), options.target, Path(folder))
        for table in options.tables:
            getattr(counts, table)()
    return int(counts.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
