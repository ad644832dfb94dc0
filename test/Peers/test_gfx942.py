"""Triton's IR for gfx942, which works on hardware, must pass every check and give the right answer."""

import numpy as np
import pytest
from Emulator.driver import Fault
from Emulator.hip import take_counters
from Peers.triton_amd_peers import PEERS, gemm


@pytest.mark.parametrize("name", PEERS)
def test_the_answer_is_right_and_the_same_under_every_interleaving(name):
    peer = PEERS[name]()
    take_counters()
    answer = peer.run(peer.ptx, 0)
    assert take_counters()["tensor_core_flops"] == peer.tensor_core_flops
    np.testing.assert_allclose(answer, peer.expected, rtol=0, atol=peer.tolerance)
    for seed in range(1, 4):
        assert peer.run(peer.ptx, seed).tobytes() == answer.tobytes(), f"seed {seed}"


@pytest.mark.parametrize(
    ("name", "forms"),
    [
        ("gemm", ["32x32x8f16", "raw.ptr.buffer.load", "raw.ptr.buffer.store"]),
        ("gemm_staggered", ["16x16x16f16", "s.setprio", "sched.barrier"]),
        ("gemm_bf16", ["32x32x8bf16.1k", ", ptr addrspace(1) %"]),
        ("gemm_bf16_small", ["16x16x16bf16.1k"]),
        ("gemm_f32", ["32x32x2f32"]),
        ("gemm_f32_small", ["16x16x4f32"]),
        ("attention", ["ds.bpermute", "exp2"]),
        ("attention_causal", ["ds.swizzle"]),
        ("softmax", ["update.dpp", "readlane"]),
    ],
)
def test_a_peer_has_the_forms_that_it_vouches_for(name, forms):
    code = PEERS[name]().ptx
    assert [form for form in forms if form not in code] == []


@pytest.mark.parametrize("instruction", ["s.barrier", "s.waitcnt"])
@pytest.mark.parametrize("name", ["gemm", "gemm_bf16"])
def test_deleting_any_barrier_or_its_wait_is_reported(name, instruction):
    peer = PEERS[name]()
    lines = peer.ptx.splitlines()
    places = [at for at, line in enumerate(lines) if f"call void @llvm.amdgcn.{instruction}(" in line]
    assert len(places) >= 2
    for at in places:
        with pytest.raises(Fault, match=r"IR line \d+: (race in|read of) shared memory"):
            peer.run("\n".join(lines[:at] + lines[at + 1 :]), 0)


def test_staggered_waves_without_the_added_wait_are_reported():
    peer = gemm((256, 128, 64), waves=8, rows=16)
    with pytest.raises(Fault, match=r"this writes byte .*, and no barrier orders it after the load by wave"):
        peer.run(peer.ptx, 0)
