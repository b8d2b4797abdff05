"""The plan of the on-chip schedule. It is imported on first use, so that only Hopper GPUs depend on Gluon."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ckbook.base.integers import cdiv
from ckbook.runtime.descriptors import descriptor_maker
from ckbook.runtime.launching import is_cooperative_refusal

from ..planning import TensorView, contiguous_view
from . import tuning_on_chip
from .fast.on_chip import tiles
from .fast.on_chip.kernel import on_chip_kernel
from .fast.on_chip.ring import SECTOR_WORDS, clear_ring_kernel
from .fast.on_chip.stages import BLOCK_IN_LDS
from .problem import (
    Launch,
    Options,
    Parameters,
    PrePlan,
    PreResults,
    Sizes,
    Update,
    UpdateViews,
    as_one_stream,
    plan_launch,
    tma_strides,
)

_CLEAR_BLOCK = 8192
ON_CHIP_LAUNCH = {"num_warps": 4, "launch_cooperative_grid": True, "launch_pdl": True}
"""The options of the forward and the backward kernel. Both start while the ring is still being cleared."""


class OnChipPlan(NamedTuple):
    sizes: Sizes
    ring_words: int
    describe_x: Callable[[Tensor], Any]
    describe_f: Callable[[Tensor], Any] | None
    describe_y: Callable[[Tensor], Any] | None
    clear_ring: Launch
    on_chip: Launch
    if_refused: Callable[[], PrePlan]
    """Finds the plan for a process that has only a part of the GPU, as under MPS, so that the programs do not fit."""

    def run(self, x: Tensor, update: Update | None, parameters: Parameters) -> tuple[Tensor, PreResults]:
        try:
            return self._launch(x, update, parameters)
        except RuntimeError as error:
            if not is_cooperative_refusal(error):
                raise
        return self.if_refused().run(x, update, parameters)

    def _launch(self, x: Tensor, update: Update | None, parameters: Parameters) -> tuple[Tensor, PreResults]:
        weight, scale, bias, norm_weight = parameters.for_kernels()
        out = PreResults.empty(x, self.sizes.logits)
        ring = x.new_empty(self.ring_words, dtype=torch.int32)
        y = x
        update_arguments: tuple[Any, ...] = (None, None, None, None)
        if update is not None and self.describe_f is not None and self.describe_y is not None:
            y = x.new_empty(size=x.shape)
            f, post, res = update.for_kernels()
            update_arguments = (self.describe_f(f), post, res, self.describe_y(y))

        # Nothing may come between these two launches: the second starts early, and waits only for the ring.
        self.clear_ring(ring)
        self.on_chip(self.describe_x(x), *update_arguments, weight, norm_weight, scale, bias, ring, *out)
        return y, out


def plan_on_chip(
    sizes: Sizes,
    x: TensorView,
    update: UpdateViews | None,
    weight: TensorView,
    options: Options,
    if_refused: Callable[[], PrePlan],
) -> OnChipPlan:
    """For a call that `tuning.choose_schedule` has found to suit the kernel."""
    grid = tuning_on_chip.on_chip_grid(sizes, updates=update is not None)
    tiles_on_chip = min(grid.groups * grid.stages, cdiv(sizes.tokens, tiles.TILE_TOKENS.value))
    ring_rows = tiles_on_chip * tiles.TILE_TOKENS.value
    ring_words = ring_rows * (grid.parts * sizes.padded_logits + SECTOR_WORDS.value)
    on_chip = plan_launch(
        on_chip_kernel,
        grid.groups * grid.parts,
        weight_strides=weight.strides,
        ring_rows=ring_rows,
        iters=options.iters,
        eps=options.eps,
        norm_eps=options.norm_eps,
        post_mult=options.post_mult,
        **sizes.kernel_arguments(),
        PARTS=grid.parts,
        STAGES=grid.stages,
        **ON_CHIP_LAUNCH,
    )
    block = (tiles.TILE_TOKENS.value, tiles.BLOCK_COLUMNS.value)
    y = contiguous_view(x.shape, x.dtype, x.device)
    return OnChipPlan(
        sizes=sizes,
        ring_words=ring_words,
        describe_x=describer(x, sizes.tokens, *block),
        describe_f=None if update is None else describer(as_one_stream(update.f), sizes.tokens, *block),
        describe_y=None if update is None else describer(y, sizes.tokens, *block),
        clear_ring=plan_clear_ring(ring_words),
        on_chip=on_chip,
        if_refused=if_refused,
    )


def plan_clear_ring(words: int) -> Launch:
    return plan_launch(clear_ring_kernel, cdiv(words, _CLEAR_BLOCK), words=words, BLOCK=_CLEAR_BLOCK)


def describer(streams: TensorView, tokens: int, block_tokens: int, block_columns: int) -> Callable[[Tensor], Any]:
    """A function from a tensor [..., N, C] that is laid out like ``streams`` to its TMA descriptor [T, N, C]."""
    strides = tma_strides(streams)
    assert strides is not None
    block = [block_tokens, 1, block_columns]
    return descriptor_maker([tokens, *streams.shape[-2:]], list(strides), block, lds_layout=BLOCK_IN_LDS)
