"""Compiles the CUTLASS and CuTe kernels with nvcc, and launches their PTX."""

import ctypes
import functools
import importlib.metadata
import itertools
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from Emulator.driver import Buffer, launch
from Peers.peer import Peer, cached, small_integers


def installed(package, path):
    return Path(importlib.metadata.distribution(package).locate_file(path))


def compile_cuda(name, with_host_code):
    """Returns a folder with kernel.ptx, and with host.so if asked. The pinned wheels make the PTX the same anywhere."""
    source = Path(__file__).with_name(f"{name}.cu")
    headers = installed("nvidia-cutlass", "cutlass_library/source")
    cuda = installed("nvidia-cuda-nvcc", "nvidia/cu13")
    command = [cuda / "bin/nvcc", "-std=c++17", "-DNDEBUG", "--expt-relaxed-constexpr", "-w", source]
    command += ["-gencode=arch=compute_90a,code=compute_90a", f"-I{headers}/include", f"-I{headers}/tools/util/include"]

    def build(folder):
        if not with_host_code:
            subprocess.run([*command, "-ptx", "-o", folder / "kernel.ptx"], check=True)
            return
        host = ["-shared", "-Xcompiler=-fPIC", "-DCUTLASS_ENABLE_DIRECT_CUDA_DRIVER_CALL", f"-L{cuda}/lib"]
        with tempfile.TemporaryDirectory() as kept:
            subprocess.run([*command, *host, "--keep", "--keep-dir", kept, "-o", folder / "host.so"], check=True)
            shutil.copy(Path(kept) / f"{name}.ptx", folder / "kernel.ptx")

    versions = [importlib.metadata.version(package) for package in ("nvidia-cutlass", "nvidia-cuda-nvcc")]
    return cached(name, (source.read_text(), versions), build)


def gemm(m=208, n=496, k=368):
    """Each of the two blocks takes two ragged tiles, and goes round its ring of slots more than once."""
    folder = compile_cuda("cutlass_gemm", with_host_code=True)
    a, b = small_integers(8, m, k), small_integers(9, n, k)

    def run(ptx, seed):
        buffers = Buffer.of(a), Buffer.of(b), Buffer((m, n), np.float16)
        parameter, facts = ctypes.create_string_buffer(4096), (ctypes.c_uint * 6)()
        addresses = [ctypes.c_void_p(buffer.address) for buffer in buffers]
        ctypes.CDLL(str(folder / "host.so")).prepare(*addresses, m, n, k, parameter, facts)
        size, shared, threads, *grid = facts
        launch(ptx, [parameter.raw[:size]], grid, threads, shared, cluster=2, seed=seed)
        return buffers[2].read()

    flops = 2 * (m + -m % 256) * (n + -n % 256) * (k + -k % 64)
    return Peer((folder / "kernel.ptx").read_text(), run, a.astype(np.float32) @ b.astype(np.float32).T, flops)


def only_kernel(ptx, entry):
    head, *kernels = re.split(r"(?=^\.visible \.entry )", ptx, flags=re.MULTILINE)
    (kernel,) = (text for text in kernels if text.startswith(f".visible .entry {entry}("))
    return head + kernel


def layout(entry):
    ptx = (compile_cuda("cute_layouts", with_host_code=False) / "kernel.ptx").read_text()
    a, b = small_integers(10, 64, 128), small_integers(11, 128, 128)

    def run(ptx, seed):
        d = Buffer((64, 128), np.float32)
        launch(ptx, [Buffer.of(a), Buffer.of(b), d], threads=256, shared=a.nbytes + b.nbytes, seed=seed)
        return d.read()

    return Peer(only_kernel(ptx, entry), run, a.astype(np.float32) @ b.astype(np.float32).T, 2 * 64 * 128 * 128)


def relay():
    ptx = (compile_cuda("bulk_relay", with_host_code=False) / "kernel.ptx").read_text()
    x = small_integers(12, 256, dtype=np.float32)

    def run(ptx, seed):
        scratch, y = Buffer(256, np.float32), Buffer(256, np.float32)
        launch(ptx, [Buffer.of(x), scratch, y], threads=256, seed=seed)
        return y.read()

    return Peer(ptx, run, (x * np.arange(256))[::-1], 0)


PEERS = {"gemm": gemm, "relay": relay}
for parts in itertools.product(("K", "MN"), ("INTER", "SW32", "SW64", "SW128"), ("MN_first", "K_first")):
    PEERS["_".join(parts)] = functools.partial(layout, "_".join(parts))
