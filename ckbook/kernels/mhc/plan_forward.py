"""The plans of the forward pass: from the views of a call's tensors to its launches. The streams are never copied.

Each ``plan_`` function runs once for each kind of call. The ``run`` method of its plan allocates and launches. For
`mhc.pre`, start at `plan_pre`. Its schedules launch these kernels:

    on chip                  clear_ring, on_chip; their plan is in `plan_on_chip`
    one pass                 prepare_weight, one_pass, post_and_res
    two passes               prepare_weight, partial_projection, tiled_mix, post_and_res
    two passes, few tokens   few_tokens_projection, tiled_mix
    two passes, on Hopper    project_parts, gates_and_mix; their plan is in `plan_hopper_two_pass`
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from ckbook.base.integers import cdiv
from ckbook.runtime.devices import Processor

from ..planning import TensorView, cached_plan, contiguous_view
from . import tuning, tuning_on_chip
from .fast.gates import logits_kernel, post_and_res_kernel
from .fast.mix import tiled_mix_kernel
from .fast.one_pass import COUNTER_PITCH, one_pass_kernel
from .fast.projection import few_tokens_projection_kernel, partial_projection_kernel, prepare_weight_kernel
from .fast.sinkhorn import tiled_sinkhorn_kernel
from .fast.update import tiled_update_kernel
from .problem import (
    BATCH_INVARIANT,
    Launch,
    Options,
    Parameters,
    ParameterViews,
    PrePlan,
    PreResults,
    ProjectOptions,
    ProjectResults,
    Sizes,
    Strides,
    Update,
    UpdateViews,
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

# pre, post_pre and head


@cached_plan
def plan_pre(
    x: TensorView, update: UpdateViews | None, parameters: ParameterViews, options: Options, processor: Processor
) -> PrePlan:
    """Plan `mhc.pre` or, given an update to do first, `mhc.post_pre`."""
    sizes = Sizes.of(x, processor, logits=parameters.weight.shape[0])
    sizes = sizes._replace(batch_invariant=options.schedule == BATCH_INVARIANT)
    weight = parameters.weight

    def plan_off_chip() -> PrePlan:
        if tuning.choose_schedule(sizes, options.schedule, tma_can_read=False) == "one_pass":
            return _plan_one_pass(sizes, x, update, weight, options)
        return _plan_two_passes(sizes, x, update, weight, options)

    schedule = tuning.choose_schedule(sizes, options.schedule, _tma_can_read(x, update), updates=update is not None)
    if schedule == "hopper_two_pass":
        from .plan_hopper_two_pass import plan_hopper_two_pass

        return plan_hopper_two_pass(sizes, x, update, weight, options)
    if schedule != "on_chip":
        return plan_off_chip()

    from .plan_on_chip import plan_on_chip

    if_refused = functools.cache(plan_off_chip)
    if sizes.batch_invariant:
        # A small batch has only one group, which may fit where a large batch's groups do not. Both must give the same
        # bits, so the large one tries one group too.
        parts = tuning_on_chip.on_chip_grid(sizes, updates=update is not None).parts
        one_group = sizes._replace(processor=processor._replace(compute_units=parts))
        if_refused = functools.cache(functools.partial(plan_on_chip, one_group, x, update, weight, options, if_refused))
    return plan_on_chip(sizes, x, update, weight, options, if_refused)


def _tma_can_read(x: TensorView, update: UpdateViews | None) -> bool:
    if update is None:
        return tma_strides(x) is not None
    y = contiguous_view(x.shape, x.dtype, x.device)
    return update.f.dtype == x.dtype and None not in map(tma_strides, (x, as_one_stream(update.f), y))


class TwoPassPlan(NamedTuple):
    sizes: Sizes
    cpu_time: CpuTime
    update: "UpdatePlan | None"
    projection: "ProjectionPlan"
    mix: Launch
    mix_makes_gates: bool
    post_and_res: Launch | None

    def run(self, x: Tensor, update: Update | None, parameters: Parameters) -> tuple[Tensor, PreResults]:
        self.cpu_time.check()
        weight, scale, bias, norm_weight = parameters.for_kernels()
        out = PreResults.empty(x, self.sizes.logits)
        y = x
        if self.update is not None and update is not None:
            y = self.update.run(x, update)

        partials = self.projection.run(y, weight, norm_weight)
        if self.mix_makes_gates:
            self.mix(y, partials, scale, bias, out.u, out.stats, out.post, out.res)
        else:
            self.mix(y, partials, scale, bias, out.u, out.stats, None, None)
        if self.post_and_res is not None:
            self.post_and_res(out.stats, scale, bias, out.post, out.res)
        return y, out


def _plan_two_passes(
    sizes: Sizes, x: TensorView, update: UpdateViews | None, weight: TensorView, options: Options
) -> TwoPassPlan:
    if update is None:
        update_plan = None
        y_strides = stream_strides(x)
    else:
        update_plan = plan_update(x, update, sizes.processor)
        y_strides = None  # the update's result is contiguous
    dependent = tuning.mix_starts_early(sizes)
    projection = _plan_projection(sizes, y_strides, weight, dependent)
    launch_options = {"launch_pdl": True} if dependent else {}  # AMD's compiler does not know this option

    mix_makes_gates = tuning.has_few_tokens(sizes) and not sizes.is_head
    block = tuning.mix_block(sizes, projection.parts)
    programs_per_token_block = cdiv(sizes.columns, block.columns)
    if mix_makes_gates:
        programs_per_token_block += 1
    mix = plan_launch(
        tiled_mix_kernel,
        cdiv(sizes.tokens, block.tokens) * programs_per_token_block,
        x_strides=y_strides,
        iters=options.iters,
        eps=options.eps,
        norm_eps=options.norm_eps,
        post_mult=options.post_mult,
        **sizes.kernel_arguments(),
        N_PAD=sizes.padded_streams,
        PARTS=projection.parts,
        BLOCK_T=block.tokens,
        BLOCK_C=block.columns,
        DEPENDENT_LAUNCH=dependent,
        **launch_options,
    )
    post_and_res = None if mix_makes_gates else _plan_post_and_res(sizes, options)
    cpu_time = _pre_cpu_time(sizes, update, options)
    return TwoPassPlan(sizes, cpu_time, update_plan, projection, mix, mix_makes_gates, post_and_res)


class OnePassPlan(NamedTuple):
    sizes: Sizes
    cpu_time: CpuTime
    parts: int
    counter_elements: int
    prepare_weight: "PrepareWeightPlan"
    one_pass: Launch
    post_and_res: Launch | None

    def run(self, x: Tensor, update: Update | None, parameters: Parameters) -> tuple[Tensor, PreResults]:
        self.cpu_time.check()
        weight, scale, bias, norm_weight = parameters.for_kernels()
        out = PreResults.empty(x, self.sizes.logits)
        counters = x.new_empty(self.counter_elements, dtype=torch.int32)
        prepared = self.prepare_weight.run(x, weight, norm_weight, counters)

        partials = empty_fp32(x, self.sizes.tokens, self.parts, self.sizes.padded_logits)
        if update is None:
            y = x
            self.one_pass(x, None, None, None, y, prepared, scale, bias, counters, partials, out.stats, out.u)
        else:
            y = x.new_empty(size=x.shape)
            f, post, res = update.for_kernels()
            self.one_pass(x, f, post, res, y, prepared, scale, bias, counters, partials, out.stats, out.u)
        if self.post_and_res is not None:
            self.post_and_res(out.stats, scale, bias, out.post, out.res)
        return y, out


def _plan_one_pass(
    sizes: Sizes, x: TensorView, update: UpdateViews | None, weight: TensorView, options: Options
) -> OnePassPlan:
    blocks = tuning.one_pass_blocks(sizes, updates=update is not None)
    projection = blocks.projection
    tiles = cdiv(sizes.tokens, projection.tokens)
    counter_elements = (1 + tiles) * COUNTER_PITCH.value
    one_pass = plan_launch(
        one_pass_kernel,
        (tiles + blocks.lag) * projection.parts,
        x_strides=stream_strides(x),
        f_strides=None if update is None else row_strides(update.f),
        y_strides=stream_strides(x) if update is None else None,
        eps=options.eps,
        norm_eps=options.norm_eps,
        **sizes.kernel_arguments(),
        PARTS=projection.parts,
        LAG=blocks.lag,
        BLOCK_T=projection.tokens,
        BLOCK_K=projection.columns,
        UPDATE_T=blocks.update_tokens,
        BLOCK_C=blocks.mix_columns,
        num_stages=projection.stages,
    )
    return OnePassPlan(
        sizes=sizes,
        cpu_time=_pre_cpu_time(sizes, update, options),
        parts=projection.parts,
        counter_elements=counter_elements,
        prepare_weight=_plan_prepare_weight(sizes, weight, projection.columns, counter_elements),
        one_pass=one_pass,
        post_and_res=_plan_post_and_res(sizes, options),
    )


def _plan_post_and_res(sizes: Sizes, options: Options) -> Launch | None:
    if sizes.is_head:
        return None
    block_tokens = tuning.gate_tokens(sizes)
    return plan_launch(
        post_and_res_kernel,
        cdiv(sizes.tokens, block_tokens),
        T=sizes.tokens,
        iters=options.iters,
        eps=options.eps,
        post_mult=options.post_mult,
        N=sizes.streams,
        N_PAD=sizes.padded_streams,
        M=sizes.logits,
        M_PAD=sizes.padded_logits,
        BLOCK_T=block_tokens,
        num_warps=tuning.GATE_WARPS,
    )


def _pre_cpu_time(sizes: Sizes, update: UpdateViews | None, options: Options) -> CpuTime:
    update_passes = 0 if update is None else _update_passes(sizes)
    return tuning.cpu_time(sizes, "pre", passes=12 + update_passes, iters=options.iters)


# The projection, which is the first of two passes and the first half of project


class ProjectionPlan(NamedTuple):
    sizes: Sizes
    parts: int
    prepare_weight: "PrepareWeightPlan | None"
    """None for few tokens, whose kernel reads the weight as it is."""
    launch: Launch

    def run(self, x: Tensor, weight: Tensor, norm_weight: Tensor | None) -> Tensor:
        """Return the partial sums."""
        partials = empty_fp32(x, self.sizes.tokens, self.parts, self.sizes.padded_logits)
        if self.prepare_weight is None:
            self.launch(x, weight, norm_weight, partials)
        else:
            prepared = self.prepare_weight.run(x, weight, norm_weight, counters=None)
            self.launch(x, prepared, partials)
        return partials


def _plan_projection(sizes: Sizes, x_strides: Strides, weight: TensorView, dependent: bool = False) -> ProjectionPlan:
    """With ``dependent``, the next kernel may start before this one ends."""
    arguments: dict[str, object] = {"x_strides": x_strides}
    if tuning.has_few_tokens(sizes):
        blocks = tuning.few_tokens_projection(sizes)
        prepare_weight = None
        kernel = few_tokens_projection_kernel
        arguments |= {"weight_strides": weight.strides, "DEPENDENT_LAUNCH": dependent}
    else:
        blocks = tuning.two_pass_projection(sizes)
        prepare_weight = _plan_prepare_weight(sizes, weight, blocks.columns, counter_elements=0)
        kernel = partial_projection_kernel
    launch = plan_launch(
        kernel,
        cdiv(sizes.tokens, blocks.tokens) * blocks.parts,
        **arguments,
        **sizes.kernel_arguments(),
        PARTS=blocks.parts,
        BLOCK_T=blocks.tokens,
        BLOCK_K=blocks.columns,
        num_stages=blocks.stages,
    )
    return ProjectionPlan(sizes, blocks.parts, prepare_weight, launch)


class PrepareWeightPlan(NamedTuple):
    elements: int
    launch: Launch

    def run(self, x: Tensor, weight: Tensor, norm_weight: Tensor | None, counters: Tensor | None) -> Tensor:
        """Return the weight in the form that multiplies the streams x, and clear the counters."""
        prepared = empty_dot_operand(x, self.elements)
        self.launch(weight, norm_weight, prepared, counters)
        return prepared


def _plan_prepare_weight(
    sizes: Sizes, weight: TensorView, step_columns: int, counter_elements: int
) -> PrepareWeightPlan:
    steps = sizes.streams * cdiv(sizes.columns, step_columns)
    launch = plan_launch(
        prepare_weight_kernel,
        steps,
        weight_strides=weight.strides,
        counters=counter_elements,
        C=sizes.columns,
        M=sizes.logits,
        M_PAD=sizes.padded_logits,
        BLOCK_K=step_columns,
    )
    return PrepareWeightPlan(steps * sizes.logits * step_columns, launch)


# post


class UpdatePlan(NamedTuple):
    cpu_time: CpuTime
    launch: Launch

    def run(self, x: Tensor, update: Update) -> Tensor:
        self.cpu_time.check()
        f, post, res = update.for_kernels()
        y = x.new_empty(size=x.shape)
        self.launch(x, f, post, res, y)
        return y


@cached_plan
def plan_update(x: TensorView, update: UpdateViews, processor: Processor) -> UpdatePlan:
    """Plan `mhc.post`."""
    sizes = Sizes.of(x, processor)
    block = tuning.update_block(sizes)
    launch = plan_launch(
        tiled_update_kernel,
        cdiv(sizes.tokens, block.tokens) * cdiv(sizes.columns, block.columns),
        x_strides=stream_strides(x),
        f_strides=row_strides(update.f),
        T=sizes.tokens,
        N=sizes.streams,
        C=sizes.columns,
        BLOCK_T=block.tokens,
        BLOCK_C=block.columns,
    )
    return UpdatePlan(tuning.cpu_time(sizes, "post", _update_passes(sizes)), launch)


def _update_passes(sizes: Sizes) -> float:
    """In the interpreter, the update costs a load, a store, and a product for every source stream."""
    return 2 + sizes.streams / 3


# project


class LogitsPlan(NamedTuple):
    sizes: Sizes
    cpu_time: CpuTime
    projection: ProjectionPlan
    finish: Launch

    def run(self, x: Tensor, weight: Tensor, bias: Tensor | None) -> ProjectResults:
        self.cpu_time.check()
        out = ProjectResults.empty(x, self.sizes.logits)
        partials = self.projection.run(x, weight, norm_weight=None)
        self.finish(partials, contiguous(bias), out.stats, out.logits)
        return out


@cached_plan
def plan_logits(
    x: TensorView, weight: TensorView, _bias: TensorView | None, options: ProjectOptions, processor: Processor
) -> LogitsPlan:
    """Plan `mhc.project`, for streams [..., N, C] and a weight [M, N x C]. The bias is only a part of the key."""
    sizes = Sizes.of(x, processor, logits=weight.shape[0])
    projection = _plan_projection(sizes, stream_strides(x), weight)
    block_tokens = tuning.logits_tokens(sizes, projection.parts)
    finish = plan_launch(
        logits_kernel,
        cdiv(sizes.tokens, block_tokens),
        alphas=options.alphas,
        shift=options.shift,
        norm_eps=options.norm_eps,
        **sizes.kernel_arguments(),
        PARTS=projection.parts,
        BLOCK_T=block_tokens,
    )
    return LogitsPlan(sizes, tuning.cpu_time(sizes, "project", passes=8), projection, finish)


# sinkhorn


class SinkhornPlan(NamedTuple):
    cpu_time: CpuTime
    launch: Launch

    def run(self, logits: Tensor) -> Tensor:
        self.cpu_time.check()
        res = empty_fp32(logits, *logits.shape)
        self.launch(logits.contiguous(), None, None, res)
        return res


@cached_plan
def plan_sinkhorn(logits: TensorView, iters: int, eps: float, processor: Processor) -> SinkhornPlan:
    """Plan `mhc.sinkhorn`."""
    sizes = Sizes.of(logits, processor)
    cpu_time = tuning.cpu_time(sizes, "sinkhorn", passes=0, iters=iters)
    return SinkhornPlan(cpu_time, plan_sinkhorn_launch(sizes, iters, eps))


def plan_sinkhorn_launch(sizes: Sizes, iters: int, eps: float) -> Launch:
    """One kernel serves the forward and the backward pass. The tensors that it is given decide which it does."""
    block_tokens = tuning.gate_tokens(sizes)
    return plan_launch(
        tiled_sinkhorn_kernel,
        cdiv(sizes.tokens, block_tokens),
        T=sizes.tokens,
        iters=iters,
        eps=eps,
        N=sizes.streams,
        N_PAD=sizes.padded_streams,
        BLOCK_T=block_tokens,
        num_warps=tuning.GATE_WARPS,
    )
