"""Each fault is reported with its line, whatever the seed; and the kernel runs once the fault is repaired.

In a body, `<wrong|right>` stands for the fault and its repair.
"""

import re

import numpy as np
import pytest
from Emulator.driver import Buffer, tensor_map
from Emulator.snippets import fault, run

CASES = {}


def case(name, report, body, status="LAUNCH_FAILED", **options):
    CASES[name] = report, body, status, options


def choose(body, side):
    return re.sub(r"<([^<>|]*)\|([^<>|]*)>", lambda found: found[side], body)


NEIGHBOUR = "xor.b32 %r0, %mine, {};"
INIT = "@%first mbarrier.init.shared.b64 [smem+4096], {}; bar.sync 0;\n"
WAIT = "spin: mbarrier.try_wait.parity.shared.b64 %p0, [smem+4096], 0; @!%p0 bra spin;"
EXPECT = "@%first mbarrier.arrive.expect_tx.shared.b64 _, [smem+4096], {};"
LOAD = (
    "@%first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
    " [smem+{}], [%map, {{{}, 0}}], [smem+4096];"
)
STORE = "@%first cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%map, {{0, {}}}], [smem];"
FILL = "st.shared.u32 [%mine], 0;"
PUBLISH = f"{FILL} fence.proxy.async; bar.sync 0;\n"
DRAIN = "cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"
A = "mov.b32 %r4, 0; mov.b32 %r5, 0; mov.b32 %r6, 0; mov.b32 %r7, 0;"
# B is 8 x 16 without a swizzle: 256 bytes at the start of shared memory.
PRODUCT = (
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, {%r4, %r5, %r6, %r7}, 0x80040, 0, 1, 1, 0;"
)
FENCE, COMMIT = "wgmma.fence.sync.aligned;", "wgmma.commit_group.sync.aligned;"
COMPLETE = "wgmma.wait_group.sync.aligned 0;"
STARTED = f"{A} {PUBLISH} {FENCE} {PRODUCT} {COMMIT}\n"

# Bounds and alignment.
for space, pointer, past in ("global", "%out", 4), ("shared", "%mine", 8068), ("global", "%out", -4):
    store = f"st.{space}.u32 [{pointer}+<{past}|0>], %t; // here"
    case(f"{space} store at {past}", "out of bounds", store, "ILLEGAL_ADDRESS")
case("null", "no live allocation", "ld.global.u32 %r0, [<0|%in>]; // here", "ILLEGAL_ADDRESS")
case("parameter", "out of bounds", "ld.param.u32 %r0, [map+<128|124>]; // here", "ILLEGAL_ADDRESS")
case("local", "out of bounds", ".local .b32 l[2]; st.local.u32 [l+<8|4>], 0; // here", "ILLEGAL_ADDRESS")
case("global vector", "misaligned", "ld.global.<v2.u16|v2.u8> {%r0, %r1}, [%in+2]; // here", "MISALIGNED_ADDRESS")
case("shared word", "misaligned", "st.shared.u32 [%mine+<2|4>], 0; // here", "MISALIGNED_ADDRESS")

# Reads of what was never written.
case("unwritten global", "never written", "st.global.<u16|u32> [%out], 0;\nld.global.u32 %r0, [%out]; // here")
case("unwritten shared", "never written", "st.shared.<u8|u32> [%mine], 0;\nld.shared.u32 %r0, [%mine]; // here")
case("unwritten local", "never written", ".local .b32 l; <|st.local.u32 [l], 0;>\nld.local.u32 %r0, [l]; // here")
case(
    "left by an earlier block",
    "never written",
    "mov.u32 %r0, %ctaid.x; setp.eq.u32 %p0, %r0, 0; <@%p0|> st.shared.u32 [%mine], 0;\n"
    "ld.shared.u32 %r0, [%mine]; // here",
    grid=2,
)

# Races.
case(
    "read after write",
    "race in shared",
    f"{FILL} bar.sync 0; {NEIGHBOUR.format(128)}\nst.shared.u32 [%mine], 1; <|bar.sync 0;> // here\n"
    "ld.shared.u32 %r1, [%r0]; // here",
    threads=64,
)
case(
    "write after one of several reads",
    "race in shared",
    f"{FILL} bar.sync 0; setp.lt.u32 %p0, %t, 64; ld.shared.u32 %r1, [smem]; // here\n"
    "<@%p0 bar.sync 1, 64|bar.sync 1, 96>; @%first st.shared.u32 [smem], 1; // here",
    threads=96,
)
case(
    "neighbouring bytes are no race",
    "race in shared",
    "and.b32 %r0, %t, 31; shr.u32 %r1, %t, <6|5>; mad.lo.u32 %r0, %r0, 2, %r1; add.u32 %r0, %r0, %base;\n"
    "st.shared.u8 [%r0], %t; // here",
    threads=64,
)
case("unequal stores", "race in shared", "shr.u32 %r0, %t, <5|6>; st.shared.u32 [smem], %r0; // here", threads=64)
case("lanes", "another lane", f"{FILL} <|bar.warp.sync -1;> {NEIGHBOUR.format(4)}\nld.shared.u32 %r1, [%r0]; // here")
case("blocks", "another block", "mov.u32 %r0, <%ctaid.x|7>; st.global.u32 [%out], %r0; // here", grid=2)
case(
    "global between warps",
    "race in global",
    "st.global.u32 [%in], 5000; <|bar.sync 0;> // here\n@%warp0 ld.global.u32 %r0, [%in+128]; // here",
    threads=64,
)
case(
    "an arrival orders nothing after it",
    "race in shared",
    f"{FILL} bar.sync 0; @%warp0 bra reader; <bar.arrive 1, 64;|>\nst.shared.u32 [%mine], 1; // here\n"
    "<|bar.arrive 1, 64;> ret;\nreader: bar.sync 1, 64; ld.shared.u32 %r0, [%mine+128]; // here",
    threads=64,
)
case(
    "a block exits under its neighbour",
    "of the cluster",
    "barrier.cluster.arrive; barrier.cluster.wait; mapa.shared::cluster.u32 %r0, %mine, 0;\n"
    "mov.u32 %r1, %cluster_ctarank; setp.eq.u32 %p0, %r1, 1; @%p0 st.shared::cluster.u32 [%r0], 0; // here\n"
    "<|barrier.cluster.arrive; barrier.cluster.wait;>",
    status="",
    grid=2,
    cluster=2,
)

# Barriers.
case("deadlock", "deadlock", "shr.u32 %r0, %t, <5|6>; bar.sync %r0; // here", "LAUNCH_TIMEOUT", threads=64)
case("barrier count", "whole warps", "bar.sync 1, <48|64>; // here", threads=64)
case("barrier number", "no barrier 16", "bar.sync <16|15>; // here", "ILLEGAL_INSTRUCTION")
case("half a warp", "predicated off", "setp.lt.u32 %p0, %t, <16|32>; @%p0 bar.sync 0; // here")
case("absent lane", "takes no part", "@%first shfl.sync.idx.b32 %r0, %t, <1|0>, 31, 1; // here")
case("divergent bra.uni", "disagree", "@%first bra<.uni|> end; // here\nend:")
ARRIVE = "@%first mbarrier.arrive.shared.b64 _, [smem+4096]"
case("too few arrivals", "lacks 1 of 2", f"{INIT.format('<2|1>')} {ARRIVE};\n{WAIT} // here", "LAUNCH_TIMEOUT")
case("too many arrivals", "2 arrivals", f"{INIT.format('<1|2>')} {ARRIVE}, 2; // here")
case("no init", "never initialised", f"<|{INIT.format(1)}> {ARRIVE}; // here")
case("barrier overwritten", "no mbarrier", f"{INIT.format(1)} st.shared.u8 [smem+<4103|4104>], 9; {ARRIVE}; // here")

# Bulk copies. The box is 4 rows of 32 bytes.
READY = INIT.format(1) + EXPECT.format(128)
case("read before the wait", "bulk load", f"{READY} {LOAD.format(0, 0)} <|{WAIT}>\nld.shared.u32 %r0, [%mine]; // here")
case("load never awaited", "load pending", f"{READY}\n{LOAD.format(0, 0)} // here\n<|{WAIT}>")
case("bytes too few", "too small", f"{INIT.format(1)} {EXPECT.format('<64|128>')}\n{LOAD.format(0, 0)} // here\n{WAIT}")
case(
    "bytes too many",
    "16 bytes",
    f"{INIT.format(1)} {EXPECT.format('<144|128>')} {LOAD.format(0, 0)}\n{WAIT} // here",
    "LAUNCH_TIMEOUT",
)
case("box address", "multiple of 128", f"{READY} {LOAD.format('<64|128>', 0)} {WAIT} // here", "MISALIGNED_ADDRESS")
case("box start", "multiple of 16", f"{READY} {LOAD.format(0, '<1|4>')} {WAIT} // here", "ILLEGAL_INSTRUCTION")
case("negative store", "negative", f"{PUBLISH} {STORE.format('<-1|0>')} {DRAIN} // here", "ILLEGAL_INSTRUCTION")
case("no proxy fence", "proxy fence", f"{FILL} <|fence.proxy.async;> bar.sync 0;\n{STORE.format(0)} {DRAIN} // here")
case(
    "proxy fence too early",
    "proxy fence",
    f"<fence.proxy.async;|> {FILL} bar.sync 0; <|fence.proxy.async;>\n{STORE.format(0)} {DRAIN} // here",
)
case("store pending", "store pending", f"{PUBLISH} {STORE.format(0)} <|{DRAIN}>\nret; // here")
case(
    "another thread waits",
    "store pending",
    f"{PUBLISH} {STORE.format(0)} cp.async.bulk.commit_group;\n"
    "@<!|>%first cp.async.bulk.wait_group.read 0;\nret; // here",
)
case("source reused", "bulk store", f"{PUBLISH} {STORE.format(0)} <|{DRAIN}>\nst.shared.u32 [%mine], 1; // here")
case(
    "cp.async not awaited",
    "cp.async",
    "cp.async.ca.shared.global [%mine], [%in], 4; cp.async.commit_group; cp.async.wait_group <1|0>;\n"
    "ld.shared.u32 %r0, [%mine]; // here",
)

# Products.
for name, report, use in (
    ("accumulator read", "reads an accumulator", "add.f32 %r8, %r0, %r0;"),
    ("accumulator read through a move", "reads an accumulator", "mov.b32 %r9, %r0; add.f32 %r8, %r9, %r9;"),
    ("operand written", "writes operand A", "add.u32 %r4, %t, 1;"),
    ("slot written", "wgmma by warp", "st.shared.u32 [%mine], 1;"),
    ("product pending", "product pending", "ret;"),
):
    case(name, report, f"{STARTED} <|{COMPLETE}>\n{use} // here\n{COMPLETE}", threads=128)
case(
    "operand written after the fence",
    "missing wgmma.fence",
    f"{A} {PUBLISH} {FENCE} add.u32 %r4, %t, 1; <|{FENCE}>\n{PRODUCT} // here\n{COMMIT} {COMPLETE}",
    threads=128,
)

# The register pool: two warp groups start with 128 registers each.
TRADE = "setp.lt.u32 %p0, %t, 128; @%p0 setmaxnreg.dec.sync.aligned.u32 40; @%p0 ret;\n"
GROW = "setmaxnreg.inc.sync.aligned.u32 <{}|216>; // here"
BOUNDS = {"threads": 256, "directives": ".reqntid 256 .minnctapersm 2"}
case("pool", "pool cannot grant", TRADE + GROW.format(224), "LAUNCH_TIMEOUT", **BOUNDS)
case("increase downwards", "has 128", TRADE + GROW.format(120), **BOUNDS)
case("no register bound", "ptxas ignores", "<setmaxnreg.dec.sync.aligned.u32 40;|> // here", threads=128)


@pytest.mark.parametrize("name", CASES)
def test_fault(name):
    report, body, status, options = CASES[name]
    tensor = Buffer.of(np.zeros((8, 16), np.uint32))
    options = options | {"tensor_map": tensor_map(tensor, (4, 8))}
    found = fault(choose(body, 1), **options)
    assert report in found.message
    assert status in found.status
    for seed in range(6):
        run(choose(body, 2), seed=seed, **options)
