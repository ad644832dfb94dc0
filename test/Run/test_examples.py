"""Every example gives the reference's results at its `// check:` sizes, and keeps the limits that it states."""

import re
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.parametrize("path", sorted(EXAMPLES.rglob("*.mlir")), ids=lambda path: str(path.relative_to(EXAMPLES)))
def test_example(report, target, path):
    def stated(word):
        return re.findall(rf"^// {word}:(.*)$", path.read_text(), re.MULTILINE)

    compiled = report(path, target, "--compile-only")
    runs = []
    for line in stated("check"):
        sizes = dict(re.findall(r"(\w+)=(\d+)", line))
        flags = [f"--{'run-size' if n in compiled['typical_sizes'] else 'size'}={n}={v}" for n, v in sizes.items()]
        runs.append(report(path, target, "--verify", *flags))
        assert all(result["verified"] for result in runs[-1]["results"])
        assert (
            sizes.items() <= {n: str(v) for n, v in (runs[-1]["static_sizes"] | runs[-1]["run_sizes"]).items()}.items()
        )
    assert runs

    assert not any(kernel.get("spill_bytes") for kernel in compiled["kernels"])
    assert compiled["warnings"] == []
    for most in stated("kernels"):
        assert len(compiled["kernels"]) <= int(most)
    for most in stated("workspace"):
        assert compiled["workspace_bytes"] <= int(most) << 20
    if stated("tensor-cores") and runs[0]["executed_on"] == "emulator":
        assert runs[0]["counters"]["tensor_core_flops"] > 2 * runs[0]["counters"]["scalar_flops"]
