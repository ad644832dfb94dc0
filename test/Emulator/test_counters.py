import numpy as np
import pytest
from Emulator.driver import Buffer, take_counters, take_line_counts, tensor_map
from Emulator.snippets import kernel, run


def count(body, **options):
    take_counters()
    run(body, **options)
    return take_counters()


@pytest.mark.parametrize(
    ("body", "flops"),
    [
        ("add.f32 %r0, %t, %t; mul.rz.f32 %r0, %t, %t; max.NaN.f32 %r0, %t, %t; ex2.approx.ftz.f32 %r0, %t;", 4 * 32),
        ("fma.rn.f32 %r0, %t, %t, %t;", 2 * 32),
        ("fma.rn.f16x2 %r0, %t, %t, %t;", 4 * 32),
        ("@%first sub.f64 %d0, %in, %in;", 1),
        ("neg.f32 %r0, %t; cvt.rn.f16.f32 %h0, %t; setp.lt.f32 %p0, %t, %t; add.u32 %r0, %t, %t;", 0),
    ],
)
def test_scalar_flops(body, flops):
    assert count(body)["scalar_flops"] == flops


@pytest.mark.parametrize(
    ("access", "stride", "conflicts"),
    [
        ("st.shared.u32 [%r0], 0;", 4, 0),
        ("st.shared.u32 [%r0], 0;", 0, 0),
        ("st.shared.u32 [%r0], 0;", 8, 1),
        ("st.shared.u32 [%r0], 0;", 128, 31),
        ("st.shared.u32 [%r0], 0;", 132, 0),
        ("st.shared.u8 [%r0], 0;", 1, 0),
        ("st.shared.u64 [%r0], 0;", 8, 0),
        ("st.shared.v4.u32 [%r0], {0, 0, 0, 0};", 16, 0),
        ("st.shared.v4.u32 [%r0], {0, 0, 0, 0};", 32, 4),
        ("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%r0], {%t, %t, %t, %t};", 128, 28),
        ("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%r0], {%t};", 144, 0),
    ],
)
def test_bank_conflicts(access, stride, conflicts):
    assert count(f"mad.lo.u32 %r0, %t, {stride}, %base; {access}")["bank_conflicts"] == conflicts


def test_global_bytes_count_every_request_and_dram_bytes_every_sector_once():
    counters = count("ld.global.u16 %r0, [%in]; ld.global.u32 %r0, [%in]; st.global.u8 [%out], 0;", grid=3)
    assert counters["global_bytes"] == 3 * 32 * (2 + 4 + 1)
    assert counters["dram_bytes"] == 128 + 128


@pytest.mark.parametrize(("mebibytes", "passes"), [(50, 1), (51, 2)])
def test_a_second_pass_hits_only_if_the_first_fitted_l2(mebibytes, passes):
    size = mebibytes << 20
    body = f"""mad.wide.u32 %in, %t, 28, %in; mov.u32 %r0, 0;
        again: rem.u32 %r1, %r0, {size}; mad.wide.u32 %d0, %r1, 1, %in; ld.global.v4.u32 {{_, _, _, _}}, [%d0];
        add.u32 %r0, %r0, 1024; setp.lt.u32 %p0, %r0, {2 * size}; @%p0 bra again;"""
    assert count(body, source=Buffer.of(np.zeros(size, np.uint8)))["dram_bytes"] == passes * size


def test_a_multicast_counts_once_and_not_where_it_is_out_of_bounds():
    tensor = Buffer.of(np.zeros((3, 8), np.uint32))
    body = """@%first mbarrier.init.shared.b64 [smem+4096], 1;
        @%first mbarrier.arrive.expect_tx.shared.b64 _, [smem+4096], 128;
        barrier.cluster.arrive; barrier.cluster.wait;
        mov.u32 %r0, %cluster_ctarank; setp.eq.and.u32 %p0, %r0, 0, %first;
        @%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster
            [smem], [%map, {0, 0}], [smem+4096], 3;
        spin: mbarrier.try_wait.parity.shared.b64 %p0, [smem+4096], 0; @!%p0 bra spin;
        ld.shared.u32 %r0, [%mine]; barrier.cluster.arrive; barrier.cluster.wait;"""
    assert count(body, tensor_map=tensor_map(tensor, (4, 8)), grid=2, cluster=2)["global_bytes"] == 3 * 32


def test_line_counts_count_warps_and_not_the_time_that_they_wait():
    body = """mov.u32 %r0, 0;
        more: add.u32 %r0, %r0, 1;
        setp.lt.u32 %p0, %r0, 5; @%p0 bra more;
        bar.sync 0;
        @%warp0 ret;
        ret;"""
    take_line_counts()
    run(body, threads=96, grid=2)
    counts = take_line_counts()
    assert len(counts) == len(kernel(body).splitlines())
    assert counts[-7:] == [6, 30, 60, 6, 6, 4, 0]
    assert take_line_counts() == []
