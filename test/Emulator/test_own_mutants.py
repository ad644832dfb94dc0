"""The checks bite on Nautilus's own kernels as they do on the peers'."""

import pytest
from Emulator.driver import ROOT
from Emulator.mutation import deletions, descriptor_changes, survivors, verdict
from Emulator.spec_kernel import SpecKernel


@pytest.fixture(scope="module")
def attention(tmp_path_factory):
    """Enough keys to go round any ring of slots."""
    return SpecKernel(
        ROOT / "examples/attention.mlir", "H=1,D=64", "B=1,S=40,T=2000", tmp_path_factory.mktemp("module")
    )


@pytest.mark.parametrize("kind", ["mbarrier wait", "mbarrier arrival", "wgmma fence", "wgmma commit", "wgmma wait"])
def test_a_deletion_of_each_kind_is_noticed(attention, kind):
    # Which instructions are spare depends on the schedule: one task never waits for a slot that it has not used.
    mutants = (mutant for mutant in deletions(attention.ptx) if mutant.kind == kind)
    expected = attention.run(attention.ptx, 0)
    assert any(verdict(mutant.apply(attention.ptx), attention.run, expected, seeds=1) for mutant in mutants)


def test_a_changed_descriptor_is_noticed(attention):
    # Whether the leading offset is used depends on the layout, and a later step of a product may see only padding.
    changes = [mutant for mutant in descriptor_changes(attention.ptx) if not mutant.kind.startswith("leading")]
    fences = [mutant.line for mutant in deletions(attention.ptx) if mutant.kind == "wgmma fence"]
    first_steps = {next((mutant.line for mutant in changes if mutant.line > fence), None) for fence in fences}
    mutants = [mutant for mutant in changes if mutant.line in first_steps]
    assert len(mutants) >= 10
    assert [str(mutant) for mutant in survivors(attention.ptx, attention.run, mutants, seeds=1)] == []
