"""Compiles triton_kernels ahead of time, with no GPU, and launches them as Triton's runtime would."""

import functools
import importlib.metadata
import json
import tempfile
from pathlib import Path

import numpy as np
from Emulator.driver import Buffer, device, launch, tensor_map
from Peers.peer import Peer, cached, small_integers

SOURCE = Path(__file__).with_name("triton_kernels.py")
# NumPy has no bf16 or 8-bit floats, so they travel as bits. These are the bits of -2 to 2.
ENCODINGS = {
    "fp16": np.arange(-2, 3, dtype=np.float16),
    "fp32": np.arange(-2, 3, dtype=np.float32),
    "bf16": np.array([0xC000, 0xBF80, 0, 0x3F80, 0x4000], np.uint16),
    "fp8e4nv": np.array([0xC0, 0xB8, 0, 0x38, 0x40], np.uint8),
}


class Kernel:
    def __init__(self, name, signature, constants, warps, stages, architecture=90):
        def build(folder):
            import triton
            from Peers import triton_kernels
            from triton.backends.compiler import GPUTarget

            function = getattr(triton_kernels, name)
            aligned = [key for key, kind in signature.items() if kind == "i32" or kind.startswith("*")]
            promises = {(function.arg_names.index(key),): [["tt.divisibility", 16]] for key in aligned}
            types = signature | dict.fromkeys(constants, "constexpr")
            triton.knobs.compilation.disable_line_info = True
            with tempfile.TemporaryDirectory() as cache:
                triton.knobs.cache.dir = cache
                compiled = triton.compile(
                    triton.compiler.ASTSource(function, types, constants, promises),
                    target=GPUTarget("cuda", architecture, 32),
                    options={"num_warps": warps, "num_stages": stages},
                )
            (folder / "kernel.ptx").write_text(compiled.asm["ptx"])
            keys = "shared", "num_warps", "tensordesc_meta", "global_scratch_size"
            (folder / "launch.json").write_text(json.dumps({key: getattr(compiled.metadata, key) for key in keys}))

        inputs = SOURCE.read_text(), importlib.metadata.version("triton"), signature, constants, warps, stages
        folder = cached(name, (inputs, architecture), build)
        self.ptx = (folder / "kernel.ptx").read_text()
        self.facts = json.loads((folder / "launch.json").read_text())
        self.architecture = architecture
        self.kinds = list(signature.values())

    def launch(self, ptx, seed, grid, *values):
        with device(self.architecture):
            self._launch(ptx, seed, grid, values)

    def _launch(self, ptx, seed, grid, values):
        arguments = []
        descriptors = iter(self.facts["tensordesc_meta"] or [])
        for kind, value in zip(self.kinds, values, strict=True):
            if kind.startswith("tensordesc") and self.architecture < 90:  # It stands for a pointer there.
                layout = [*map(np.int64, (*value.shape, value.shape[1], 1))]
                arguments += [value, *layout, np.int8(0), *map(np.int32, value.shape), *layout[2:]]
            elif kind.startswith("tensordesc"):
                facts = next(descriptors)
                arguments.append(tensor_map(value, facts["block_size"], (0, 32, 64, 128)[facts["swizzle"]]))
                arguments += [*map(np.int32, value.shape), np.int64(value.shape[1]), np.int64(1)]
            else:
                arguments.append({"i32": np.int32, "fp32": np.float32}.get(kind, lambda buffer: buffer)(value))
        scratch = Buffer(max(self.facts["global_scratch_size"] * int(np.prod(grid)), 1), np.uint8)
        threads = self.facts["num_warps"] * 32
        launch(ptx, [*arguments, scratch, np.uint64(0)], grid, threads, self.facts["shared"], seed=seed)


def descriptor(element, rows, columns):
    return f"tensordesc<{element}[{rows},{columns}]>"


def upload(integers, element="fp16"):
    return Buffer.of(ENCODINGS[element][integers.astype(int) + 2])


def gemm(form, tile=(128, 128, 64), warps=4, stages=4, architecture=90, shape=None):
    """The forms with descriptors get sizes that are no multiples of their tiles."""
    bm, bn, bk = tile
    m, n, k = shape or ((2 * bm, bn, 7 * bk) if form == "pointer" else (bm + 48, bn - 16, 10 * bk - 16))
    constants = {"BM": bm, "BN": bn, "BK": bk}
    pointers = dict.fromkeys("abc", "*fp16") | dict.fromkeys("mnk", "i32")
    if form == "pointer":
        kernel, sizes = Kernel("gemm_ptr", pointers, constants, warps, stages, architecture), (m, n, k)
    elif form == "tma":
        boxes = {"a": (bm, bk), "b": (bn, bk), "c": (bm, bn)}
        signature = {key: descriptor("fp16", *box) for key, box in boxes.items()} | {"k": "i32"}
        kernel, sizes = Kernel("gemm_tma", signature, constants | {"WS": False}, warps, stages, architecture), (k,)
    else:  # On Hopper, Triton specialises warps only with descriptors that the kernel makes.
        kernel, sizes = Kernel("gemm_devtma", pointers, constants | {"WS": True}, warps, stages), (m, n, k)
    a, b = small_integers(1, m, k), small_integers(2, k, n)
    grid = -(-m // bm), -(-n // bn)

    def run(ptx, seed):
        c = Buffer((m, n), np.float16)
        kernel.launch(ptx, seed, grid, upload(a), upload(b if form == "pointer" else b.T), c, *sizes)
        return c.read()

    flops = 2 * grid[0] * bm * grid[1] * bn * -(-k // bk) * bk
    return Peer(kernel.ptx, run, a.astype(np.float32) @ b.astype(np.float32), flops)


def gemm_orders(tile, a_km=False, b_kn=False, negate=False, element="fp16", architecture=90):
    bm, bn, bk = tile
    m, n, k = bm + 16, bn + 16, 4 * bk
    signature = {
        "a": descriptor(element, *((bk, bm) if a_km else (bm, bk))),
        "b": descriptor(element, *((bk, bn) if b_kn else (bn, bk))),
        "c": descriptor("fp32", bm, bn),
        "k": "i32",
    }
    constants = {"BM": bm, "BN": bn, "BK": bk, "A_KM": a_km, "B_KN": b_kn, "NEGATE": negate}
    # Pipelined, Triton's loop writes the registers of A while the last product still reads them.
    kernel = Kernel("gemm_orders", signature, constants, 4, 1 if negate else 3, architecture)
    a, b = small_integers(3, m, k, dtype=np.float32), small_integers(4, k, n, dtype=np.float32)

    def run(ptx, seed):
        c = Buffer((m, n), np.float32)
        kernel.launch(ptx, seed, (2, 2), upload(a.T if a_km else a, element), upload(b if b_kn else b.T, element), c, k)
        return c.read()

    return Peer(kernel.ptx, run, (-a if negate else a) @ b, 2 * 2 * bm * 2 * bn * k)


def attention(form, tile=(128, 128), warps=8, stages=2, causal=False, depth=128, architecture=90, heads=2, length=384):
    bm, bn = tile
    constants = {"BM": bm, "BN": bn, "D": depth, "CAUSAL": causal}
    scalars = {"scale_log2": "fp32", "seq": "i32"}
    pointers = dict.fromkeys("qkvo", "*fp16") | scalars
    if form == "pointer":
        kernel = Kernel("attn_ptr", pointers, constants, warps, stages, architecture)
    elif form == "tma":
        signature = {key: descriptor("fp16", bm if key in "qo" else bn, depth) for key in "qkvo"} | scalars
        kernel = Kernel("attn_tma", signature, constants | {"WS": False}, warps, stages, architecture)
    else:
        kernel = Kernel("attn_devtma", pointers, constants | {"WS": True}, warps, stages)
    q, k, v = np.random.default_rng(5).standard_normal((3, heads, length, depth)).astype(np.float16)
    scale = depth**-0.5

    def run(ptx, seed):
        inputs = [Buffer.of(tensor.reshape(-1, depth)) for tensor in (q, k, v)]
        o = Buffer((heads * length, depth), np.float16)
        kernel.launch(ptx, seed, (length // bm, heads), *inputs, o, scale * np.log2(np.e), length)
        return o.read().reshape(q.shape)

    scores = q.astype(float) @ k.astype(float).transpose(0, 2, 1) * scale
    weights = np.exp(scores) * (np.tri(length) if causal else 1)
    expected = weights / weights.sum(-1, keepdims=True) @ v.astype(float)
    visited = length * (length + bm) // 2 if causal else length * length
    # The weights and the result are each rounded to f16, and no result reaches 4.
    return Peer(kernel.ptx, run, expected, 4 * heads * visited * depth, tolerance=2e-3)


def softmax():
    kernel = Kernel("softmax_rows", {"x": "*fp32", "y": "*fp32", "width": "i32"}, {"BLOCK": 1024}, 4, 1)
    x = np.random.default_rng(6).standard_normal((5, 784)).astype(np.float32)

    def run(ptx, seed):
        y = Buffer(x.shape, np.float32)
        kernel.launch(ptx, seed, len(x), Buffer.of(x), y, x.shape[1])
        return y.read()

    weights = np.exp(x.astype(float))
    return Peer(kernel.ptx, run, weights / weights.sum(-1, keepdims=True), 0, tolerance=1e-7)


def number_tiles(columns):
    """Narrow tiles make Triton choose the narrow swizzles, or none, for loads and stores alike."""
    signature = dict.fromkeys("xy", descriptor("fp16", 32, columns))
    kernel = Kernel("number_tiles", signature, {"ROWS": 32, "COLS": columns}, 4, 1)
    x = small_integers(7, 80, 2 * columns)

    def run(ptx, seed):
        y = Buffer(x.shape, np.float16)
        kernel.launch(ptx, seed, (3, 2), Buffer.of(x), y)
        return y.read()

    return Peer(kernel.ptx, run, x + np.tile(np.arange(32 * columns).reshape(32, columns), (3, 2))[:80], 0)


case = functools.partial
PEERS = {
    "gemm_pointer": case(gemm, "pointer"),
    "gemm_pointer_unpipelined": case(gemm, "pointer", (64, 64, 32), stages=1),
    "gemm_tma": case(gemm, "tma"),
    "gemm_tma_two_groups": case(gemm, "tma", (128, 256, 64), warps=8, stages=3),
    "gemm_specialised": case(gemm, "specialised"),
    "gemm_ampere": case(gemm, "pointer", (128, 128, 32), architecture=80),
    "attention_pointer": case(attention, "pointer"),
    "attention_pointer_causal": case(attention, "pointer", (128, 64), stages=3, causal=True),
    "attention_tma": case(attention, "tma"),
    "attention_tma_causal": case(attention, "tma", (64, 64), warps=4, causal=True, depth=64),
    "attention_specialised": case(attention, "specialised", warps=4),
    "attention_ampere": case(attention, "pointer", (64, 64), warps=4, depth=64, architecture=80),
    "gemm_blackwell": case(gemm, "tma", (128, 128, 32), architecture=120),
    "attention_blackwell": case(attention, "tma", (64, 64), warps=4, causal=True, depth=64, architecture=120),
    "bf16_ampere": case(gemm_orders, (64, 64, 32), a_km=True, element="bf16", architecture=80),
    "tf32_ampere": case(gemm_orders, (64, 64, 32), element="fp32", architecture=80),
    "e4m3_blackwell": case(gemm_orders, (64, 64, 128), element="fp8e4nv", architecture=120),
    "softmax": softmax,
    "a_in_registers": case(gemm_orders, (64, 64, 64), negate=True),
    "a_transposed_in_registers": case(gemm_orders, (64, 64, 64), a_km=True, negate=True),
    "mn_major_128": case(gemm_orders, (128, 128, 32), a_km=True, b_kn=True),
    "bf16": case(gemm_orders, (64, 64, 64), b_kn=True, element="bf16"),
    "e4m3": case(gemm_orders, (64, 64, 128), element="fp8e4nv"),
    "tf32": case(gemm_orders, (64, 64, 32), element="fp32"),
}
for span in 32, 64, 128:
    PEERS[f"k_major_{span}"] = case(gemm_orders, (64, span // 2, span // 2))
    PEERS[f"n_major_{span}"] = case(gemm_orders, (64, span // 2, 32), b_kn=True)
for span in 16, 32, 64:
    PEERS[f"copy_{span}"] = case(number_tiles, span // 2)
