"""Times Nautilus and its peers in turn, on the same inputs and threads, and prints Markdown tables.

A ratio is the fastest peer's time over ours: the median over the rounds, then the least and the greatest.
docs/figures.md says how to set up the peers.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import torch
from cases import GROUPS, Case, Run, operands
from compiled import Compiled, bridge, compile_module

PAUSE_SECONDS = 0.02


class Timer:
    def __init__(self, rounds: int, seconds: float, clock: Callable[[], float]) -> None:
        self.rounds, self.seconds, self.clock = rounds, seconds, clock

    def turn(self, run: Callable[[], object]) -> float:
        time.sleep(PAUSE_SECONDS)
        times: list[float] = []
        while sum(times) < self.seconds:
            start = self.clock()
            run()
            times.append(self.clock() - start)
        return statistics.median(times)

    def race(self, runs: Sequence[Callable[[], object]]) -> list[tuple[float, ...]]:
        """For each contender, its time in each round."""
        return list(zip(*([self.turn(run) for run in runs] for _ in range(self.rounds)), strict=True))


def spread(slower: Sequence[float], faster: Sequence[float]) -> tuple[float, str]:
    ratios = [a / b for a, b in zip(slower, faster, strict=True)]
    return statistics.median(ratios), f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def peak_memory(run: Run) -> int:
    with torch.profiler.profile(profile_memory=True) as profile:
        run()
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    held = most = 0
    for event in sorted(events, key=lambda event: event.start_ns()):
        held += event.nbytes()
        most = max(most, held)
    return most


def compare(case: Case, timer: Timer, threads: int, peak: float) -> float:
    torch.compiler.reset()
    module, compile_seconds = compile_module(case.entry, case.sizes)
    ours = Compiled(module, case.inputs, case.shape, threads)
    got = ours()
    for peer in case.peers.values():
        wanted = peer().reshape(case.shape)
        torch.testing.assert_close(got, wanted, rtol=1e-4, atol=2e-5 * float(wanted.abs().max()))
    mine, *theirs = timer.race([ours, *case.peers.values()])
    ratio, ratios = spread(min(theirs, key=statistics.median), mine)
    seconds = statistics.median(mine)
    peers = "; ".join(f"{name} {statistics.median(t) * 1e3:.2f}" for name, t in zip(case.peers, theirs, strict=True))
    share = f"{case.flops / seconds / peak:.0%}" if case.flops else ""
    row(case.name, f"{seconds * 1e3:.2f}", peers, ratios, share, f"{compile_seconds:.2f}")
    return ratio


def print_other_figures(timer: Timer, threads: int) -> None:
    header("Figure", "Measured")
    for group in ("attention", "causal", "products") if threads > 1 else ():
        case = list(GROUPS[group]())[2]
        module = compile_module(case.entry, case.sizes)[0]
        alone, together = timer.race([Compiled(module, case.inputs, case.shape, count) for count in (1, threads)])
        row(f"{threads} threads over one, {case.name}", spread(alone, together)[1])

    module = compile_module("attention", {"S": 4096})[0]
    for length in (4096, 40960):
        qkv = operands(length, 64)
        row(f"Memory beyond tensors, attention S={length}", f"{Compiled(module, qkv, qkv[0].shape, threads).memory} B")
    loss = next(GROUPS["cross_entropy"]())
    ours = Compiled(compile_module(loss.entry, loss.sizes)[0], loss.inputs, loss.shape, threads)
    loss.peers["compile"]()
    theirs = peak_memory(loss.peers["compile"])
    row("Memory beyond tensors, cross entropy", f"{ours.memory / 2**20:.1f} MiB; compile {theirs / 2**20:.1f} MiB")

    calls = 1000
    for entry, sizes, inputs in [
        ("softmax", {"M": 4, "N": 16}, [torch.randn(4, 16)]),
        ("product", {"M": 8, "N": 8, "K": 8}, [torch.randn(8, 8), torch.randn(8, 8)]),
    ]:
        tiny = Compiled(compile_module(entry, sizes)[0], inputs, inputs[0].shape, threads)
        row(f"A call of {entry} on {list(inputs[0].shape)}", f"{timer.turn(partial(tiny, calls)) / calls * 1e6:.2f} us")


def processor() -> str:
    names = [line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")]
    return names[0].partition(":")[2].strip() if names else os.uname().machine


def restart_with_best_settings(blas: str) -> None:
    """The peers read their settings as a process starts."""
    libraries = ["libsleef.so"]  # without it, Inductor finds no vector instructions
    libraries += ["libopenblas.so.0"] * (blas == "openblas")
    settings = {
        "LD_PRELOAD": " ".join(f"{sys.prefix}/lib/{name}" for name in libraries),
        # Results come from memory that is already mapped.
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": "8000000000",
        # Threads keep polling between calls, though not on into the next contender's turn.
        "KMP_BLOCKTIME": "10",
    }
    # In some virtual machines OpenBLAS overlooks AVX-512.
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        settings["OPENBLAS_CORETYPE"] = "SkylakeX"
    if any(os.environ.get(name) != value for name, value in settings.items()):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", choices=[*GROUPS, "other"], help="all by default")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.15, help="the least length of a turn")
    parser.add_argument("--cpu-time", action="store_true", help="one thread by its own clock, for a busy machine")
    parser.add_argument(
        "--blas", choices=["openblas", "mkl"], default="openblas", help="PyTorch's; off Intel, MKL runs at half speed"
    )
    options = parser.parse_args()
    restart_with_best_settings(options.blas)
    threads = 1 if options.cpu_time else options.threads
    timer = Timer(options.rounds, options.seconds, time.thread_time if options.cpu_time else time.perf_counter)
    torch.set_num_threads(threads)
    torch.set_grad_enabled(False)
    torch.manual_seed(0)

    peak = bridge.benchmarkPeak(threads) / min(timer.race([partial(bridge.benchmarkPeak, threads)])[0])
    print(f"{processor()}, {threads} threads, FMA peak {peak / 1e9:.0f} GFLOP/s, ", end="")
    print(f"PyTorch {torch.__version__} on {options.blas}")
    chosen = options.groups or [*GROUPS, "other"]
    header("Case", "Nautilus, ms", "Peers, ms", "Ratio", "Of peak", "Compile, s")
    ratios = {
        name: [compare(case, timer, threads, peak) for case in cases()]
        for name, cases in GROUPS.items()
        if name in chosen
    }
    header("Group", "Geometric mean", "Least", "Greatest")
    for name, found in ratios.items():
        row(name, *(f"{summary(found):.2f}" for summary in (statistics.geometric_mean, min, max)))
    if "other" in chosen:
        print_other_figures(timer, threads)


if __name__ == "__main__":
    main()
