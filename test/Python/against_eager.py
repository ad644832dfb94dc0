"""Holds `torch.compile(backend="nautilus")` to eager PyTorch."""

import torch
from torch.utils._pytree import tree_leaves

import nautilus


def randn(*shape, dtype=torch.float32, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed + sum(shape) + len(shape))).to(dtype)


def assert_same(got, expected, **tolerance):
    for ours, theirs in zip(tree_leaves(got), tree_leaves(expected), strict=True):
        if isinstance(theirs, torch.Tensor):
            loose = {"rtol": 1e-4, "atol": 2e-5} if theirs.dtype == torch.float32 else {}
            torch.testing.assert_close(ours, theirs, equal_nan=True, **(tolerance or loose))


def check(function, *inputs, options=None, **tolerance):
    """Compares one call, and gives what became of it."""
    got = []

    def recorded(*arguments):
        result = function(*arguments)
        got.append(result)
        return result

    with torch.no_grad():
        explanation = nautilus.explain(recorded, *inputs, options=options)
        assert_same(got[0], function(*inputs), **tolerance)
    return explanation
