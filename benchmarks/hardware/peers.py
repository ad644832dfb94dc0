"""The examples in other hands. A peer takes the spec's parameters, and returns a call that gives its first result."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

Work = Callable[[], Tensor]
Peer = Callable[..., Work]


def eager(function: Callable[..., Tensor]) -> Peer:
    return lambda *inputs: functools.partial(function, *inputs)


def cudnn(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Work:
    """On a GPU this is cuDNN's kernel or an error, never another back end in its name."""

    def work() -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if q.is_cuda else SDPBackend.FLASH_ATTENTION):
            return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1])

    return work


def is_past(b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
    return j <= i


def flex(q: Tensor, k: Tensor, v: Tensor, causal: bool = False, mask: Any = None, score: Any = None) -> Work:
    """Compiled for these very sizes, with the block mask made beforehand."""
    torch.compiler.reset()
    mask = is_past if causal else mask
    blocks = mask and create_block_mask(mask, q.shape[0], None, q.shape[2], k.shape[2], q.device)
    compiled: Any = torch.compile(flex_attention, dynamic=False)
    return functools.partial(compiled, q, k, v, score, blocks, enable_gqa=q.shape[1] != k.shape[1])


def triton_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Work:
    """With bulk copies, on dense f16 copies of the inputs that are made beforehand."""
    from triton.tools.tensor_descriptor import TensorDescriptor
    from triton_kernels import attn_tma

    batch, heads, length, depth = q.shape
    rows, keys = 128, 64 if depth > 128 else 128
    k, v = (x.repeat_interleave(heads // x.shape[1], 1) for x in (k, v))
    q, k, v, o = (x.to(torch.float16, copy=True).contiguous() for x in (q, k, v, q))
    boxes = [(q, rows), (k, keys), (v, keys), (o, rows)]
    descriptors = [TensorDescriptor.from_tensor(x.view(-1, depth), [n, depth]) for x, n in boxes]
    constants = rows, keys, depth, causal, False

    def work() -> Tensor:
        scale = math.log2(math.e) / math.sqrt(depth)
        attn_tma[length // rows, batch * heads](*descriptors, scale, length, *constants, num_warps=8, num_stages=2)
        return o

    return work


def triton_product(a: Tensor, b: Tensor) -> Work:
    from triton.tools.tensor_descriptor import TensorDescriptor
    from triton_kernels import gemm_tma

    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    boxes = [(a, [128, 64]), (b.T.contiguous(), [256, 64]), (c, [128, 256])]
    descriptors = [TensorDescriptor.from_tensor(x, box) for x, box in boxes]

    def work() -> Tensor:
        gemm_tma[-(-m // 128), -(-n // 256)](*descriptors, k, 128, 256, 64, False, num_warps=8, num_stages=3)
        return c

    return work


def heads_second(peer: Peer, **options: Any) -> Peer:
    """For specs whose tensors are [B, S, H, D]."""

    def prepare(*inputs: Tensor) -> Work:
        work = peer(*(x.transpose(1, 2) for x in inputs), **options)
        return lambda: work().transpose(1, 2)

    return prepare


def packed(peer: Peer) -> Peer:
    return lambda qkv: heads_second(peer)(*qkv.unbind(2))


def alibi(q: Tensor, k: Tensor, v: Tensor) -> Work:
    slopes = torch.exp2(-8 * torch.arange(1, q.shape[1] + 1, device=q.device) / q.shape[1])
    return flex(q, k, v, causal=True, score=lambda s, b, h, i, j: s - slopes[h] * (i - j))


def window_softcap(q: Tensor, k: Tensor, v: Tensor, cap: Tensor) -> Work:
    window = 4096  # W in the example
    return flex(
        q, k, v, mask=lambda b, h, i, j: (j <= i) & (i - j < window), score=lambda s, *_: cap * torch.tanh(s / cap)
    )


def bias_padding(q: Tensor, k: Tensor, v: Tensor, bias: Tensor, keep: Tensor) -> Work:
    return flex(q, k, v, mask=lambda b, h, i, j: keep[b, j], score=lambda s, b, h, i, j: s + bias[h, i, j])


def documents(q: Tensor, k: Tensor, v: Tensor, start: Tensor) -> Work:
    work = heads_second(flex, mask=lambda b, h, i, j: (start[i] <= j) & (j <= i))(q[None], k[None], v[None])
    return lambda: work()[0]


def rmsnorm_swiglu(x: Tensor, gain: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    h = F.rms_norm(x, gain.shape, gain, 1e-5)
    return F.silu(F.linear(h, gate)) * F.linear(h, up)


ATTENTION: dict[str, Peer] = {"cuDNN": cudnn, "FlexAttention": flex, "Triton": triton_attention}

# By example, the peers by name. Results are compared with the first one's, and a CPU runs only that.
PEERS: dict[str, dict[str, Peer]] = {
    "attention": ATTENTION,
    "attention/causal_gqa": {name: heads_second(peer, causal=True) for name, peer in ATTENTION.items()},
    "attention/causal_f16": {name: functools.partial(peer, causal=True) for name, peer in ATTENTION.items()},
    "attention/vision": {"cuDNN": packed(cudnn), "FlexAttention": packed(flex)},
    "attention/alibi": {"FlexAttention": alibi},
    "attention/window_softcap": {"FlexAttention": window_softcap},
    "attention/bias_padding": {"FlexAttention": bias_padding},
    "attention/documents": {"FlexAttention": documents},
    "matmul/plain": {"cuBLAS": eager(torch.matmul), "Triton": triton_product},
    "matmul/plain_f32": {"cuBLAS": eager(torch.matmul)},
    "matmul/linear_gelu": {"cuBLAS + gelu": eager(lambda x, w, bias: F.gelu(F.linear(x, w, bias)))},
    "matmul/rmsnorm_swiglu": {"cuBLAS + eager": eager(rmsnorm_swiglu)},
    "rows/softmax": {"PyTorch": eager(lambda x: torch.softmax(x, -1))},
    "rows/layernorm": {"PyTorch": eager(lambda x, gain, bias: F.layer_norm(x, gain.shape, gain, bias, 1e-5))},
    "rows/total": {"PyTorch": eager(torch.linalg.vector_norm)},
}
