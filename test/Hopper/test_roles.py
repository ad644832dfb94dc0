"""Every mechanism of stage 3 gives right answers, under schedules that are stated here and not chosen."""

import json

import pytest
from Emulator.mutation import deletions, survivors
from Emulator.spec_kernel import SpecKernel

ATTENTION = """
nautilus.spec @attention(q: f16[S, D], k: f16[T, D], v: f16[T, D]) static(D = 64) dynamic(S = 65536, T = 4096) {
  s[i, j] = where(MASK, sum[d](q[i, d] * k[j, d]) / 8, -inf)
  o[i, e] = f16(sum[j](softmax[j](s[i, j]) * v[j, e]))
  return o
}"""
PRODUCT = """
nautilus.spec @product(a: bf16[LEFT], b: bf16[RIGHT]) dynamic(M = 8192, N = 8192, K = 4096) {
  o[m, n] = bf16(sum[k](a[left] * b[right]))
  return o
}"""
SPECIALISED = "producer = true, slots = 2, overlap = true"


def product(left="m, k", right="k, n"):
    spec = PRODUCT.replace("LEFT", left.upper()).replace("RIGHT", right.upper())
    return spec.replace("left", left).replace("right", right)


@pytest.fixture
def under(run, tmp_path):
    def call(spec, tiles, roles, sizes, *flags, status=0):
        (tmp_path / "spec.mlir").write_text(spec)
        (tmp_path / "schedule").write_text(
            '#schedule.plan<version = 1, fusion = #schedule.fusion<stored = [["o"]], splits = {}>, '
            f'tilings = [#schedule.tiling<kernel = "o", tiles = {{{tiles}}}>], '
            f'roles = [#schedule.roles<kernel = "o", {roles}>]>'
        )
        arguments = "--target=sm_90", f"--schedule={tmp_path}/schedule", f"--run-size={sizes}", "--emulate"
        done = run(tmp_path / "spec.mlir", *arguments, "--verify", "--json", *flags, status=status)
        if status:
            return done.stderr
        report = json.loads(done.stdout)
        assert report["results"][0]["verified"]
        return report

    return call


@pytest.mark.parametrize("trips", range(6))
def test_rings_keep_their_phase_over_three_waves(under, trips):
    """From no trip to twice the slots and one. The mask ends inside the last tile."""
    roles = f"warps = 4, {SPECIALISED}, persistent = true"
    spec = ATTENTION.replace("MASK", "j < T - 3").replace("D = 64", "D = 16")
    under(spec, "i = 64, j = 16, d = 16, e = 16", roles, f"S={64 * 270},T={16 * trips + 1}")


@pytest.mark.parametrize("slots", [1, 3, 4])
@pytest.mark.parametrize("cluster", [1, 2])
def test_a_running_product_over_three_waves(under, slots, cluster):
    """An odd number of tasks, some of whose pairs share a box and some do not."""
    roles = f"warps = 4, producer = true, slots = {slots}, overlap = true, persistent = true, cluster = {cluster}"
    under(product(), "m = 64, n = 16, k = 16", roles, f"M={64 * 91 - 5},N=40,K={16 * (2 * slots + 1)}")


@pytest.mark.parametrize("left", ["m, k", "k, m"])
@pytest.mark.parametrize("right", ["k, n", "n, k"])
@pytest.mark.parametrize("tiles", ["m = 128, n = 48, k = 48", "m = 256, n = 96, k = 32", "m = 128, n = 128, k = 128"])
def test_each_major_order_and_swizzle(under, left, right, tiles):
    report = under(product(left, right), tiles, f"warps = 8, {SPECIALISED}", "M=264,N=136,K=200")
    assert report["counters"]["tensor_core_flops"] > 0
    assert report["counters"]["bank_conflicts"] == 0


@pytest.mark.parametrize(
    ("rows", "roles"),
    [
        (64, "warps = 4"),
        (128, "warps = 4, producer = true, slots = 1"),
        (128, f"warps = 8, {SPECIALISED}, stagger = true, persistent = true"),
        (192, f"warps = 12, {SPECIALISED}, stagger = true"),
    ],
)
def test_one_to_three_groups_under_a_mask(under, rows, roles):
    """Five tasks at most, so that a persistent kernel has a middle one that pairs with no other."""
    tiles = f"i = {rows}, j = 80, d = 64, e = 64"
    under(ATTENTION.replace("MASK", "j <= i"), tiles, roles, "S=600,T=600", "--interleavings=3")


@pytest.mark.parametrize(
    ("tiles", "roles", "reason"),
    [
        ("i = 128, j = 64, d = 64, e = 64", "warps = 12", "share the 128 rows"),
        ("i = 128, j = 256, d = 64, e = 64", "warps = 8, producer = true, slots = 8", "bytes of shared memory"),
        ("i = 128, j = 64, d = 64, e = 64", f"warps = 8, {SPECIALISED}, cluster = 2", "loops differ in length"),
        ("i = 128, j = 64, d = 64, e = 64", "warps = 8, producer = true, slots = 0", "slots is 0"),
        ("i = 127, j = 127, d = 63, e = 63", "warps = 1", "each thread would hold"),
    ],
)
def test_an_illegal_schedule_says_why(under, tiles, roles, reason):
    assert reason in under(ATTENTION.replace("MASK", "j <= i"), tiles, roles, "S=8,T=8", status=1)


def test_each_fence_wait_and_arrival_of_a_product_is_needed(tmp_path):
    """The emulator would catch the compiler leaving one out."""
    (tmp_path / "spec.mlir").write_text(product().replace("M = 8192", "M = 1024"))
    kernel = SpecKernel(tmp_path / "spec.mlir", "N=4096", "M=128,N=256,K=704", tmp_path)
    mutants = [m for m in deletions(kernel.ptx) if m.kind.startswith(("mbarrier wait", "mbarrier arrival", "wgmma"))]
    assert len(mutants) >= 8
    unnoticed = [kernel.ptx[m.start : m.end] for m in survivors(kernel.ptx, kernel.run, mutants, seeds=3)]
    # With one task a block, nobody waits for the slot that the last trip releases.
    assert len(unnoticed) <= 1 and all("mbarrier.arrive.shared" in text for text in unnoticed), unnoticed
