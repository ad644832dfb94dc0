import os
import re
import resource
import subprocess

import numpy as np
import pytest

SCALE = """nautilus.spec @scale(x: f32[M, N], w: f32[N]) static(N = 8) dynamic(M = 16) {
  y[m, n] = x[m, n] * w[n]
  total[m] = sum[n](y[m, n])
  return y, total
}"""


@pytest.fixture
def scale(write):
    return write(SCALE)


def test_inputs_bind_sizes_and_leave_the_typical_ones(report, target, scale, tmp_path):
    x, w = np.arange(15, dtype=np.float32).reshape(3, 5), np.float32([1, 2, 3, 4, 5])
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "w.npy", w)
    flags = ["--input", "x=x.npy", "--input=w=w.npy", "--output", "y=y.npy", "--size", "M=99", "--no-cache"]
    outcome = report(scale, target, *flags, cwd=tmp_path)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), x * w, strict=True)
    assert [outcome[f"{kind}_sizes"] for kind in ("static", "typical", "run")] == [{"N": 5}, {"M": 99}, {"M": 3}]


def test_json_of_a_compilation(report, target, scale):
    outcome = report(scale, target, "--compile-only")
    assert [outcome[key] for key in ("executed_on", "counters", "measured_seconds")] == [None] * 3
    assert outcome["compile_seconds"] > 0
    assert outcome["kernels"]
    for kernel in outcome["kernels"]:
        assert kernel["name"]
        assert ({"threads", "shared_bytes"} <= kernel.keys()) == (outcome["target"] != "cpu")


def test_only_hardware_is_measured(report, scale):
    assert report(scale, "--bench")["measured_seconds"] > 0
    emulated = report(scale, "--bench", "--target=sm_90", "--emulate")
    assert (emulated["executed_on"], emulated["measured_seconds"]) == ("emulator", None)
    assert emulated["counters"]["global_bytes"] >= 2 * 16 * 8 * 4


def test_native_runs_on_hardware(report, scale):
    assert report(scale, "--target=native", "--verify")["executed_on"] in ("cpu", "gpu")


def test_the_emulator_shrinks_verifies_and_names_both_sizes(run, examples):
    summary = run(examples / "attention.mlir", "--target=sm_90", "--emulate").stdout
    assert "for B=4 S=4096 T=4096" in summary
    assert int(re.search(r"in the emulator, at B=\d+ S=(\d+)", summary)[1]) < 4096
    assert "verified" in summary


def test_static_sizes_too_large_to_emulate_get_a_flag_that_works(run, report, write):
    spec = write("nautilus.spec @f(w: f32[A, B]) static(A = 100000, B = 90000) { y = w[1, 2] return y }")
    message = run(spec, "--target=sm_90", "--emulate", status=1).stderr
    smaller = re.search(r"--size (\S+),", message)[1]
    assert report(spec, "--target=sm_90", "--emulate", "--size", smaller)["results"][0]["verified"]


def test_the_seed_decides_the_inputs_and_they_can_be_saved(run, scale, tmp_path):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        run(scale, f"--seed={seed}", "--save-inputs", tmp_path / name, f"--output=y={tmp_path}/{name}.npy")
    a, b, c = (np.load(tmp_path / name / "x.npy") for name in "abc")
    assert (a == b).all()
    assert (a != c).any()
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), a * np.load(tmp_path / "a/w.npy"))


def test_shapes(report, scale):
    assert report(scale, "--shapes")["shapes"]["total"] == "f32[M] = [16]"


def test_stray_reads_are_counted(report, write, tmp_path):
    spec = write("nautilus.spec @f(x: f32[4], at: i32[N]) { y[n] = x[at[n]] return y }")
    np.save(tmp_path / "at.npy", [0, 4, -1, 3])
    assert report(spec, f"--input=at={tmp_path}/at.npy", "--verify")["stray_reads"] == 2


def test_entry(run, report, write):
    both = write(SCALE + "\n" + SCALE.replace("@scale", "@other"))
    assert "--entry: scale, other" in run(both, status=1).stderr
    assert report(both, "--entry=other")["name"] == "other"


def test_explain_keeps_json_alone(run, report, examples):
    spec = examples / "attention.mlir"
    lines = report(spec, "--compile-only", "--explain")["explanation"]
    assert lines
    assert lines[0] in run(spec, "--compile-only", "--explain").stdout
    assert lines[0] not in run(spec, "--compile-only").stdout


def test_a_failed_verification_gives_the_worst_element(run, report, write, scale, tmp_path):
    wrong = write(SCALE.replace("* w[n]", "* w[n] + where(m == 3 and n == 5, 1, 0)"), "wrong.mlir")
    run(wrong, "--emit=module", "-o", tmp_path / "module")
    flags = [scale, "--module", tmp_path / "module", "--verify"]
    assert "the worst, at [3, 5]" in run(*flags, status=2).stderr
    y = report(*flags, status=2)["results"][0]
    assert (y["verified"], y["mismatches"], y["worst"]["at"]) == (False, 1, [3, 5])
    run(*flags, "--allow-mismatches=1")
    run(*flags, "--tolerance=y=10", status=2)
    run(*flags, "--tolerance=10")


def test_workspace_is_reused(report, write, target):
    def workspace(layers):
        lines = "\n".join(f"x{i + 1}[m, n] = sum[k](x{i}[k, m] * x{i}[n, k])" for i in range(layers))
        spec = write(f"nautilus.spec @chain(x0: f32[512, 512]) {{ {lines} return x{layers} }}")
        return report(spec, target, "--compile-only")["workspace_bytes"]

    assert 0 < workspace(3) == workspace(6)


@pytest.mark.parametrize(
    ("name", "kind", "sign"),
    [
        ("sm_90", "ptx", b".entry"),
        ("sm_90", "cubin", b"\x7fELF"),
        ("sm_90", "llvm", b"define "),
        ("sm_90", "asm", b".entry"),
        ("sm_80", "ptx", b".target sm_80"),
        ("gfx942", "hsaco", b"\x7fELF"),
        ("gfx942", "asm", b"s_endpgm"),
        ("cpu", "llvm", b"define "),
        ("cpu", "asm", b".text"),
        ("cpu", "module", b"NAUTILUS"),
    ],
)
def test_emit(report, scale, tmp_path, name, kind, sign):
    assert report(scale, "--target", name, "--emit", kind, "-o", tmp_path / "out")["executed_on"] is None
    assert sign in (tmp_path / "out").read_bytes()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--verfy", "did you mean '--verify'"),
        ("--size", "needs a value"),
        ("--size N=x", "NAME=VALUE"),
        ("--size N=-1", "NAME=VALUE"),
        ("--size Q=1", "no size 'Q'"),
        ("--run-size N=1", "is static"),
        ("--target tpu", "sm_90"),
        ("--target sm_100", "this version has no target 'sm_100'"),
        ("--emit hsaco", "AMD"),
        ("--precision exact", "no precision 'exact'"),
        ("--emit ptx", "--target"),
        ("--input z=1", "no parameter 'z'"),
        ("--input x=absent.npy", "absent.npy"),
        ("--input x=/dev/zero", "device"),
        ("--output totl=t.npy", "did you mean 'total'"),
        ("--output total=absent/t.npy", "does not exist"),
        ("--output total=y.npy", "one result"),
        ("--output total=/dev/full", "cannot write"),
        ("--schedule absent", "absent"),
        ("--compile-only", "run nothing"),
        ("--size M=1000000000000", "memory"),
        ("--size M=9223372036854775807", "2^48"),
    ],
)
def test_a_mistake_gets_a_message_and_no_file(run, scale, tmp_path, flags, message):
    output = [] if "--emit" in flags else ["--output=y=y.npy"]
    assert message in run(scale, *output, *flags.split(), status=1, cwd=tmp_path).stderr
    assert os.listdir(tmp_path) == ["spec.mlir"]


def test_errors_are_located(run, report, write, scale, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((3, 5)))
    np.save(tmp_path / "w.npy", np.zeros(6))
    message = run(scale, "--input=x=x.npy", "--input=w=w.npy", status=1, cwd=tmp_path).stderr
    assert "spec.mlir:1:1: error: input 'w' has the shape [6], but 'x' makes N = 5" in message
    broken = write(SCALE.replace("w[n]\n", "w[n] +\n+\n"), "broken.mlir")
    assert re.search(r"broken.mlir:\d+:\d+: error", run(broken, status=1).stderr)
    assert report(broken, status=1)["error"]
    assert "absent.mlir" in run("absent.mlir", status=1).stderr


def test_a_result_that_cannot_be_finished_leaves_the_old_files(run, write, scale, tmp_path):
    old = write("old", "total.npy")
    flags = ["--run-size=M=1000", f"--output=total={old}", f"--output=y={tmp_path}/y.npy"]
    run(scale, *flags, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000)))
    assert sorted(os.listdir(tmp_path)) == ["spec.mlir", "total.npy"]
    assert old.read_text() == "old"


@pytest.mark.parametrize("flag", ["--emit=asm", "--json"])
def test_a_closed_pipe_is_no_signal(run, scale, flag):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([run.path, scale, flag], stdout=writer, stderr=writer, check=False)
    os.close(writer)
    assert done.returncode == 1


def test_a_saved_module_says_what_is_wrong(run, write, scale, tmp_path):
    module = tmp_path / "module"
    run(scale, "--emit=module", "-o", module)
    assert "--input x=FILE" in run(module, status=1).stderr
    assert "compiled for 'cpu'" in run(module, "--target=sm_90", status=1).stderr
    assert "call for [16, 8]" in run(scale, "--module", module, "--size=N=9", status=1).stderr
    assert "cut short" in run(write(module.read_bytes()[:-1], "short"), status=1).stderr


def test_the_manual_has_every_flag(run, request):
    manual = (request.config.rootpath / "docs/command-line.md").read_text()
    flags = re.findall(r"^  (-[-\w]+)", run("--help").stdout, re.MULTILINE)
    assert "--target" in flags
    assert [flag for flag in flags if f"`{flag}" not in manual] == []
