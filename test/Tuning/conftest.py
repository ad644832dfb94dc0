import json
import shlex
import sys
from pathlib import Path

import pytest

SPEC = """nautilus.spec @f(a: f32[M, K], b: f32[K, N]) static(N = 48, K = 40) dynamic(M = 64) {
  c[m, n] = sum[k](a[m, k] * b[k, n])
  return c
}
"""


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NAUTILUS_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "f.mlir").write_text(SPEC)
    return tmp_path / "f.mlir"


@pytest.fixture
def tool(run):
    return type(run)("nautilus-tune")


@pytest.fixture
def report(run, spec):
    return lambda *flags, **options: json.loads(run(spec, "--json", *flags, **options).stdout)


@pytest.fixture
def injected(tmp_path):
    """The command of a worker with an injected clock, and these events."""
    script = Path(__file__).with_name("worker.py")
    return lambda *events: shlex.join([sys.executable, "-S", str(script), str(tmp_path / "log"), *events])
