"""The mHC launches as ``torch.library`` operators, with their gradients."""

from typing import Any

from torch import Tensor

from ..operator import Operator
from . import backward, forward
from .blocks import padded_logits
from .forward import Gated, Options, Parameters, Update, floats

Tensors = tuple[Tensor, ...]
Grads = tuple[Tensor | None, ...]
_PARAMETERS = "Tensor weight, Tensor scale, Tensor bias, Tensor? norm_weight"
_OPTIONS = "int iters, float eps, float norm_eps, float post_mult, str schedule"
_NO_OPTION_GRADS = (None,) * len(Options._fields)


def _tensors(count: int) -> str:
    return f"({', '.join(['Tensor'] * count)})"


def _split(rest: tuple[Any, ...]) -> tuple[Parameters, Options]:
    return Parameters(*rest[:4]), Options(*rest[4:])


# post


def _post_backward(ctx: Any, g: Tensor) -> Grads:
    return post_grads(g, *ctx.saved_tensors)


post_grads = Operator(
    f"mhc_post_backward(Tensor g, Tensor? x, Tensor f, Tensor post, Tensor? res) -> {_tensors(4)}",
    backward.update,
    lambda g, *inputs: backward.update_results(*inputs),
)
post = Operator(
    "mhc_post(Tensor x, Tensor f, Tensor post, Tensor res) -> Tensor",
    lambda x, *by: forward.update(x, Update(*by)),
    lambda x, *_: x.new_empty(x.shape),
    lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    _post_backward,
)


# pre; with a weight of n rows, it is the head


def _run_pre_grads(x: Tensor, *rest: Any) -> Tensors:
    stats, du, dpost, dres, g, res, *options, wants_x, wants_weight = rest[4:]
    p = Parameters(*rest[:4])
    return tuple(backward.pre(x, p, stats, du, dpost, dres, g, res, Options(*options), wants_x, wants_weight))


pre_grads = Operator(
    f"mhc_pre_backward(Tensor x, {_PARAMETERS}, Tensor stats, Tensor du, Tensor dpost, Tensor? dres, Tensor? g, "
    f"Tensor? res, {_OPTIONS}, bool wants_x, bool wants_weight) -> {_tensors(5)}",
    _run_pre_grads,
    lambda x, *rest: tuple(backward.Gradients.empty(x, Parameters(*rest[:4]), *rest[-2:])),
)


def _run_pre(x: Tensor, *rest: Any) -> Tensors:
    return tuple(forward.pre(x, None, *_split(rest))[1])


def _fake_pre(x: Tensor, weight: Tensor, *_: Any) -> Tensors:
    return tuple(Gated.empty(x, int(weight.shape[0]), padded_logits(int(weight.shape[0]))))


def _save(ctx: Any, x: Tensor, rest: tuple[Any, ...], stats: Tensor, *more: Tensor) -> None:
    parameters, ctx.options = _split(rest)
    ctx.save_for_backward(x, *parameters, stats, *more)
    ctx.mark_non_differentiable(stats)


def _grads_of_pre(ctx: Any, saved: Tensors, incoming: Grads, needs: tuple[bool, ...]) -> Grads:
    """Of x and the four parameters. ``incoming`` is (du, dpost, dres, G, res)."""
    grads = pre_grads(*saved[:6], *incoming, *ctx.options, needs[0], needs[1] or needs[4])
    return tuple(grad if need else None for grad, need in zip(grads, needs, strict=False))


def _pre_backward(ctx: Any, du: Tensor, dpost: Tensor, dres: Tensor, _: Tensor) -> Grads:
    grads = _grads_of_pre(ctx, ctx.saved_tensors, (du, dpost, dres, None, None), ctx.needs_input_grad)
    return *grads, *_NO_OPTION_GRADS


pre = Operator(
    f"mhc_pre(Tensor x, {_PARAMETERS}, {_OPTIONS}) -> {_tensors(4)}",
    _run_pre,
    _fake_pre,
    lambda ctx, inputs, output: _save(ctx, inputs[0], inputs[1:], output[3]),
    _pre_backward,
)


# post_pre


def _run_post_pre(x: Tensor, f: Tensor, gate: Tensor, res: Tensor, *rest: Any) -> Tensors:
    y, gated = forward.pre(x, Update(f, gate, res), *_split(rest))
    return y, *gated


def _post_pre_backward(ctx: Any, g: Tensor, du: Tensor, dpost: Tensor, dres: Tensor, _: Tensor) -> Grads:
    saved, updated = ctx.saved_tensors, any(ctx.needs_input_grad[:4])
    dy, *grads = _grads_of_pre(ctx, saved, (du, dpost, dres, g, None), (updated, *ctx.needs_input_grad[4:]))
    return *(post_grads(dy, *saved[6:]) if updated else (None,) * 4), *grads, *_NO_OPTION_GRADS


post_pre = Operator(
    f"mhc_post_pre(Tensor x, Tensor f, Tensor post, Tensor res, {_PARAMETERS}, {_OPTIONS}) -> {_tensors(5)}",
    _run_post_pre,
    lambda x, *rest: (x.new_empty(x.shape), *_fake_pre(x, *rest[3:])),
    lambda ctx, inputs, output: _save(ctx, output[0], inputs[4:], output[4], *inputs[:4]),
    _post_pre_backward,
)


# The two ends of a connection. With `pre` and `post`, x has two uses, and autograd spends a pass on adding their
# gradients. Here `opening` also returns res^T x, but only in name: a stand-in with no memory. `closing` computes it.
# To autograd, x now has one use, and the stand-in's gradient G arrives where all parts of dx are added in registers.


def _stand_in(x: Tensor) -> Tensor:
    return x.new_zeros(()).expand(x.shape).detach()


def _save_opening(ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
    _save(ctx, inputs[0], inputs[1:], output[3], output[2])
    ctx.mark_non_differentiable(output[2], output[3])


def _opening_backward(ctx: Any, du: Tensor, dpost: Tensor, _: Tensor, __: Tensor, g: Tensor) -> Grads:
    saved = ctx.saved_tensors
    return *_grads_of_pre(ctx, saved, (du, dpost, None, g, saved[6]), ctx.needs_input_grad), *_NO_OPTION_GRADS


def _closing_backward(ctx: Any, g: Tensor) -> Grads:
    _, df, dpost, _ = post_grads(g, None, *ctx.saved_tensors, None)
    return g, None, df, dpost, None


opening = Operator(
    f"mhc_opening(Tensor x, {_PARAMETERS}, {_OPTIONS}) -> {_tensors(5)}",
    lambda x, *rest: (*_run_pre(x, *rest), _stand_in(x)),
    lambda x, *rest: (*_fake_pre(x, *rest), _stand_in(x)),
    _save_opening,
    _opening_backward,
)
closing = Operator(
    "mhc_closing(Tensor mixed, Tensor x, Tensor f, Tensor post, Tensor res) -> Tensor",
    lambda mixed, x, *by: forward.update(x, Update(*by)),
    lambda mixed, x, *_: x.new_empty(x.shape),
    lambda ctx, inputs, output: ctx.save_for_backward(*inputs[2:4]),
    _closing_backward,
)


# project, on streams [..., n, C] and a weight [m, n C]


def _save_project(ctx: Any, inputs: tuple[Any, ...], output: Tensors) -> None:
    x, weight, _, alphas, _, norm_eps = inputs
    ctx.options = (alphas, norm_eps is not None)
    ctx.save_for_backward(x, weight, output[1])
    ctx.mark_non_differentiable(output[1])


def _project_backward(ctx: Any, dlogits: Tensor, _: Tensor) -> Grads:
    needs = ctx.needs_input_grad[:3]
    dx, dweight, _, dbias, _ = project_grads(*ctx.saved_tensors, dlogits, *ctx.options, *needs[:2])
    return *(grad if need else None for grad, need in zip((dx, dweight, dbias), needs, strict=True)), None, None, None


def _fake_project(x: Tensor, weight: Tensor, *_: Any) -> Tensors:
    m = int(weight.shape[0])
    return floats(x, *x.shape[:-2], m), floats(x, *x.shape[:-2], padded_logits(m))


project_grads = Operator(
    "mhc_project_backward(Tensor x, Tensor weight, Tensor stats, Tensor dlogits, float[] alphas, bool norm, "
    f"bool wants_x, bool wants_weight) -> {_tensors(5)}",
    lambda x, weight, stats, dlogits, alphas, *flags: tuple(
        backward.project(x, weight, stats, dlogits, tuple(alphas), *flags)
    ),
    lambda x, weight, *rest: tuple(backward.project_results(x, weight, *rest[-2:])),
)
project = Operator(
    "mhc_project(Tensor x, Tensor weight, Tensor? bias, float[] alphas, float shift, float? norm_eps) "
    f"-> {_tensors(2)}",
    lambda x, weight, bias, alphas, *rest: forward.project(x, weight, bias, tuple(alphas), *rest),
    _fake_project,
    _save_project,
    _project_backward,
)


# sinkhorn


def _save_sinkhorn(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])
    ctx.options = inputs[1:]


sinkhorn_grad = Operator(
    "mhc_sinkhorn_backward(Tensor logits, Tensor grad, int iters, float eps) -> Tensor",
    forward.sinkhorn,
    lambda logits, *_: logits.new_empty(logits.shape),
)
sinkhorn = Operator(
    "mhc_sinkhorn(Tensor logits, int iters, float eps) -> Tensor",
    lambda logits, *options: forward.sinkhorn(logits, None, *options),
    lambda logits, *_: floats(logits, *logits.shape),
    _save_sinkhorn,
    lambda ctx, grad: (sinkhorn_grad(*ctx.saved_tensors, grad, *ctx.options), None, None),
)
