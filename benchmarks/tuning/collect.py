"""Times random schedules of each problem on one thread of this CPU, as labels for retrain.py and evaluate.py."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import LABELS, PROBLEMS, Pool, call, families, parser_for, write_pools


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--count", type=int, default=500, help="schedules for each problem")
    parser.add_argument("--jobs", type=int, default=1, help="problems at a time")
    parser.add_argument("--output", type=Path, default=LABELS / "cpu.jsonl.gz")
    options = parser.parse_args()

    def collect(name: str) -> Pool:
        flags = ["--entry", name, "--family", families()[name], "--threads", 1, "--count", options.count]
        pool: Pool = json.loads(call(options.bin / "nautilus-tune", "collect", PROBLEMS, *flags))
        return pool

    pools = []
    with ThreadPoolExecutor(options.jobs) as executor:
        for pool in executor.map(collect, families()):
            pools.append(pool)
            write_pools(options.output, pools)
            print(f"{pool['name']}: {len(pool['samples'])} times", flush=True)


if __name__ == "__main__":
    main()
