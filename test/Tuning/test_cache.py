import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
def test_the_cache_gives_what_the_compiler_gave(report, tmp_path, target):
    first, second = (report("--target", target, "--emit=module", "-o", tmp_path / name) for name in "ab")
    assert (first["cached"], second["cached"]) == (False, True)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert first["predicted_seconds"] == second["predicted_seconds"] > 0


def test_whatever_changes_the_code_misses(report, spec, tmp_path):
    report("--compile-only")
    (tmp_path / "plan").write_text("#schedule.plan<version = 1>")
    for flag in ["--size=M=65", "--size=K=8", "--precision=fast", "--target=neon", f"--schedule={tmp_path}/plan"]:
        assert not report("--compile-only", flag)["cached"], flag
    assert not report("--verify", "--layout=strided")["cached"]
    assert report("--verify", "--run-size=M=3", "--threads=3")["cached"]
    spec.write_text(spec.read_text().replace("a[m, k] *", "a[m, k] +"))
    assert not report("--verify")["cached"]


def test_another_build_of_the_compiler_misses(run, report, spec, tmp_path):
    report("--compile-only")
    other = type(run)("nautilus-run")
    other.path = shutil.copy(run.path, tmp_path)
    program = bytearray(run.path.read_bytes())
    # The note of the build's identity: its type, its owner, and then the hash.
    if (note := program.find(b"\x03\0\0\0GNU\0", 0, 4096)) >= 0:
        program[note + 8] ^= 1
    (tmp_path / "nautilus-run").write_bytes(program)
    assert "compiled in" in other(spec, "--compile-only").stdout


def test_no_cache_neither_reads_nor_writes(report, cache):
    report("--compile-only", "--no-cache")
    assert not cache.exists()
    report("--compile-only")
    assert not report("--compile-only", "--no-cache")["cached"]


def test_looking_inside_compiles_again(run, report, spec):
    assert report("--compile-only", "--explain")["explanation"] == report("--compile-only", "--explain")["explanation"]
    assert "define" in run(spec, "--emit=llvm").stdout


def test_a_folder_that_cannot_be_made_costs_nothing(report, spec):
    assert report("--verify", "--cache-dir", spec / "below a file")["warnings"] == []


def test_writers_may_race(report, tool, cache):
    with ThreadPoolExecutor(4) as pool:
        assert all(outcome["results"][0]["verified"] for outcome in pool.map(report, ["--verify"] * 4))
    assert len(list(cache.glob("kernels/*/*"))) == 1
    assert report("--verify")["cached"]
    assert "holds 0 entries" in tool("prune", "--mebibytes=0").stdout
