import subprocess
import sys

import pytest
from places import BUILD

# Where the build lays out the Python package.
sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps every test away from the user's kernel cache and tuning records."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAUTILUS_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


class Tool:
    """Calls one of the built programs and holds it to an exit status."""

    def __init__(self, name):
        self.path = BUILD / "bin" / name

    def __call__(self, *arguments, status=0, **options):
        command = [self.path, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, check=False, timeout=900, **options)
        assert done.returncode == status, f"{command}\n{done.stdout[-2000:]}\n{done.stderr[-4000:]}"
        return done


@pytest.fixture(scope="session")
def run():
    return Tool("nautilus-run")


@pytest.fixture(scope="session")
def opt():
    return Tool("nautilus-opt")
