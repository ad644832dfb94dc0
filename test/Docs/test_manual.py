"""The manual's examples run, its links lead somewhere, and its reference is the code's."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from places import BUILD, ROOT
from safetensors.numpy import save_file

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = {"PATH": f"{BUILD / 'bin'}:{os.environ['PATH']}", "PYTHONPATH": str(BUILD / "python")}


def blocks(language, keep=lambda text: True):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        )
        if keep(text)
    ]


@pytest.fixture
def call(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")

    def run(*command):
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | ENVIRONMENT, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]

    return run


@pytest.mark.parametrize("text", blocks("mlir", lambda text: "nautilus.spec" in text))
def test_spec(call, tmp_path, text):
    (tmp_path / "spec.mlir").write_text(text)
    call("nautilus-run", "spec.mlir", "--verify")


@pytest.mark.parametrize("text", blocks("python"))
def test_python(call, text):
    call(sys.executable, "-B", "-c", text)


@pytest.mark.parametrize("text", blocks("c"))
def test_c(call, tmp_path, text):
    (tmp_path / "main.c").write_text(text)
    libraries = BUILD / "lib"
    call(
        "gcc",
        "-Wall",
        "-Werror",
        f"-I{ROOT / 'include'}",
        "main.c",
        f"-L{libraries}",
        f"-Wl,-rpath,{libraries}",
        "-lnautilus",
    )
    call("./a.out")


def commands(text):
    """The uses of the programs, less those with a placeholder such as SPEC."""
    lines = text.replace("\\\n", "").replace("scripts/run ", "nautilus-run ").splitlines()
    return [line for line in lines if line.startswith("nautilus-") and " SPEC " not in line]


@pytest.mark.parametrize("text", blocks("sh", commands))
def test_commands(call, tmp_path, text):
    np.save(tmp_path / "x.npy", np.ones((3, 100), "f4"))
    save_file({name: np.ones((1, 16, 8, 128), "f2") for name in "qkv"}, tmp_path / "qkv.safetensors")
    for command in commands(text):
        call("bash", "-c", command.replace("--tune 32", "--tune 2"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "x", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([\w-]+))?\)", prose):
        linked = page.parent / path if path else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_reference_is_current(call, tmp_path):
    call(sys.executable, ROOT / "scripts/write_reference.py", "--build", BUILD, "--output", "reference")
    call("diff", "-ru", ROOT / "docs/reference", "reference")
