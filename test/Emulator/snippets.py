"""Wraps a few lines of PTX in a kernel."""

import re

import numpy as np
import pytest
from Emulator.driver import Buffer, Fault, launch

PROLOGUE = """.version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 1024 .b8 smem[];
.visible .entry snippet(.param .u64 in, .param .u64 out, .param .align 64 .b8 map[128]) {directives} {{
.reg .pred %p<8>, %first, %warp0;
.reg .b16 %h<8>;
.reg .b32 %r<16>, %t, %base, %mine;
.reg .b64 %d<8>, %in, %out, %map;
mov.u32 %t, %tid.x; setp.eq.u32 %first, %t, 0; setp.lt.u32 %warp0, %t, 32;
mov.u32 %base, smem; mad.lo.u32 %mine, %t, 4, %base;
ld.param.u64 %in, [in]; mad.wide.u32 %in, %t, 4, %in;
ld.param.u64 %out, [out]; mad.wide.u32 %out, %t, 4, %out;
mov.b64 %map, map; cvta.param.u64 %map, %map;
"""


def kernel(body, directives=""):
    """In the body, %in, %out and %mine point at the thread's own word of the input, the output and shared memory."""
    return PROLOGUE.format(directives=directives) + body + "\n}\n"


def run(body, source=None, threads=32, tensor_map=bytes(128), directives="", shared=8192, **options):
    """Returns the output: a word for each thread."""
    source = source or Buffer.of(np.arange(1024, dtype=np.uint32))
    out = Buffer(threads, np.uint32)
    launch(kernel(body, directives), [source, out, tensor_map], threads=threads, shared=shared, **options)
    return out.read()


def fault(body, **options):
    """The fault that the body causes under each of several seeds, which must name the line marked `// here`."""
    marked = [number for number, line in enumerate(kernel(body).splitlines(), 1) if "// here" in line]
    for seed in range(6):
        with pytest.raises(Fault) as caught:
            run(body, seed=seed, **options)
        assert int(re.match(r"PTX line (\d+): ", caught.value.message)[1]) in marked, caught.value
    return caught.value
