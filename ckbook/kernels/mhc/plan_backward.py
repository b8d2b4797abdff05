"""The plans of the backward pass, which are built like those of `plan_forward`. They launch these kernels:

    pre        token_grads, gate_grads, input_grads, parameter_grads
               on chip: clear_ring, on_chip_backward, parameter_grads; their plan is in `plan_on_chip_backward`
    post       token_grads
    project    logit_grads, input_grads, parameter_grads
    sinkhorn   tiled_sinkhorn

g is the gradient of the new streams.
"""

import functools
from typing import NamedTuple, Protocol

from torch import Tensor

from ckbook.base.integers import cdiv
from ckbook.runtime.devices import Processor

from ..planning import TensorView, cached_plan
from . import tuning, tuning_on_chip
from .fast.gates_backward import gate_grads_kernel, logit_grads_kernel
from .fast.mix_and_update_backward import token_grads_kernel
from .fast.projection_backward import input_grads_kernel, parameter_grads_kernel
from .plan_forward import plan_sinkhorn_launch
from .problem import (
    Incoming,
    IncomingViews,
    Launch,
    Options,
    Parameters,
    ParameterViews,
    ProjectionGradients,
    Sizes,
    UpdateGradients,
    Wanted,
    as_one_stream,
    contiguous,
    empty_dot_operand,
    empty_fp32,
    plan_launch,
    row_strides,
    stream_strides,
    tma_strides,
)
from .tuning import CpuTime

_SINKHORN_BACKWARD_COST = 3
"""In the interpreter, an iteration of Sinkhorn's backward costs about as much as this many of its forward."""


# pre


class PreBackward(Protocol):
    """The plan of the backward of `pre`, on chip or off."""

    def run(self, x: Tensor, parameters: Parameters, stats: Tensor, incoming: Incoming) -> ProjectionGradients: ...


class PreBackwardPlan(NamedTuple):
    sizes: Sizes
    cpu_time: CpuTime
    wanted: Wanted
    divisors_shape: tuple[int, ...]
    token_grads: Launch
    gate_grads: Launch
    projection: "ProjectionBackwardPlan"

    def run(self, x: Tensor, parameters: Parameters, stats: Tensor, incoming: Incoming) -> ProjectionGradients:
        self.cpu_time.check()
        sizes = self.sizes
        gradients = ProjectionGradients.empty_for_pre(x, parameters, self.wanted)
        weight, scale, bias, norm_weight = parameters.for_kernels()

        # 1. The gradients of the gates that did not come in.
        dpre = empty_fp32(x, sizes.tokens, sizes.streams)
        if incoming.dres is None:
            dres = empty_fp32(x, sizes.tokens, sizes.streams, sizes.streams)
            self.token_grads(*_TokenGradsTensors(x=x, du=incoming.du, dpre=dpre, g=incoming.g, dres=dres))
        else:
            dres = incoming.dres.contiguous()
            self.token_grads(*_TokenGradsTensors(x=x, du=incoming.du, dpre=dpre))

        # 2. Back through the gates.
        dlogits = empty_fp32(x, sizes.tokens, sizes.logits)
        pre = empty_fp32(x, sizes.tokens, sizes.streams)
        factors = self.projection.empty_factors(x, has_norm=True)
        stats = stats.contiguous()
        if sizes.is_head:
            self.gate_grads(stats, scale, bias, dpre, None, None, None, dlogits, pre, *factors)
        else:
            dpost = incoming.dpost.contiguous()
            divisors = empty_fp32(x, *self.divisors_shape)
            self.gate_grads(stats, scale, bias, dpre, dpost, dres, divisors, dlogits, pre, *factors)

        # 3. Back through the projection.
        other_terms = _OtherTerms(g=incoming.g, du=incoming.du, pre=pre, res=contiguous(incoming.res))
        self.projection.run(x, weight, norm_weight, factors, other_terms, gradients)
        return gradients


@cached_plan
def plan_pre_backward(
    x: TensorView,
    parameters: ParameterViews,
    _stats: TensorView,
    incoming: IncomingViews,
    options: Options,
    wanted: Wanted,
    processor: Processor,
) -> PreBackward:
    """Plan the backward of `mhc.pre`, and of the calls that contain it. The stats are only a part of the key."""
    sizes = Sizes.of(x, processor, logits=parameters.weight.shape[0])
    plan_off_chip = functools.partial(_plan_off_chip, sizes, x, parameters.weight, incoming, options, wanted)
    if not (wanted.wants_x and _tma_can_read(x, incoming) and tuning_on_chip.backward_stays_on_chip(sizes, options)):
        return plan_off_chip()

    from .plan_on_chip_backward import plan_on_chip_backward

    if_refused = functools.cache(plan_off_chip)
    return plan_on_chip_backward(sizes, x, parameters.weight, incoming, options, wanted, if_refused)


def _tma_can_read(x: TensorView, incoming: IncomingViews) -> bool:
    views = (x, incoming.g, as_one_stream(incoming.du))
    return all(view.dtype == x.dtype and tma_strides(view) is not None for view in views if view is not None)


def _plan_off_chip(
    sizes: Sizes, x: TensorView, weight: TensorView, incoming: IncomingViews, options: Options, wanted: Wanted
) -> PreBackwardPlan:
    block_tokens = tuning.gate_tokens(sizes)
    gate_grads = plan_launch(
        gate_grads_kernel,
        _gate_programs(sizes),
        iters=options.iters,
        eps=options.eps,
        post_mult=options.post_mult,
        **sizes.kernel_arguments(),
        N_PAD=sizes.padded_streams,
        BLOCK_T=block_tokens,
        num_warps=tuning.GATE_WARPS,
    )
    g_for_dres = incoming.g if incoming.dres is None else None
    res_passes = 0 if incoming.res is None else 3 * sizes.streams
    return PreBackwardPlan(
        sizes=sizes,
        cpu_time=tuning.cpu_time(
            sizes, "the gradient of pre", passes=14 + res_passes, iters=_SINKHORN_BACKWARD_COST * options.iters
        ),
        wanted=wanted,
        divisors_shape=_divisors_shape(sizes, options.iters),
        token_grads=_plan_token_grads(sizes, x=x, g=g_for_dres, f=None, du=incoming.du),
        gate_grads=gate_grads,
        projection=_plan_projection_backward(sizes, x, weight, wanted, g=incoming.g, du=incoming.du),
    )


def _gate_programs(sizes: Sizes) -> int:
    return cdiv(sizes.tokens, tuning.gate_tokens(sizes))


def _divisors_shape(sizes: Sizes, iters: int) -> tuple[int, ...]:
    """The workspace in which `sinkhorn_backward` keeps the row and the column divisors of every iteration."""
    return _gate_programs(sizes), iters, 2, tuning.gate_tokens(sizes), sizes.padded_streams


# The backward of the projection, which ends that of pre and that of project


class _Factors(NamedTuple):
    """What `fast.gates_backward` leaves for `fast.projection_backward`. The first of the two explains them."""

    factors: Tensor
    shrink: Tensor | None
    sums: Tensor


class _OtherTerms(NamedTuple):
    """What the terms of dx are made from that do not come through the projection."""

    g: Tensor | None = None
    du: Tensor | None = None
    pre: Tensor | None = None
    res: Tensor | None = None


class ProjectionBackwardPlan(NamedTuple):
    sizes: Sizes
    gate_programs: int
    dw_shares_shape: tuple[int, ...] | None
    input_grads: Launch | None
    parameter_grads: Launch

    def empty_factors(self, x: Tensor, has_norm: bool) -> _Factors:
        return _Factors(
            factors=empty_dot_operand(x, self.sizes.tokens, self.sizes.padded_logits),
            shrink=empty_fp32(x, self.sizes.tokens) if has_norm else None,
            sums=empty_fp32(x, self.gate_programs, 2, self.sizes.padded_logits),
        )

    def run(
        self,
        x: Tensor,
        weight: Tensor,
        norm_weight: Tensor | None,
        factors: _Factors,
        other_terms: _OtherTerms,
        gradients: ProjectionGradients,
    ) -> None:
        """Fill in the ``gradients``."""
        dx, dweight, dscale, dbias, dnorm_weight = map(unless_empty, gradients)
        dw_shares = None if self.dw_shares_shape is None else empty_fp32(x, *self.dw_shares_shape)
        if self.input_grads is not None:
            g, du, pre, res = other_terms
            self.input_grads(x, g, du, pre, res, factors.factors, factors.shrink, weight, norm_weight, dx, dw_shares)
        self.parameter_grads(dw_shares, factors.sums, weight, norm_weight, dweight, dnorm_weight, dscale, dbias)


def unless_empty(gradient: Tensor) -> Tensor | None:
    """A kernel is given None for a gradient that it is to leave out."""
    return gradient if gradient.numel() else None


def _plan_projection_backward(
    sizes: Sizes, x: TensorView, weight: TensorView, wanted: Wanted, g: TensorView | None, du: TensorView | None
) -> ProjectionBackwardPlan:
    blocks = tuning.input_grads_blocks(sizes)
    input_grads = None
    if wanted.wants_x or wanted.wants_weight:
        input_grads = plan_launch(
            input_grads_kernel,
            blocks.splits * cdiv(sizes.columns, blocks.columns) * (sizes.streams // blocks.group),
            x_strides=stream_strides(x),
            g_strides=stream_strides(g),
            du_strides=row_strides(du),
            weight_strides=weight.strides,
            splits=blocks.splits,
            **sizes.kernel_arguments(),
            GROUP=blocks.group,
            BLOCK_T=blocks.tokens,
            BLOCK_C=blocks.columns,
            STAGES=blocks.stages,
            num_warps=tuning.INPUT_GRADS_WARPS,
        )

    dw_shares_shape = (blocks.splits, sizes.logits, sizes.streams * sizes.columns) if wanted.wants_weight else None
    parameter_grads = plan_parameter_grads(sizes, weight, wanted, blocks.splits, shares=_gate_programs(sizes))
    return ProjectionBackwardPlan(sizes, _gate_programs(sizes), dw_shares_shape, input_grads, parameter_grads)


def plan_parameter_grads(sizes: Sizes, weight: TensorView, wanted: Wanted, splits: int, shares: int) -> Launch:
    """The last launch, which adds up ``splits`` shares of dW, and ``shares`` shares of dbias and of dscale."""
    weight_columns = sizes.streams * sizes.columns
    block_columns = tuning.parameter_grads_columns(sizes)
    programs = 1  # for the scales and the bias
    if wanted.wants_weight:
        programs += cdiv(weight_columns, block_columns)
    return plan_launch(
        parameter_grads_kernel,
        programs,
        weight_strides=weight.strides,
        splits=splits,
        shares=shares,
        N=sizes.streams,
        K=weight_columns,
        M=sizes.logits,
        M_PAD=sizes.padded_logits,
        BLOCK_K=block_columns,
    )


# post


class UpdateBackwardPlan(NamedTuple):
    cpu_time: CpuTime
    token_grads: Launch

    def run(self, g: Tensor, x: Tensor | None, f: Tensor, post: Tensor, res: Tensor | None) -> UpdateGradients:
        """Without x and res, it is the gradient of the term post f^T alone."""
        self.cpu_time.check()
        gradients = UpdateGradients.empty(x, f, post, res)
        tensors = _TokenGradsTensors(g=g, f=f, post=post.contiguous(), df=gradients.f, dpost=gradients.post)
        if res is not None:
            tensors = tensors._replace(x=x, res=res.contiguous(), dx=gradients.x, dres=gradients.res)
        self.token_grads(*tensors)
        return gradients


@cached_plan
def plan_update_backward(
    g: TensorView, x: TensorView | None, f: TensorView, _post: TensorView, _res: TensorView | None, processor: Processor
) -> UpdateBackwardPlan:
    """Plan the backward of `mhc.post`. The gates are only a part of the key."""
    sizes = Sizes.of(g, processor)
    cpu_time = tuning.cpu_time(sizes, "the gradient of post", passes=3 * sizes.streams + 4)
    return UpdateBackwardPlan(cpu_time, _plan_token_grads(sizes, x=x, g=g, f=f, du=None))


class _TokenGradsTensors(NamedTuple):
    """The tensors of `token_grads_kernel`, in its order. A call names those that it has."""

    x: Tensor | None = None
    g: Tensor | None = None
    f: Tensor | None = None
    du: Tensor | None = None
    post: Tensor | None = None
    res: Tensor | None = None
    dx: Tensor | None = None
    df: Tensor | None = None
    dpre: Tensor | None = None
    dpost: Tensor | None = None
    dres: Tensor | None = None


def _plan_token_grads(
    sizes: Sizes, x: TensorView | None, g: TensorView | None, f: TensorView | None, du: TensorView | None
) -> Launch:
    block = tuning.token_grads_block(sizes, reads_x=x is not None)
    return plan_launch(
        token_grads_kernel,
        cdiv(sizes.tokens, block.tokens),
        x_strides=stream_strides(x),
        g_strides=stream_strides(g),
        f_strides=row_strides(f),
        du_strides=row_strides(du),
        T=sizes.tokens,
        N=sizes.streams,
        C=sizes.columns,
        BLOCK_T=block.tokens,
        BLOCK_C=block.columns,
    )


# project


class LogitsBackwardPlan(NamedTuple):
    cpu_time: CpuTime
    wanted: Wanted
    logit_grads: Launch
    projection: ProjectionBackwardPlan
    has_norm: bool

    def run(self, x: Tensor, weight: Tensor, stats: Tensor, dlogits: Tensor) -> ProjectionGradients:
        self.cpu_time.check()
        gradients = ProjectionGradients.empty_for_project(x, weight, self.wanted)
        factors = self.projection.empty_factors(x, self.has_norm)
        self.logit_grads(dlogits.contiguous(), stats.contiguous(), *factors)
        self.projection.run(x, weight, None, factors, _OtherTerms(), gradients)
        return gradients


@cached_plan
def plan_logits_backward(
    x: TensorView,
    weight: TensorView,
    _stats: TensorView,
    _dlogits: TensorView,
    alphas: tuple[float, ...],
    has_norm: bool,
    wanted: Wanted,
    processor: Processor,
) -> LogitsBackwardPlan:
    """Plan the backward of `mhc.project`. The stats and dlogits are only a part of the key."""
    sizes = Sizes.of(x, processor, logits=weight.shape[0])
    logit_grads = plan_launch(
        logit_grads_kernel,
        _gate_programs(sizes),
        alphas=alphas,
        **sizes.kernel_arguments(),
        BLOCK_T=tuning.gate_tokens(sizes),
        num_warps=tuning.GATE_WARPS,
    )
    cpu_time = tuning.cpu_time(sizes, "the gradient of project", passes=8)
    projection = _plan_projection_backward(sizes, x, weight, wanted, g=None, du=None)
    return LogitsBackwardPlan(cpu_time, wanted, logit_grads, projection, has_norm)


# sinkhorn


class SinkhornBackwardPlan(NamedTuple):
    cpu_time: CpuTime
    divisors_shape: tuple[int, ...]
    launch: Launch

    def run(self, logits: Tensor, grad: Tensor) -> Tensor:
        self.cpu_time.check()
        dlogits = logits.new_empty(logits.shape)
        divisors = empty_fp32(logits, *self.divisors_shape)
        self.launch(logits.contiguous(), grad.contiguous(), divisors, dlogits)
        return dlogits


@cached_plan
def plan_sinkhorn_backward(
    logits: TensorView, _grad: TensorView, iters: int, eps: float, processor: Processor
) -> SinkhornBackwardPlan:
    """Plan the backward of `mhc.sinkhorn`. The incoming gradient is only a part of the key."""
    sizes = Sizes.of(logits, processor)
    cpu_time = tuning.cpu_time(sizes, "sinkhorn", passes=0, iters=_SINKHORN_BACKWARD_COST * iters)
    return SinkhornBackwardPlan(cpu_time, _divisors_shape(sizes, iters), plan_sinkhorn_launch(sizes, iters, eps))
