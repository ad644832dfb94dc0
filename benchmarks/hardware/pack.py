"""Packs compiled Modules, their expected results, the runtime's source and drive.py into one file.

On a machine with a GPU, g++, NumPy and PyTorch, `python3 FILE` then checks and times them.
"""

import argparse
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from problems import PROBLEMS, Problem
from schedules import neighbours

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
EXAMPLES = ROOT / "examples"
RUNTIME = [
    "lib/Module",
    "lib/Runtime",
    *(f"include/nautilus/{name}" for name in ("Module", "Runtime", "Emulator", "Device")),
]
MOST_BYTES = 60 << 20

Case = dict[str, Any]


class RefusedError(Exception):
    """nautilus-run failed."""


def size_flags(flag: str, sizes: dict[str, int]) -> list[str]:
    return [f"{flag}={name}={value}" for name, value in sizes.items()]


class Packer:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.folder, self.options, self.numbers = folder, options, itertools.count()
        self.is_complete = True
        self.targets: list[tuple[str, list[str]]] = [("", [])]
        if options.target == "sm_90":  # An H100 runs Ampere's code from its PTX.
            self.targets.append((" as sm_80", ["--target=sm_80"]))

    def new_file(self, suffix: str) -> str:
        return f"{next(self.numbers)}.{suffix}"

    def run(self, example: str, *flags: str) -> Case:
        """A --target among the flags replaces the pack's."""
        command = [str(self.options.tool.resolve()), str(EXAMPLES / f"{example}.mlir"), "--json"]
        command += [f"--target={self.options.target}", *flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=self.folder)
        if done.returncode:
            raise RefusedError(done.stderr.strip()[:300])
        return dict(json.loads(done.stdout))

    def compile(self, example: str, *flags: str) -> Case:
        module = self.new_file("module")
        report = self.run(example, *flags, "--emit=module", "-o", module)
        return {"module": module, "kernels": report["kernels"], "warnings": report["warnings"]}

    def make_checks(self, example: str) -> list[Case]:
        """At the sizes of the example's first `// check:` line. The schedule is still for its typical ones."""
        line = re.search(r"^// check:(.*)$", (EXAMPLES / f"{example}.mlir").read_text(), re.MULTILINE)
        sizes = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", line[1] if line else "")}
        dynamic = self.run(example, "--shapes")["typical_sizes"]
        static = size_flags("--size", {name: value for name, value in sizes.items() if name not in dynamic})
        running = size_flags("--run-size", {name: value for name, value in sizes.items() if name in dynamic})
        inputs, results = self.new_file("safetensors"), self.new_file("safetensors")
        report = self.run(example, *static, *running, "--reference", "--save-inputs", inputs, "--output", results)
        tolerances = {result["name"]: result["tolerance"] for result in report["results"]}
        expected = {"inputs": inputs, "results": results, "tolerances": tolerances}
        return [
            self.compile(example, *static, *flags) | expected | {"name": example + suffix}
            for suffix, flags in self.targets
        ]

    def make_times(self, problem: Problem) -> list[Case]:
        """The older target is timed on the problems that are swept, with the compiler's own schedule."""
        return [self.make_time(problem, *target) for target in self.targets[: None if problem.swept else 1]]

    def make_time(self, problem: Problem, suffix: str, flags: list[str]) -> Case:
        sizes = [*size_flags("--size", problem.sizes), "--variant=aligned", *flags]
        file = self.new_file("schedule")
        self.run(problem.example, *sizes, "--emit=schedule", "-o", file)
        own = (self.folder / file).read_text()
        schedules = [self.compile(problem.example, *sizes) | {"change": "the compiler's own", "schedule": own}]
        wanted = self.options.schedules if problem.swept and not suffix else 1
        for change, text in itertools.islice(neighbours(own), 8 * wanted):
            if len(schedules) >= wanted:
                break
            (self.folder / file).write_text(text)
            try:
                entry = self.compile(problem.example, *sizes, "--schedule", file)
            except RefusedError:
                continue
            # Such schedules are legal, but teach nothing that the assembler has not said.
            if not entry["warnings"] and all(kernel.get("spill_bytes", 0) < 100 for kernel in entry["kernels"]):
                schedules.append(entry | {"change": change, "schedule": text})
        return problem._asdict() | {"name": problem.name + suffix, "is_older": bool(suffix), "schedules": schedules}

    def make(self, wanted: str | Problem) -> list[Case]:
        name = wanted if isinstance(wanted, str) else wanted.name
        try:
            cases = self.make_checks(wanted) if isinstance(wanted, str) else self.make_times(wanted)
        except RefusedError as error:
            print(f"LEFT OUT {name}: {error}", flush=True)
            self.is_complete = False
            return []
        print(f"packed {name}", flush=True)
        return cases


def write_pack(path: Path, folder: Path, plan: Case) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as pack:
        pack.writestr("plan.json", json.dumps(plan))
        pack.write(HERE / "drive.py", "__main__.py")
        for name in ("Bridge.cpp", "runtime.py", "check.py", "measure.py", "peers.py"):
            pack.write(HERE / name, name)
        pack.write(ROOT / "test/Peers/triton_kernels.py", "triton_kernels.py")
        for file in sorted(itertools.chain(*((ROOT / part).rglob("*") for part in RUNTIME))):
            if file.suffix in (".cpp", ".h"):
                pack.write(file, file.relative_to(ROOT))
        for file in sorted(folder.iterdir()):
            pack.write(file, file.name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "build" / "hardware.pyz")
    parser.add_argument("--target", default="sm_90")
    parser.add_argument("--tool", type=Path, default=ROOT / "build" / "bin" / "nautilus-run")
    parser.add_argument("--checks", default="", metavar="REGEX", help="the examples to check, by name; all by default")
    parser.add_argument("--times", default="", metavar="REGEX", help="the problems to time, by name; all by default")
    parser.add_argument("--schedules", type=int, default=16, metavar="N", help="to time for each of ten problems")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    examples = sorted(str(path.relative_to(EXAMPLES).with_suffix("")) for path in EXAMPLES.rglob("*.mlir"))
    examples = [example for example in examples if re.search(options.checks, example)]
    problems = [problem for problem in PROBLEMS if re.search(options.times, problem.name)]
    commit = subprocess.run(["git", "describe", "--always", "--dirty"], cwd=ROOT, capture_output=True, check=False)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        packer = Packer(Path(folder), options)
        checks = [case for cases in pool.map(packer.make, examples) for case in cases]
        times = [case for cases in pool.map(packer.make, problems) for case in cases]
        on_gpu = any(
            "threads" in kernel for case in checks + times for kernel in case.get("schedules", [case])[0]["kernels"]
        )
        plan: Case = {"target": options.target, "machine": "gpu" if on_gpu else "cpu"}
        plan |= {"version": 1, "commit": commit.stdout.decode().strip(), "checks": checks}
        write_pack(options.output, Path(folder), plan | {"times": times})
    size = options.output.stat().st_size
    print(f"{options.output}: {size / 2**20:.1f} MiB")
    if size > MOST_BYTES:
        print("That is over the limit of 60 MiB; choose fewer with --checks", file=sys.stderr)
    return 1 if size > MOST_BYTES or not packer.is_complete else 0


if __name__ == "__main__":
    sys.exit(main())
