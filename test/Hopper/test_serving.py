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


def test_experts_with_scaled_blocks_stay_in_8_bits(run, tmp_path):
    spec = tmp_path / "experts.mlir"
    spec.write_text("""nautilus.spec @experts(x: f8E4M3FN[M, 256], w: f8E4M3FN[4, 128, 256], s: f32[M, 2], e: i32[C])
        dynamic(M = 8192, C = 64) {
      example e[c] = c mod 4
      y[m, n] = bf16(sum[k](x[m, k] * s[m, k floordiv 128] * w[e[m floordiv 128], n, k]))
      return y
    }""")
    assert products_of(run(spec, "--target=sm_90", "--emit=ptx").stdout) == {("e4m3", False)}
    run(spec, "--target=sm_90", "--verify", "--run-size=M=300,C=3")


def test_a_few_new_tokens_share_a_tile_with_their_group_of_heads(run, tmp_path):
    spec = tmp_path / "tokens.mlir"
    spec.write_text("""nautilus.spec @tokens(q: bf16[Q, 8, 64], k: bf16[2, T, 64], v: bf16[2, T, 64])
        dynamic(Q = 4, T = 4096) {
      s[i, h, j] = where(j <= T - Q + i, sum[d](q[i, h, d] * k[h floordiv 4, j, d]) / 8, -inf)
      o[i, h, d] = bf16(sum[j](softmax[j](s[i, h, j]) * v[h floordiv 4, j, d]))
      return o
    }""")

    def work(tokens):
        report = json.loads(run(spec, "--target=sm_90", "--verify", "--json", f"--run-size=Q={tokens},T=512").stdout)
        return report["counters"]["tensor_core_flops"]

    assert work(1) == work(16) == 2 * 2 * (2 * 64 * 512 * 64)
    assert work(17) == 2 * work(16)


def test_a_convolution_with_channels_first_does_not_take_the_batch_for_rows(run, tmp_path):
    spec = tmp_path / "conv.mlir"
    spec.write_text("""nautilus.spec @conv(image: f16[B, 128, 56, 56], w: f16[128, 128, 3, 3]) dynamic(B = 64) {
      out[b, f, y < 56, x < 56] = f16(sum[c, r, s](image[b, c, y + r - 1, x + s - 1] * w[f, c, r, s]))
      return out
    }""")
    tiles = re.search(r"tiles = \{(.*?)\}", run(spec, "--target=sm_90", "--emit=schedule").stdout)[1]
    assert set(re.findall(r"(\w+) =", tiles)) == {"c", "f", "x"}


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
