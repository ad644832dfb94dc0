import re
from pathlib import Path

import pytest

SMALL = ["--run-size=M=70,N=50,K=90", "--verify"]


@pytest.fixture
def product(examples):
    return examples / "matmul/plain_f32.mlir"


@pytest.mark.parametrize("example", ["attention", "rows/total", "matmul/plain"])
def test_an_emitted_schedule_gives_the_same_code(run, target, examples, write, example):
    spec = examples / f"{example}.mlir"
    schedule = write(run(spec, target, "--emit=schedule").stdout, "schedule")
    assert run(spec, target, "--schedule", schedule, "--emit=asm").stdout == run(spec, target, "--emit=asm").stdout


def test_a_schedule_of_version_1_is_obeyed(run, product):
    stored = Path(__file__).with_name("version-1.schedule")
    assert re.search(r"k = 16, m = 8, n = 32", run(product, "--schedule", stored, "--emit=schedule").stdout)
    run(product, "--schedule", stored, *SMALL)


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("version = 1", "version = 7", "has version 7"),
        ("#schedule.plan", "plan", "no schedule"),
        ('kernel = "\\w+"', 'kernel = "gone"', "stale"),
        ("tiles = {", "tiles = {nothing = 4, ", "nothing"),
        ("m = \\d+", "m = 0", "from 1"),
        ("m = \\d+", "m = 1.5", "integer"),
        ("m = \\d+", "m = 1000000000", "error"),
        ("tilings = \\[", "tilings = [3, ", "is no #schedule.tiling"),
        ("tilings", "tilngs", "schedule:\\d+:\\d+: error"),
        ("tilings = \\[", "tilings = " + "[" * 9999, "no schedule"),
    ],
    ids=range(10),
)
def test_a_bad_schedule_says_why(run, target, product, write, old, new, why):
    text, edits = re.subn(old, new, run(product, target, "--emit=schedule").stdout)
    assert edits
    assert re.search(why, run(product, target, "--schedule", write(text, "schedule"), *SMALL, status=1).stderr)
