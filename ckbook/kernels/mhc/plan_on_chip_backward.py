"""The plan of the on-chip backward of `pre`. It is imported on first use, so that only Hopper GPUs depend on Gluon."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ckbook.base.integers import cdiv
from ckbook.runtime.launching import is_cooperative_refusal

from ..planning import TensorView
from . import tuning_on_chip
from .fast.on_chip.stages import PART_COLUMNS
from .fast.on_chip_backward.gating import GATING_WARPS
from .fast.on_chip_backward.kernel import on_chip_backward_kernel
from .fast.on_chip_backward.rows import ROW_WORDS, TILE_TOKENS
from .plan_backward import PreBackward, plan_parameter_grads, unless_empty
from .plan_on_chip import ON_CHIP_LAUNCH, describer, plan_clear_ring
from .problem import (
    Incoming,
    IncomingViews,
    Launch,
    Options,
    Parameters,
    ProjectionGradients,
    Sizes,
    Wanted,
    as_one_stream,
    contiguous,
    empty_fp32,
    plan_launch,
)


class OnChipBackwardPlan(NamedTuple):
    wanted: Wanted
    ring_words: int
    shares_shape: tuple[int, ...]
    dw_shares_shape: tuple[int, ...] | None
    describe_x: Callable[[Tensor], Any]
    describe_g: Callable[[Tensor], Any] | None
    describe_du: Callable[[Tensor], Any]
    clear_ring: Launch
    on_chip: Launch
    parameter_grads: Launch
    if_refused: Callable[[], PreBackward]
    """Finds the plan for a process that has only a part of the GPU, as under MPS, so that the programs do not fit."""

    def run(self, x: Tensor, parameters: Parameters, stats: Tensor, incoming: Incoming) -> ProjectionGradients:
        try:
            return self._launch(x, parameters, stats, incoming)
        except RuntimeError as error:
            if not is_cooperative_refusal(error):
                raise
        return self.if_refused().run(x, parameters, stats, incoming)

    def _launch(self, x: Tensor, parameters: Parameters, stats: Tensor, incoming: Incoming) -> ProjectionGradients:
        gradients = ProjectionGradients.empty_for_pre(x, parameters, self.wanted)
        dx, dweight, dscale, dbias, dnorm_weight = map(unless_empty, gradients)
        weight, scale, bias, norm_weight = parameters.for_kernels()
        ring = x.new_empty(self.ring_words, dtype=torch.int32)
        shares = empty_fp32(x, *self.shares_shape)
        dw_shares = None if self.dw_shares_shape is None else empty_fp32(x, *self.dw_shares_shape)
        g_desc = None if self.describe_g is None or incoming.g is None else self.describe_g(incoming.g)
        streams = (self.describe_x(x), g_desc, self.describe_du(incoming.du))
        gates = (contiguous(incoming.res), incoming.dpost.contiguous(), contiguous(incoming.dres), stats.contiguous())

        # Nothing may come between these two launches: the second starts early, and waits only for the ring.
        self.clear_ring(ring)
        self.on_chip(*streams, *gates, weight, norm_weight, scale, bias, ring, dx, dw_shares, shares)
        self.parameter_grads(dw_shares, shares, weight, norm_weight, dweight, dnorm_weight, dscale, dbias)
        return gradients


def plan_on_chip_backward(
    sizes: Sizes,
    x: TensorView,
    weight: TensorView,
    incoming: IncomingViews,
    options: Options,
    wanted: Wanted,
    if_refused: Callable[[], PreBackward],
) -> OnChipBackwardPlan:
    """For a call that `tuning_on_chip.backward_stays_on_chip` has found to suit the kernel."""
    streams_in_lds = sizes.streams * (1 if incoming.g is None else 2) + 1  # x, perhaps g, and du
    grid = tuning_on_chip.on_chip_backward_grid(sizes, streams_in_lds)
    tiles_on_chip = min(grid.groups * grid.stages, cdiv(sizes.tokens, TILE_TOKENS.value))
    ring_rows = tiles_on_chip * TILE_TOKENS.value
    ring_words = ring_rows * (grid.parts + 1) * ROW_WORDS.value
    programs = grid.groups * grid.parts
    on_chip = plan_launch(
        on_chip_backward_kernel,
        programs,
        weight_strides=weight.strides,
        ring_rows=ring_rows,
        T=sizes.tokens,
        iters=options.iters,
        eps=options.eps,
        post_mult=options.post_mult,
        C=sizes.columns,
        PARTS=grid.parts,
        STAGES=grid.stages,
        **ON_CHIP_LAUNCH,
    )
    shares = programs * GATING_WARPS.value
    block = (TILE_TOKENS.value, PART_COLUMNS.value)
    return OnChipBackwardPlan(
        wanted=wanted,
        ring_words=ring_words,
        shares_shape=(shares, 2, sizes.padded_logits),
        dw_shares_shape=(grid.groups, sizes.logits, sizes.streams * sizes.columns) if wanted.wants_weight else None,
        describe_x=describer(x, sizes.tokens, *block),
        describe_g=None if incoming.g is None else describer(incoming.g, sizes.tokens, *block),
        describe_du=describer(as_one_stream(incoming.du), sizes.tokens, *block),
        clear_ring=plan_clear_ring(ring_words),
        on_chip=on_chip,
        parameter_grads=plan_parameter_grads(sizes, weight, wanted, splits=grid.groups, shares=shares),
        if_refused=if_refused,
    )
