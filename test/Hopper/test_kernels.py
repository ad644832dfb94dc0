"""What the sm_90 kernels are made of, as their final PTX and the assembler show it."""

import json
import re
import subprocess
import sys

import pytest
from Emulator.driver import ROOT

EXAMPLES = ROOT / "examples"


def ptx_of(run, example, *flags):
    return run(EXAMPLES / f"{example}.mlir", "--target=sm_90", "--emit=ptx", *flags).stdout


def test_attention_is_one_specialised_pipelined_kernel(run):
    ptx = ptx_of(run, "attention")
    assert ptx.count(".entry") == 1
    assert "setmaxnreg.dec" in ptx and "setmaxnreg.inc" in ptx
    assert re.search(r"cp\.async\.bulk\.tensor\.\dd\.shared", ptx)
    assert "expect_tx" in ptx

    products = re.findall(r"wgmma\.mma_async\S+ \{[^}]*\}, (\{[^}]*\}|\w+),", ptx)
    assert {left.startswith("{") for left in products} == {False, True}, "the weights come from registers"
    assert "wgmma.wait_group.sync.aligned 1" in ptx
    assert "ld.global" not in ptx and "st.global" not in ptx

    # A full and an empty barrier for each slot: two slots each for keys and values, and at least one for queries.
    assert ptx.count("mbarrier.init") >= 2 * (2 + 2 + 1)


def test_a_producer_role_runs_beside_the_consumers(run):
    """In the emulator one group gives its registers to two others, round rings of at least two slots."""
    sizes = "--size=H=1,B=64"
    flags = "--target=sm_90", sizes, "--run-size=B=1,S=128,T=2000", "--emulate", "--profile-lines", "--json"
    report = json.loads(run(EXAMPLES / "attention.mlir", *flags, "--explain").stdout)
    lines = list(zip(ptx_of(run, "attention", sizes).splitlines(), report["line_counts"], strict=False))
    warps = {action: sum(n for line, n in lines if f"setmaxnreg.{action}" in line) for action in ("dec", "inc")}
    assert warps["inc"] == 2 * warps["dec"] > 0
    rings = re.findall(r"ring of (\d+) slots", "\n".join(report["explanation"]))
    assert len(rings) == 2 and min(map(int, rings)) >= 2


@pytest.mark.parametrize(
    ("example", "flags"),
    [("attention", []), ("attention", ["--size=D=64"]), ("attention/causal_gqa", []), ("matmul/linear_gelu", [])],
)
def test_the_assembler_neither_spills_nor_warns(run, example, flags):
    report = json.loads(run(EXAMPLES / f"{example}.mlir", "--target=sm_90", "--compile-only", "--json", *flags).stdout)
    assert [kernel["spill_bytes"] for kernel in report["kernels"]] == [0]
    assert report["warnings"] == []


def test_rows_move_in_16_byte_accesses(run):
    ptx = ptx_of(run, "rows/layernorm")
    accesses = re.findall(r"(?:ld|st)\.global\S*", ptx)
    assert set(accesses) == {"ld.global.nc.v4.b32", "st.global.v4.b32"}


def test_main_loops_keep_their_instruction_counts(run):
    script = ROOT / "benchmarks/gpu/counts.py"
    command = [sys.executable, "-B", script, "--tool", run.path, "attention", "product", "rows"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count(": met") == 7
