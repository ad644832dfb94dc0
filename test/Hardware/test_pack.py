"""The run on hardware, with the emulator in the GPU's place."""

import json
import subprocess
import sys
import zipfile


def test_a_pack_passes_right_results_and_fails_wrong_ones(run, request, tmp_path):
    pack, report = tmp_path / "pack.pyz", tmp_path / "report.json"
    script = request.config.rootpath / "benchmarks/hardware/pack.py"
    choice = ["--checks=^(edges/nan_stays|rows/add_rmsnorm_quantise)$", "--times=plain M=4096 N=4096", "--schedules=2"]
    subprocess.run([sys.executable, "-B", script, "--tool", run.path, "-o", pack, "--jobs=1", *choice], check=True)

    with zipfile.ZipFile(pack) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    plan = json.loads(files["plan.json"])
    assert len({entry["schedule"] for entry in plan["times"][0]["schedules"]}) == 2
    assert [case["name"] for case in plan["checks"][:2]] == ["edges/nan_stays", "edges/nan_stays as sm_80"]
    good = plan["checks"][0]
    files["spoilt"] = files[good["results"]][:-2] + b"\x00\x70"
    plan["checks"] += [good | {"name": "wrong", "results": "spoilt"}, good | {"name": "broken", "module": "spoilt"}]
    with zipfile.ZipFile(pack, "w") as archive:
        for name, content in (files | {"plan.json": json.dumps(plan)}).items():
            archive.writestr(name, content)

    emulator = run.path.parents[1] / "lib/libNautilusEmulator.so"
    limits = ["--seconds=1200", "--case-seconds=600", "--jobs=1"]
    done = subprocess.run([sys.executable, pack, "--emulator", emulator, "-o", report, *limits], check=False)
    assert done.returncode == 1
    *right, wrong, broken = json.loads(report.read_text())["checks"]
    for case in right:
        assert case["errors"] == []
        assert [each["variant"] for each in case["runs"]] == ["aligned", "general"]
    assert "1 of" in wrong["errors"][0]
    assert "no module" in broken["errors"][0]
