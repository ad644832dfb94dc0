"""nautilus-opt's passes are nautilus-run's, and keep nothing outside the IR."""

import pytest


@pytest.mark.parametrize(
    ("example", "general"),
    [
        ("attention", False),
        ("attention/causal_gqa", False),
        ("matmul/plain", False),
        ("matmul/linear_gelu", True),
        ("rows/total", False),
    ],
)
def test_the_same_final_ir(run, opt, target, examples, example, general):
    spec = examples / f"{example}.mlir"
    final = run(spec, target, "--emit=mlir", *["--variant=general"] * general).stdout.strip()
    assert "llvm.func" in final

    options = f"{target.removeprefix('--')} aligned={str(not general).lower()}"
    assert opt(spec, f"--nautilus-pipeline={options}").stdout.strip() == final

    first, *rest = run("--list-passes", target).stdout.split()
    text = opt(spec, f"--{first}={options}").stdout
    for name in rest:
        text = opt(f"--{name}", input=text).stdout
    assert text.strip() == final


def test_the_options_mean_the_same(run, opt, target, examples, tmp_path):
    spec, schedule = examples / "rows/softmax.mlir", tmp_path / "schedule"
    run(spec, target, "--size=N=96,M=5", "--emit=schedule", "-o", schedule)
    final = run(spec, target, "--size=N=96,M=900", "--precision=strict", "--schedule", schedule, "--emit=mlir").stdout
    options = f"{target.removeprefix('--')} sizes=N=96,M=900 precision=strict schedule={schedule}"
    assert opt(spec, f"--nautilus-pipeline={options}").stdout.strip() == final.strip()


def test_print_after(run, examples):
    spec = examples / "rows/softmax.mlir"
    passes = run("--list-passes").stdout.split()
    printed = run(spec, "--compile-only", "--print-after=all").stderr
    assert [line.removeprefix("// After ") for line in printed.splitlines() if line.startswith("// After")] == passes
    assert "did you mean 'nautilus-prepare'" in run(spec, "--print-after=nautilus-prepar", status=1).stderr
