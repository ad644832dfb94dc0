"""Whole models give eager PyTorch's logits and tokens."""

import itertools
import json
import os

import pytest
import torch
import transformers
from against_eager import assert_same, check, randn
from places import ROOT
from pretrained import MODELS
from problems import ARCHITECTURES, GRID

import nautilus

FULL = os.environ.get("NAUTILUS_FULL") == "1"
TOKENS = torch.randint(0, 200, (2, 70), generator=torch.Generator().manual_seed(0))
SMALL = {
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "initializer_range": 0.1,
}
DECODERS = {
    "Llama 2": (transformers.LlamaConfig, {"num_key_value_heads": 4}),
    "Qwen2": (transformers.Qwen2Config, {"num_key_value_heads": 2}),
    "Qwen3": (transformers.Qwen3Config, {"num_key_value_heads": 1, "head_dim": 64}),
    "GLM-4": (transformers.GlmConfig, {"num_key_value_heads": 2, "head_dim": 32, "pad_token_id": 0}),
}


def shrunk(name, **named):
    torch.manual_seed(0)
    if name == "ViT":
        config = transformers.ViTConfig(**SMALL, image_size=64, patch_size=8, num_labels=10)
        return transformers.AutoModelForImageClassification.from_config(config, **named).eval(), randn(2, 3, 64, 64)
    kind, own = DECODERS[name]
    return transformers.AutoModelForCausalLM.from_config(kind(**SMALL, **own, vocab_size=200), **named).eval(), TOKENS


@pytest.mark.parametrize("options", [None, {"target": "sm_90", "emulate": True}], ids=["cpu", "sm_90"])
@pytest.mark.parametrize("name", [*DECODERS, "ViT"])
def test_architecture(name, options):
    # On the GPU in f16, as the tensor cores take it, against eager in f32.
    model, x = shrunk(name)
    with torch.no_grad():
        expected = model(x).logits
        if options:
            model, x = model.half(), x.half() if x.is_floating_point() else x
        got = []
        explanation = nautilus.explain(lambda x: got.append(model(x).logits), x, options=options)
    assert_same(got[0].float(), expected, rtol=0, atol=(1e-2 if options else 1e-5) * float(expected.abs().max()))
    assert explanation.flop_share > 0.99


def test_attention_written_out_with_padding():
    model, tokens = shrunk("Qwen2", attn_implementation="eager")
    mask = torch.arange(70) >= torch.tensor([[0], [20]])
    check(lambda: model(tokens, attention_mask=mask).logits[:, 20:], rtol=1e-4, atol=1e-4)


def assert_same_tokens(model, prompt, count):
    def generate():
        return model.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            do_sample=False,
            max_new_tokens=count,
            min_new_tokens=count,
            pad_token_id=0,
        )

    expected = generate()
    torch.compiler.reset()
    model.forward = torch.compile(model.forward, backend="nautilus")
    with torch._dynamo.config.patch(fail_on_recompile_limit_hit=True):
        assert generate().tolist() == expected.tolist()


def test_generation_with_a_growing_cache():
    assert_same_tokens(shrunk("Qwen2")[0], TOKENS[:1, :9], 20)


def test_training():
    model, tokens = shrunk("Qwen2")
    parameters = list(model.parameters())
    gradients = [
        torch.autograd.grad(each(tokens, labels=tokens).loss, parameters)
        for each in [torch.compile(model, backend="nautilus"), model]
    ]
    assert_same(*gradients, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("target", ["sm_90", "sm_120"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_attention_at_the_real_head_counts_is_one_kernel_with_no_spills(run, name, target):
    problems = [
        problem
        for problem in GRID
        if ARCHITECTURES[name][1].items() <= problem.sizes.items() and problem.example == ARCHITECTURES[name][0]
    ]
    assert len(problems) == 12
    for problem in problems if FULL else [problems[0], problems[-1]]:
        sizes = [f"--size={size}={value}" for size, value in problem.sizes.items()]
        report = json.loads(
            run(
                ROOT / f"examples/{problem.example}.mlir", "--target", target, *sizes, "--compile-only", "--json"
            ).stdout
        )
        assert [kernel["spill_bytes"] for kernel in report["kernels"]] == [0]


@pytest.mark.parametrize("precision", ["default", "fast"])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_same_grid_in_8_bits_has_no_spills(run, name, precision):
    example, heads = ARCHITECTURES[name]
    path = ROOT / "examples/attention" / ("fp8.mlir" if example == "attention" else "causal_f8.mlir")
    for batch, length in itertools.product((1, 8), [1024 << n for n in range(6)]) if FULL else [(1, 1024), (8, 32768)]:
        sizes = [f"--size={size}={value}" for size, value in (heads | {"B": batch, "S": length}).items()]
        report = json.loads(
            run(path, "--target=sm_90", "--precision", precision, *sizes, "--compile-only", "--json").stdout
        )
        assert [kernel["spill_bytes"] for kernel in report["kernels"]] == [0]
        assert report["warnings"] == []


@pytest.mark.skipif(not FULL, reason="downloads a model; for scripts/test --full")
@pytest.mark.parametrize("name", MODELS)
def test_pretrained(name):
    model, inputs = MODELS[name].load(), MODELS[name].inputs()
    with torch.no_grad():
        got, expected = [], model(**inputs).logits
        explanation = nautilus.explain(lambda: got.append(model(**inputs).logits))
    assert_same(got[0], expected, rtol=0, atol=2e-5 * float(expected.abs().max()))
    assert got[0].argmax(-1).equal(expected.argmax(-1))
    assert explanation.flop_share >= 0.95
    if MODELS[name].generates:
        assert_same_tokens(model, inputs["input_ids"][:, :12], 24)
