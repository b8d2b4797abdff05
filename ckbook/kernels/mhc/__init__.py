"""Manifold-constrained hyper-connections (mHC): CK's ``mhc_kernel.hpp``, and the whole layer around it.

Read in this order:

1. `reference` says what is computed, in PyTorch.
2. `teaching` has the projection, the gates, Sinkhorn, the mix and the update, as kernels of one screen each.
3. `api` has the public functions. They run the `checks`, and call one of the `operators`, which add the gradients.
   `layer` has a quicker form of the two that `around` calls.
4. `plan_forward` and `plan_backward` turn a call, as `problem` describes it, into launches. `tuning` chooses the
   schedule and the block sizes. Hopper's Gluon kernels have plans of their own, in the other `plan_` modules,
   and rules in `tuning_on_chip`.
5. `fast` has the kernels that those launch. Its docstring lists them, and explains the names that they share.
"""

from . import reference
from .api import around, head, post, post_pre, pre, project, sinkhorn

__all__ = ["around", "head", "post", "post_pre", "pre", "project", "reference", "sinkhorn"]
