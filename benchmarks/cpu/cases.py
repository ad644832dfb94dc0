"""The work that is timed, and the peers' ways of doing it."""

import ctypes
import math
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

Run = Callable[[], Tensor]
HEADS, WINDOW = 8, 512


@dataclass
class Case:
    entry: str
    sizes: dict[str, int]
    inputs: list[Tensor]
    shape: tuple[int, ...]
    flops: float  # of the products, less what masks leave out; 0 where memory is the limit
    peers: dict[str, Run]

    @property
    def name(self) -> str:
        return " ".join([self.entry, *(f"{name}={value}" for name, value in self.sizes.items())])


def inductor(function: Callable[..., Any], *inputs: Tensor, **options: object) -> Run:
    return partial(torch.compile(function, dynamic=False), *inputs, **options)


def operands(length: int, head: int) -> list[Tensor]:
    return [torch.randn(1, HEADS, length, head) for _ in range(3)]


def attention(causal: bool) -> Iterator[Case]:
    for length, head in product((1024, 2048, 4096), (64, 128)):
        qkv = operands(length, head)
        flops = 2 * HEADS * head * length * (length + 1 if causal else 2 * length)
        peers: dict[str, Run] = {
            "sdpa": partial(F.scaled_dot_product_attention, qkv[0], qkv[1], qkv[2], is_causal=causal)
        }
        yield Case("causal" if causal else "attention", {"S": length, "D": head}, qkv, qkv[0].shape, flops, peers)


def variant(entry: str, length: int, head: int) -> Case:
    qkv = operands(length, head)
    positions = torch.arange(length)
    start = (positions - positions % (length // 3 + 3)).int()
    slopes = torch.exp2(-8 * torch.arange(1, HEADS + 1) / HEADS)
    change: Callable[..., Tensor] | None = {
        "softcap": lambda s, b, h, i, j: 30 * torch.tanh(s / 30),
        "alibi": lambda s, b, h, i, j: s - slopes[h] * (i - j),
    }.get(entry)
    keep: Callable[..., Tensor] | None = {
        "alibi": lambda b, h, i, j: j <= i,
        "window": lambda b, h, i, j: (j <= i) & (i - j < WINDOW),
        "documents": lambda b, h, i, j: (start[i] <= j) & (j <= i),
    }.get(entry)

    def written_out(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        where = 0, torch.arange(HEADS)[:, None, None], torch.arange(length)[:, None], torch.arange(length)
        scores = q @ k.transpose(-1, -2) / math.sqrt(head)
        scores = change(scores, *where) if change else scores
        return torch.softmax(torch.where(keep(*where), scores, -math.inf) if keep else scores, -1) @ v

    # The peer's block mask is built once, outside the timing.
    mask = create_block_mask(keep, None, None, length, length, device="cpu") if keep else None
    pairs = int(keep(0, 0, positions[:, None], positions).sum()) if keep else length**2
    peers = {
        "flex": inductor(flex_attention, *qkv, score_mod=change, block_mask=mask),
        "compile": inductor(written_out, *qkv),
    }
    inputs = [*qkv, start] if entry == "documents" else qkv
    return Case(entry, {"S": length, "D": head}, inputs, qkv[0].shape, 4 * HEADS * head * pairs, peers)


def variants() -> Iterator[Case]:
    for entry, head in product(("softcap", "alibi", "window", "documents"), (64, 128)):
        yield variant(entry, 2048, head)


def decode() -> Iterator[Case]:
    for head in (64, 128):
        q, k, v = torch.randn(1, 32, head), torch.randn(1, 8, 32768, head), torch.randn(1, 8, 32768, head)
        peers: dict[str, Run] = {
            "sdpa": partial(F.scaled_dot_product_attention, q[:, :, None], k, v, enable_gqa=True),
            # A group's heads as the rows of one query, which reads the keys once.
            "sdpa, regrouped": partial(F.scaled_dot_product_attention, q.view(1, 8, 4, head), k, v),
        }
        yield Case("decode", {"T": 32768, "D": head}, [q, k, v], q.shape, 0, peers)


def openblas(a: Tensor, b: Tensor) -> Run:
    # PyTorch has loaded MKL, which has the same symbols.
    library = ctypes.CDLL(f"{sys.prefix}/lib/libopenblas.so.0", mode=os.RTLD_NOW | os.RTLD_DEEPBIND)
    library.openblas_set_num_threads(torch.get_num_threads())
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty(m, n)
    pa, pb, pc = (ctypes.c_void_p(tensor.data_ptr()) for tensor in (a, b, c))
    row_major, plain, transposed, one, zero = 101, 111, 112, ctypes.c_float(1), ctypes.c_float(0)

    def run() -> Tensor:
        if m == 1:
            library.cblas_sgemv(row_major, transposed, k, n, one, pb, n, pa, 1, zero, pc, 1)
        else:
            library.cblas_sgemm(row_major, plain, plain, m, n, k, one, pa, k, pb, n, zero, pc, n)
        return c

    return run


def products() -> Iterator[Case]:
    for m, n in [*((n, n) for n in (512, 1024, 2048, 4096)), *((m, 4096) for m in (1, 16, 64))]:
        a, b = torch.randn(m, n), torch.randn(n, n) / math.sqrt(n)
        peers: dict[str, Run] = {"torch": partial(torch.mm, a, b, out=torch.empty(m, n)), "openblas": openblas(a, b)}
        yield Case("product", {"M": m, "N": n, "K": n}, [a, b], (m, n), 2 * m * n * n, peers)


def rows() -> Iterator[Case]:
    functions: list[tuple[str, int, Callable[..., Tensor]]] = [
        ("softmax", 0, lambda x: torch.softmax(x, -1)),
        ("layer_norm", 2, lambda x, gain, bias: F.layer_norm(x, gain.shape, gain, bias, 1e-5)),
        ("rms_norm", 1, lambda x, gain: F.rms_norm(x, gain.shape, gain, 1e-5)),
    ]
    for (entry, weights, function), (m, n) in product(functions, ((4096, 1024), (4096, 4096), (64, 131072))):
        inputs = [torch.randn(m, n), *(torch.randn(n) for _ in range(weights))]
        peers: dict[str, Run] = {"eager": partial(function, *inputs), "compile": inductor(function, *inputs)}
        yield Case(entry, {"M": m, "N": n}, inputs, (m, n), 0, peers)


def cross_entropy() -> Iterator[Case]:
    m, k, v = 2048, 1024, 32768
    inputs = [torch.randn(m, k), torch.randn(v, k) / math.sqrt(k), torch.randint(v, (m,))]
    peers = {"compile": inductor(lambda x, w, label: F.cross_entropy(x @ w.T, label, reduction="none"), *inputs)}
    yield Case("cross_entropy", {"M": m, "K": k, "V": v}, inputs, (m,), 2 * m * k * v, peers)


GROUPS: dict[str, Callable[[], Iterator[Case]]] = {
    "attention": partial(attention, False),
    "causal": partial(attention, True),
    "variants": variants,
    "decode": decode,
    "products": products,
    "rows": rows,
    "cross_entropy": cross_entropy,
}
