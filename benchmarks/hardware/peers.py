"""The examples in PyTorch. Each takes the spec's parameters, and gives its first result."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel


def fused_attention(q: Tensor, k: Tensor, v: Tensor, causal: bool = False) -> Tensor:
    """On a GPU this is cuDNN's kernel or an error, never another back end in its name."""
    with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if q.is_cuda else SDPBackend.FLASH_ATTENTION):
        return F.scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1])


def causal_attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return fused_attention(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), causal=True).transpose(1, 2)


def packed_attention(qkv: Tensor) -> Tensor:
    q, k, v = qkv.permute(2, 0, 3, 1, 4)
    return fused_attention(q, k, v).transpose(1, 2)


def rmsnorm_swiglu(x: Tensor, gain: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    h = F.rms_norm(x, gain.shape, gain, 1e-5)
    return F.silu(F.linear(h, gate)) * F.linear(h, up)


# By example: the peer's name on a GPU, and its function.
PEERS = {
    "attention": ("cuDNN", fused_attention),
    "attention/causal_gqa": ("cuDNN", causal_attention),
    "attention/vision": ("cuDNN", packed_attention),
    "matmul/plain": ("cuBLAS", torch.matmul),
    "matmul/plain_f32": ("cuBLAS", torch.matmul),
    "matmul/linear_gelu": ("cuBLAS + gelu", lambda x, w, bias: F.gelu(F.linear(x, w, bias))),
    "matmul/rmsnorm_swiglu": ("cuBLAS + eager", rmsnorm_swiglu),
    "rows/softmax": ("PyTorch", lambda x: torch.softmax(x, -1)),
    "rows/layernorm": ("PyTorch", lambda x, gain, bias: F.layer_norm(x, gain.shape, gain, bias, 1e-5)),
    "rows/total": ("PyTorch", torch.linalg.vector_norm),
}
