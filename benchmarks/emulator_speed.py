"""How fast the emulator runs the peers' kernels on one core of this host, with every check on.

    .venv/bin/python benchmarks/emulator_speed.py

The times are the host's processor time, and include loading the PTX and copying the tensors. The exit status is 1
if a product or attention falls below 2 GFLOP/s of tensor-core work.
"""

import importlib
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

FLOOR = 2e9
SMALL_BLOCKS = 50_000
INCREMENT = """ld.global.u32 %r0, [%in]; add.u32 %r0, %r0, 1; st.shared.u32 [%mine], %r0; bar.sync 0;
    xor.b32 %r1, %mine, 128; ld.shared.u32 %r0, [%r1]; st.global.u32 [%out], %r0;"""


def best_seconds(action: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.thread_time()
        action()
        times.append(time.thread_time() - start)
    return min(times)


def main() -> int:
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
    triton, cutlass, snippets = map(
        importlib.import_module, ("Peers.triton_peers", "Peers.cutlass_peers", "Emulator.snippets")
    )
    cube = 1024, 1024, 1024
    peers = {"CUTLASS GEMM, 1024^3": cutlass.gemm(*cube)}
    for form in "pointer", "tma", "specialised":
        peers[f"Triton GEMM, {form}, 1024^3"] = triton.gemm(form, shape=cube)
        warps = 4 if form == "specialised" else 8
        peers[f"Triton attention, {form}, 2 x 1024 x 128"] = triton.attention(form, warps=warps, length=1024)

    rates = []
    for name, peer in sorted(peers.items()):
        np.testing.assert_allclose(peer.run(peer.ptx, 0), peer.expected, rtol=0, atol=peer.tolerance)
        rates.append(peer.tensor_core_flops / best_seconds(partial(peer.run, peer.ptx, 0)))
        print(f"{name:50}{rates[-1] / 1e9:6.1f} GFLOP/s")
    seconds = best_seconds(partial(snippets.run, INCREMENT, threads=128, shared=512, grid=SMALL_BLOCKS))
    print(f"{'128 threads exchange a word through shared memory':50}{seconds / SMALL_BLOCKS * 1e6:6.1f} us a block")
    return int(min(rates) < FLOOR)


if __name__ == "__main__":
    sys.exit(main())
