"""nautilus-measure times only what gives the baseline's results."""

import subprocess

import pytest


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64", "f8E4M3FN", "f8E5M2", "i32"])
def test_results_are_checked_first(run, tmp_path, element):
    def module(value):
        text = f"nautilus.spec @f(x: f32[4]) {{\n y[i] = {element}(x[i] + {value})\n return y\n}}"
        run("-", "--emit=module", "-o", tmp_path / "module", input=text)
        return (tmp_path / "module").read_bytes()

    def message(verb, content, *numbers):
        return " ".join(map(str, [verb, len(content), *numbers])).encode() + b"\n" + content

    # An element may be off by a tenth of its size and a tenth of the root mean square: 1.6 here.
    baseline = module(8)
    candidates = [baseline, module(7), module(6), module(-8)]
    talk = [message("input", bytes(16)), message("baseline", baseline, 1, 0, 1, 60, 0.1, 0, 0)]
    for order in ["time", "race"]:
        talk += [*(message("module", each) for each in candidates), message(order, b"", 1)]
    left = subprocess.check_output([run.path.with_name("nautilus-measure")], input=b"".join(talk))
    verbs = []
    while left:
        headline, _, left = left.partition(b"\n")
        verbs.append(headline.split()[0].decode())
        left = left[int(headline.split()[1]) :]
    assert verbs == ["ready", *["timed", "wrong" if element == "i32" else "timed", "wrong", "wrong"] * 2]


def test_it_needs_no_llvm(run):
    assert "LLVM" not in subprocess.check_output(["ldd", run.path.with_name("nautilus-measure")], text=True)
