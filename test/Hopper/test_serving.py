"""What the serving and sequence operators come to on sm_90."""

import json
import re
import subprocess
import sys

import pytest
from Emulator.driver import ROOT

EXAMPLES = ROOT / "examples"


def report_of(run, example, *flags):
    return json.loads(run(EXAMPLES / f"{example}.mlir", "--target=sm_90", "--json", *flags).stdout)


def ptx_of(run, example, *flags):
    return run(EXAMPLES / f"{example}.mlir", "--target=sm_90", "--emit=ptx", *flags).stdout


def products_of(ptx):
    """Each kind of product, as its factors' type and whether the left one is in registers."""
    found = re.findall(r"wgmma\.mma_async\S+\.(\w+) \{[^}]*\}, (.)", ptx)
    return {(element, left == "{") for element, left in found}


@pytest.mark.parametrize(
    ("example", "flags", "products"),
    [
        ("attention/fp8", ["--precision=fast"], {("e4m3", False), ("e4m3", True)}),
        ("matmul/fp8_blocks", [], {("e4m3", False)}),
        ("matmul/int4_weights", [], {("f16", True)}),
    ],
)
def test_the_products(run, example, flags, products):
    assert products_of(ptx_of(run, example, *flags)) == products


def test_by_default_only_the_first_product_of_attention_is_in_8_bits(run):
    products = products_of(ptx_of(run, "attention/fp8"))
    assert {in_registers for element, in_registers in products if element == "e4m3"} == {False}
    assert len(products) == 2


def test_8_bit_weights_keep_to_the_stated_error(run):
    flags = "--precision=fast", "--size=H=2", "--run-size=B=1,S=1000", "--verify"
    assert report_of(run, "attention/fp8", *flags)["results"][0]["rms_error"] < 0.03


@pytest.mark.parametrize("page", [1, 3, 16, 256])
def test_pages_of_any_size_come_by_asynchronous_copies(run, page):
    sizes = f"--size=H=8,G=2,P={page},M={32768 // page},N={65536 // page}"
    assert "cp.async" in ptx_of(run, "attention/decode_paged", sizes)
    report = report_of(
        run, "attention/decode_paged", sizes, f"--run-size=M={600 // page},N={1200 // page + 7}", "--verify"
    )
    assert [kernel["name"] for kernel in report["kernels"]] == ["o_pieces", "o"]


def test_experts_are_one_persistent_kernel_with_bulk_copies(run):
    assert [kernel["persistent"] for kernel in report_of(run, "matmul/experts", "--compile-only")["kernels"]] == [True]
    assert "cp.async.bulk.tensor.3d" in ptx_of(run, "matmul/experts")


def test_an_append_costs_the_rows_written(run, tmp_path):
    spec = tmp_path / "append.mlir"
    spec.write_text("""nautilus.spec @append(cache: f16[N, 1024], new: f16[B, 1024]) dynamic(N = 4096, B = 8) {
      update[b, d] cache[b * 401, d] = new[b, d]
      return cache
    }""")
    report = json.loads(run(spec, "--target=sm_90", "--verify", "--json").stdout)
    assert report["counters"]["global_bytes"] == 2 * 8 * 2048


def test_a_ragged_batch_costs_in_proportion_to_its_segments(run):
    def work(sequences):
        flags = "--size=H=1,T=524288", f"--run-size=T=1536,B={sequences}"
        return report_of(run, "serving/ragged", *flags)["counters"]["tensor_core_flops"]

    assert work(12) < work(1) / 3


def test_the_bytes_and_the_work(run):
    command = [sys.executable, "-B", ROOT / "benchmarks/gpu/counts.py", "--tool", run.path, "serving"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(": met") == 8
