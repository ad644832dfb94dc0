import os
from pathlib import Path

import pytest
from case import Sort
from generator import generate
from harness import Runner, commented
from shrink import shrink

TARGETS = ["cpu", "sm_80", "sm_90", "sm_120", "gfx942"]
CASES = sorted((Path(__file__).parent / "cases").glob("*.mlir"))
COUNT = 100 if os.environ.get("NAUTILUS_FULL") == "1" else 30


@pytest.mark.parametrize("target", TARGETS)
def test_random_specs_and_schedules(target):
    runner = Runner(target)
    for seed in range(TARGETS.index(target), COUNT * len(TARGETS), len(TARGETS)):
        case = generate(seed)
        outcome = runner.run(case)
        if outcome.is_fault():
            smallest = runner.smallest(case, outcome, most_trials=60)
            pytest.fail(f"seed {seed}, exit status {smallest.status}\n{smallest.text}\n{smallest.message}")
    assert runner.schedules["accepted"] > runner.schedules["refused"]


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case_that_once_failed(path):
    text = path.read_text()
    for target in commented(text, "target") or TARGETS:
        outcome = Runner(target).verify(text)
        assert outcome.status == 0, f"{target}: {outcome.message}"


def test_a_mismatch_is_noticed():
    """No kernel's exponential is the reference's to the last bit."""
    spec = "nautilus.spec @case(x: f32[64]) { y[i] = exp(x[i]) return y }"
    assert Runner("cpu").verify(spec).status == 0
    assert Runner("cpu").verify(f"// flags: --tolerance=0\n{spec}").status == 2


def test_shrinking_keeps_only_what_fails():
    def has_argmax(case):
        return "argmax" in str(case)

    case = max(filter(has_argmax, map(generate, range(600))), key=lambda case: len(str(case)))
    definitions, _, _ = shrink(case, has_argmax, most_trials=2000).used()
    assert len(definitions) == 1
    assert str(definitions[0].value).startswith("argmax") or definitions[0].value.sort is Sort.FIXED
    assert len(str(definitions[0].value)) < 100 < len(str(case)) / 10
