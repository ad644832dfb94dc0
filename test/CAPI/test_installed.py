"""The installed tree and the packages, used from outside the checkout."""

import math
import os
import shutil
import subprocess
import sys

import pytest
from places import BUILD, ROOT

full = pytest.mark.skipif(os.environ.get("NAUTILUS_FULL") != "1", reason="for scripts/test --full")
WEIGHT = math.e / (math.e + 1)


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}\n{done.stderr[-3000:]}"
    return done.stdout


def use_tree(prefix, folder):
    attention = prefix / "share/nautilus/examples/attention.mlir"
    small = ["--run-size=B=1", "--size=H=1", "--run-size=S=130", "--run-size=T=200", "--verify"]
    for target in ["cpu", "sm_90"]:
        call(prefix / "bin/nautilus-run", attention, "--target", target, *small, cwd=folder)

    call(
        "cmake",
        "-S",
        attention.with_name("embed"),
        "-B",
        folder / "embed",
        f"-DCMAKE_PREFIX_PATH={prefix}",
        "-DCMAKE_C_COMPILER=gcc",
    )
    call("cmake", "--build", folder / "embed")
    call("embed/compile", cwd=folder)
    assert [float(each) for each in call("embed/launch", cwd=folder).split()] == pytest.approx(
        [WEIGHT, 1 - WEIGHT, 1, 0], abs=1e-4
    )
    libraries = call("ldd", folder / "embed/launch")
    assert str(prefix) in libraries
    assert not any(name in libraries for name in ["LLVM", "MLIR", "python", "libnautilus.so"])


def test_a_project_builds_against_the_installed_tree(tmp_path):
    call("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    use_tree((tmp_path / "first").rename(tmp_path / "moved"), tmp_path)


@pytest.mark.parametrize("library", ["libnautilus.so", "libnautilus_runtime.so"])
def test_a_library_exports_the_c_api_alone(library):
    names = call("nm", "-D", "--defined-only", "--format=just-symbols", BUILD / "lib" / library).split()
    assert "nautilusCallLaunch" in names
    assert all(name.startswith("nautilus") for name in names)


@full
def test_the_debian_package(tmp_path):
    call("cpack", "-G", "DEB", "-B", tmp_path, cwd=BUILD)
    (package,) = tmp_path.glob("*.deb")
    for needed in call("dpkg-deb", "--field", package, "Depends").strip().split(", "):
        assert call("dpkg-query", "-W", "-f", "${db:Status-Status}", needed) == "installed"
    call("dpkg-deb", "--extract", package, tmp_path / "root")
    use_tree(tmp_path / "root/usr", tmp_path)


WITH_NUMPY = """
import nautilus, numpy as np, pathlib, sys
assert pathlib.Path(nautilus.__file__).is_relative_to(sys.prefix)
q, k, v = np.random.default_rng(0).standard_normal((3, 1, 2, 130, 64)).astype("f2")
p = np.exp(q.astype("f8") @ k.swapaxes(2, 3) / 8)
for options in [{}, {"target": "sm_90", "emulate": True}, {"target": "gfx942", "emulate": True}]:
    got = nautilus.compile(pathlib.Path("attention.mlir"), **options)(q, k, v)
    np.testing.assert_allclose(got, p / p.sum(-1, keepdims=True) @ v, atol=3e-3)
assert "libLLVM" not in open("/proc/self/maps").read()
"""

WITH_TORCH = """
import torch, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def fill(x, VALUE: tl.constexpr):
    tl.store(x, VALUE)

def use_triton(value):
    source = triton.compiler.ASTSource(fill, {"x": "*i32", "VALUE": "constexpr"}, {"VALUE": value})
    assert ".entry fill" in triton.compile(source, GPUTarget("cuda", 90, 32)).asm["ptx"]

use_triton(1)
q = torch.randn(1, 2, 130, 64)
attend = torch.nn.functional.scaled_dot_product_attention
torch.testing.assert_close(torch.compile(attend, backend="nautilus")(q, q, q), attend(q, q, q), rtol=1e-4, atol=1e-5)
use_triton(2)
import nautilus, sys
assert nautilus.__file__.startswith(sys.prefix)
"""


@full
def test_pip_builds_a_wheel_from_git(tmp_path):
    """From a repository of the working tree, so that changes which are not committed count."""
    source, python = tmp_path / "source", tmp_path / "venv/bin/python"
    for name in call("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    for arguments in [
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "All"],
    ]:
        call("git", *arguments, cwd=source)
    shutil.copy(ROOT / "examples/attention.mlir", tmp_path)
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    call(python, "-m", "pip", "install", f"git+file://{source}")
    call(python, "-c", WITH_NUMPY, cwd=tmp_path)

    call(python, "-m", "pip", "wheel", "--no-deps", "-w", tmp_path, source)
    call(python, "-m", "pip", "install", "--force-reinstall", "--no-deps", *tmp_path.glob("*.whl"))
    shutil.rmtree(source)
    # PyTorch and Triton come from the tests' own environment.
    (site,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (site / "peers.pth").write_text(next(path for path in sys.path if path.endswith("site-packages")))
    (tmp_path / "with_torch.py").write_text(WITH_TORCH)
    call(python, "with_torch.py", cwd=tmp_path, env=os.environ | {"TRITON_CACHE_DIR": str(tmp_path / "triton")})
