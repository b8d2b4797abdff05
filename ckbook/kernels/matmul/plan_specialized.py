"""The launch of the warp-specialised kernel. It is imported on first use, so that only Hopper GPUs depend on Gluon."""

from collections.abc import Callable

import triton
from torch import Tensor
from triton.experimental.gluon import language as gl

from ckbook.base.integers import cdiv
from ckbook.runtime.devices import Processor
from ckbook.runtime.launching import RepeatedLaunch

from . import tma_descriptors, tuning
from .fast.specialized_kernel import Form, specialized_kernel
from .overlap import Overlap
from .problem import Matrix, Problem
from .tma_descriptors import Describe
from .tuning import CONSUMER_ROWS, MOST_BLOCKS, GemmConfig


def plan_specialized_kernel(
    problem: Problem,
    config: GemmConfig,
    processor: Processor,
    tile_map: triton.JITFunction,
    epilogue: triton.JITFunction | None,
    overlap: Overlap,
) -> Callable[[Tensor, Tensor, Tensor, Tensor | None, Tensor | None], None]:
    """A `plan.GemmLaunch`. The kernel calls its operands X and Y. They are A and B or, with ``swap``, B and A."""
    x, y = (problem.b, problem.a) if config.swap else (problem.a, problem.b)
    height, width = config.sides
    consumers = height // CONSUMER_ROWS
    blocks = tuning.powers_of_2_in(width)
    strips = [min(block, CONSUMER_ROWS) for block in blocks]
    c = tma_descriptors.as_matrix(problem.c)

    describe_x = _describe(x, CONSUMER_ROWS, config.block_k)
    describe_y = [_describe(y, block, config.block_k) for block in blocks]
    describe_c = [_describe(c, s, CONSUMER_ROWS) if config.swap else _describe(c, CONSUMER_ROWS, s) for s in strips]

    form = Form(
        consumers=consumers,
        width=width,
        stages=config.num_stages,
        spare=tuning.spare_slots(config, processor),
        x_transposed=x.transposed,
        y_transposed=y.transposed,
        swap=config.swap,
        # Each block of Y would read X from LDS again. Where that is much, X is read once, into registers.
        x_in_registers=len(blocks) > 1 and consumers + len(blocks) > 4,
    )
    kernel = RepeatedLaunch(
        specialized_kernel,
        tuning.persistent_programs(tuning.work_items(problem, config), processor),
        stride_bias=problem.bias.strides[0],
        N=problem.n,
        m_tiles=cdiv(problem.m, config.block_m),
        n_tiles=cdiv(problem.n, config.block_n),
        last_m0=tma_descriptors.last_tile_start(problem.a, config.block_m),
        last_n0=tma_descriptors.last_tile_start(problem.b, config.block_n),
        k_steps=cdiv(problem.k, config.block_k),
        group_m=config.group_m,
        FORM=form,
        TILE_MAP=tile_map,
        EPILOGUE=epilogue,
        num_warps=config.num_warps,
        **overlap.arguments,
    )
    absent = (None,) * (MOST_BLOCKS - len(blocks))
    no_z = (None,) * len(blocks)

    def launch(a: Tensor, b: Tensor, c: Tensor, z: Tensor | None, bias: Tensor | None) -> None:
        x, y = (b, a) if config.swap else (a, b)
        y_descs = [describe(y) for describe in describe_y]
        c_descs = [describe(c) for describe in describe_c]
        z_descs = no_z if z is None else [describe(z) for describe in describe_c]
        kernel(describe_x(x), *y_descs, *absent, *c_descs, *absent, *z_descs, *absent, bias)

    return launch


def _describe(matrix: Matrix, rows: int, columns: int) -> Describe:
    """Gluon's descriptors also say how a block lies in LDS. That is the same for both 16-bit types."""
    block = [columns, rows] if matrix.transposed else [rows, columns]
    return tma_descriptors.for_matrix(matrix, rows, columns, gl.NVMMASharedLayout.get_default_for(block, gl.float16))
