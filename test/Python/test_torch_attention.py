"""However attention is spelt, it becomes one kernel; whatever is changed in it, the result is eager's."""

import math

import pytest
import torch
import torch.nn.functional as F
from against_eager import assert_same, check, randn
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from nautilus.torch._region import compile_spec

pytestmark = pytest.mark.filterwarnings("ignore:flex_attention called without")
LENGTH = 320
Q, K, V = (randn(2, 4, LENGTH, 32, seed=seed) for seed in range(3))
SLOPES, DOCUMENTS = torch.tensor([0.5, 0.25, 0.1, 0.01]), torch.arange(LENGTH) // 100
KEPT = randn(2, 1, 1, LENGTH) > -1


def by_hand(q, k, v):
    s = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])
    p = (s - s.amax(-1, keepdim=True)).exp()
    return p / p.sum(-1, keepdim=True) @ v


def flattened(q, k, v):
    q, k, v = (x.flatten(0, 1) for x in (q, k, v))
    return torch.bmm(torch.bmm(q * 0.2, k.mT).softmax(2), v).unflatten(0, (2, 4))


def masked(q, k, v):
    allowed = torch.ones(q.shape[2], k.shape[2], dtype=torch.bool).tril()
    return ((q @ k.mT * 0.2).masked_fill(~allowed, -math.inf).softmax(-1) @ v).transpose(1, 2).flatten(2)


def flex(score_mod=None, mask_mod=None, **named):
    mask = mask_mod and create_block_mask(mask_mod, None, None, LENGTH, LENGTH, device="cpu")
    return lambda q, k, v: flex_attention(q, k, v, score_mod, mask, **named)


SPELLINGS = {
    "by hand": by_hand,
    "flattened": flattened,
    "masked": masked,
    "einsum": lambda q, k, v: torch.einsum("bhij,bhjd->bihd", torch.einsum("bhid,bhjd->bhij", q, k).softmax(-1), v),
    "log-sum-exp": lambda q, k, v: ((s := q @ k.mT / 8) - s.logsumexp(-1, keepdim=True)).exp() @ v,
    "sdpa": F.scaled_dot_product_attention,
    "sdpa, causal": lambda q, k, v: F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.3),
    "sdpa, masked": lambda q, k, v: F.scaled_dot_product_attention(q, k, v, KEPT),
    "sdpa, grouped": lambda q, k, v: F.scaled_dot_product_attention(q, k[:, :2], v[:, :2], enable_gqa=True),
    "flex": flex(),
    "flex, soft cap": flex(lambda s, b, h, i, j: 20 * (s / 20).tanh(), lambda b, h, i, j: j <= i),
    "flex, ALiBi": flex(lambda s, b, h, i, j: s + SLOPES[h] * (j - i), lambda b, h, i, j: (j <= i) & (i - j < 64)),
    "flex, documents": flex(None, lambda b, h, i, j: DOCUMENTS[i] == DOCUMENTS[j]),
}


def attention_kernels(explanation):
    return [name for name in explanation.kernels if not name.startswith("stray")]


@pytest.mark.parametrize("function", SPELLINGS.values(), ids=SPELLINGS)
def test_spelling_is_one_kernel(function):
    explanation = check(function, Q, K, V)
    assert len(attention_kernels(explanation)) == 1
    assert not explanation.eager


@pytest.mark.parametrize("name", ["by hand", "sdpa, causal", "sdpa, grouped", "flex, ALiBi"])
def test_spelling_is_one_kernel_on_an_emulated_gpu(name):
    inputs = [x.half() for x in (Q, K, V)]
    explanation = check(SPELLINGS[name], *inputs, options={"target": "sm_90", "emulate": True}, rtol=5e-3, atol=5e-3)
    assert len(attention_kernels(explanation)) == 1


@pytest.mark.parametrize(
    "function",
    [
        lambda q, k, v: (q @ k.mT).softmax(-2) @ v,
        lambda q, k, v: (q @ k.mT).softmax(1) @ v,
        lambda q, k, v: (q @ k.mT * -0.7).softmax(-1) @ v,
        lambda q, k, v: (q @ k.mT).softmax(-1).mT @ v,
        lambda q, k, v: ((p := (q @ k.mT).softmax(-1)) @ v, p),
        lambda q, k, v: F.scaled_dot_product_attention(q, k, v, KEPT.mT),
        lambda q, k, v: F.scaled_dot_product_attention(q[:, :, :70], k, v, is_causal=True),
        flex(None, lambda b, h, i, j: j < i, return_lse=True),
    ],
)
@pytest.mark.filterwarnings("ignore:return_lse")
def test_a_near_miss_is_not_taken_for_attention(function):
    check(function, Q, K, V, rtol=1e-4, atol=1e-4)


def test_attention_inside_a_module_of_pytorch():
    layer = torch.nn.TransformerEncoderLayer(32, 4, 64, dropout=0.0)
    assert check(layer, randn(50, 2, 32)).flop_share > 0.99


def test_one_compiled_function_takes_every_layout():
    compiled = torch.compile(by_hand, backend="nautilus")
    q, k, v = (x[:, :, :33].bfloat16() for x in (Q, K, V))
    transposed = q.mT.contiguous().mT
    misaligned = torch.cat([q.new_zeros(1), q.flatten()])[1:].view(q.shape)
    for inputs in [(q, k, v), (transposed, k, v), (misaligned, k, v), (q, k[:, :1].expand(k.shape), v)] * 2:
        assert_same(compiled(*inputs), by_hand(*(x.float() for x in inputs)).bfloat16(), rtol=2e-2, atol=2e-2)


@pytest.mark.parametrize("function", [masked, SPELLINGS["sdpa, causal"]])
def test_a_hundred_lengths_take_one_compilation(function):
    torch.compiler.reset()
    compiled, counts = torch.compile(function, backend="nautilus", dynamic=True), []
    with torch._dynamo.config.patch(error_on_recompile=True):
        for length in range(40, 140):
            inputs = [x[:, :, :length].contiguous() for x in (Q, K, V)]
            assert_same(compiled(*inputs), function(*inputs))
            counts.append(compile_spec.cache_info())
    assert len(set(counts)) == 1


def test_attention_is_one_kernel_with_a_dynamic_batch_and_length():
    inputs = [x.clone() for x in (Q, K, V)]
    for x in inputs:
        torch._dynamo.mark_dynamic(x, [0, 1, 2])
    explanation = check(SPELLINGS["sdpa, causal"], *inputs)
    assert len(explanation.kernels) == 1
    assert "dynamic(" in explanation.specs[0].text


def block(x, w, scale):
    q, k, v = F.linear(F.layer_norm(x, [16], scale), w).view(*x.shape[:2], 3, 2, 8).permute(2, 0, 3, 1, 4)
    mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
    return F.gelu(x + mixed).sort(-1).values.log_softmax(-1)[..., 3].mean()


@pytest.mark.parametrize("dynamic", [False, True])
def test_gradients(dynamic):
    torch.compiler.reset()
    inputs = [each.requires_grad_() for each in (randn(3, 20, 16), randn(48, 16) / 4, randn(16))]
    loss = torch.compile(block, backend="nautilus", dynamic=dynamic)(*inputs)
    assert_same(torch.autograd.grad(loss, inputs), torch.autograd.grad(block(*inputs), inputs), rtol=1e-3, atol=1e-6)
