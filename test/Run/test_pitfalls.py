"""Layouts that have tripped other kernel libraries. Each must give the dense result."""

import numpy as np
import pytest

PRODUCT = """nautilus.spec @product(a: bf16[M, K], b: bf16[N, K], bias: f32[N])
    static(N = 72) dynamic(M = 4096, K = 4096) {
  c[m, n] = sum[k](a[m, k] * b[n, k]) + bias[n]
  return c
}"""
ROWS = """nautilus.spec @rows(x: i8[M, N]) dynamic(M = 64, N = 256) {
  y[m, n] = i8(x[m, n] + 1)
  total[m] = sum[n](x[m, n])
  return y, total
}"""
GPUS = ["sm_80", "sm_90", "sm_120", "gfx942"]
SMALL_ATTENTION = ["--size=H=2,D=64", "--run-size=B=1,S=70,T=150"]


def save(folder, **arrays):
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)
    return [f"--input={name}={folder}/{name}.npy" for name in arrays]


@pytest.fixture(scope="module", params=["cpu", *GPUS])
def product(request, run, tmp_path_factory):
    """A saved Module, so that the same code meets every layout."""
    folder = tmp_path_factory.mktemp("product")
    (folder / "spec.mlir").write_text(PRODUCT)
    run(folder / "spec.mlir", f"--target={request.param}", "--emit=module", "-o", folder / "module")
    return folder / "module"


@pytest.mark.parametrize(
    ("layout", "general_on"),
    [
        ("dense", []),
        ("padded", []),
        ("misaligned", GPUS),
        ("transposed", ["cpu", *GPUS]),
        ("strided", ["cpu", *GPUS]),
        ("reversed", ["cpu", *GPUS]),
        ("b=transposed", ["cpu", *GPUS]),
    ],
)
def test_layout(report, product, tmp_path, layout, general_on):
    random = np.random.default_rng(0)
    a, b, bias = (random.integers(-4, 5, shape).astype(np.float32) for shape in [(133, 80), (72, 80), 72])
    outcome = report(product, *save(tmp_path, a=a, b=b, bias=bias), "--layout", layout, "--output", tmp_path / "c.npy")
    assert outcome["variant"] == ("general" if outcome["target"] in general_on else "aligned")
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), a @ b.T + bias)


@pytest.mark.parametrize(("m", "k"), [(0, 8), (5, 0), (1, 1), (1, 35), (3, 35)])
def test_empty_and_odd_sizes(report, product, tmp_path, m, k):
    a, b, bias = np.full((m, k), 2.0), np.full((72, k), 3.0), np.arange(72.0)
    report(product, *save(tmp_path, a=a, b=b, bias=bias), "--output", tmp_path / "c.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), a @ b.T + bias, strict=False)


@pytest.mark.parametrize("layout", ["transposed", "misaligned", "padded"])
def test_attention_in_another_layout(report, target, examples, layout):
    outcome = report(examples / "attention.mlir", target, *SMALL_ATTENTION, "--verify", f"--layout={layout}")
    assert outcome["results"][0]["verified"]


def test_a_small_result_does_not_make_odd_lengths_slow(report, target, examples):
    sizes = ["--size=H=2,G=1", "--run-size=B=2,S=33,T=35"]
    assert report(examples / "attention/causal_gqa.mlir", target, *sizes, "--verify")["variant"] == "aligned"


def test_one_key_head_expanded_to_eight(report, target, examples, tmp_path):
    random = np.random.default_rng(0)
    k, v = (np.broadcast_to(random.standard_normal((1, 1, 33, 64)), (1, 8, 33, 64)) for _ in "kv")
    inputs = save(tmp_path, q=random.standard_normal((1, 8, 20, 64)), k=k, v=v)
    outcome = report(examples / "attention.mlir", target, *inputs, "--verify", "--layout=broadcast")
    assert outcome["results"][0]["verified"]
    assert outcome["variant"] == ("aligned" if outcome["target"] == "cpu" else "general")


@pytest.mark.parametrize("flags", [[], ["--variant=general"]])
def test_offsets_past_2_to_the_31(report, target, write, tmp_path, flags):
    x = np.random.default_rng(0).integers(-99, 99, (3, 48), dtype=np.int8)
    outputs = [f"--output={name}={tmp_path}/{name}.npy" for name in ("y", "total")]
    outcome = report(write(ROWS), target, *save(tmp_path, x=x), "--layout=far", *flags, *outputs)
    assert outcome["variant"] == ("general" if flags else "aligned")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), x + 1)
    np.testing.assert_array_equal(np.load(tmp_path / "total.npy"), x.sum(1))


def test_a_product_with_offsets_past_2_to_the_31(report, product, tmp_path):
    a, b, bias = np.arange(3.0 * 16).reshape(3, 16), np.eye(72, 16), np.zeros(72)
    outcome = report(product, *save(tmp_path, a=a, b=b, bias=bias), "--layout=a=far", "--output", tmp_path / "c.npy")
    assert outcome["variant"] == "aligned"
    np.testing.assert_array_equal(np.load(tmp_path / "c.npy"), a @ b.T)


def test_a_hundred_interleavings_give_the_same_bits(report, target, examples):
    sizes = ["--size=H=1,D=64", "--run-size=B=1,S=70,T=400"]
    outcome = report(examples / "attention.mlir", target, *sizes, "--verify", "--interleavings=100")
    assert outcome["results"][0]["verified"]


def test_the_bits_do_not_depend_on_the_threads(run, examples, tmp_path):
    for threads in (1, 3):
        run(
            examples / "rows/total.mlir",
            "--run-size=N=300001",
            f"--threads={threads}",
            f"--output={tmp_path}/{threads}",
        )
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()
