"""Functions over linalg give NumPy's results, and what cannot be imported is named."""

from pathlib import Path

import numpy as np
import pytest
from places import ROOT

import nautilus

FUNCTIONS = Path(__file__).with_name("functions.mlir")
ATTENTION = ROOT / "examples/linalg/attention.mlir"
RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.standard_normal(shape, "f4")


def check(entry, inputs, expected):
    got = nautilus.compile(FUNCTIONS, entry=entry)(*inputs)
    for ours, theirs in zip(got if isinstance(got, tuple) else [got], expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours.astype("f8"), theirs.astype("f8"), rtol=1e-5, atol=1e-6)


def test_attention():
    q, k, v = (normal(2, 4, length, 64).astype("f2") for length in (70, 90, 90))
    p = np.exp(q.astype("f8") @ k.swapaxes(2, 3) / 8)
    np.testing.assert_allclose(nautilus.compile(ATTENTION)(q, k, v), p / p.sum(-1, keepdims=True) @ v, atol=2e-3)
    with pytest.raises(nautilus.InputError, match="arg2"):
        nautilus.compile(ATTENTION)(q, k, v[:, :, :80])


def test_reductions():
    x, start = normal(5, 70), normal(5, 1)
    check("reductions", [x, start], [start + (x * x).sum(1, keepdims=True), x.max(1), x.argmax(1)])


def test_views():
    x = normal(4, 6)
    inserted, gathered = x.copy(), x[[3, 0, 0, 2]][:, [0, 1, 1, 2, 2, 3]]
    inserted[1::2, 5] = x[2, 1::3]
    np.fill_diagonal(gathered, 7)
    padded = np.pad(np.concatenate([x, inserted]), [(1, 0), (0, 1)], constant_values=7)
    check("views", [x], [x.reshape(3, 8), x[2, 1::3], inserted, padded, gathered])


def test_integers():
    a, b = (each.ravel().astype("i1") for each in np.meshgrid([-127, -7, -1, 0, 5, 127], [-128, -2, -1, 3, 100]))
    ua, ub = a.view("u1"), b.view("u1")
    check(
        "integers",
        [a, b],
        [a * b, np.trunc(a / b), np.fmod(a, b), (ua // ub).view("i1"), ua < ub, ua, -(ua < ub).astype("i4")],
    )


def test_nans():
    a, b = (each.ravel().astype("f4") for each in np.meshgrid(*[[np.nan, 1, 2]] * 2))
    check("nans", [a, b], [np.fmax(a, b), np.maximum(a, b), ~(a >= b), (a < b) | (a > b), np.isnan(a + b)])


def test_convolution():
    x, w = normal(1, 2, 7, 7), normal(3, 2, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))[:, :, ::2, ::2]
    check("convolution", [x, w], [1 + np.einsum("bcyxrs,fcrs->bfyx", windows, w)])


def test_nautilus_opt_prints_a_spec_that_runs(opt, run, tmp_path):
    (tmp_path / "spec.mlir").write_text(opt("--nautilus-import", ATTENTION).stdout)
    run(tmp_path / "spec.mlir", "--size=arg0_d2=50", "--size=arg1_d2=60", "--verify")


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_a_file_as_an_editor_saves_it(saved):
    assert nautilus.compile(saved(ATTENTION.read_text())).parameters == ("arg0", "arg1", "arg2")


FOLD = """%z = arith.constant dense<0.0> : tensor<f32>
  %r = linalg.reduce ins(%x : tensor<4xf32>) outs(%z : tensor<f32>) dimensions = [0] (%a: f32, %b: f32) {
    %c = arith.subf %a, %b : f32
    linalg.yield %c : f32
  }
  %y = linalg.broadcast ins(%r : tensor<f32>) outs(%x : tensor<4xf32>) dimensions = [0]"""


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("%y = math.atan %x : tensor<4xf32>", "t.mlir:2:8: error: cannot import 'math.atan'"),
        (FOLD, "t.mlir:3:8: error: cannot import 'linalg.reduce': its result 0 is no sum"),
        (
            "%n = arith.fptosi %x : tensor<4xf32> to tensor<4xi16>\n"
            "%y = arith.sitofp %n : tensor<4xi16> to tensor<4xf32>",
            "t.mlir:2:8: error: cannot import 'arith.fptosi': the language has no type like",
        ),
        (
            "%y = stablehlo.abs %x : tensor<4xf32>",
            "t.mlir:2:8: error: Dialect `stablehlo' not found for custom op 'stablehlo.abs'",
        ),
        ("%y = call @f(%x) : (tensor<4xf32>) -> tensor<4xf32>", "is it recursive?"),
        ("%y = arith.constant dense<" + "[" * 100000, "brackets nest over 200 deep"),
    ],
    ids=range(6),
)
def test_refusal(run, tmp_path, body, words):
    (tmp_path / "t.mlir").write_text(
        f"func.func @f(%x: tensor<4xf32>) -> tensor<4xf32> {{\n  {body}\n  return %y : tensor<4xf32>\n}}"
    )
    assert words in run(tmp_path / "t.mlir", status=1).stderr
