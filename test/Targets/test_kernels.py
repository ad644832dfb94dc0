"""What the kernels are made of where each warp issues its own products."""

import json
import re
import subprocess
import sys

import pytest
from Emulator.driver import ROOT

EXAMPLES = ROOT / "examples"
SHARED_BYTES = {"sm_80": 99 << 10, "sm_120": 99 << 10, "gfx942": 64 << 10}
PARTS = {
    "sm_80": ["mma.sync", "ldmatrix", "cp.async.cg", "cp.async.wait_group"],
    "sm_120": ["mma.sync", "ldmatrix", "cp.async.cg", "cp.async.wait_group"],
    "gfx942": ["v_mfma", "buffer_load", "ds_read_b128", "s_setprio", "v_pk_fma_f32"],
}


@pytest.fixture(params=SHARED_BYTES)
def target(request):
    return request.param


def test_attention_uses_the_device(run, target):
    code = run(EXAMPLES / "attention.mlir", "--target", target, "--emit=asm").stdout
    assert [part for part in PARTS[target] if part not in code] == []


@pytest.mark.parametrize("head", [64, 96, 192, 256])
def test_any_head_size_fits(run, target, head):
    flags = [f"--size=D={head},H=1,B=64", "--run-size=B=1,S=70,T=200", "--emulate", "--json"]
    report = json.loads(run(EXAMPLES / "attention.mlir", "--target", target, *flags).stdout)
    [kernel] = report["kernels"]
    assert report["results"][0]["verified"]
    assert kernel["shared_bytes"] <= SHARED_BYTES[target]
    assert kernel["spill_bytes"] == report["counters"]["bank_conflicts"] == 0


def test_the_main_loop_is_leaner_than_the_peer(run, target):
    script = ROOT / "benchmarks/gpu/counts.py"
    command = [sys.executable, "-B", script, "--tool", run.path, "--target", target, "attention"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert ": met" in done.stdout


@pytest.mark.parametrize(
    ("name", "precision", "in_bytes"),
    [("sm_120", "strict", True), ("sm_90", "default", True), ("sm_90", "strict", False), ("sm_80", "fast", False)],
)
def test_8_bit_products_where_the_device_has_them(run, tmp_path, name, precision, in_bytes):
    spec = tmp_path / "spec.mlir"
    spec.write_text("""nautilus.spec @product(a: f8E4M3FN[M, 96], b: f8E4M3FN[N, 96]) dynamic(M = 4096, N = 4096) {
      example a[m, k] = round(a[m, k])
      example b[n, k] = round(b[n, k])
      c[m, n] = sum[k](a[m, k] * b[n, k])
      return c
    }""")
    flags = ["--target", name, "--precision", precision]
    run(spec, *flags, "--emulate", "--run-size=M=150,N=72", "--verify", "--tolerance=0")
    ptx = run(spec, *flags, "--emit=ptx").stdout
    assert "mma" in ptx
    assert bool(re.search(r"mma\S*k32\S*e4m3", ptx)) == in_bytes


def test_a_spill_leads_to_smaller_tiles(run, tmp_path):
    spec, schedule = EXAMPLES / "attention/alibi.mlir", tmp_path / "schedule"
    flags = ["--target=sm_80", "--explain", "--json"]
    report = json.loads(run(spec, *flags, "--emit=schedule", "-o", schedule).stdout)
    assert any("takes smaller tiles, since the last spilled" in line for line in report["explanation"])
    assert [kernel["spill_bytes"] for kernel in report["kernels"]] == [0]
    again = json.loads(run(spec, *flags, "--compile-only", "--schedule", schedule).stdout)
    assert again["kernels"] == report["kernels"]
