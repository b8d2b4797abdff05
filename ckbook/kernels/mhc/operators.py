"""The mHC calls as ``torch.library`` operators, with their gradients. Their arguments arrive checked, from `api`.

Each operator has a ``run`` function, which finds the cached plan and runs it, and a ``fake`` one, which only allocates
the results. If it is differentiable, ``save`` keeps what the gradient needs, and ``gradients`` calls a second operator.
"""

from typing import NamedTuple

from torch import Tensor

from ckbook.runtime.devices import processor

from ..planning import optional_view, view_of
from ..registration import Context, Gradients, register
from .plan_backward import plan_logits_backward, plan_pre_backward, plan_sinkhorn_backward, plan_update_backward
from .plan_forward import plan_logits, plan_pre, plan_sinkhorn, plan_update
from .problem import (
    BATCH_INVARIANT,
    Incoming,
    Options,
    Parameters,
    PreResults,
    ProjectionGradients,
    ProjectOptions,
    ProjectResults,
    Update,
    UpdateGradients,
    Wanted,
    empty_fp32,
    packed,
)

# pre. With a weight of n rows, it is the head.


def run_pre(x: Tensor, parameters: Parameters, options: Options) -> PreResults:
    if options.schedule == BATCH_INVARIANT:
        x = packed(x)  # strides and alignment choose the kernel, and a slice of a batch can have other ones
    plan = plan_pre(view_of(x), None, parameters.views(), options, processor(x.device))
    _, results = plan.run(x, None, parameters)
    return results


def fake_pre(x: Tensor, parameters: Parameters, options: Options) -> PreResults:
    return PreResults.empty(x, logits=int(parameters.weight.shape[0]))


def save_pre(ctx: Context, results: PreResults, x: Tensor, parameters: Parameters, options: Options) -> None:
    ctx.options = options
    ctx.save_for_backward(x, results.stats, *parameters)
    ctx.mark_non_differentiable(results.stats)


def pre_gradients(ctx: Context, du: Tensor, dpost: Tensor, dres: Tensor, _dstats: Tensor) -> Gradients:
    x, stats, weight, scale, bias, norm_weight = ctx.saved_tensors
    parameters = Parameters(weight, scale, bias, norm_weight)
    incoming = Incoming(du, dpost, dres, g=None, res=None)
    return pre_backward(x, parameters, stats, incoming, ctx.options, _wanted(ctx))._asdict()


def _wanted(ctx: Context) -> Wanted:
    return Wanted(wants_x="x" in ctx.wanted, wants_weight="weight" in ctx.wanted or "norm_weight" in ctx.wanted)


def run_pre_backward(
    x: Tensor, parameters: Parameters, stats: Tensor, incoming: Incoming, options: Options, wanted: Wanted
) -> ProjectionGradients:
    plan = plan_pre_backward(
        view_of(x), parameters.views(), view_of(stats), incoming.views(), options, wanted, processor(x.device)
    )
    return plan.run(x, parameters, stats, incoming)


def fake_pre_backward(
    x: Tensor, parameters: Parameters, stats: Tensor, incoming: Incoming, options: Options, wanted: Wanted
) -> ProjectionGradients:
    return ProjectionGradients.empty_for_pre(x, parameters, wanted)


pre = register("mhc_pre", run_pre, fake=fake_pre, save=save_pre, backward=pre_gradients)
pre_backward = register("mhc_pre_backward", run_pre_backward, fake=fake_pre_backward)


# post


def run_post(x: Tensor, update: Update) -> Tensor:
    plan = plan_update(view_of(x), update.views(), processor(x.device))
    return plan.run(x, update)


def fake_post(x: Tensor, update: Update) -> Tensor:
    return x.new_empty(x.shape)


def save_post(ctx: Context, y: Tensor, x: Tensor, update: Update) -> None:
    ctx.save_for_backward(x, update.f, update.post, update.res)


def post_gradients(ctx: Context, g: Tensor) -> Gradients:
    x, f, post, res = ctx.saved_tensors
    return post_backward(g, x, f, post, res)._asdict()


def run_post_backward(g: Tensor, x: Tensor | None, f: Tensor, post: Tensor, res: Tensor | None) -> UpdateGradients:
    plan = plan_update_backward(
        view_of(g), optional_view(x), view_of(f), view_of(post), optional_view(res), processor(g.device)
    )
    return plan.run(g, x, f, post, res)


def fake_post_backward(g: Tensor, x: Tensor | None, f: Tensor, post: Tensor, res: Tensor | None) -> UpdateGradients:
    return UpdateGradients.empty(x, f, post, res)


post = register("mhc_post", run_post, fake=fake_post, save=save_post, backward=post_gradients)
post_backward = register("mhc_post_backward", run_post_backward, fake=fake_post_backward)


# post_pre


class PostPreResults(NamedTuple):
    """The new streams, and then their `PreResults`."""

    y: Tensor
    u: Tensor
    post: Tensor
    res: Tensor
    stats: Tensor


def run_post_pre(x: Tensor, update: Update, parameters: Parameters, options: Options) -> PostPreResults:
    if options.schedule == BATCH_INVARIANT:
        x, update = packed(x), update._replace(f=packed(update.f))
    plan = plan_pre(view_of(x), update.views(), parameters.views(), options, processor(x.device))
    y, results = plan.run(x, update, parameters)
    return PostPreResults(y, *results)


def fake_post_pre(x: Tensor, update: Update, parameters: Parameters, options: Options) -> PostPreResults:
    return PostPreResults(fake_post(x, update), *fake_pre(x, parameters, options))


def save_post_pre(
    ctx: Context, results: PostPreResults, x: Tensor, update: Update, parameters: Parameters, options: Options
) -> None:
    ctx.options = options
    ctx.save_for_backward(x, *update, results.y, results.stats, *parameters)
    ctx.mark_non_differentiable(results.stats)


def post_pre_gradients(ctx: Context, g: Tensor, du: Tensor, dpost: Tensor, dres: Tensor, _dstats: Tensor) -> Gradients:
    """The backward of `pre` gives the whole gradient of y, and that goes on to the backward of `post`."""
    x, f, post, res, y, stats, weight, scale, bias, norm_weight = ctx.saved_tensors
    parameters = Parameters(weight, scale, bias, norm_weight)
    incoming = Incoming(du, dpost, dres, g=g, res=None)
    wants_y = not ctx.wanted.isdisjoint(("x", "f", "post", "res"))
    wanted = _wanted(ctx)._replace(wants_x=wants_y)

    gradients = pre_backward(y, parameters, stats, incoming, ctx.options, wanted)._asdict()
    dy = gradients.pop("x")
    if wants_y:
        gradients |= post_backward(dy, x, f, post, res)._asdict()
    return gradients


post_pre = register("mhc_post_pre", run_post_pre, fake=fake_post_pre, save=save_post_pre, backward=post_pre_gradients)


# opening and closing: the two ends of `mhc.around`.
#
# With `pre` and `post`, x has two uses, and autograd spends a whole pass over memory on adding their two gradients.
# `opening` is `pre` with one more result, ``mixed``, which stands for res^T x but has no memory. `closing` is `post`,
# and computes res^T x itself from a detached x. To autograd, x now has one use. The gradient g of ``mixed`` arrives in
# the backward of `pre`, where all the terms of dx are added in registers.


class OpeningResults(NamedTuple):
    """The `PreResults`, and then the stand-in for res^T x."""

    u: Tensor
    post: Tensor
    res: Tensor
    stats: Tensor
    mixed: Tensor


def _stand_in(x: Tensor) -> Tensor:
    return x.new_zeros(()).expand(x.shape).detach()


def run_opening(x: Tensor, parameters: Parameters, options: Options) -> OpeningResults:
    return OpeningResults(*run_pre(x, parameters, options), mixed=_stand_in(x))


def fake_opening(x: Tensor, parameters: Parameters, options: Options) -> OpeningResults:
    return OpeningResults(*fake_pre(x, parameters, options), mixed=_stand_in(x))


def save_opening(ctx: Context, results: OpeningResults, x: Tensor, parameters: Parameters, options: Options) -> None:
    ctx.options = options
    ctx.save_for_backward(x, results.res, results.stats, *parameters)
    ctx.mark_non_differentiable(results.res, results.stats)  # the gradient of res comes from that of ``mixed``


def opening_gradients(ctx: Context, du: Tensor, dpost: Tensor, _dres: Tensor, _dstats: Tensor, g: Tensor) -> Gradients:
    x, res, stats, weight, scale, bias, norm_weight = ctx.saved_tensors
    parameters = Parameters(weight, scale, bias, norm_weight)
    incoming = Incoming(du, dpost, dres=None, g=g, res=res)
    return pre_backward(x, parameters, stats, incoming, ctx.options, _wanted(ctx))._asdict()


def run_closing(mixed: Tensor, x: Tensor, update: Update) -> Tensor:
    return run_post(x, update)


def fake_closing(mixed: Tensor, x: Tensor, update: Update) -> Tensor:
    return fake_post(x, update)


def save_closing(ctx: Context, y: Tensor, mixed: Tensor, x: Tensor, update: Update) -> None:
    ctx.save_for_backward(update.f, update.post)


def closing_gradients(ctx: Context, g: Tensor) -> Gradients:
    """To autograd, y is mixed + post f^T."""
    f, post = ctx.saved_tensors
    gradients = post_backward(g, None, f, post, None)
    return {"mixed": g, "f": gradients.f, "post": gradients.post}


opening = register("mhc_opening", run_opening, fake=fake_opening, save=save_opening, backward=opening_gradients)
closing = register("mhc_closing", run_closing, fake=fake_closing, save=save_closing, backward=closing_gradients)


# project, on streams [..., n, C] and a weight [m, n x C]


def run_project(x: Tensor, weight: Tensor, bias: Tensor | None, options: ProjectOptions) -> ProjectResults:
    plan = plan_logits(view_of(x), view_of(weight), optional_view(bias), options, processor(x.device))
    return plan.run(x, weight, bias)


def fake_project(x: Tensor, weight: Tensor, bias: Tensor | None, options: ProjectOptions) -> ProjectResults:
    return ProjectResults.empty(x, logits=int(weight.shape[0]))


def save_project(
    ctx: Context, results: ProjectResults, x: Tensor, weight: Tensor, bias: Tensor | None, options: ProjectOptions
) -> None:
    ctx.options = options
    ctx.save_for_backward(x, weight, results.stats)
    ctx.mark_non_differentiable(results.stats)


def project_gradients(ctx: Context, dlogits: Tensor, _dstats: Tensor) -> Gradients:
    x, weight, stats = ctx.saved_tensors
    has_norm = ctx.options.norm_eps is not None
    return project_backward(x, weight, stats, dlogits, ctx.options.alphas, has_norm, _wanted(ctx))._asdict()


def run_project_backward(
    x: Tensor, weight: Tensor, stats: Tensor, dlogits: Tensor, alphas: tuple[float, ...], norm: bool, wanted: Wanted
) -> ProjectionGradients:
    plan = plan_logits_backward(
        view_of(x), view_of(weight), view_of(stats), view_of(dlogits), alphas, norm, wanted, processor(x.device)
    )
    return plan.run(x, weight, stats, dlogits)


def fake_project_backward(
    x: Tensor, weight: Tensor, stats: Tensor, dlogits: Tensor, alphas: tuple[float, ...], norm: bool, wanted: Wanted
) -> ProjectionGradients:
    return ProjectionGradients.empty_for_project(x, weight, wanted)


project = register("mhc_project", run_project, fake=fake_project, save=save_project, backward=project_gradients)
project_backward = register("mhc_project_backward", run_project_backward, fake=fake_project_backward)


# sinkhorn


def run_sinkhorn(logits: Tensor, iters: int, eps: float) -> Tensor:
    plan = plan_sinkhorn(view_of(logits), iters, eps, processor(logits.device))
    return plan.run(logits)


def fake_sinkhorn(logits: Tensor, iters: int, eps: float) -> Tensor:
    return empty_fp32(logits, *logits.shape)


def save_sinkhorn(ctx: Context, res: Tensor, logits: Tensor, iters: int, eps: float) -> None:
    ctx.options = (iters, eps)
    ctx.save_for_backward(logits)


def sinkhorn_gradients(ctx: Context, grad: Tensor) -> Gradients:
    (logits,) = ctx.saved_tensors
    iters, eps = ctx.options
    return {"logits": sinkhorn_backward(logits, grad, iters, eps)}


def run_sinkhorn_backward(logits: Tensor, grad: Tensor, iters: int, eps: float) -> Tensor:
    plan = plan_sinkhorn_backward(view_of(logits), view_of(grad), iters, eps, processor(logits.device))
    return plan.run(logits, grad)


def fake_sinkhorn_backward(logits: Tensor, grad: Tensor, iters: int, eps: float) -> Tensor:
    return logits.new_empty(logits.shape)


sinkhorn = register("mhc_sinkhorn", run_sinkhorn, fake=fake_sinkhorn, save=save_sinkhorn, backward=sinkhorn_gradients)
sinkhorn_backward = register("mhc_sinkhorn_backward", run_sinkhorn_backward, fake=fake_sinkhorn_backward)
