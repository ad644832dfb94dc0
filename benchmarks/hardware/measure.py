"""measure.py WHERE: for each line of JSON on standard input, times a case's Modules beside its peers, and answers."""

import functools
import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from peers import PEERS
from runtime import HERE, Module, Runtime

Work = Callable[[], object]
TYPES = {"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64}
TYPES |= {"f8E4M3FN": torch.float8_e4m3fn, "f8E5M2": torch.float8_e5m2, "i1": torch.bool, "i8": torch.int8}
TYPES |= {"ui8": torch.uint8, "i32": torch.int32, "i64": torch.int64}

ROUNDS = 7
SAMPLE_SECONDS = 0.01
MOST_CALLS = 50
# Between two right results in 16 bits, the relative rms difference stays well below this.
MOST_DIFFERENCE = 0.02


class Sample(NamedTuple):
    seconds: float
    # The device had to wait for the host, so the time includes launching.
    waited: bool = False


def gpu_sample(work: Work, calls: int) -> Sample:
    """The GPU spins while the calls are queued, so that it never waits for the host, whoever's calls they are."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    for patience in (1, 4, 16):
        torch.cuda._sleep(patience * (500_000 + 150_000 * calls))
        start.record()
        for _ in range(calls):
            work()
        end.record()
        waited = start.query()
        end.synchronize()
        if not waited:
            break
    return Sample(start.elapsed_time(end) / 1e3 / calls, waited)


def cpu_sample(work: Work, calls: int) -> Sample:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    return Sample((time.perf_counter() - start) / calls)


def draw(element: str, shape: list[int], device: str) -> torch.Tensor:
    if element.startswith(("f", "bf")):
        return torch.randn(shape, device=device).to(TYPES[element])
    return torch.randint(0, 2 if element == "i1" else 100, shape, device=device).to(TYPES[element])


def difference(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    norm = functools.partial(torch.linalg.vector_norm, dtype=torch.float32)
    return float(norm(ours.float() - theirs.float()) / norm(theirs.float()))


def measure(runtime: Runtime, case: dict[str, Any], device: str) -> dict[str, Any]:
    on_gpu = device == "cuda"
    clock = gpu_sample if on_gpu else cpu_sample
    stream = torch.cuda.current_stream().cuda_stream if on_gpu else 0
    modules = [Module(runtime, HERE / entry["module"]) for entry in case["schedules"]]
    inputs = [draw(element, shape, device) for _, element, shape in modules[0].inputs]
    for (name, *_), tensor in zip(modules[0].inputs, inputs, strict=True):
        if name == "start":  # Seven documents, as in the example.
            tensor.copy_(torch.arange(len(tensor)) // (len(tensor) // 7 + 3) * (len(tensor) // 7 + 3))
    results = [torch.empty(shape, dtype=TYPES[element], device=device) for _, element, shape in modules[0].results]
    contenders: list[tuple[dict[str, Any], Work]] = []

    expected = None
    case["peers"] = []
    for name, prepare in list(PEERS.get(case["example"], {}).items())[: None if on_gpu else 1]:
        peer = {"name": name if on_gpu else "PyTorch"}
        case["peers"].append(peer)
        try:
            work = prepare(*inputs)
            answer = work()
        except Exception as error:  # The peers' compilers refuse in many ways.
            peer["error"] = str(error)[:300]
            continue
        expected = answer if expected is None else expected
        peer["difference"] = f"{difference(answer, expected):.2g}"
        contenders.append((peer, work))
    if case.get("only_compile"):
        return case

    for entry, module in zip(case["schedules"], modules, strict=True):
        addresses = [x.data_ptr() for x in inputs]
        entry["variant"] = module.bind(addresses, [x.shape for x in inputs], [x.data_ptr() for x in results])
        results[0].view(-1).view(torch.uint8).fill_(255)
        module.launch(stream)
        if expected is not None:
            apart = difference(results[0], expected)
            entry["agrees"] = apart <= MOST_DIFFERENCE
            entry["difference"] = f"{apart:.2g}"
        contenders.append((entry, functools.partial(module.launch, stream)))

    # The first call of each was above. These warm it up further, and size its samples.
    slowest = max(clock(work, 1).seconds for _, work in contenders)
    calls = max(1, min(MOST_CALLS, round(SAMPLE_SECONDS / slowest)))
    rounds = ROUNDS if slowest < 0.05 else 3
    samples: list[list[Sample]] = [[] for _ in contenders]
    for turn in range(rounds + 1):
        # The order turns, so that none always follows the same one.
        for step in range(len(contenders)):
            position = (turn + step) % len(contenders)
            samples[position].append(clock(contenders[position][1], calls))
    for (entry, _), (_, *kept) in zip(contenders, samples, strict=True):
        seconds = [sample.seconds for sample in kept]
        entry |= {"measured_seconds": statistics.median(seconds), "samples": seconds, "calls": calls}
        entry["includes_launching"] = any(sample.waited for sample in kept)
    for module in modules:
        module.unload()
    return case


def main() -> None:
    device = "cpu" if sys.argv[1] == "cpu" else "cuda"
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.zeros(1, device=device)
    runtime = Runtime(sys.argv[1])
    print(json.dumps({"machine": runtime.name, "torch": torch.__version__, "cudnn": torch.backends.cudnn.version()}))
    sys.stdout.flush()
    for line in sys.stdin:
        print(json.dumps(measure(runtime, json.loads(line), device)), flush=True)
        if device == "cuda":
            torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
