"""The back end of `torch.compile(model, backend="nautilus")`.

A graph goes through these steps:

    _longhand        fused attention calls become the arithmetic that they stand for
    AOTAutograd      a forward and a backward graph of core ATen ops, by _decompositions
    _partition       runs of ops that have a spelling in the language
    _translate       a spec for each run, by the rules in _views, _pointwise, _reductions and _gathers
    _region          a call of the compiled spec, in the run's place
"""

from ._backend import backend, explain_call
from ._explanation import Explanation

__all__ = ["Explanation", "backend", "explain_call"]
