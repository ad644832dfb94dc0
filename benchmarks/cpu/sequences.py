"""Times the sequence examples on this CPU at two lengths, to show that their time is linear."""

import argparse
import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LENGTHS = (4096, 40960)


def seconds_of(tool: Path, example: str, length: int) -> float:
    spec = ROOT / "examples/sequence" / f"{example}.mlir"
    command = [str(tool), str(spec), f"--run-size=B=1,S={length}", "--bench", "--json"]
    return float(json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["measured_seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, default=ROOT / "build/bin/nautilus-run")
    tool = parser.parse_args().tool
    print(f"| Spec | Length {LENGTHS[0]} | Length {LENGTHS[1]} | Ratio |\n| --- | --- | --- | --- |")
    for example in ("linear_attention", "state_space"):
        short, long = (seconds_of(tool, example, length) for length in LENGTHS)
        print(f"| `sequence/{example}` | {short * 1e3:.0f} ms | {long * 1e3:.0f} ms | {long / short:.1f} |", flush=True)


if __name__ == "__main__":
    main()
