"""What is timed, the most wanted first."""

import math
from typing import NamedTuple


class Problem(NamedTuple):
    example: str
    sizes: dict[str, int]
    flops: int = 0
    # Whether `pack.py --schedules` tries others than the compiler's choice.
    swept: bool = False

    @property
    def name(self) -> str:
        return " ".join([self.example, *(f"{name}={value}" for name, value in self.sizes.items())])


def attention(length: int, head: int, causal: bool, swept: bool = False) -> Problem:
    """As in the FlashAttention papers: 16K tokens a batch, a width of 2048, and half of the FLOPs if causal."""
    sizes = {"B": max(1, 16384 // length), "H": 2048 // head, "S": length, "T": length, "D": head}
    flops = 4 * math.prod(sizes.values())
    if causal:
        return Problem("attention/causal_gqa", sizes | {"G": sizes["H"]}, flops // 2, swept)
    return Problem("attention", sizes, flops, swept)


def product(m: int, n: int, k: int, swept: bool = False) -> Problem:
    return Problem("matmul/plain", {"M": m, "N": n, "K": k}, 2 * m * n * k, swept)


# Each model's attention, with its heads.
ARCHITECTURES = {
    "Llama 2 7B": ("attention/causal_f16", {"H": 32, "G": 32, "D": 128}),
    "Qwen2 7B": ("attention/causal_f16", {"H": 28, "G": 4, "D": 128}),
    "Qwen3 8B": ("attention/causal_f16", {"H": 32, "G": 8, "D": 128}),
    "GLM-4 9B": ("attention/causal_f16", {"H": 32, "G": 2, "D": 128}),
    "ViT-L": ("attention", {"H": 16, "D": 64}),
}


def of_model(example: str, heads: dict[str, int], batch: int, length: int) -> Problem:
    sizes, flops = heads | {"B": batch, "S": length}, 4 * batch * heads["H"] * length**2 * heads["D"]
    return Problem(example, sizes, flops // 2) if "G" in heads else Problem(example, sizes | {"T": length}, flops)


GRID = [of_model(*model, batch, 1024 << n) for model in ARCHITECTURES.values() for batch in (1, 8) for n in range(6)]
BOTH = (False, True)
VARIANTS = ("alibi", "window_softcap", "bias_padding", "documents", "sinks", "rotary")
PROBLEMS = [
    *(attention(16384, 128, causal, swept=True) for causal in BOTH),
    product(8192, 8192, 8192, swept=True),
    product(4096, 4096, 4096, swept=True),
    Problem("matmul/linear_gelu", {}, 2 * 4096 * 16384 * 4096),
    *(attention(4096, head, causal, swept=head != 128) for head in (64, 128, 256) for causal in BOTH),
    *(
        attention(length, 128, causal, swept=length == 1024 and not causal)
        for length in (1024, 32768)
        for causal in BOTH
    ),
    *(attention(length, head, causal) for length in (1024, 16384, 32768) for head in (64, 256) for causal in BOTH),
    Problem("attention/causal_gqa", {}, 2 * 2 * 32 * 8192 * 8192 * 128),
    Problem("attention/vision", {}, 4 * 32 * 16 * 729 * 729 * 72),
    product(2048, 2048, 2048),
    product(4096, 14336, 4096),
    product(128, 8192, 8192, swept=True),
    product(16, 8192, 8192),
    Problem("matmul/rmsnorm_swiglu", {}, 4 * 4096 * 14336 * 4096),
    Problem("matmul/plain_f32", {}, 2 * 2048**3),
    *(Problem(f"rows/{name}", {}) for name in ("softmax", "layernorm", "total", "add_rmsnorm_quantise")),
    *(Problem(f"attention/{name}", {}) for name in VARIANTS),
    *(Problem(f"matmul/{name}", {}) for name in ("cross_entropy", "nearest")),
    Problem("models/decoder_layer", {}),
    *(Problem(f"attention/{name}", {}) for name in ("decode_paged", "decode_latent")),
    Problem("attention/fp8", {}, 4 * 2 * 16 * 8192 * 8192 * 128),
    Problem("attention/causal_f8", {}, 2 * 32 * 8192 * 8192 * 128),
    Problem("matmul/fp8_blocks", {}, 2 * 4096 * 7168 * 2048),
    Problem("matmul/int4_weights", {}),
    Problem("matmul/experts", {}, 2 * 64 * 128 * 14336 * 4096),
    Problem("matmul/conv2d", {}, 2 * 64 * 56 * 56 * 128 * 9 * 128),
    *(Problem(f"sequence/{name}", {}) for name in ("linear_attention", "state_space", "gated_scan", "rnn")),
    *(Problem(f"serving/{name}", {}) for name in ("append_and_decode", "ragged")),
    *GRID,
]
