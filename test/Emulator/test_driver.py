"""The driver API's own rules: what it refuses to load, encode and launch."""

import random
from ctypes import byref, c_int, c_uint64, c_void_p

import numpy as np
import pytest
from Emulator.driver import Buffer, Fault, call, device, encode_tensor_map, launch, library
from Emulator.snippets import kernel, run


def refusal(action, *arguments, **options):
    with pytest.raises(Fault) as caught:
        action(*arguments, **options)
    return str(caught.value)


def test_the_device_is_an_h100_until_another_is_chosen():
    def attribute(number):
        value = c_int()
        call("cuDeviceGetAttribute", byref(value), number, 0)
        return value.value

    assert [attribute(number) for number in (75, 76, 16, 97)] == [9, 0, 132, 232448]
    with device(80):
        assert [attribute(number) for number in (75, 76, 16, 97)] == [8, 0, 108, 166912]
    with device(120):
        assert [attribute(number) for number in (75, 76, 16, 97)] == [12, 0, 170, 101376]
    assert "not 70" in refusal(call, "nautilusEmulatorSetDevice", 70)
    assert "INVALID_DEVICE" in refusal(call, "cuDeviceGet", byref(c_int()), 1)


def test_memory_is_lazy_and_offsets_pass_32_bits():
    huge = Buffer(40 << 30, np.uint8)
    body = "mad.wide.u32 %d0, %t, 0x40000000, %in; st.global.u32 [%d0], %t; ld.global.u32 %r0, [%d0];"
    assert list(run(body + "st.global.u32 [%out], %r0;", source=huge)) == list(range(32))
    assert "OUT_OF_MEMORY" in refusal(Buffer, 41 << 30, np.uint8)


def test_the_host_stays_within_live_allocations():
    buffer = Buffer(4, np.uint8)
    assert "out of bounds" in refusal(buffer.write, np.zeros(5, np.uint8))
    address, buffer.address = c_uint64(buffer.address), 0
    call("cuMemFree_v2", address)
    assert "no live allocation" in refusal(call, "cuMemFree_v2", address)


def test_a_fault_does_not_outlast_the_next_launch():
    assert "trap" in refusal(run, "trap;")
    run("")
    assert library().nautilusEmulatorLastFault() == b""


@pytest.mark.parametrize(
    ("body", "report"),
    [
        ("frobnicate.u32 %r0, %r1;", "does not know this instruction"),
        ("add.sideways.u32 %r0, %r1, 1;", "does not know '.sideways'"),
        ("add.u32 %r0, %r1;", "operand is missing"),
        ("add.u32 %r0, %r1, 1, 2;", "too many operands"),
        ("add.u32 %r0, %r16, 1;", "'%r16' is not declared"),
        ("add.u64 %d0, %r1, 1;", "'%r1' has 32 bits"),
        ("{ inner: } bra inner;", "no label 'inner'"),
        ("add.u32 %r0 %r1;", "expected ';'"),
        ("setmaxnreg.dec.sync.aligned.u32 36;", "multiple of 8"),
    ],
)
def test_bad_ptx_is_refused_with_its_line(body, report):
    message = refusal(run, body)
    assert message.startswith(f"CUDA_ERROR_INVALID_PTX: PTX line {len(kernel('').splitlines()) - 1}: ")
    assert report in message


@pytest.mark.parametrize(
    ("capability", "target", "body", "report"),
    [
        (90, "sm_90", "wgmma.fence.sync.aligned;", "needs the target sm_90a"),
        (120, "sm_120a", "wgmma.fence.sync.aligned;", "needs the target sm_90a"),
        (120, "sm_120", "setmaxnreg.dec.sync.aligned.u32 40;", "or sm_120a"),
        (90, "sm_80", "cp.async.bulk.commit_group;", "sm_90 or later"),
        (80, "sm_80", "cvt.rn.f16x2.e4m3x2 %r0, %h0;", "sm_89 or later"),
        (80, "sm_90", "", "device is sm_80"),
        (120, "sm_90a", "", "device is sm_120"),
    ],
)
def test_instructions_need_their_target_and_targets_their_device(capability, target, body, report):
    with device(capability):
        assert report in refusal(launch, kernel(body).replace("sm_90a", target), [])


def test_damaged_text_is_refused_or_loaded_but_never_crashes():
    text = kernel("ld.global.v2.u32 {%r0, %r1}, [%in+8]; mov.b64 %d0, {%r0, %r1}; setp.lt.u32 %p0|%p1, %r0, 0x10;")
    choices, loaded = random.Random(0), 0
    for _ in range(3000):
        at, other = choices.randrange(len(text)), choices.randrange(len(text))
        damaged = text[:at] + text[other : other + choices.randrange(4)] + text[at + choices.choice([0, 1, 5, 999]) :]
        module = c_void_p()
        status = library().cuModuleLoadData(byref(module), damaged.encode())
        assert status in (0, 218), damaged
        loaded += status == 0 and library().cuModuleUnload(module) == 0
    assert 0 < loaded < 1500


@pytest.mark.parametrize(
    ("options", "report"),
    [
        ({"grid": 0}, "the grid"),
        ({"grid": (1, 65536)}, "the grid"),
        ({"threads": 1025}, "the block"),
        ({"threads": 64, "directives": ".maxntid 32"}, "may have 32"),
        ({"threads": 32, "directives": ".reqntid 64"}, ".reqntid"),
        ({"grid": 3, "cluster": 2}, "must divide"),
        ({"grid": 16, "cluster": 16}, "at most 8"),
        ({"shared": 232449}, "may have 232448"),
    ],
)
def test_a_forbidden_launch_is_refused(options, report):
    assert report in refusal(run, "", **options)


def test_more_than_48_kib_of_shared_memory_must_be_asked_for():
    module, function = c_void_p(), c_void_p()
    call("cuModuleLoadData", byref(module), b".version 8.7 .target sm_90 .entry empty() {}")
    assert "NOT_FOUND" in refusal(call, "cuModuleGetFunction", byref(function), module, b"other")
    call("cuModuleGetFunction", byref(function), module, b"empty")
    call("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 49152, None, None, None)
    assert "cuFuncSetAttribute" in refusal(call, "cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 49153, None, None, None)
    call("cuModuleUnload", module)
    assert "INVALID_HANDLE" in refusal(call, "cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, None, None, None)


GOOD_MAP = {"address": 4096, "element": 6, "extents": [64, 8], "strides": [128], "box": [64, 8], "swizzle": 3}


@pytest.mark.parametrize(
    ("change", "report"),
    [
        ({"address": 4104}, "multiple of 16"),
        ({"element": 13}, "no data type"),
        ({"extents": [64, 0]}, "extent of axis 1"),
        ({"extents": [2**32 + 1, 8]}, "extent of axis 0"),
        ({"extents": [64] * 6}, "rank is 6"),
        ({"strides": [136]}, "stride of axis 1"),
        ({"strides": [2**40]}, "stride of axis 1"),
        ({"box": [64, 257]}, "box is 257"),
        ({"box": [12, 8]}, "24 bytes"),
        ({"steps": [1, 9]}, "element stride"),
        ({"swizzle": 2}, "swizzle's 64"),
        ({"swizzle": 4}, "no swizzle mode"),
        ({"element": 1, "fill": 1}, "fill mode"),
    ],
)
def test_a_forbidden_tensor_map_is_refused(change, report):
    encode_tensor_map(**GOOD_MAP)
    assert report in refusal(encode_tensor_map, **GOOD_MAP | change)
