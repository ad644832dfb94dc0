"""A search on a real Ray cluster. Ray is among the packages of the full run alone."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest


@pytest.fixture
def proxy(request):
    return [sys.executable, str(request.config.rootpath / "tools/nautilus-ray/nautilus_ray.py")]


def test_without_ray_the_search_says_so(run, spec, proxy):
    # -S hides every installed package.
    worker = shlex.join([proxy[0], "-S", proxy[1]])
    assert "pip install ray" in run(spec, "--tune=2", "--tune-worker", worker, status=1).stderr


def isolation():
    """A network of its own, where the system allows one."""
    command = ["unshare", "--map-root-user", "--net"]
    allowed = shutil.which("unshare") and subprocess.call([*command, "true"], stderr=subprocess.DEVNULL) == 0
    return command if allowed else []


if os.environ.get("NAUTILUS_FULL") == "1":

    def test_a_search_outlives_a_killed_worker(run, spec, proxy, injected, tmp_path, request):
        # In the first search, the third candidate kills its Ray worker and the sixth crashes.
        program = tmp_path / "program"
        program.write_text(f"#!/bin/sh\nexec {injected('3=SIGKILL', '6=crash')}\n")
        program.chmod(0o755)

        def search(measurer):
            worker = shlex.join([*proxy, "--program", str(measurer)])
            flags = ["--tune=8", "--threads=1", "--tune-patience=300", "--no-records", "--verify", "--json"]
            return shlex.join(map(str, [run.path, spec, *flags, "--tune-worker", worker]))

        both = f"{search(program)} > killed && {search(run.path.with_name('nautilus-measure'))} > real"
        cluster = [*isolation(), sys.executable, request.path.with_name("on_cluster.py")]
        subprocess.run([*cluster, "sh", "-c", both], cwd=tmp_path, check=True, timeout=900)
        killed, real = (json.loads((tmp_path / name).read_text()) for name in ("killed", "real"))
        # The killed actor's candidate was tried again, and only the one that crashed is lost.
        assert len((tmp_path / "log").read_text()) == 9
        assert sorted(trial["status"] for trial in killed["tuning"]["trials"]) == ["crashed"] + ["timed"] * 7
        assert [trial["status"] for trial in real["tuning"]["trials"]] == ["timed"] * 8
        assert real["results"][0]["verified"]
