"""The launch of the fp32 kernel. It is imported on first use, so that only Hopper GPUs depend on Gluon."""

import triton

from ckbook.runtime.launching import RepeatedLaunch

from . import tuning
from .fast.fp32_kernel import fp32_kernel
from .problem import Destination, Problem
from .tuning import GemmConfig


def plan_fp32_kernel(
    problem: Problem,
    config: GemmConfig,
    c: Destination,
    tile_map: triton.JITFunction,
    epilogue: triton.JITFunction | None,
) -> RepeatedLaunch:
    """A `plan.GemmLaunch`. ``c`` is the problem's C or, with split-K, one part of the partial sums."""
    a, b = problem.a, problem.b
    assert c.rows is not None
    return RepeatedLaunch(
        fp32_kernel,
        tuning.work_items(problem, config),
        M=problem.m,
        N=problem.n,
        K=problem.k,
        split_k=config.split_k,
        a_strides=(a.rows.strides[0], a.column_stride),
        b_strides=(b.rows.strides[0], b.column_stride),
        c_strides=(c.rows.strides[0], c.columns.strides[0]),
        stride_bias=problem.bias.strides[0],
        BLOCK_M=config.block_m,
        BLOCK_N=config.block_n,
        A_TRANSPOSED=a.transposed,
        B_TRANSPOSED=b.transposed,
        TILE_MAP=tile_map,
        GROUP_M=config.group_m,
        EPILOGUE=epilogue,
        INDEX=problem.index_type(config.split_k),
        num_warps=config.num_warps,
    )
