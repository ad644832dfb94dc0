"""Compiles operators that are written as algebra, and runs them on NumPy arrays and PyTorch tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _native
from ._kernel import Kernel, compile, load
from ._native import Error, InputError, SpecError

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from .torch import Explanation

__all__ = ["Error", "InputError", "Kernel", "SpecError", "compile", "explain", "load"]
__version__ = _native.version()


def explain(
    model: Callable[..., Any], /, *inputs: Any, options: Mapping[str, Any] | None = None, **named: Any
) -> Explanation:
    """Runs a PyTorch model through the back end, and lists its kernels and the ops that stay in PyTorch.

    `options` are those of `torch.compile(backend="nautilus")`. This resets what `torch.compile` has compiled.
    """
    from .torch import explain_call

    return explain_call(model, inputs, named, options)
