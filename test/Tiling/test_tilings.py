"""Every tiling gives the reference's answer, and masks save the work that they should."""

import json
import os
import random
import re
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
OPERATORS = HERE / "operators.mlir"
ENTRIES = re.findall(r"nautilus\.spec @(\w+)", OPERATORS.read_text())
SEEDS = 20 if os.environ.get("NAUTILUS_FULL") == "1" else 3
EXTENTS = [1, 1, 2, 3, 4, 7, 8, 12, 16, 20, 32]


def fused_kernels(run, opt, *spec):
    """The fusion's decisions, and each kernel's name, indices and parallel indices."""
    done = run(*spec, "--emit", "schedule", "--print-after", "nautilus-choose-tiles")
    text = opt("--mlir-print-local-scope", input=done.stderr).stdout
    kernels = []
    for kernel in text.split("nautilus.kernel @")[1:]:
        indices = [list(dict.fromkeys(re.findall(r"index\((\w+),", part))) for part in (kernel, kernel.split("\n")[0])]
        kernels.append((kernel.split()[0], *indices))
    return re.search(r"fusion = <[^>]*>", text).group(), kernels


def random_tiling(rng, name, indices, parallel):
    extents = {index: rng.choice(EXTENTS) for index in indices}
    for index in rng.sample(indices, max(0, len(indices) - 4)):
        extents[index] = min(extents[index], 2)
    tiles = ", ".join(f"{index} = {extent}" for index, extent in extents.items())
    order = json.dumps(rng.sample(parallel, len(parallel)))
    backwards = json.dumps([index for index in parallel if rng.random() < 0.3])
    group = rng.choice([1, 1, 2, 3])
    numbering = f"order = {order}, reversed = {backwards}, group = {group}"
    return f'#schedule.tiling<kernel = "{name}", tiles = {{{tiles}}}, {numbering}>'


@pytest.mark.parametrize("entry", ENTRIES)
def test_any_tiling_is_right(run, opt, tmp_path, entry):
    spec = (OPERATORS, "--entry", entry)
    fusion, kernels = fused_kernels(run, opt, *spec)
    for seed in range(SEEDS):
        rng = random.Random(f"{entry} {seed}")
        tilings = ", ".join(random_tiling(rng, *kernel) for kernel in kernels)
        schedule = tmp_path / f"{seed}.schedule"
        schedule.write_text(f"#schedule.plan<version = 1, {fusion}, tilings = [{tilings}]>")
        rows, columns = rng.choice([(37, 61), (64, 96), (53, 17), (33, 1), (9, 0)] if seed else [(37, 61)])
        sizes = f"S={rows},T={columns * (41 if entry == 'split' else 1)}"
        run(*spec, "--schedule", schedule, "--variant", "general", "--run-size", sizes, "--verify")


MASKED = """
nautilus.spec @masked(q: f16[S, 64], k: f16[S, 64], v: f16[S, 64], start: i32[S]) dynamic(S = 65536) {{
  example start[i] = i - i mod 512
  s[i, j] = where({condition}, sum[d](q[i, d] * k[j, d]) / 8, -inf)
  o[i, e] = f16(sum[j](softmax[j](s[i, j]) * v[j, e]))
  return o
}}
"""


@pytest.mark.parametrize(("condition", "tiles"), [("j <= i", 36), ("0 <= i - j < 256", 21), ("start[i] <= j <= i", 20)])
def test_a_mask_costs_the_tiles_that_it_touches(run, opt, tmp_path, condition, tiles):
    spec, schedule = tmp_path / "masked.mlir", tmp_path / "masked.schedule"
    spec.write_text(MASKED.format(condition=condition))
    _, [(name, indices, _)] = fused_kernels(run, opt, spec, "--target", "sm_90")
    extents = ", ".join(f"{index} = {128 if index in ('i', 'j') else 64}" for index in indices)
    tiling = f'#schedule.tiling<kernel = "{name}", tiles = {{{extents}}}>'
    schedule.write_text(f"#schedule.plan<version = 1, tilings = [{tiling}]>")
    done = run(spec, "--target=sm_90", "--emulate", "--schedule", schedule, "--run-size=S=1024", "--json")
    assert json.loads(done.stdout)["counters"]["tensor_core_flops"] == tiles * 2 * (2 * 128 * 128 * 64)
