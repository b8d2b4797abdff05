"""Manifold-constrained hyper-connections (mHC): CK's ``mhc_kernel.hpp``, and the whole layer around it.

`reference` says what is computed, and `functions` holds the entries. The forward kernels are in `projection`,
`normalising`, `gates` and `mixing`, which `one_pass` joins. The backward ones run in the order `token_grads`,
`gate_grads`, `input_grads`, `parameter_grads`. `forward` and `backward` launch them with the blocks of `tuning`.
"""

from . import reference
from .functions import around, head, post, post_pre, pre, project, sinkhorn

__all__ = ["around", "head", "post", "post_pre", "pre", "project", "reference", "sinkhorn"]
