"""What every peer offers, and where its compiled form is kept."""

import contextlib
import fcntl
import hashlib
import shutil
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from Emulator.driver import BUILD


@dataclass(frozen=True)
class Peer:
    """Another compiler's kernel, with a problem for it. `run(ptx, seed)` gives the kernel's answer."""

    ptx: str
    run: Callable[[str, int], np.ndarray]
    expected: np.ndarray
    tensor_core_flops: int
    tolerance: float = 0
    listing: str = ""  # AMD's assembly, for the benchmark


def small_integers(seed, *shape, dtype=np.float16):
    """Products of these sum exactly, so a test of them needs no tolerance."""
    return np.random.default_rng(seed).integers(-2, 3, shape).astype(dtype)


def cached(name, inputs, build):
    """The folder that `build(folder)` filled for these inputs. Tests that run at once build it only once."""
    root = BUILD / "peers"
    root.mkdir(parents=True, exist_ok=True)
    folder = root / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]}"
    with (root / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = root / f"{name}.unfinished"
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(unfinished)
            unfinished.mkdir()
            build(unfinished)
            unfinished.rename(folder)
    return folder
