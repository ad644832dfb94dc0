"""The AMD emulator's waves, faults and counters, on kernels of a few lines of IR."""

import numpy as np
import pytest
from Emulator.driver import Fault
from Emulator.hip import Buffer, call, launch, take_counters, take_line_counts

THREADS = np.arange(128)
LANES = THREADS[:64]
HEAD = """target triple = "amdgcn-amd-amdhsa"
@lds = external addrspace(3) global [0 x i8], align 16
@table = addrspace(1) constant [4 x i32] [i32 2, i32 3, i32 5, i32 7]
define amdgpu_kernel void @k(ptr addrspace(1) %in, ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="1,128" {
entry:
%t = call i32 @llvm.amdgcn.workitem.id.x()
%mine = getelementptr i32, ptr addrspace(1) %out, i32 %t
%slot = getelementptr i32, ptr addrspace(3) @lds, i32 %t
%other = xor i32 %t, 64
%across = getelementptr i32, ptr addrspace(3) @lds, i32 %other
%odd = trunc i32 %t to i1
%offset = shl i32 %t, 2
%buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %in, i16 0, i64 42, i32 159744)
"""
RELEASE = 'fence syncscope("workgroup") release'
BARRIER = "call void @llvm.amdgcn.s.barrier()"
PUT, GET = "store i32 %t, ptr addrspace(3) %slot", "%r = load i32, ptr addrspace(3) %across"
BUFFER_LOAD = "call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32(ptr addrspace(8) %buffer, i32 {}, i32 {}, i32 0)"


def kernel(body):
    """`body` has its instructions between semicolons, and may define the thread's result, %r."""
    ending = "store i32 %r, ptr addrspace(1) %mine\n" * ("%r =" in body)
    return HEAD + "".join(f"{line.strip()}\n" for line in body.split(";")) + ending + "ret void\n}\n"


def run(body, threads=64, shared=512, inputs=None, **options):
    out = Buffer(threads, np.int32)
    given = Buffer.of(100 + THREADS.astype(np.int32) if inputs is None else inputs)
    launch(kernel(body), [given, out], threads=threads, shared=shared, **options)
    return out.read()


def only_odd(body):
    return f"br i1 %odd, label %yes, label %end; yes:; {body}; br label %end; end:"


def dpp(control, rows=15, banks=15, bound="false"):
    return (
        f"%r = call i32 @llvm.amdgcn.update.dpp.i32(i32 -1, i32 %t, i32 {control}, i32 {rows}, i32 {banks}, i1 {bound})"
    )


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (dpp(0xB1), LANES ^ 1),
        (dpp(0x102), np.where(LANES % 16 < 14, LANES + 2, -1)),
        (dpp(0x111, bound="true"), np.where(LANES % 16, LANES - 1, 0)),
        (dpp(0x128, rows=2, banks=5), np.where((LANES // 16 == 1) & (LANES % 8 < 4), LANES ^ 8, -1)),
        (dpp(0x142, rows=10), np.repeat([-1, 15, -1, 47], 16)),
        (dpp(0x143), np.repeat([-1, 31], 32)),
        ("%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %t, i32 16415)", LANES ^ 16),
        ("%r = call i32 @llvm.amdgcn.ds.swizzle(i32 %t, i32 32795)", LANES ^ 3),
        ("%a = add i32 %offset, 20; %r = call i32 @llvm.amdgcn.ds.bpermute(i32 %a, i32 %t)", (LANES + 5) % 64),
        ("%r = call i32 @llvm.amdgcn.readlane.i32(i32 %offset, i32 63)", 252),
        (
            "%a = call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0); %r = call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 %a)",
            LANES,
        ),
        ("%r = call i32 @llvm.amdgcn.perm(i32 u0x87060504, i32 u0x03020100, i32 u0x0c0b0401)", 0x00FF0401),
        ("%a = call float @llvm.amdgcn.exp2.f32(float -130.0); %r = bitcast float %a to i32", 0),
        ("%a = call float @llvm.exp2.f32(float -130.0); %r = bitcast float %a to i32", 1 << 19),
        ("%a = call float @llvm.amdgcn.rsq.f32(float 0.0625); %r = fptosi float %a to i32", 4),
        ("%a = call float @llvm.amdgcn.rcp.f32(float -0.125); %r = fptosi float %a to i32", -8),
        (
            "%a = load <4 x i32>, ptr addrspace(1) @table; %r = call i32 @llvm.vector.reduce.mul(<4 x i32> %a)",
            210,
        ),
        (
            only_odd("%a = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %t)") + "; %r = phi i32 [%a, %yes], [9, %entry]",
            np.where(LANES % 2, 1, 9),
        ),
        (
            only_odd(
                "%a = call i64 @llvm.amdgcn.ballot.i64(i1 true); %b = trunc i64 %a to i16; %c = zext i16 %b to i32"
            )
            + "; %r = phi i32 [%c, %yes], [0, %entry]",
            LANES % 2 * 0xAAAA,
        ),
        # Within a wave, LDS needs no barrier.
        (f"{PUT}; %a = xor i32 %offset, 4; %b = inttoptr i32 %a to ptr addrspace(3); {GET[:-7]}%b", LANES ^ 1),
        (
            "%a = and i32 %offset, -16; %r = " + BUFFER_LOAD.format("%a", 0),
            np.where(LANES < 12, 100 + LANES // 4 * 4, 0),
        ),
    ],
)
def test_known_values(body, expected):
    np.testing.assert_array_equal(run(body), expected)


def test_lanes_leave_a_loop_one_by_one_and_meet_again_and_phis_swap():
    body = """br label %loop; loop:
    %i = phi i32 [0, %entry], [%next, %loop]
    %a = phi i32 [10, %entry], [%b, %loop]; %b = phi i32 [20, %entry], [%a, %loop]
    %next = add i32 %i, 1; %more = icmp ult i32 %i, %t; br i1 %more, label %loop, label %end; end:
    %mirror = xor i32 %offset, 4; %r = call i32 @llvm.amdgcn.ds.bpermute(i32 %mirror, i32 %a)"""
    take_line_counts()
    np.testing.assert_array_equal(run(body), np.where(LANES % 2, 10, 20))
    lines = kernel(body).splitlines()
    counts = dict(zip((line.split()[0] for line in lines), take_line_counts(), strict=False))
    assert (counts["%t"], counts["%next"], counts["%r"]) == (1, 64, 1)


def test_the_hidden_arguments_give_the_grid_and_a_partial_wave_has_fewer_lanes():
    body = """%p = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr(); %n = load i32, ptr addrspace(4) %p
    %all = call i64 @llvm.amdgcn.ballot.i64(i1 true); %c = call i64 @llvm.ctpop.i64(i64 %all)
    %d = trunc i64 %c to i32; %r = mul i32 %d, %n"""
    np.testing.assert_array_equal(run(body, threads=70, grid=3), [192] * 64 + [18] * 6)


@pytest.mark.parametrize(("size", "depth"), [(32, 16), (16, 32)])
def test_integer_products(size, depth):
    a, b = np.random.default_rng(0).integers(-128, 128, (2, size, depth), np.int8)
    held = np.stack([m.reshape(size, -1, 8).transpose(1, 0, 2).reshape(64, 8) for m in (a, b)], 1)
    count, start = size * size // 64, 2**30 + 1
    vector = f"<{count} x i32>"
    body = f"""%p = getelementptr [2 x i64], ptr addrspace(1) %in, i32 %t
    %q = getelementptr i64, ptr addrspace(1) %p, i32 1
    %a = load i64, ptr addrspace(1) %p; %b = load i64, ptr addrspace(1) %q
    %d = call {vector} @llvm.amdgcn.mfma.i32.{size}x{size}x{depth}.i8(i64 %a, i64 %b, {vector} splat (i32 {start}),
    i32 0, i32 0, i32 0); %to = getelementptr {vector}, ptr addrspace(1) %out, i32 %t
    store {vector} %d, ptr addrspace(1) %to"""
    out = Buffer((64 // size, size, count // 4, 4), np.int32)
    launch(kernel(body), [Buffer.of(held), out])
    np.testing.assert_array_equal(out.read().transpose(2, 0, 3, 1).reshape(size, size), a.astype(int) @ b.T + start)


@pytest.mark.parametrize("wait", [RELEASE, "call void @llvm.amdgcn.s.waitcnt(i32 49279)"])
def test_a_wait_and_a_barrier_order_two_waves(wait):
    for seed in range(5):
        np.testing.assert_array_equal(run(f"{PUT}; {wait}; {BARRIER}; {GET}", 128, seed=seed), THREADS ^ 64)


def test_a_barrier_leaves_out_the_lanes_and_waves_that_have_ended():
    body = f"""%low = icmp ult i32 %t, 40; br i1 %low, label %yes, label %end; yes:; {BARRIER}
    store i32 7, ptr addrspace(1) %mine; br label %end; end:"""
    np.testing.assert_array_equal(run(body, 128)[:40], 7)


MFMA = (
    "call <4 x float> @llvm.amdgcn.mfma.f32.16x16x4f32(float 1.0, float 1.0, <4 x float> poison, i32 0, i32 0, i32 {})"
)


# The instruction at fault follows an exclamation mark.
@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"{PUT}; {BARRIER}; !{GET}", "race in shared memory.*the store by wave . at IR line 14"),
        (f'{PUT}; fence syncscope("wavefront") release; {BARRIER}; !{GET}', "race in shared memory"),
        (f"{PUT}; call void @llvm.amdgcn.s.waitcnt(i32 3952); {BARRIER}; !{GET}", "race in shared memory"),
        (f"{PUT}; {RELEASE}; {BARRIER}; {GET}; {BARRIER}; !store i32 -1, ptr addrspace(3) %slot", "after the load by"),
        ("!store i32 %t, ptr addrspace(3) @lds", "another lane of this store"),
        ("!store i32 %t, ptr addrspace(1) %out", "another lane of this store"),
        ("%w = lshr i32 %t, 6; !store i32 %w, ptr addrspace(1) %out", "race in global memory"),
        (f"!{GET}", "shared memory that was never written"),
        ("!%r = load i32, ptr addrspace(1) %mine", "global memory that was never written"),
        ("%p = getelementptr i32, ptr addrspace(3) %slot, i32 1; !store i32 0, ptr addrspace(3) %p", "out of bounds"),
        ("%p = getelementptr i32, ptr addrspace(3) %slot, i32 -1; !store i32 0, ptr addrspace(3) %p", "out of bounds"),
        ("%p = getelementptr i32, ptr addrspace(1) %mine, i32 1; !store i32 0, ptr addrspace(1) %p", "out of bounds"),
        ("!store i32 0, ptr addrspace(1) %mine, align 8", "misaligned"),
        ("!store i32 0, ptr addrspace(3) %slot, align 8", "misaligned"),
        ("!%r = " + BUFFER_LOAD.format(2, 0), "misaligned"),
        ("!%r = " + BUFFER_LOAD.format(40, 0), "cuts a dword"),
        ("!%r = " + BUFFER_LOAD.format(0, 44), "counts the scalar offset"),
        ("!%r = udiv i32 1, %other", "divided by zero"),
        ("%l = and i32 %t, 1; !%r = call i32 @llvm.amdgcn.readlane.i32(i32 1, i32 %l)", "the same in all lanes"),
        ("!call void @llvm.assume(i1 %odd)", "false in lane 0"),
        (only_odd(f"!{BARRIER}") + f"; {PUT}", "divergent barrier"),
        (only_odd("!" + MFMA.format(0)), "all 64 lanes"),
        ("!" + MFMA.format(1), "does not know amdgcn.mfma.f32.16x16x4f32, or not in this form"),
        ("!" + dpp(0x160), "does not know amdgcn.update.dpp"),
        ("!call i64 @llvm.amdgcn.s.memtime()", "does not know amdgcn.s.memtime"),
        ('!call void asm sideeffect "s_nop 0", ""()', "does not know this call"),
        ("!atomicrmw add ptr addrspace(1) %out, i32 1 monotonic", "does not know atomic"),
        ("!%r = frobnicate i32 %t", "expected instruction opcode"),
    ],
)
def test_a_fault_names_its_line(body, message):
    line = next(at for at, text in enumerate(kernel(body).splitlines(), 1) if text.startswith("!"))
    for seed in range(3):
        with pytest.raises(Fault, match=f"IR line {line}: .*{message}"):
            run(body.replace("!", ""), 128, seed=seed)


def test_an_endless_loop_is_reported():
    # Instructions that only rename a register count, though they take no time.
    padding = "freeze i32 %t;" * 20000
    with pytest.raises(Fault, match=r"hipErrorLaunchTimeOut.*endless loop"):
        run(f"br label %loop; loop:; {padding} br label %loop; end:")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threads": 192}, "compiled for 1 to 128"),
        ({"shared": 65537}, "can have only 65536"),
        ({"grid": 0}, "needs 1 to"),
        ({"grid": 2**26}, "needs 1 to"),
    ],
)
def test_a_bad_launch_is_refused(options, message):
    with pytest.raises(Fault, match=f"hipErrorInvalidValue.*{message}"):
        run(PUT, **options)


@pytest.mark.parametrize(
    ("image", "message"), [(b"\177ELF", "code object"), (b"", "triple"), (b".version 8.7", "line 1")]
)
def test_what_is_not_ir_for_amd_is_refused(image, message):
    with pytest.raises(Fault, match=f"hipErrorInvalidKernelFile.*{message}"):
        call("hipModuleLoadData", bytes(8), image)


@pytest.mark.parametrize(
    ("words", "places", "writing", "reading"),
    [
        (1, LANES, 0, 0),
        (1, LANES * 0, 0, 0),
        (1, LANES * 2, 2, 2),
        (1, LANES * 32, 62, 62),
        (2, LANES, 0, 0),
        (2, LANES * 2, 4, 4),
        (4, LANES, 0, 0),
        (4, LANES * 8, 56, 56),
        # Swapping lanes 16-19 with 20-23 suits a write, but a read serves them with lanes 4-7 and 0-3.
        (4, np.where(LANES // 8 == 2, LANES ^ 4, LANES), 0, 2),
    ],
)
def test_bank_conflicts(words, places, writing, reading):
    vector = f"<{words} x i32>"
    body = f"""%p = getelementptr i32, ptr addrspace(1) %in, i32 %t; %place = load i32, ptr addrspace(1) %p
    %at = getelementptr {vector}, ptr addrspace(3) @lds, i32 %place
    store {vector} zeroinitializer, ptr addrspace(3) %at"""
    for more, expected in ("", writing), (f"; load {vector}, ptr addrspace(3) %at", writing + reading):
        take_counters()
        run(body + more, shared=8192, inputs=places.astype(np.int32))
        assert take_counters()["bank_conflicts"] == expected


def test_work_and_traffic_count_active_lanes():
    take_counters()
    run(
        only_odd("call <2 x float> @llvm.fma(<2 x float> poison, <2 x float> poison, <2 x float> poison)")
        + "; %r = add i32 0, 0"
    )
    counters = take_counters()
    assert (counters["scalar_flops"], counters["global_bytes"], counters["dram_bytes"]) == (128, 256, 256)
