"""Reductions, after CK's ``device_reduce_blockwise_second_call.hpp`` and its family.

Start with `reference` (what is computed) and `teaching` (the idea on one screen). Then follow a call of `reduce`:

1. `api` checks the Python types of the arguments.
2. `operators` makes the call known to PyTorch, for autograd and ``torch.compile``.
3. `plan` finds the launches for this kind of call, and runs them. The first time, `problem` describes the tensor as
   M rows of K elements, and `tuning` chooses the method and the tile.
4. `fast.reduce` is the kernel. It is given the ``@triton.jit`` functions of one of the `operations`.

`workspace` is what lies between the two calls of a split reduction. `gradient_plan`, `gradient_tiling` and
`fast.gradient` are the backward pass.
"""

from .api import Explanation, explain_reduce, reduce, reduce_first_call, reduce_second_call
from .operations import Reduction
from .reference import reduce_reference
from .workspace import Partials

__all__ = [
    "Explanation",
    "Partials",
    "Reduction",
    "explain_reduce",
    "reduce",
    "reduce_first_call",
    "reduce_reference",
    "reduce_second_call",
]
