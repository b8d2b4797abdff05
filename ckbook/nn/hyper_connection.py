"""The three modules of an mHC model: into the streams, round a sublayer, and out of the streams."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.types import Device

from ckbook.base.integers import in_range
from ckbook.kernels import mhc
from ckbook.kernels.mhc import checks

_INITIAL_SCALE = 0.01
"""The paper's. It is so small that the gates start at what their biases say, whatever the token."""
_NEARLY_ONE = 6.0
"""A logit whose sigmoid is 0.9975: close to 1, but with a gradient that has not vanished."""


def _logit(share: float) -> float:
    """The inverse of the sigmoid. No logit gives exactly 1, so that gets one that comes close."""
    if share >= 1:
        return _NEARLY_ONE
    return math.log(share / (1 - share))


class ExpandStreams(torch.nn.Module):
    """The entry: [..., dim] becomes n equal streams [..., n, dim]. They share memory: clone before writing in place."""

    def __init__(self, n: int) -> None:
        super().__init__()
        self.n = checks.as_stream_count(n)

    def forward(self, x: Tensor) -> Tensor:
        return x.unsqueeze(-2).expand(*x.shape[:-1], self.n, x.shape[-1])

    def extra_repr(self) -> str:
        return f"n={self.n}"


class _Gated(torch.nn.Module):
    """What a connection and the head share: the parameters of a projection from n streams to the gates' logits."""

    batch_invariant = False  # for a module that was pickled without it

    def __init__(self, n: int, dim: int, *, is_head: bool, device: Device, dtype: torch.dtype | None) -> None:
        super().__init__()
        self.n = checks.as_stream_count(n)
        self.dim = in_range(dim, "dim", 1, checks.MAX_WIDTH)
        if is_head:  # it has only the pre gate
            logits = self.n
            scales = 1
        else:
            logits = 2 * self.n + self.n * self.n
            scales = 3
        self.weight = torch.nn.Parameter(torch.empty(logits, self.n * self.dim, device=device, dtype=dtype))
        self.scale = torch.nn.Parameter(torch.empty(scales, device=device, dtype=dtype))
        self.bias = torch.nn.Parameter(torch.empty(logits, device=device, dtype=dtype))

    def reset_parameters(self) -> None:
        """The pre gate starts as a mean. The weight is random, or equal streams would stay equal for ever."""
        torch.nn.init.normal_(self.weight, std=self.weight.shape[1] ** -0.5)
        torch.nn.init.constant_(self.scale, _INITIAL_SCALE)
        torch.nn.init.constant_(self.bias, _logit(1 / self.n))

    def _check_streams(self, x: Tensor) -> None:
        """Only the shape is the module's own to check. Any other fault is found by the call that follows."""
        if not isinstance(x, Tensor) or x.is_nested or tuple(x.shape[-2:]) != (self.n, self.dim):
            checks.check_floats(x=x)
            hint = f"; ExpandStreams({self.n}) makes the streams" if x.shape[-1:] == (self.dim,) else ""
            raise ValueError(f"x must be [..., n, dim] = [..., {self.n}, {self.dim}], not {[*x.shape]}{hint}")

    def extra_repr(self) -> str:
        return f"n={self.n}, dim={self.dim}"


class HyperConnection(_Gated):
    """``x + sublayer(x)`` for n streams: `mhc.pre`, the sublayer, `mhc.post`. x is [..., n, dim], and so is the result.

    It starts within about 1% of a plain residual: the sublayer gets the mean of the streams, and its output is added to
    each. The sublayer takes and returns [..., dim], brings its own norm, and receives any further arguments.
    """

    def __init__(
        self,
        sublayer: Callable[..., Tensor],
        n: int,
        dim: int,
        *,
        iters: int = 20,
        eps: float = 1e-6,
        norm_eps: float = 1e-6,
        post_mult: float = 2.0,
        batch_invariant: bool = False,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        if not callable(sublayer):
            raise TypeError(f"sublayer must be a module or a function, not {type(sublayer).__name__}")
        super().__init__(n, dim, is_head=False, device=device, dtype=dtype)
        self.sublayer = sublayer
        options = checks.as_options(iters, eps, norm_eps, post_mult)
        self.iters = options.iters
        self.eps = options.eps
        self.norm_eps = options.norm_eps
        self.post_mult = options.post_mult
        self.batch_invariant = checks.as_flag(batch_invariant, "batch_invariant")
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Start as a plain residual: the pre gate is a mean, the post gate is 1, and res is nearly the identity."""
        super().reset_parameters()
        n = self.n
        post_bias = self.bias[n : 2 * n]
        post_bias.fill_(_logit(1 / max(self.post_mult, 1)))
        # In a row's softmax the diagonal competes with n - 1 zeros. The logarithm makes up for their number.
        diagonal_logit = _NEARLY_ONE + math.log(max(n - 1, 1))
        res_bias = self.bias[2 * n :]  # an n x n matrix, row by row
        res_bias[:] = 0
        res_bias[:: n + 1] = diagonal_logit

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        self._check_streams(x)
        return mhc.around(
            lambda u: self.sublayer(u, *args, **kwargs),
            x,
            self.weight,
            self.scale,
            self.bias,
            iters=self.iters,
            eps=self.eps,
            norm_eps=self.norm_eps,
            post_mult=self.post_mult,
            batch_invariant=self.batch_invariant,
        )


class HyperHead(_Gated):
    """The exit: streams [..., n, dim] become [..., dim] by a learned gate, which starts as their mean."""

    def __init__(
        self,
        n: int,
        dim: int,
        *,
        eps: float = 1e-6,
        norm_eps: float = 1e-6,
        batch_invariant: bool = False,
        device: Device = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__(n, dim, is_head=True, device=device, dtype=dtype)
        self.eps = checks.as_epsilon(eps, "eps")
        self.norm_eps = checks.as_epsilon(norm_eps, "norm_eps")
        self.batch_invariant = checks.as_flag(batch_invariant, "batch_invariant")
        self.reset_parameters()

    def forward(self, x: Tensor) -> Tensor:
        self._check_streams(x)
        return mhc.head(
            x,
            self.weight,
            self.scale,
            self.bias,
            eps=self.eps,
            norm_eps=self.norm_eps,
            batch_invariant=self.batch_invariant,
        )
