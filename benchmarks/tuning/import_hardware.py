"""Turns the report of a run on a GPU (benchmarks/hardware/) into labels for retrain.py."""

import argparse
import json
from pathlib import Path
from typing import Any

from common import LABELS, ROOT, Pool, write_pools


def pools_of(report: dict[str, Any], target: str, provenance: str) -> list[Pool]:
    """A time counts only if its results were compared with a peer's, and agreed."""
    pools = []
    for case in report["times"]:
        checked = [entry for entry in case.get("schedules", []) if entry.get("agrees") and "measured_seconds" in entry]
        if checked and not case.get("is_older"):
            pools.append(
                {
                    "version": 1,
                    "name": case["name"],
                    "family": case["example"].split("/")[0],
                    "spec": (ROOT / "examples" / f"{case['example']}.mlir").read_text(),
                    "sizes": ",".join(f"{name}={value}" for name, value in case["sizes"].items()),
                    "target": target,
                    "provenance": provenance,
                    "samples": [
                        {"schedule": each["schedule"], "seconds": each["measured_seconds"]} for each in checked
                    ],
                }
            )
    return pools


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path)
    parser.add_argument("--target", default="sm_90")
    parser.add_argument("--provenance", required=True, help='such as "measured on NVIDIA H100 SXM, 2026-12-25"')
    parser.add_argument("--output", type=Path, help="labels/TARGET.jsonl.gz by default")
    options = parser.parse_args()
    pools = pools_of(json.loads(options.report.read_text()), options.target, options.provenance)
    if not pools:
        raise SystemExit("error: the report holds no checked times")
    write_pools(options.output or LABELS / f"{options.target}.jsonl.gz", pools)
    print(f"{sum(len(pool['samples']) for pool in pools)} times of {len(pools)} problems")


if __name__ == "__main__":
    main()
