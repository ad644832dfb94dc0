"""Times pretrained models under Nautilus and Inductor in turn, on the CPU, and prints a Markdown table.

    PYTHONPATH=build/python .venv/bin/python benchmarks/models/compare.py

Both start with empty caches. A ratio is Inductor's time over ours: the median over the rounds, then the range.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from pretrained import MODELS

PAUSE_SECONDS = 0.05


def seconds_of(run: Callable[[], object]) -> float:
    # Each side's threads spin for a while after their work.
    time.sleep(PAUSE_SECONDS)
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def compare(name: str, rounds: int, freezing: bool) -> str:
    model, inputs = MODELS[name].load(), MODELS[name].inputs()
    expected = model(**inputs).logits
    torch.compiler.reset()
    # What the first to trace a model pays, such as imports, is neither's.
    torch.compile(model, backend="aot_eager")(**inputs)
    runs: list[Callable[[], Any]] = [
        partial(torch.compile(model, backend="nautilus"), **inputs),
        partial(torch.compile(model, options={"freezing": freezing}), **inputs),
    ]
    first = [seconds_of(run) for run in runs]
    error = float((runs[0]().logits - expected).abs().max() / expected.abs().max())
    ours, theirs = zip(*([seconds_of(run) for run in runs] for _ in range(rounds)), strict=True)
    ratios = [b / a for a, b in zip(ours, theirs, strict=True)]
    cells = [
        name,
        str(MODELS[name].tokens),
        f"{statistics.median(ours) * 1e3:.0f} ms",
        f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        f"{first[0]:.1f} s",
        f"{first[1]:.1f} s",
        f"{error:.0e}",
    ]
    return "| " + " | ".join(cells) + " |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument(
        "--freezing", action="store_true", help="let Inductor treat the weights as constants, and repack them"
    )
    options = parser.parse_args()
    print("| Model | Tokens | A call | Inductor's over ours | First call | Inductor's | Error of the logits |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as cache, torch.no_grad():
        os.environ["NAUTILUS_CACHE_DIR"] = os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        # Nor is it a model's fault that a back end probes its compiler once.
        for backend in ["nautilus", "inductor"]:
            torch.compile(lambda x: x.exp().sum(), backend=backend)(torch.ones(64))
        for name in options.models:
            print(compare(name, options.rounds, options.freezing), flush=True)


if __name__ == "__main__":
    main()
