"""Judges the search on this CPU, each problem with a model that has seen nothing of its family.

The labels must be this machine's: run collect.py first.
"""

import json
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from common import LABELS, PROBLEMS, Pool, as_lines, call, parser_for, read_pools

NEAR_ENOUGH = 0.95
REPLAYED_TRIALS = 64
RACE_ROUNDS = 41


def race(tools: Path, pool: Pool, model: Path) -> dict[str, float]:
    """Each contender's speed, as a share of the best of the pool's ten fastest, all timed again in turns."""
    problem = [PROBLEMS, "--entry", pool["entry"], "--threads", 1]

    def ranked(by: object) -> list[str]:
        listed = json.loads(call(tools / "nautilus-tune", "rank", *problem, "--count", 5, "--cost-model", by))
        return [entry["schedule"] for entry in listed]

    with tempfile.NamedTemporaryFile("r") as winner:
        search = ["--tune", 32, "--cost-model", model, "--no-records", "--no-cache", "--json"]
        tuned = json.loads(call(tools / "nautilus-run", *problem, *search, "--emit=schedule", "-o", winner.name))
        learned = ranked(model)
        contenders = {
            "pool": [each["schedule"] for each in sorted(pool["samples"], key=lambda each: each["seconds"])[:10]],
            "rules": ["#schedule.plan<version = 1>"],
            "analytic first": ranked("analytic")[:1],
            "learned first": learned[:1],
            "learned top five": learned,
            "tune 32": [Path(winner.name).read_text()],
        }
    entrants = [schedule for schedules in contenders.values() for schedule in schedules]
    flags = ["--schedules=-", "--rounds", RACE_ROUNDS]
    medians = json.loads(call(tools / "nautilus-tune", "race", *problem, *flags, given=json.dumps(entrants)))
    seconds = dict(zip(entrants, medians, strict=True))
    best = {name: min(seconds[each] for each in schedules) for name, schedules in contenders.items()}
    shares = {name: best["pool"] / time for name, time in best.items() if name != "pool"}
    return {"best, ms": 1000 * best["pool"], **shares, "tuning, s": tuned["tuning"]["elapsed_seconds"]}


def trials_needed(replay: dict[str, Any]) -> dict[str, float]:
    """Until a time of the pool is near enough to its best. One search that never gets there goes on at random."""
    limit = min(replay["seconds"]) / NEAR_ENOUGH
    size, good = len(replay["seconds"]), sum(time <= limit for time in replay["seconds"])

    def count(times: list[float]) -> float:
        at_random = len(times) + (size - len(times) + 1) / (good + 1)
        return next((trial for trial, time in enumerate(times, 1) if time <= limit), at_random)

    searches = {name: statistics.mean(map(count, replay[f"{name}_searches"])) for name in ("analytic", "learned")}
    return {"pool": size, "random": count([]), **searches}


def print_table(rows: dict[str, dict[str, float]]) -> None:
    columns = list(next(iter(rows.values())))
    means = {column: statistics.geometric_mean(row[column] for row in rows.values()) for column in columns}
    print("\n| Problem | " + " | ".join(columns) + " |\n" + "| --- " * (1 + len(columns)) + "|")
    for name, row in (rows | {"Geometric mean": means}).items():
        print(f"| {name} | " + " | ".join(f"{row[column]:.3g}" for column in columns) + " |", flush=True)


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--labels", type=Path, default=LABELS / "cpu.jsonl.gz")
    parser.add_argument("--replay-only", action="store_true", help="measure nothing")
    parser.add_argument("--jobs", type=int, default=1, help="problems at a time")
    options = parser.parse_args()
    pools = read_pools(options.labels)
    with tempfile.TemporaryDirectory() as models:
        flags = ["--models", models, "--count", REPLAYED_TRIALS]
        replays = call(options.bin / "nautilus-tune", "replay", "-", *flags, given=as_lines(pools)).splitlines()
        print(f"Trials to reach {NEAR_ENOUGH} of the best speed, replayed on the pools:")
        print_table({pool["entry"]: trials_needed(json.loads(line)) for pool, line in zip(pools, replays, strict=True)})
        if not options.replay_only:
            print("\nMeasured speed, as a share of the pool's best:")
            with ThreadPoolExecutor(options.jobs) as executor:
                rows = executor.map(lambda pool: race(options.bin, pool, Path(models) / f"{pool['family']}.ubj"), pools)
                print_table({pool["entry"]: row for pool, row in zip(pools, rows, strict=True)})


if __name__ == "__main__":
    main()
