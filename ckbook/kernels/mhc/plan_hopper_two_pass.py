"""The plan of `fast.on_chip.two_pass`. It is imported on first use, so that only Hopper GPUs depend on Gluon."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ckbook.base.integers import cdiv

from ..planning import TensorView, contiguous_view
from . import tuning_on_chip
from .fast.on_chip.tiles import BLOCK_COLUMNS, TILE_TOKENS
from .fast.on_chip.two_pass import GATE_TOKENS, gates_and_mix_kernel, project_parts_kernel
from .plan_forward import UpdatePlan, plan_update
from .plan_on_chip import describer
from .problem import Launch, Options, Parameters, PreResults, Sizes, Update, UpdateViews, plan_launch, tma_strides


class HopperTwoPassPlan(NamedTuple):
    sizes: Sizes
    sums_words: int
    update: UpdatePlan | None
    describe: Callable[[Tensor], Any]
    project_parts: Launch
    gates_and_mix: Launch

    def run(self, x: Tensor, update: Update | None, parameters: Parameters) -> tuple[Tensor, PreResults]:
        weight, scale, bias, norm_weight = parameters.for_kernels()
        out = PreResults.empty(x, self.sizes.logits)
        sums = x.new_empty(self.sums_words, dtype=torch.float32)
        y = x
        if self.update is not None and update is not None:
            y = self.update.run(x, update)

        # Nothing may come between these two launches: the second starts early, and waits only for the first.
        self.project_parts(self.describe(y), weight, norm_weight, sums)
        self.gates_and_mix(y, sums, scale, bias, *out)
        return y, out


def plan_hopper_two_pass(
    sizes: Sizes, x: TensorView, update: UpdateViews | None, weight: TensorView, options: Options
) -> HopperTwoPassPlan:
    """For a call that `tuning.choose_schedule` has found to suit the kernels."""
    y = x if update is None else contiguous_view(x.shape, x.dtype, x.device)
    y_strides = tma_strides(y)
    assert y_strides is not None
    grid = tuning_on_chip.hopper_two_pass_grid(sizes)
    common = {"T": sizes.tokens, "C": sizes.columns, "PARTS": grid.parts, "num_warps": 4}
    project_parts = plan_launch(
        project_parts_kernel, grid.groups * grid.parts, weight_strides=weight.strides, STAGES=grid.stages, **common
    )
    gates_and_mix = plan_launch(
        gates_and_mix_kernel,
        cdiv(sizes.tokens, GATE_TOKENS.value) + sizes.tokens * cdiv(sizes.columns, tuning_on_chip.HOPPER_MIX_COLUMNS),
        iters=options.iters,
        eps=options.eps,
        norm_eps=options.norm_eps,
        post_mult=options.post_mult,
        x_strides=y_strides[:2],
        BLOCK_C=tuning_on_chip.HOPPER_MIX_COLUMNS,
        launch_pdl=True,
        **common,
    )
    return HopperTwoPassPlan(
        sizes=sizes,
        sums_words=sizes.tokens * grid.parts * sizes.padded_logits,
        update=None if update is None else plan_update(x, update, sizes.processor),
        describe=describer(y, sizes.tokens, TILE_TOKENS.value, BLOCK_COLUMNS.value),
        project_parts=project_parts,
        gates_and_mix=gates_and_mix,
    )
