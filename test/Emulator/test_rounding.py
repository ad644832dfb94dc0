"""Hardware rounding, against inner products recorded on an H100 and an A100.

The recordings are Khattak and Mikaitis's ("Accurate Models of NVIDIA Tensor Cores"). They are outside data:
NAUTILUS_DATA names the folder that holds tensor-core-vectors/.
"""

import gzip
import itertools
import os
from pathlib import Path

import numpy as np
import pytest
from Emulator.driver import Buffer, device, launch

# Each block takes 8 cases and puts them on the diagonal of a 64 x 8 product. Thread t has row t mod 32 / 4.
KERNEL = """.version 8.7
.target {target}
.shared .align 128 .b8 tile[256];
.entry dots(.param .u64 a, .param .u64 b, .param .u64 d) {{
  .reg .b32 %r<8>, %a<2>, %d<4>; .reg .b64 %p<4>; .reg .pred %mine;
  and.b32 %r0, %tid.x, 31; shr.u32 %r1, %r0, 2; and.b32 %r2, %r0, 3;
  mad.lo.u32 %r3, %ctaid.x, 8, %r1; mad.lo.u32 %r4, %r3, 8, %r2;
  ld.param.u64 %p0, [a]; mad.wide.u32 %p0, %r4, 4, %p0; ld.global.u32 %a0, [%p0]; ld.global.u32 %a1, [%p0+16];
  ld.param.u64 %p1, [b]; mad.wide.u32 %p1, %r4, 4, %p1; ld.global.u32 %r5, [%p1]; ld.global.u32 %r6, [%p1+16];
  mad.lo.u32 %r7, %r0, 4, tile; st.shared.u32 [%r7], %r5; st.shared.u32 [%r7+128], %r6;
  ld.param.u64 %p2, [d]; mad.wide.u32 %p2, %r3, 4, %p2; ld.global.u32 %d0, [%p2]; mov.b32 %d1, %d0;
  mov.b32 %d2, 0; mov.b32 %d3, 0; bar.sync 0;
  {product}
  and.b32 %r5, %r1, 1; setp.eq.u32 %mine, %r5, 0; selp.b32 %d0, %d0, %d1, %mine;
  shr.u32 %r5, %r1, 1; mad.lo.u32 %r5, %r1, 4, %r5; setp.eq.u32 %mine, %tid.x, %r5; @%mine st.global.u32 [%p2], %d0;
}}"""
WGMMA = """fence.proxy.async; wgmma.fence.sync.aligned;
  wgmma.mma_async.sync.aligned.m64n8k{depth}.f32.{type}.{type}
    {{%d0, %d1, %d2, %d3}}, {{%a0, %a0, %a1, %a1}}, 0x80040, 1, 1, 1{order};
  wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"""
MMA = """mma.sync.aligned.m16n8k{depth}.row.col.f32.{type}.{type}.f32
    {{%d0, %d1, %d2, %d3}}, {{%a0, %a0, %a1, %a1}}, {{%r5, %r6}}, {{%d0, %d1, %d2, %d3}};"""


def encode(values, kind):
    if kind == "e4m3":
        bits = np.arange(127)
        table = (bits % 8 + 8 * (bits > 7)) * 2.0 ** (np.maximum(bits // 8, 1) - 10)
        return (np.searchsorted(table, np.abs(values)) + 128 * np.signbit(values)).astype(np.uint8)
    if kind == "e5m2":
        return (values.astype(np.float16).view(np.uint16) >> 8).astype(np.uint8)
    if kind == "bf16":
        return (values.view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(np.float16) if kind == "f16" else values


def dots(kind, a, b, c, hardware_rounding=True, capability=90):
    a, b = (encode(np.asarray(operand, np.float32), kind) for operand in (a, b))
    depth = 32 // a.itemsize
    a, b = (Buffer.of(np.pad(operand, ((0, -len(c) % 8), (0, depth - operand.shape[1])))) for operand in (a, b))
    d = Buffer.of(np.pad(np.asarray(c, np.float32), (0, -len(c) % 8)))
    target, product = ("sm_90a", WGMMA) if capability == 90 else ("sm_80", MMA)
    ptx = KERNEL.format(target=target, product=product.format(depth=depth, type=kind, order=", 0" * (depth == 16)))
    with device(capability):
        launch(ptx, [a, b, d], grid=d.shape[0] // 8, threads=128, hardware_rounding=hardware_rounding)
    return d.read()[: len(c)]


@pytest.mark.parametrize(
    ("kind", "a", "b", "c", "on_hardware", "by_default"),
    [
        # The sum is truncated, not rounded.
        ("f16", [3 * 2.0**-12], [2.0**-13], 1, 1, 1 + 2.0**-23),
        # Terms 25 bits below the largest survive, and are added exactly; those 26 bits below do not.
        ("f16", [2.0**-12] * 4, [2.0**-13] * 4, 1, 1 + 2.0**-23, 1),
        ("bf16", [2.0**-13] * 16, [2.0**-13] * 16, 1, 1, 1),
        # 8-bit products keep 13 bits.
        ("e4m3", [1, 2.0**-6, 2.0**-7], [1, 2.0**-7, 2.0**-7], 0, 1 + 2.0**-13, 1 + 2.0**-13 + 2.0**-14),
    ],
)
def test_the_rule_on_cases_worked_by_hand(kind, a, b, c, on_hardware, by_default):
    assert dots(kind, [a], [b], [c])[0] == on_hardware
    assert dots(kind, [a], [b], [c], hardware_rounding=False)[0] == by_default


@pytest.mark.parametrize(
    ("gpu", "name"),
    [("H100", "E4M3"), ("H100", "E5M2"), *itertools.product(("H100", "A100"), ("fp16", "bf16", "tf32"))],
)
def test_the_recorded_results_are_reproduced(gpu, name):
    folder = Path(os.environ.get("NAUTILUS_DATA", ""), "tensor-core-vectors", gpu, name)
    if not folder.is_dir():
        pytest.skip("NAUTILUS_DATA does not name a folder with tensor-core-vectors/")

    def read(file, base):
        lines = gzip.decompress((folder / f"{file}.txt.gz").read_bytes()).splitlines()
        return np.array([[int(word, base) for word in line.split()] for line in lines], np.uint32).view(np.float32)

    a, b, d = read(f"a_{gpu}_{name}", 16), read(f"b_{gpu}_{name}", 16), read(f"d_{gpu}_fp32", 2).ravel()
    # The 8-bit sets were recorded with no addend.
    c = np.zeros_like(d) if name.startswith("E") else read(f"c_{gpu}_fp32", 2).ravel()
    assert len(d) == 5000
    result = dots(name.lower().replace("fp", "f"), a, b, c, capability=90 if gpu == "H100" else 80)
    np.testing.assert_array_equal(result.view(np.uint32), d.view(np.uint32))
