"""Writes docs/reference/: the dialects from their ODS, and the passes from the compiler's own tables."""

import argparse
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LLVM = Path("/usr/lib/llvm-22")
DIALECTS = {"nautilus": "Spec/Ops", "tile": "Tile/Ops", "simt": "Simt/Ops", "schedule": "Schedule/Attrs"}
TARGETS = ["cpu", "sm_90"]
NOTICE = "<!-- Written by scripts/write_reference.py; do not edit. -->\n\n"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def dialect_page(name: str) -> str:
    source = ROOT / f"include/nautilus/Dialect/{DIALECTS[name]}.td"
    includes = [f"-I{ROOT}/include", f"-I{LLVM}/include"]
    kind = "dialect" if source.stem == "Ops" else "attrdef"
    text = output_of(LLVM / "bin/mlir-tblgen", f"-gen-{kind}-doc", f"-dialect={name}", *includes, source)
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"<!--.*?-->|\[TOC\]", "", text)).strip() + "\n"


def passes_page(tools: Path) -> str:
    summaries = dict(re.findall(r"--((?:nautilus|tile)-[\w-]+) +- +(.*)", output_of(tools / "nautilus-opt", "--help")))
    cpu, gpu = (output_of(tools / "nautilus-run", "--target", target, "--list-passes").split() for target in TARGETS)
    common = [name for name in cpu if name in gpu]
    groups = {
        "On every target, in order": ["nautilus-import", *common],
        "Then on a CPU": cpu[len(common) :],
        "Then on a GPU": [name for name in gpu if name not in common],
    }
    lines = ["# Passes"]
    for title, names in groups.items():
        lines += ["", f"## {title}", "", "| Pass | What it does |", "| --- | --- |"]
        lines += [f"| `{name}` | {summaries[name]} |" for name in names]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--output", type=Path, default=ROOT / "docs/reference")
    options = parser.parse_args()
    options.output.mkdir(exist_ok=True)
    pages = {name: dialect_page(name) for name in DIALECTS} | {"passes": passes_page(options.build / "bin")}
    for name, text in pages.items():
        (options.output / f"{name}.md").write_text(NOTICE + text)


if __name__ == "__main__":
    main()
