"""--tune and the records. Nothing here depends on a real time, or on which schedule wins."""

import json
import os
import pty
import resource
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest


def statuses(outcome):
    return [trial["status"] for trial in outcome["tuning"]["trials"]]


def test_a_search_on_this_cpu_stores_a_right_winner(report):
    outcome = report("--tune=6", "--verify")
    assert statuses(outcome) == ["timed"] * 6
    assert outcome["tuning"]["outcome"] == "measured"
    assert outcome["tuning"]["seconds"] <= outcome["tuning"]["default_seconds"]
    assert outcome["results"][0]["verified"]
    assert report("--verify", "--threads=3")["tuned"]
    for other in ["--no-records", "--size=M=65", "--precision=strict", "--variant=general"]:
        assert not report("--compile-only", other)["tuned"]


def test_later_runs_take_the_winner(run, spec, injected):
    winner = run(spec, "--tune=4", "--tune-worker", injected(), "--emit=schedule").stdout
    assert run(spec, "--emit=schedule", "--no-cache").stdout == winner


def test_a_bad_candidate_costs_only_itself(report, injected):
    outcome = report("--tune=6", "--compile-only", "--tune-worker", injected("2=crash", "3=wrong"))
    assert statuses(outcome) == ["timed", "crashed", "wrong", "timed", "timed", "timed"]


def test_a_candidate_that_hangs_is_given_up(report, injected):
    outcome = report("--tune=3", "--compile-only", "--tune-patience=10", "--tune-worker", injected("2=hang"))
    assert statuses(outcome)[1] == "hung"
    assert len(statuses(outcome)) == 3


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
def test_an_interrupted_search_resumes(run, report, spec, injected, tmp_path, name):
    flags = ["--tune=6", "--tune-batch=1", "--compile-only", "--tune-worker", injected(f"4={name}")]
    # A shell starts its background jobs with SIGINT ignored.
    hears = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    run(spec, *flags, status=-signal.Signals[name], **hears)
    outcome = report(*flags)
    assert len(statuses(outcome)) == 6
    assert outcome["tuning"]["resumed"] == 3
    assert len((tmp_path / "log").read_text()) == 7


def test_near_sizes_warm_a_search(report, injected):
    flags = ["--tune=4", "--compile-only", "--tune-worker", injected()]
    assert report(*flags)["tuning"]["warmed_by"] == []
    assert report(*flags, "--size=M=80")["tuning"]["warmed_by"] == ["K=40,M=64,N=48"]


def test_without_its_gpu_a_search_predicts(run, spec, report):
    flags = ["--target=sm_90", "--emulate", "--tune=2"]
    outcome = report(*flags, "--verify")
    assert (outcome["tuning"]["outcome"], outcome["tuning"]["trials"]) == ("predicted", [])
    assert outcome["measured_seconds"] is None
    assert outcome["predicted_seconds"] > 0
    summary = run(spec, *flags, "--compile-only").stdout
    assert "predicted" in summary
    assert "measured" not in summary


def test_a_gpus_search_measures_through_a_worker(report, injected):
    outcome = report("--target=sm_90", "--tune=5", "--compile-only", "--tune-worker", injected())
    assert statuses(outcome) == ["timed"] * 5
    assert outcome["tuning"]["machine"] == "an injected clock"


def test_a_terminal_gets_a_progress_bar(run, spec, injected):
    flags = [spec, "--tune=2", "--compile-only", "--no-records", "--tune-worker", injected()]
    assert run(*flags).stderr == ""
    ours, theirs = pty.openpty()
    subprocess.run([run.path, *flags], stdout=subprocess.DEVNULL, stderr=theirs, check=True)
    os.write(theirs, b"end")
    seen = b""
    while not seen.endswith(b"end"):
        seen += os.read(ours, 4096)
    assert b"#] 2 measured" in seen


def test_searches_share_one_file(report, tool, injected):
    def search(rows):
        return report("--tune=4", "--compile-only", f"--size=M={rows}", "--tune-worker", injected())

    with ThreadPoolExecutor(3) as pool:
        assert [outcome["warnings"] for outcome in pool.map(search, [32, 64, 96])] == [[], [], []]
    assert tool("records").stdout.count("4 trials") == 3


def test_a_full_disk_loses_only_the_records(report, tool, cache, injected):
    flags = ["--tune=2", "--verify", "--tune-worker", injected()]
    report(*flags)
    before = tool("records").stdout
    full = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (256, 256))}
    outcome = report(*flags, "--size=M=80", **full)
    assert outcome["results"][0]["verified"]
    assert "is not kept" in outcome["warnings"][0]
    assert tool("records").stdout == before
    assert len(list(cache.glob("kernels/*/*"))) == 1


def test_records_are_exported_merged_and_pruned(report, tool, tmp_path, injected):
    report("--tune=2", "--compile-only", "--tune-worker", injected())
    tool("export", tmp_path / "shared")
    tool("prune", "--days=0")
    assert not report("--compile-only")["tuned"]
    assert report("--compile-only", "--records", tmp_path / "shared")["tuned"]
    tool("merge", tmp_path / "shared")
    assert report("--compile-only")["tuned"]


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ("PRAGMA user_version = 2", "have version 2"),
        ("PRAGMA application_id = 7", "not of tuning records"),
        ("UPDATE winners SET schedule = 'nonsense'", "is ignored"),
        ("""UPDATE winners SET schedule = replace(schedule, 'kernel = "c"', 'kernel = "gone"')""", "tune again"),
    ],
)
def test_unusable_records_only_warn(report, cache, injected, change, warning):
    report("--tune=1", "--compile-only", "--tune-worker", injected())
    with sqlite3.connect(cache / "records.sqlite") as database:
        database.execute(change)
    outcome = report("--verify")
    assert outcome["results"][0]["verified"]
    assert not outcome["tuned"]
    assert warning in outcome["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--tune=2", "--schedule=x"], "does not go with"),
        (["--predict"], "go with --tune"),
        (["--tune=2", "--tune-worker=false"], "could not run the default schedule"),
        (["--tune=2", "--cost-model", __file__], "no cost model"),
    ],
)
def test_mistakes_are_named(run, spec, flags, message):
    assert message in run(spec, *flags, status=1).stderr


def test_a_model_is_trained_from_a_pool_and_used(tool, report, spec, tmp_path, injected):
    pools, model = tmp_path / "pools", tmp_path / "model"
    collect = ["collect", spec, "--count=6", "--within=100", "--worker", injected()]
    pools.write_text(tool(*collect, "--family=a").stdout + tool(*collect, "--family=b", "--size=M=80").stdout)
    assert "12 times of 2 problems: measured on an injected clock" in tool("train", pools, "--output", model).stderr
    assert report("--tune=1", "--predict", "--compile-only", "--cost-model", model)["tuned"]
    for line in tool("replay", pools, "--seeds=1").stdout.splitlines():
        replay = json.loads(line)
        assert sorted(replay["learned_searches"][0]) == sorted(replay["seconds"])


def test_pools_of_version_1_are_read(tool, request):
    assert len(tool("features", request.path.parent / "data/pools-1.jsonl").stdout.splitlines()) == 1 + 2


def test_listed_schedules_become_labels_by_way_of_a_hardware_report(tool, request, tmp_path):
    root = request.config.rootpath
    listed = json.loads(tool("list", root / "examples/matmul/plain.mlir", "--target=sm_90", "--count=3").stdout)
    assert len({entry["schedule"] for entry in listed}) == 3
    timed = [entry | {"measured_seconds": 1.0, "agrees": n > 0} for n, entry in enumerate(listed)]
    case = {"name": "product", "example": "matmul/plain", "sizes": {}, "schedules": timed}
    (tmp_path / "report").write_text(json.dumps({"times": [case, {"name": "broken", "error": "why"}]}))
    importer = [sys.executable, "-B", root / "benchmarks/tuning/import_hardware.py", tmp_path / "report"]
    subprocess.run([*importer, "--provenance=made up", "--output", tmp_path / "labels.gz"], check=True)
    pools = subprocess.check_output(["gzip", "-dc", tmp_path / "labels.gz"], text=True)
    assert len(json.loads(tool("calibrate", "-", input=pools).stdout)["times"]) == 2
