"""Each rule of the PyTorch back end gives eager's result, and what has no rule still runs."""

import math

import pytest
import torch
import torch.nn.functional as F
from against_eager import assert_same, check, randn

import nautilus

X, Y, ROW = randn(3, 5, 8), randn(3, 5, 8, seed=1), randn(8)
ODD = torch.tensor([0.0, -0.0, 0.5, -1.5, 2.5, math.inf, -math.inf, math.nan])
INTEGERS = torch.arange(-20, 20).reshape(5, 8)
PICKS = torch.tensor([[2, 0], [1, 1]])
IMAGE = randn(2, 4, 7, 6)

IN_KERNELS = {
    "arithmetic": (lambda x, y: (x + y, torch.sub(x, y, alpha=2), 1 - x, x * y / 3, -x.abs(), 2 / y, x % 0.75), X, Y),
    "functions": (
        lambda x: (x.exp(), x.exp2(), x.expm1(), x.sin(), x.cos(), x.tanh(), x.erf(), x.sigmoid(), x.sign()),
        ODD,
    ),
    "logarithms": (lambda x: (x.log(), x.log2(), x.log10(), x.log1p(), x.sqrt(), x.rsqrt()), ODD),
    "rounding": (lambda x: (x.floor(), x.ceil(), x.round(), x.trunc(), x.isnan(), x.isinf(), x.bool()), ODD),
    "powers": (lambda x: (x**2, x**3, x**-1, x**0.5, x**5, x**1.7, 2**x, x.abs() ** x), X),
    "activations": (
        lambda x: (
            F.gelu(x),
            F.gelu(x, approximate="tanh"),
            F.silu(x),
            F.relu(x),
            F.softplus(x),
            F.leaky_relu(x),
            F.elu(x),
            F.hardswish(x),
        ),
        X,
    ),
    "extremes": (lambda x, y: (x.maximum(y), x.minimum(y), x.clamp(-1, 1), x.clamp(min=y), x.relu()), ODD, ROW),
    "comparisons": (
        lambda x, y: (
            x < y,
            x <= 0.5,
            x > y,
            x >= y,
            x == x,
            x != x,
            (x > 0) ^ (y > 0),
            ~(x > 0) | (y > 0),
            x.logical_and(y),
        ),
        ODD,
        ROW,
    ),
    "a number compared in 16 bits": (
        lambda x: (x == 0.1, x > 0.1, x <= torch.tensor(0.1)),
        torch.tensor([0.1, 0.2]).half(),
    ),
    "integers": (
        lambda n: (
            n // 3,
            n % -7,
            n.fmod(-7),
            n.div(-3, rounding_mode="trunc"),
            n / 4,
            n * n - 1,
            n**2,
            n > 2.5,
            n.float(),
        ),
        INTEGERS,
    ),
    "narrow integers wrap": (
        lambda n: (n.to(torch.int8) * 100, n.to(torch.uint8) - 9, (n * 2**30).int(), n.int() * 2**29),
        INTEGERS,
    ),
    "conditions as numbers": (
        lambda n: ((n > 0) + (n > 5), (n > 0) * (n > 5), (n > 0).sum(), (n > 0) * 2.5, (n > 0).cumsum(1)),
        INTEGERS,
    ),
    "casts": (lambda x: (x.half(), x.bfloat16(), (x * 9).long(), (x * 9).int().float()), X),
    "doubles": (lambda x: (x.double().exp().sum(-1) * (1 + 1e-12), torch.arange(4, dtype=torch.float64) / 3, x + 1), X),
    "creation": (
        lambda x: (
            x + torch.arange(8),
            x * torch.ones(5, 1),
            torch.full_like(x, 3),
            torch.arange(1, 4, 0.5),
            torch.eye(4),
            torch.zeros(3, dtype=torch.bool),
        ),
        X,
    ),
    "triangles": (lambda x: (x.tril(), x.triu(2), x.masked_fill(x > 0, -math.inf)), X),
    "reductions": (
        lambda x: (
            x.sum(),
            x.sum((0, -1)),
            x.mean(1, keepdim=True),
            x.prod(0),
            x.amax((1, 2)),
            x.min(),
            (x > 1).any(1),
            x.all(0),
            x.logsumexp(-1),
        ),
        X,
    ),
    "statistics": (
        lambda x: (
            x.var(-1),
            x.std(0, correction=0),
            torch.var_mean(x, (0, 1), keepdim=True),
            x.norm(dim=1),
            F.normalize(x),
        ),
        X,
    ),
    "positions": (lambda x, n: (x.argmax(), x.argmin(0), n.abs().max(1), n.min(0, keepdim=True)), ODD, INTEGERS),
    "softmax": (
        lambda x: (x.softmax(0), x.softmax(-1), x.log_softmax(1), x[:, :1].softmax(1), (x - math.inf).softmax(1)),
        X,
    ),
    "scans": (lambda x: (x.cumsum(0), x.cumsum(-1), x.flip(1, 2).cumsum(1)), X),
    "norms": (
        lambda x, w: (
            F.layer_norm(x, [8], w, w),
            F.rms_norm(x, [8], w, 1e-6),
            F.group_norm(x, 5),
            F.batch_norm(x.mT, w, w.abs(), w, w),
        ),
        X,
        ROW,
    ),
    "products": (
        lambda x, y, w: (
            x @ y.mT,
            x @ w,
            F.linear(x, y[0], w[:5]),
            torch.einsum("bik,bjk->ij", x, y),
            torch.addmm(w, x[0].T, y[0], beta=2, alpha=3),
        ),
        X,
        Y,
        ROW,
    ),
    "slices": (
        lambda x: (
            x[1:, ::2, -3:] * 2,
            x[-1, :, 2] + 1,
            x[:, -9:4] + 1,
            x.chunk(2, -1)[1] + x.split([4, 4], -1)[0],
            x.unbind(1)[3] + 1,
        ),
        X,
    ),
    "reshapes": (
        lambda x: (
            (x + 1).reshape(15, 8).exp(),
            (x * 2).reshape(4, 30) + 1,
            x.permute(2, 0, 1).reshape(8, 15) * 2,
            x[None].expand(2, -1, -1, -1).sum(0),
            (x - 1).mT.flatten(1) + 1,
        ),
        X,
    ),
    "joins": (
        lambda x, y: (
            torch.cat([x, y[:, :2], x], 1),
            torch.stack([x, y], -1),
            torch.cat([torch.empty(0), x]),
            x.roll(3, 2),
            x.repeat(2, 1, 2, 1),
            x.repeat_interleave(2, 1),
        ),
        X,
        Y,
    ),
    "padding": (lambda x: (F.pad(x, (1, 2, -1, 3), value=7), F.pad(x[:, :1], (0, 0, 2, 2))), X),
    "gathers": (
        lambda x, i: (
            x[i],
            x[:, i],
            x[i, :, i - 2],
            x[:, i, i[0]],
            F.embedding(i, x[0]),
            x.index_select(2, i[0]),
            x[0].gather(1, i),
        ),
        X,
        PICKS,
    ),
    "writes": (
        lambda x, y: (x.slice_scatter(y[:, :2], 1, 1, 5, 2), x.select_scatter(y[0], 0, -1), x.clone().add_(y).mul_(2)),
        X,
        Y,
    ),
    "convolutions": (
        lambda x, w: (
            F.conv2d(x, w, w[:, 0, 0, 0], 2, 1),
            F.conv2d(x, w[:, :2], dilation=2, groups=2),
            F.conv2d(x[:, :, :1], w, padding=1),
            F.conv1d(x[:, :, 0], w[..., 0], padding=2),
        ),
        IMAGE,
        randn(6, 4, 3, 3),
    ),
}


@pytest.mark.parametrize("case", IN_KERNELS.values(), ids=IN_KERNELS)
def test_op_runs_in_a_kernel(case):
    explanation = check(*case)
    assert explanation.kernels
    assert [op for op in explanation.eager if op.flops > 1] == []


def test_an_op_with_no_rule_runs_in_pytorch_and_is_listed():
    explanation = check(lambda x, n: ((x * 2).sort(-1).values.exp(), n & 5, x.short() + 1), X, INTEGERS)
    reasons = {op.op: op.reason for op in explanation.eager}
    assert "no rule" in reasons["aten.sort.default"]
    assert "bitwise" in reasons["aten.bitwise_and.Scalar"]
    assert "torch.int16" in reasons["aten.add.Tensor"]
    assert len(explanation.kernels) == 2
    assert all(name in str(explanation) for name in [*explanation.kernels, *reasons])


def test_results_have_the_strides_and_the_aliases_of_eager():
    def function(x, image):
        y = x.mT.exp()
        return y, y[1:].mT, x[0], image * 2

    inputs = X, IMAGE.contiguous(memory_format=torch.channels_last)
    got, expected = torch.compile(function, backend="nautilus")(*inputs), function(*inputs)
    assert_same(got, expected)
    assert [each.stride() for each in got] == [each.stride() for each in expected]
    assert got[1].untyped_storage().data_ptr() == got[0].untyped_storage().data_ptr()
    assert got[2].data_ptr() == X.data_ptr()


def test_an_input_is_changed_in_place():
    def function(x, y):
        x[:, 1:3] += y[:, :2]
        return x.sum()

    ours, theirs = X.clone(), X.clone()
    assert_same([torch.compile(function, backend="nautilus")(ours, Y), ours], [function(theirs, Y), theirs])


@pytest.mark.parametrize("function", [F.embedding, lambda i, x: x[i * 2], lambda i, x: x.gather(0, i)])
def test_an_index_out_of_range_is_an_error(function):
    compiled = torch.compile(function, backend="nautilus")
    assert_same(compiled(PICKS, X[0]), function(PICKS, X[0]))
    with pytest.raises(IndexError):
        compiled(PICKS - 4, X[0])


def test_a_size_that_depends_on_data():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        explanation = check(lambda x: (x.exp()[x > 0] * 2).sum() + x.sin(), X)
    assert explanation.graphs == 1


def test_an_unknown_option_is_named():
    with pytest.raises(Exception, match="no option 'traget'"):
        nautilus.explain(torch.exp, X, options={"traget": "cpu"})
