"""Fits the analytic model's constants to public H100 times, and reports its error on shapes that the fit never saw.

The times are those of cuBLAS and FlashAttention-3, from NVIDIA's aiconfigurator (Apache-2.0). Needs pyarrow.
"""

import importlib
import json
import random
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from common import Pool, as_lines, call, parser_for

PRODUCT = """nautilus.spec @product(a: bf16[M, K], w: bf16[N, K]) static(N = 1, K = 1) dynamic(M = 1) {
  c[m, n] = bf16(sum[k](a[m, k] * w[n, k]))
  return c
}"""
# The times are of a whole layer's call, which also copies the keys and values into a cache.
ATTENTION = """nautilus.spec @attention(q: bf16[B, S, H, D], k: bf16[B, S, G, D], v: bf16[B, S, G, D])
    static(H = 1, G = 1, D = 1) dynamic(B = 1, S = 1) {
  s[b, h, i, j] = sum[d](q[b, i, h, d] * k[b, j, h floordiv (H floordiv G), d]) / sqrt(D)
  c[b, h, i, j] = where(j <= i, s[b, h, i, j], -inf)
  o[b, i, h, d] = bf16(sum[j](softmax[j](c[b, h, i, j]) * v[b, j, h floordiv (H floordiv G), d]))
  keys[b, j, g, d] = k[b, j, g, d]
  values[b, j, g, d] = v[b, j, g, d]
  return o, keys, values
}"""
COLLECTION = "sglang-0.5.14"


def rows_of(path: Path, wanted: dict[str, object]) -> list[dict[str, Any]]:
    parquet: Any = importlib.import_module("pyarrow.parquet")
    rows: list[dict[str, Any]] = parquet.read_table(path, filters=[(k, "=", v) for k, v in wanted.items()]).to_pylist()
    return rows


def products(folder: Path) -> Iterator[tuple[str, float]]:
    for row in rows_of(folder / f"{COLLECTION}_gemm_perf.parquet", {"gemm_dtype": "bfloat16"}):
        yield f"M={row['m']},N={row['n']},K={row['k']}", row["latency"]


def attention(folder: Path) -> Iterator[tuple[str, float]]:
    wanted = {"attn_dtype": "bfloat16", "kv_cache_dtype": "bfloat16", "window_size": 0, "kernel_source": "fa3"}
    for row in rows_of(folder / f"{COLLECTION}_context_attention_perf.parquet", wanted):
        heads = f"H={row['num_heads']},G={row['num_key_value_heads']},D={row['head_dim']}"
        if row["num_heads"] % row["num_key_value_heads"] == 0:
            yield f"B={row['batch_size']},S={row['isl']},{heads}", row["latency"]


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("data", type=Path, help="the folder of the h100_sxm parquet files")
    parser.add_argument("--count", type=int, default=600, help="shapes of each kind, of which half are held out")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, help="where to write each shape's times")
    options = parser.parse_args()

    pools: list[Pool] = []
    for kind, spec, shapes in [("products", PRODUCT, products), ("attention", ATTENTION, attention)]:
        drawn = random.Random(options.seed).sample(sorted(dict(shapes(options.data)).items()), options.count)
        for position, (sizes, milliseconds) in enumerate(drawn):
            pool = {"version": 1, "name": f"{kind} {sizes}", "spec": spec, "sizes": sizes, "target": "sm_90"}
            source = {"family": "held" if position % 2 else "fitted", "provenance": f"aiconfigurator, {COLLECTION}"}
            pools.append(pool | source | {"samples": [{"seconds": milliseconds / 1000}]})
    text = call(options.bin / "nautilus-tune", "calibrate", "-", "--hold-out", "held", given=as_lines(pools))
    if options.output:
        options.output.write_text(text)
    outcome = json.loads(text)

    print("Refitted GpuConstants:", ", ".join(f"{name} = {value:.3g}" for name, value in outcome["constants"].items()))
    print("| Held out | Shapes | Median error | 90th percentile | Median error, refitted |\n" + "| --- " * 5 + "|")
    for kind in ("products", "attention"):
        held = [row for row in outcome["times"] if row["family"] == "held" and row["name"].startswith(kind)]
        now, refitted = (
            [abs(row[key] / row["measured_seconds"] - 1) for row in held]
            for key in ("predicted_seconds", "refitted_seconds")
        )
        figures = [statistics.median(now), statistics.quantiles(now, n=10)[-1], statistics.median(refitted)]
        print(f"| {kind} | {len(held)} | " + " | ".join(f"{figure:.1%}" for figure in figures) + " |")


if __name__ == "__main__":
    main()
