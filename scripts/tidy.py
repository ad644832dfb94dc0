"""Runs clang-tidy on each compiled file that it has not already passed with the same content, headers and flags."""

import argparse
import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "nautilus" / "tidy"
TIDY = "clang-tidy-22"


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


@functools.cache
def content(path: Path) -> bytes:
    return path.read_bytes()


def with_headers(source: Path, command: str) -> list[Path]:
    """The file, and each of the project's headers that it reaches."""
    folders = [*(Path(folder) for folder in re.findall(r" -I(\S+)", command)), ROOT / "include", BUILD / "include"]
    found = [source]
    for file in found:
        for name in re.findall(rb'^\s*#include "(.*)"', content(file), re.MULTILINE):
            places = ((folder / name.decode()).resolve() for folder in [file.parent, *folders])
            header = next((place for place in places if place.is_file()), None)
            if header and header not in found:
                found.append(header)
    return found


def build_plugin(version: bytes) -> Path:
    source = ROOT / "scripts" / "TidyScope.cpp"
    plugin = CACHE / f"{digest(version, content(source))}.so"
    if not plugin.exists():
        partial = plugin.with_suffix(f".{os.getpid()}")
        flags = ["-std=c++20", "-shared", "-fPIC", "-w", "-isystem", "/usr/lib/llvm-22/include"]
        subprocess.run(["clang++-22", *flags, source, "-o", partial], check=True)
        partial.rename(plugin)
    return plugin


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="all by default")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()

    CACHE.mkdir(parents=True, exist_ok=True)
    plugin = build_plugin(subprocess.run(["clang++-22", "--version"], capture_output=True, check=True).stdout)
    setting = digest(plugin.name.encode(), content(ROOT / ".clang-tidy")).encode()
    wanted = {file.resolve() for file in options.files}
    commands = {
        file: entry["command"]
        for entry in json.loads((BUILD / "compile_commands.json").read_text())
        if not (file := Path(entry["file"]).resolve()).is_relative_to(BUILD.resolve())
        and (not wanted or file in wanted)
    }

    def passes(file: Path) -> bool:
        flags = commands[file].replace(str(ROOT), "").encode()
        verdict = CACHE / digest(setting, flags, *map(content, with_headers(file, commands[file])))
        if verdict.exists():
            return True
        command = [TIDY, f"--load={plugin}", f"-p={BUILD}", "--quiet", str(file)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            print(done.stdout + done.stderr, end="", flush=True)
            return False
        verdict.touch()
        return True

    with ThreadPoolExecutor(options.jobs) as pool:
        verdicts = list(pool.map(passes, commands))
    print(f"clang-tidy: {sum(verdicts)} of {len(verdicts)} files are clean")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
