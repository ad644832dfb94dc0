"""What lanes and warps do together: divergence, exchanges, interleaving and bulk copies."""

import numpy as np
import pytest
from Emulator.driver import Buffer, encode_tensor_map, take_counters, tensor_map
from Emulator.snippets import run

LANES = np.arange(32)
OUTPUT = "st.global.u32 [%out], %r0;"
ODD = "and.b32 %r1, %t, 1; setp.eq.u32 %p0, %r1, 1;"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;", LANES ^ 5),
        ("shfl.sync.idx.b32 %r0, %t, 3, 0x181f, -1;", LANES // 8 * 8 + 3),
        ("shfl.sync.up.b32 %r0, %t, 2, 0, -1;", np.where(LANES < 2, LANES, LANES - 2)),
        (
            "shfl.sync.down.b32 %r1|%p0, %t, 2, 0x101f, -1; selp.u32 %r0, %r1, 99, %p0;",
            np.where(LANES % 16 < 14, LANES + 2, 99),
        ),
        (f"{ODD} vote.sync.ballot.b32 %r0, !%p0, -1;", 0x55555555),
        (f"{ODD} vote.sync.any.pred %p1, %p0, -1; selp.u32 %r0, 1, 0, %p1;", 1),
        (f"{ODD} vote.sync.all.pred %p1, %p0, -1; selp.u32 %r0, 1, 0, %p1;", 0),
        ("elect.sync _|%p0, -1; selp.u32 %r1, 1, 0, %p0; redux.sync.add.u32 %r0, %r1, -1;", 1),
        ("sub.s32 %r1, 7, %t; redux.sync.min.s32 %r0, %r1, -1;", 2**32 - 24),
        ("mov.u32 %r0, %lanemask_lt;", 2**LANES - 1),
        # Lanes meet again after a loop of their own length, and after an arm that is laid out past the exit.
        (
            "mov.u32 %r1, 0; more: add.u32 %r1, %r1, 1; setp.le.u32 %p0, %r1, %t; @%p0 bra more; activemask.b32 %r0;",
            2**32 - 1,
        ),
        (f"{ODD} @%p0 bra far; join: activemask.b32 %r0; {OUTPUT} ret; far: bra join;", 2**32 - 1),
        (f"{ODD} mov.u32 %r0, 0; @%p0 bra join; activemask.b32 %r0; join:", np.where(LANES % 2, 0, 0x55555555)),
        # Lanes that have exited are not waited for.
        (f"{ODD} mov.u32 %r0, 0; @%p0 bra far; bar.sync 0; mov.u32 %r0, 1; far:", 1 - LANES % 2),
    ],
)
def test_lanes(body, expected):
    np.testing.assert_array_equal(run(body + OUTPUT), expected)


def test_the_seed_alone_decides_how_warps_interleave():
    body = "@%first st.shared.u32 [smem], 0; bar.sync 0; atom.shared.add.u32 %r0, [smem], 1;" + OUTPUT
    orders = [tuple(run(body, threads=128, seed=seed)) for seed in range(20)]
    assert all(sorted(order) == list(range(128)) for order in orders)
    assert len(set(orders)) > 5
    assert tuple(run(body, threads=128, seed=3)) == orders[3]


def test_the_last_block_to_arrive_may_read_what_the_others_wrote():
    body = """@!%first ret; mov.u32 %r1, %ctaid.x; mad.wide.u32 %d0, %r1, 4, %in; st.global.u32 [%d0+4], 21;
        fence.acq_rel.gpu; atom.global.add.u32 %r2, [%in], 1; setp.ne.u32 %p0, %r2, 1; @%p0 ret;
        ld.global.u32 %r0, [%in+4]; ld.global.u32 %r1, [%in+8]; add.u32 %r0, %r0, %r1;"""
    assert run(body + OUTPUT, grid=2)[0] == 42


def test_a_look_at_an_mbarrier_that_never_completes_returns_false():
    body = """@%first mbarrier.init.shared.b64 [smem], 1; bar.sync 0;
        mbarrier.try_wait.parity.shared.b64 %p0, [smem], 0; mbarrier.try_wait.parity.shared.b64 %p1, [smem], 1;
        selp.u32 %r0, 1, 0, %p0; selp.u32 %r1, 2, 0, %p1; add.u32 %r0, %r0, %r1;"""
    assert all(run(body + OUTPUT, seed=seed)[0] == 2 for seed in range(8))


def test_a_long_run_forgets_no_reader():
    """Enough accesses for the records of shared memory to be collected."""
    body = """st.shared.u32 [%mine], 0; st.shared.u32 [%mine+1024], 0; bar.sync 0; @%warp0 ld.shared.u32 %r0, [smem];
        @%warp0 bar.arrive 1, 64; @%warp0 ld.shared.u32 %r0, [smem+4]; @%warp0 ret; bar.sync 1, 64; mov.u32 %r1, 0;
        more: setp.eq.u32 %p1, %t, 32; @%p1 st.shared.u32 [smem+1024], %r1;
        add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 1200000; @%p0 bra more;"""
    run(body + "st.shared.u32 [smem], 1;", threads=64)
    with pytest.raises(Exception, match="after the load by warp 0"):
        run(body + "st.shared.u32 [smem+4], 1;", threads=64)


def load_box(encoded, corner, words, at=0):
    body = f"""@%first mbarrier.init.shared.b64 [smem+4096], 1; bar.sync 0;
        @%first mbarrier.arrive.expect_tx.shared.b64 _, [smem+4096], {4 * words};
        @%first cp.async.bulk.tensor.{len(corner)}d.shared::cta.global.tile.mbarrier::complete_tx::bytes
            [smem+{at}], [%map, {{{", ".join(map(str, corner[::-1]))}}}], [smem+4096];
        spin: mbarrier.try_wait.parity.shared.b64 %p0, [smem+4096], 0; @!%p0 bra spin;
        ld.shared.u32 %r0, [%mine+{at}];"""
    return run(body + OUTPUT, threads=words, tensor_map=encoded)


@pytest.mark.parametrize("rank", [1, 2, 3, 4, 5])
def test_a_box_is_zero_outside_its_tensor(rank):
    shape, box, corner = (2, 3, 2, 3, 12)[-rank:], (2, 2, 3, 2, 8)[-rank:], (0, 2, -1, 1, 8)[-rank:]
    values = np.arange(1, 1 + np.prod(shape), dtype=np.uint32).reshape(shape)
    tensor = Buffer.of(values)
    expected = np.pad(values, 8)[tuple(slice(8 + at, 8 + at + size) for at, size in zip(corner, box, strict=True))]
    np.testing.assert_array_equal(load_box(tensor_map(tensor, box), corner, expected.size), expected.ravel())


def test_a_box_may_skip_rows_and_end_inside_a_chunk():
    tensor = Buffer.of(np.arange(64, dtype=np.uint32))
    encoded = encode_tensor_map(tensor.address, 2, [3, 8], [32], [4, 5], steps=[1, 2])
    assert list(load_box(encoded, (1, 0), 12)) == [8, 9, 10, 0, 24, 25, 26, 0, 40, 41, 42, 0]


@pytest.mark.parametrize("at", [0, 384])
@pytest.mark.parametrize("span", [32, 64, 128])
def test_a_swizzle_acts_on_the_absolute_address(span, at):
    tensor = Buffer.of(np.arange(256, dtype=np.uint32).reshape(-1, span // 4))
    chunks = load_box(tensor_map(tensor, tensor.shape, span), (0, 0), 256, at)[::4] // 4
    assert list(chunks) == [chunk ^ (at // 128 + chunk // 8) % (span // 16) for chunk in range(64)]


def test_a_bulk_store_is_clipped_to_its_tensor():
    tensor = Buffer.of(np.full((4, 8), 99, np.uint32))
    body = """st.shared.u32 [%mine], %t; fence.proxy.async; bar.sync 0;
        @%first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {4, 1}], [smem];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    take_counters()
    run(body, tensor_map=encode_tensor_map(tensor.address, 2, [7, 3], [32], [8, 4]))
    expected = np.full((4, 8), 99)
    expected[1:3, 4:7] = [[0, 1, 2], [8, 9, 10]]
    np.testing.assert_array_equal(tensor.read(), expected)
    assert take_counters()["global_bytes"] == 24


def test_bulk_copies_without_a_map():
    body = """@!%first ret; mbarrier.init.shared.b64 [smem+4096], 1;
        mbarrier.expect_tx.shared.b64 [smem+4096], 128;
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [smem], [%in+16], 128, [smem+4096];
        mbarrier.arrive.shared.b64 %d0, [smem+4096];
        spin: mbarrier.test_wait.shared.b64 %p0, [smem+4096], %d0; @!%p0 bra spin;
        cp.async.bulk.global.shared::cta.bulk_group [%out], [smem], 128;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    np.testing.assert_array_equal(run(body), LANES + 4)
