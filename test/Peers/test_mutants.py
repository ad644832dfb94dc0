"""The checks bite: a good kernel with any one needed fence, wait or arrival gone, or a descriptor changed, fails."""

from collections import Counter

import pytest
from Emulator.mutation import ORDERING, deletions, descriptor_changes, survivors, verdict
from Peers.all_peers import PEERS

# How many instructions of each kind a peer has that it does not need.
UNNEEDED = {
    "cutlass_gemm": {
        "mbarrier fence": 3,  # Each of the three would do for the others; see the test below.
        "mbarrier wait": 3,  # Before it exits, the producer waits for all four slots; the last is released last.
        "mbarrier arrival": 1,  # It signals the warp that loads C, and there is no C.
        "wgmma fence": 1,  # In the loop, only products touch the accumulator.
    },
    "cutlass_MN_SW64_K_first": {},
}


@pytest.mark.parametrize("name", UNNEEDED)
def test_every_needed_ordering_instruction_of_cutlass_is_missed(name):
    peer = PEERS[name]()
    assert Counter(mutant.kind for mutant in survivors(peer.ptx, peer.run, deletions(peer.ptx))) == UNNEEDED[name]


def test_those_kernels_have_every_kind_of_ordering_instruction():
    assert {mutant.kind for name in UNNEEDED for mutant in deletions(PEERS[name]().ptx)} == set(ORDERING)


@pytest.mark.parametrize("name", ["triton_gemm_tma", "triton_gemm_tma_two_groups", "triton_gemm_pointer_unpipelined"])
def test_every_fence_wait_and_arrival_of_triton_is_missed(name):
    peer = PEERS[name]()
    mutants = [mutant for mutant in deletions(peer.ptx) if mutant.kind != "barrier"]
    assert len(mutants) >= 4
    assert [str(mutant) for mutant in survivors(peer.ptx, peer.run, mutants)] == []


@pytest.mark.parametrize(
    ("name", "kind", "report"),
    [
        ("cutlass_gemm", "mbarrier fence", "no barrier orders this use of the mbarrier"),
        ("triton_gemm_tma", "barrier", "mbarrier"),
        ("triton_attention_specialised", "barrier", "shared memory"),
        ("triton_gemm_pointer", "copy wait", "cp.async"),
    ],
)
def test_instructions_that_stand_in_for_each_other_are_missed_when_all_are_gone(name, kind, report):
    peer = PEERS[name]()
    ptx = peer.ptx
    for mutant in reversed([mutant for mutant in deletions(peer.ptx) if mutant.kind == kind]):
        ptx = mutant.apply(ptx)
    assert report in verdict(ptx, peer.run, peer.run(peer.ptx, 0), seeds=1)


@pytest.mark.parametrize("swizzle", ["INTER", "SW32", "SW64", "SW128"])
@pytest.mark.parametrize("major", ["K", "MN"])
def test_every_descriptor_field_in_use_matters(major, swizzle):
    peer = PEERS[f"cutlass_{major}_{swizzle}_K_first"]()
    # The leading offset leads along a row, so it is unused while one swizzled atom holds the operand's whole row.
    unused = "" if swizzle == "INTER" else "AB" if major == "K" else "A" if swizzle == "SW128" else ""
    mutants = list(descriptor_changes(peer.ptx))
    assert len(mutants) == 8 * 2 * 6
    unnoticed = survivors(peer.ptx, peer.run, mutants, seeds=1)
    assert {mutant.kind for mutant in unnoticed} == {f"leading offset of {operand}" for operand in unused}
