"""The two ends of `mhc.around`, for a call that only autograd follows.

To autograd they are `operators.opening` and `operators.closing`, whose comment explains the tensor ``mixed``. A model
trains through them in every layer, so they are written out here to give autograd as few tensors as can be. That saves
a quarter of the host's time. Any other call gets the operators themselves.
"""

import functools
from typing import Any

import torch
from torch import Tensor

from ckbook.runtime.replay import Replay
from ckbook.runtime.torch_internals import bare_apply

from ..call_cache import once_per_kind
from ..dispatch import unobserved
from ..registration import Bound
from . import operators
from .problem import Incoming, Options, Parameters, Update, Wanted

# Before the sublayer


def bind_opening(x: Tensor, parameters: Parameters, options: Options) -> Bound:
    """A function from x and the parameters to (u, post, res, mixed), for calls of this kind."""

    def by_operator(x: Tensor, *parameters: Any) -> tuple[Tensor, ...]:
        u, post, res, _, mixed = operators.opening(x, Parameters(*parameters), options)
        return u, post, res, mixed

    def run(x: Tensor, *parameters: Any) -> tuple[Tensor, ...]:
        mixed = x.new_empty_strided(x.shape, [0] * len(x.shape))  # its one element is never read
        return *operators.run_pre(x, Parameters(*parameters), options), mixed

    return functools.partial(_open, Replay(run), options) if unobserved(x, *parameters) else by_operator


class _Opening(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: Replay, options: Options, *inputs: Tensor | None) -> tuple[Tensor, ...]:
        """The inputs are x and the `Parameters`."""
        u, post, res, stats, mixed = run(*inputs)
        ctx.options = options
        ctx.save_for_backward(*inputs, stats, res)
        ctx.mark_non_differentiable(res)
        ctx.set_materialize_grads(False)  # or autograd would launch a kernel to fill the gradient of res with zeros
        return u, post, res, mixed

    @staticmethod
    def backward(ctx: Any, du: Tensor | None, dpost: Tensor | None, _dres: None, g: Tensor | None) -> Any:
        x, weight, scale, bias, norm_weight, stats, res = ctx.saved_tensors
        # A result that was not used has None for its gradient.
        du = x.new_zeros(*x.shape[:-2], x.shape[-1]) if du is None else du
        dpost = res.new_zeros(res.shape[:-1]) if dpost is None else dpost
        g = x.new_zeros(x.shape) if g is None else g

        _, _, wants_x, wants_weight, _, _, wants_norm_weight = ctx.needs_input_grad
        tensors = (x, weight, scale, bias, norm_weight, stats, du, dpost, None, g, res)
        gradients = _bind_pre_backward(*tensors, wants_x, wants_weight or wants_norm_weight, *ctx.options)(*tensors)
        return (None, None, *gradients, None) if norm_weight is None else (None, None, *gradients)


@once_per_kind
def _bind_pre_backward(
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    bias: Tensor,
    norm_weight: Tensor | None,
    stats: Tensor,
    du: Tensor,
    dpost: Tensor,
    dres: None,
    g: Tensor,
    res: Tensor,
    wants_x: bool,
    wants_weight: bool,
    *options: Any,
) -> Bound:
    parameters = Parameters(weight, scale, bias, norm_weight)
    incoming = Incoming(du, dpost, dres, g, res)
    arguments = (x, parameters, stats, incoming, Options(*options), Wanted(wants_x, wants_weight))
    return operators.pre_backward.bind(arguments, results=slice(4 if norm_weight is None else 5))


# After the sublayer


def bind_closing(x: Tensor, update: Update) -> Bound:
    """A function from x, res, mixed, f and post to the new streams, for calls of this kind."""

    def by_operator(x: Tensor, res: Tensor, mixed: Tensor, f: Tensor, post: Tensor) -> Tensor:
        return operators.closing(mixed, x.detach(), Update(f, post, res))

    if not unobserved(x, *update):
        return by_operator
    run = Replay(lambda x, *update: operators.run_post(x, Update(*update)))
    return lambda x, res, *inputs: _close(run, (x, res), *inputs)


class _Closing(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, run: Replay, hidden: tuple[Tensor, Tensor], mixed: Tensor, f: Tensor, post: Tensor) -> Tensor:
        """Autograd does not look into a tuple. So to autograd, y is mixed + post f^T."""
        x, res = hidden
        ctx.save_for_backward(f, post)
        return run(x, f, post, res)

    @staticmethod
    def backward(ctx: Any, g: Tensor) -> Any:
        f, post = ctx.saved_tensors
        df, dpost = _bind_post_backward(g, f, post)(g, None, f, post, None)
        return None, None, g, df, dpost


@once_per_kind
def _bind_post_backward(g: Tensor, f: Tensor, post: Tensor) -> Bound:
    return operators.post_backward.bind((g, None, f, post, None), results=slice(1, 3))


_open = bare_apply(_Opening)
_close = bare_apply(_Closing)
