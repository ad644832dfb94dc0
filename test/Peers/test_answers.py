"""PTX from other compilers, which works on hardware, must pass every check and give the right answer."""

import numpy as np
import pytest
from Emulator.driver import take_counters
from Peers.all_peers import PEERS


@pytest.mark.parametrize("name", PEERS)
def test_the_answer_is_right_and_the_same_under_every_interleaving(name):
    peer = PEERS[name]()
    take_counters()
    answer = peer.run(peer.ptx, 0)
    assert take_counters()["tensor_core_flops"] == peer.tensor_core_flops
    np.testing.assert_allclose(answer, peer.expected, rtol=0, atol=peer.tolerance)
    for seed in range(1, 100 if name in ("cutlass_gemm", "triton_attention_specialised") else 5):
        assert peer.run(peer.ptx, seed).tobytes() == answer.tobytes(), f"seed {seed}"


@pytest.mark.parametrize(
    ("name", "present", "absent"),
    [
        ("triton_gemm_pointer", ["wgmma.mma_async", "cp.async.cg"], "cp.async.bulk"),
        ("triton_attention_pointer", ["wgmma.mma_async", "cp.async.cg"], "cp.async.bulk"),
        ("triton_gemm_tma", ["wgmma.mma_async", "cp.async.bulk.tensor"], "setmaxnreg"),
        ("triton_attention_tma", ["wgmma.mma_async", "cp.async.bulk.tensor"], "setmaxnreg"),
        ("triton_gemm_specialised", ["wgmma.mma_async", "cp.async.bulk.tensor", "setmaxnreg"], "cp.async.cg"),
        ("triton_attention_specialised", ["wgmma.mma_async", "cp.async.bulk.tensor", "setmaxnreg"], "cp.async.cg"),
        ("cutlass_gemm", ["wgmma.mma_async", "multicast::cluster", "setmaxnreg"], "cp.async.cg"),
        ("triton_gemm_ampere", ["mma.sync", "ldmatrix", "cp.async.cg"], "wgmma"),
    ],
)
def test_a_peer_has_the_form_that_its_name_promises(name, present, absent):
    ptx = PEERS[name]().ptx
    assert [instruction for instruction in present if instruction not in ptx] == []
    assert absent not in ptx
