import json

import pytest


@pytest.fixture(params=["cpu", "sm_80", "sm_90", "sm_120", "gfx942"])
def target(request):
    return f"--target={request.param}"


@pytest.fixture
def report(run):
    return lambda *arguments, **options: json.loads(run(*arguments, "--json", **options).stdout)


@pytest.fixture
def write(tmp_path):
    """Writes a spec, or any text or bytes, and gives its path."""

    def write_file(content, name="spec.mlir"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def examples(request):
    return request.config.rootpath / "examples"
