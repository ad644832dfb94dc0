"""What the scripts of this folder share."""

import argparse
import gzip
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PROBLEMS = HERE / "problems.mlir"
LABELS = HERE / "labels"

Pool = dict[str, Any]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--bin", type=Path, default=ROOT / "build" / "bin", help="the folder of Nautilus's tools")
    return parser


def families() -> dict[str, str]:
    """The family of each spec of problems.mlir."""
    return {name: family for family, name in re.findall(r"// family: (\w+)\n\S+ @(\w+)", PROBLEMS.read_text())}


def call(tool: Path, *arguments: object, given: str = "") -> str:
    command = [os.fspath(tool), *map(str, arguments)]
    return subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout


def as_lines(pools: list[Pool]) -> str:
    return "".join(json.dumps(pool) + "\n" for pool in pools)


def read_pools(path: Path) -> list[Pool]:
    return [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]


def write_pools(path: Path, pools: list[Pool]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(as_lines(pools).encode(), mtime=0))
