"""Any order that the compiler accepts gives the right answer in the emulator, and no note from ptxas."""

import itertools
import json
import os
import random
import subprocess
from pathlib import Path

import pytest

SPECS = Path(__file__).parent / "specs"
FULL = os.environ.get("NAUTILUS_FULL") == "1"
KERNELS = {
    "two": ("o", "i = 128, j = 64, c = 64, d = 64", "S=520,T=400"),
    "three": ("o", "i = 128, j = 64, c = 64, d = 64, e = 32", "S=520,T=400"),
    "siblings": ("y", "i = 128, j = 64, n = 128", "S=130,T=328"),
}
USUAL = "before.j@1 product.d product.j@1 wait.d after.d wait.j@1 pack.j"


@pytest.fixture
def flags(tmp_path):
    """The arguments that verify a spec under an order; with none, the compiler chooses."""

    def make(spec, order=None, slots=3, loop="j", overlap="true"):
        kernel, tiles, sizes = KERNELS[spec]
        orders = f", orders = {{{loop} = {json.dumps(order.split())}}}" if order else ""
        path = tmp_path / "schedule.mlir"
        path.write_text(
            f'#schedule.plan<version = 1, tilings = [#schedule.tiling<kernel = "{kernel}", tiles = {{{tiles}}}>],'
            f' roles = [#schedule.roles<kernel = "{kernel}", warps = 8, producer = true, slots = {slots},'
            f" overlap = {overlap}, stagger = true, persistent = true{orders}>]>"
        )
        return [SPECS / f"{spec}.mlir", "--target", "sm_90", "--schedule", path, "--run-size", sizes, "--emulate"]

    return make


def check(done):
    report = json.loads(done.stdout)
    assert report["variant"] == "aligned"
    assert all(result["verified"] for result in report["results"])
    assert [warning for warning in report["warnings"] if "is predicted to need" not in warning] == [], Path(
        done.args[done.args.index("--schedule") + 1]
    ).read_text()
    return report


def spell(places):
    return " ".join(f"{name}@{stage}" if stage else name for name, stage in places)


def orders_of_two():
    """Every legal order of the loop, by rules written out anew."""
    names = ["product.d", "wait.d", "after.d", "before.j", "pack.j", "product.j", "wait.j"]
    # The first comes before the second of so many trips later.
    needs = [("product.d", "wait.d", 0), ("wait.d", "after.d", 0), ("after.d", "before.j", 0),
             ("after.d", "pack.j", 0), ("before.j", "product.j", 0), ("pack.j", "product.j", 0),
             ("product.j", "wait.j", 0), ("wait.j", "before.j", 1), ("wait.j", "pack.j", 1),
             ("after.d", "product.d", 1), ("pack.j", "after.d", 1)]  # fmt: skip
    for after, before, pack, second in itertools.product(range(3), repeat=4):
        stage = dict(zip(names, [0, 0, after, before, pack, second, second], strict=True))
        if any(stage[b] + trips < stage[a] for a, b, trips in needs):
            continue
        for order in itertools.permutations(names):
            at = order.index
            if all((stage[a], at(a)) < (stage[b] + trips, at(b)) for a, b, trips in needs) and not any(
                at(f"product.{axis}") < at(writer) < at(f"wait.{axis}")
                for axis in "dj"
                for writer in ("before.j", "pack.j")
            ):
                yield spell((name, stage[name]) for name in order)


ORDERS_OF_TWO = list(orders_of_two())


@pytest.mark.parametrize("order", ORDERS_OF_TWO if FULL else random.Random(0).sample(ORDERS_OF_TWO, 6))
def test_legal_orders_of_two_products(run, flags, order):
    check(run(*flags("two", order), "--verify", "--json"))


@pytest.mark.parametrize("spec", ["three", "siblings"])
def test_a_random_walk_among_the_accepted_orders(run, flags, spec):
    schedule = run(*flags(spec), "--emit", "schedule").stdout
    first = json.loads(schedule.split("orders = {j = ")[1].split("}")[0])
    places = [(name, int(stage or 0)) for name, _, stage in (entry.partition("@") for entry in first)]
    rng, seen, accepted = random.Random(1), set(), 0
    for _ in range(600 if FULL else 40):
        moved = list(places)
        name, stage = moved.pop(rng.randrange(len(moved)))
        moved.insert(rng.randint(0, len(moved)), (name, max(0, stage + rng.choice([-1, 0, 0, 0, 1]))))
        if (order := spell(moved)) in seen or (accepted == 4 and not FULL):
            continue
        seen.add(order)
        command = [run.path, *flags(spec, order, slots=4), "--verify", "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 1 and "illegal schedule" in done.stderr:
            continue
        assert done.returncode == 0, f"{order}\n{done.stderr}"
        check(done)
        places, accepted = moved, accepted + 1
    assert accepted >= 4


def test_a_late_wait_for_a_finished_product(run, flags):
    order = "product.j@1 product.d product.e wait.d after.d wait.e after.e wait.j@1 after.e.2 pack.j"
    check(run(*flags("three", order, slots=4), "--verify", "--json"))


def test_the_usual_order_expands_as_on_paper(run, flags):
    text = run(*flags("two", USUAL), "--compile-only", "--print-after", "nautilus-pipeline-loops").stderr
    steady = text.split("simt.role consumer")[1].split("scf.for")[1].split("scf.yield")[0]
    marks = ["get : !k", "get : !v", "take_turn", "pass_turn", "simt.product", "pending 0", "pending 1",
             "simt.release", "simt.partial sum", "simt.pack"]  # fmt: skip
    assert [mark for line in steady.splitlines() for mark in marks if mark in line] == [
        "get : !k", "take_turn", "simt.product", "get : !v", "simt.product", "pass_turn", "pending 1",
        "simt.release", "simt.partial sum", "pending 0", "simt.release", "simt.pack",
    ]  # fmt: skip


def test_one_slot_gets_an_order_that_it_can_serve(run, flags):
    for spec in ("two", "siblings"):
        check(run(*flags(spec, slots=1), "--verify", "--json", "--interleavings", 2))


def test_the_solver_proves_its_answer(run, flags):
    report = check(run(*flags("two"), "--solve", 600, "--verify", "--json", "--explain"))
    assert any(line.startswith("solver:") and "none is shorter" in line for line in report["explanation"])


def test_the_solver_says_when_its_time_ran_out(run, flags):
    assert "Z3 ran out of time" in run(*flags("two"), "--solve", 1e-9, "--compile-only").stderr


@pytest.mark.parametrize(
    ("spec", "order", "options", "message"),
    [
        ("two", USUAL.replace("pack.j", "pock.j"), {}, "it has no node 'pock.j' (its nodes are product.d,"),
        ("two", USUAL.replace(" pack.j", ""), {}, "'pack.j' is left out"),
        ("two", USUAL + " pack.j", {}, "'pack.j' is listed twice"),
        ("two", USUAL + "@3", {}, "the stage in 'pack.j@3' is not from 0 to 2"),
        ("two", USUAL, {"loop": "x"}, "no loop of products over x"),
        ("two", USUAL.replace("wait.d after.d", "after.d wait.d"), {}, "'after.d' comes before 'wait.d'"),
        ("two", USUAL.replace("wait.j@1 pack.j", "pack.j wait.j@1"), {}, "'pack.j' overwrites what 'wait.j' still"),
        ("two", USUAL.replace("before.j@1 product.d", "product.d before.j@1"), {}, "while 'product.d' runs"),
        ("two", "wait.j@1 product.d wait.d after.d before.j pack.j product.j", {}, "left running into the next"),
        ("siblings", "product.j product.j.2 wait.j@1 wait.j.2@1", {"slots": 1}, "the rings have too few slots"),
        ("siblings", "product.j product.j.2 wait.j wait.j.2@1", {}, "needs every wait in stage 1"),
    ],
)
def test_an_illegal_order_is_refused_with_its_reason(run, flags, spec, order, options, message):
    error = run(*flags(spec, order, **options), "--compile-only", status=1).stderr
    assert message in error
    assert "remove 'orders'" in error


def test_without_overlap_a_stored_order_is_ignored(run, flags):
    assert "pipeline:" not in run(*flags("two", "stale", overlap="false"), "--compile-only", "--explain").stdout
