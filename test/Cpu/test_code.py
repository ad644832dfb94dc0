"""The code for each CPU device, through nautilus-run. That which this machine cannot run is only inspected."""

import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
SPECS = ROOT / "benchmarks" / "cpu" / "specs.mlir"
SMALL = {
    "causal": "S=301",
    "softcap": "S=70",
    "documents": "S=200",
    "decode": "T=700",
    "product": "M=530,N=272,K=135",
    "layer_norm": "M=9",
    "cross_entropy": "M=3",
}


def innermost_loops(assembly):
    """The instructions of each block that ends by jumping to its own start."""
    blocks = re.findall(r"^(\.LBB\w+):.*\n((?:(?!\.LBB).*\n)*)", assembly, re.MULTILINE)
    return [body[: body.index(label + "\n")] for label, body in blocks if label + "\n" in body]


@pytest.mark.parametrize(
    ("target", "multiply_add", "least", "stack"),
    [
        ("avx2", r"vfmadd\d+ps.*%ymm", 8, r"\(%rsp\).*%ymm|%ymm.*\(%rsp\)"),
        ("avx512", r"vfmadd\d+ps.*%zmm", 16, r"\(%rsp\).*%zmm|%zmm.*\(%rsp\)"),
        ("neon", r"fmla\s+v\d+\.4s", 16, r"q\d+, \[sp"),
    ],
)
@pytest.mark.parametrize("entry", ["product", "causal"])
def test_products_are_blocked_in_registers(run, entry, target, multiply_add, least, stack):
    assembly = run(SPECS, "--entry", entry, "--target", target, "--emit", "asm").stdout
    exponential = r"vscalef|vround|frint"
    loops = [loop for loop in innermost_loops(assembly) if not re.search(exponential, loop)]
    kernel = max(loops, key=lambda loop: len(re.findall(multiply_add, loop)))
    assert len(re.findall(multiply_add, kernel)) >= least
    assert not re.search(stack, kernel)
    assert set(re.findall(r"^\s+(?:callq|bl)\s+(\w+)", assembly, re.MULTILINE)) <= {"memcpy", "memset"}


@pytest.mark.parametrize("target", ["avx2", "avx512", "neon"])
@pytest.mark.parametrize("example", ["edges/integers", "matmul/int4_weights", "rows/add_rmsnorm_quantise"])
def test_narrow_types_and_gathers_need_no_library(run, example, target):
    assembly = run(ROOT / "examples" / f"{example}.mlir", "--target", target, "--emit", "asm").stdout
    assert re.search(r"\bretq?\b", assembly)
    assert set(re.findall(r"^\s+(?:callq|bl)\s+(\w+)", assembly, re.MULTILINE)) <= {"memcpy", "memset"}


@pytest.mark.parametrize("entry", SMALL)
def test_threads_do_not_change_the_bits(run, tmp_path, entry):
    name = {"product": "c", "layer_norm": "y", "cross_entropy": "loss"}.get(entry, "o")
    sizes = ["--size", "V=700"] if entry == "cross_entropy" else []
    flags = [SPECS, "--entry", entry, *sizes, "--run-size", SMALL[entry]]
    run(*flags, "--threads", 1, "--output", f"{name}={tmp_path / 'one.npy'}", "--verify")
    run(*flags, "--threads", 5, "--output", f"{name}={tmp_path / 'five.npy'}")
    assert np.load(tmp_path / "one.npy").tobytes() == np.load(tmp_path / "five.npy").tobytes()


@pytest.mark.parametrize("layout", ["misaligned", "transposed", "reversed", "broadcast", "far"])
def test_whole_tiles_take_any_layout(run, layout):
    run(SPECS, "--entry", "product", "--size", "M=40,N=48,K=32", "--layout", layout, "--verify")


@pytest.mark.parametrize("columns", [64, 67])
def test_large_results_are_right_whatever_their_rows_alignment(run, columns):
    """Those of the typical size go past the cache, which needs aligned addresses."""
    run(SPECS, "--entry", "product", "--size", "M=8192,N=8192", "--run-size", f"M=5,N={columns},K=3", "--verify")


def test_tiles_past_the_scratch_limit_are_refused(run, tmp_path):
    flags = [SPECS, "--entry", "product"]
    schedule = run(*flags, "--emit", "schedule").stdout
    path = tmp_path / "huge.schedule"
    path.write_text(re.sub(r"tiles = \{[^}]*\}", "tiles = {k = 65536, m = 65536, n = 65536}", schedule))
    assert "make them smaller" in run(*flags, "--schedule", path, "--compile-only", status=1).stderr


def test_a_long_product_adds_each_tile_as_a_whole(run, tmp_path):
    """Term by term, this sum is off by 0.25%."""
    spec, schedule = tmp_path / "long.mlir", tmp_path / "schedule.mlir"
    spec.write_text("""nautilus.spec @long(a: f32[32, K], b: f32[K, 32]) dynamic(K = 262144) {
      example a[m, k] = 0.1
      example b[k, n] = 1
      c[m, n] = sum[k](a[m, k] * b[k, n])
      return c
    }""")
    schedule.write_text("""#schedule.plan<version = 1, fusion = #schedule.fusion<stored = [["c"]], splits = {}>,
      tilings = [#schedule.tiling<kernel = "c", tiles = {m = 32, n = 32, k = 256}>]>""")
    run(spec, "--schedule", schedule, "--verify")


@pytest.mark.parametrize("reduction", ["sum", "max"])
def test_a_table_of_distances_in_blocks_with_ragged_ends(run, tmp_path, reduction):
    spec = tmp_path / "apart.mlir"
    spec.write_text(f"""nautilus.spec @apart(x: f32[M, 37], y: f32[N, 37]) dynamic(M = 203, N = 150) {{
      apart[m, n] = {reduction}[d](abs(x[m, d] - y[n, d]))
      return apart
    }}""")
    for sizes in ["M=203,N=150", "M=5,N=333"]:
        run(spec, "--verify", f"--run-size={sizes}")
