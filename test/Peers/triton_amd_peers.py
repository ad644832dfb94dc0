"""Compiles triton_kernels for gfx942, with no GPU, and launches their final LLVM IR as Triton's runtime would."""

import dataclasses
import functools
import importlib.metadata
import json
import tempfile

import numpy as np
from Emulator.hip import Buffer, launch
from Peers.peer import Peer, cached, small_integers
from Peers.triton_peers import ENCODINGS, SOURCE

BARRIER = "tail call void @llvm.amdgcn.s.barrier()"


class Kernel:
    """With `buffers`, Triton is promised tensors under 2 GiB, and so uses buffer loads and stores."""

    def __init__(self, name, signature, constants, options, buffers=True):
        def build(folder):
            import triton
            from Peers import triton_kernels
            from triton.backends.compiler import GPUTarget

            function = getattr(triton_kernels, name)
            promises = {
                (function.arg_names.index(key),): [["tt.divisibility", 16]]
                + [["tt.pointer_range", 32]] * (buffers and kind != "i32")
                for key, kind in signature.items()
                if kind != "fp32"
            }
            types = signature | dict.fromkeys(constants, "constexpr")
            triton.knobs.compilation.disable_line_info = True
            with tempfile.TemporaryDirectory() as cache, triton.knobs.language.scope():
                triton.knobs.cache.dir = cache
                triton.knobs.language.fp32_default = "ieee"
                source = triton.compiler.ASTSource(function, types, constants, promises)
                compiled = triton.compile(source, target=GPUTarget("hip", "gfx942", 64), options=options)
            (folder / "kernel.ll").write_text(compiled.asm["llir"])
            (folder / "kernel.s").write_text(compiled.asm["amdgcn"])
            (folder / "launch.json").write_text(json.dumps({"shared": compiled.metadata.shared}))

        inputs = SOURCE.read_text(), importlib.metadata.version("triton"), signature, constants, options, buffers
        folder = cached(f"{name}_gfx942", inputs, build)
        self.code = (folder / "kernel.ll").read_text()
        self.listing = (folder / "kernel.s").read_text()
        self.shared = json.loads((folder / "launch.json").read_text())["shared"]
        self.threads = options["num_warps"] * 64

    def launch(self, code, seed, grid, *arguments):
        """The last two arguments are Triton's scratch memories, which these kernels do not use."""
        launch(code, [*arguments, np.uint64(0), np.uint64(0)], grid, self.threads, self.shared, seed=seed)


def gemm(tile, element="fp16", waves=4, stages=2, rows=32, buffers=True):
    """`rows` is the M and N of the matrix instruction."""
    bm, bn, bk = tile
    m, n, k = 2 * bm, bn, 5 * bk
    signature = dict.fromkeys("ab", f"*{element}") | {"c": "*fp16"} | dict.fromkeys("mnk", "i32")
    options = {"num_warps": waves, "num_stages": stages, "matrix_instr_nonkdim": rows, "kpack": 1 + (element != "fp32")}
    kernel = Kernel("gemm_ptr", signature, {"BM": bm, "BN": bn, "BK": bk}, options, buffers)
    a, b = small_integers(1, m, k, dtype=int), small_integers(2, k, n, dtype=int)

    def run(code, seed):
        c = Buffer((m, n), np.float16)
        inputs = [Buffer.of(ENCODINGS[element][integers + 2]) for integers in (a, b)]
        kernel.launch(code, seed, (2, 1), *inputs, c, *map(np.int32, (m, n, k)))
        return c.read()

    return Peer(kernel.code, run, a @ b, 2 * m * n * k)


def staggered_gemm():
    """Triton's two halves of a workgroup take turns, and one barrier between them follows loads from LDS that
    nothing waits for. That is a race in LLVM's memory model, so this peer waits before every barrier."""
    peer = gemm((256, 128, 64), waves=8, rows=16)
    return dataclasses.replace(peer, ptx=peer.ptx.replace(BARRIER, f'fence syncscope("workgroup") release {BARRIER}'))


def attention(tile, depth, causal=False, stages=1, rows=32, heads=2, length=256):
    bm, bn = tile
    signature = dict.fromkeys("qkvo", "*fp16") | {"scale_log2": "fp32", "seq": "i32"}
    options = {"num_warps": 4, "num_stages": stages, "matrix_instr_nonkdim": rows, "waves_per_eu": 2, "kpack": 2}
    kernel = Kernel("attn_ptr", signature, {"BM": bm, "BN": bn, "D": depth, "CAUSAL": causal}, options)
    q, k, v = np.random.default_rng(5).standard_normal((3, heads, length, depth)).astype(np.float16)
    scale = depth**-0.5

    def run(code, seed):
        o = Buffer(q.shape, np.float16)
        scalars = np.float32(scale * np.log2(np.e)), np.int32(length)
        kernel.launch(code, seed, (length // bm, heads), *map(Buffer.of, (q, k, v)), o, *scalars)
        return o.read()

    scores = q.astype(float) @ k.astype(float).transpose(0, 2, 1) * scale
    weights = np.exp(scores) * (np.tri(length) if causal else 1)
    expected = weights / weights.sum(-1, keepdims=True) @ v.astype(float)
    visited = length * (length + bm) // 2 if causal else length * length
    # The weights and the result are each rounded to f16, and no result reaches 4.
    return Peer(kernel.code, run, expected, 4 * heads * visited * depth, tolerance=2e-3, listing=kernel.listing)


def softmax():
    """Its tail is masked by the buffer's range check, and its sums cross lanes by DPP."""
    kernel = Kernel("softmax_rows", {"x": "*fp32", "y": "*fp32", "width": "i32"}, {"BLOCK": 1024}, {"num_warps": 4})
    x = np.random.default_rng(6).standard_normal((5, 784)).astype(np.float32)

    def run(code, seed):
        y = Buffer(x.shape, np.float32)
        kernel.launch(code, seed, len(x), Buffer.of(x), y, np.int32(x.shape[1]))
        return y.read()

    weights = np.exp(x.astype(float))
    return Peer(kernel.code, run, weights / weights.sum(-1, keepdims=True), 0, tolerance=1e-7)


case = functools.partial
PEERS = {
    "gemm": case(gemm, (128, 128, 64)),
    "gemm_staggered": staggered_gemm,
    "gemm_bf16": case(gemm, (64, 64, 32), "bf16", stages=1, buffers=False),
    "gemm_bf16_small": case(gemm, (32, 32, 32), "bf16", rows=16),
    "gemm_f32": case(gemm, (64, 64, 16), "fp32"),
    "gemm_f32_small": case(gemm, (32, 32, 16), "fp32", rows=16),
    "attention": case(attention, (128, 64), 128),
    "attention_causal": case(attention, (64, 32), 64, causal=True, stages=2, rows=16),
    "softmax": softmax,
}
