"""The one case in which a GEMM copies an operand: a `gemm_permute` on Hopper, which then runs nearly twice as fast.

`Problem.with_long_lines` may order the rows of B so that a tile of them is no box, as with 24 heads. Only the pointer
kernel could follow that order. So B is copied in the new order, for the TMA kernel.
"""

import math
from collections.abc import Callable

from torch import Tensor

from ckbook.base.integers import cdiv
from ckbook.runtime.launching import RepeatedLaunch

from . import tma_descriptors
from .fast.copy_operand import copy_operand_kernel
from .problem import Axis, Matrix, Problem

_MOST_BYTES = 256 << 20
_LEAST_ROWS = 1024  # a copy of B takes as long as 500 rows of a 16-bit C do
_PITCH_MULTIPLE = 16  # aligns every row of the copy
_BLOCK = 64


def with_copy(problem: Problem) -> Problem:
    """The problem with B replaced by its copy, if a copy is worth making."""
    b = problem.b
    is_reordered = len(b.rows.sizes) > 1
    if not is_reordered or problem.m < _LEAST_ROWS or tma_descriptors.can_load(problem):
        return problem
    rows = math.prod(b.rows.sizes)
    pitch = cdiv(b.columns, _PITCH_MULTIPLE) * _PITCH_MULTIPLE
    copied = problem._replace(b=Matrix(Axis((rows,), (pitch,)), b.columns, 1, b.itemsize, aligned=True))
    is_small = rows * pitch * b.itemsize <= _MOST_BYTES
    return copied if is_small and tma_descriptors.can_load(copied) else problem


def plan_copy(source: Matrix, copy: Matrix) -> Callable[[Tensor], Tensor]:
    """A function from B to a new tensor that is laid out as ``copy``."""
    (rows,), (pitch,) = copy.rows
    kernel = RepeatedLaunch(
        copy_operand_kernel,
        cdiv(rows, _BLOCK) * cdiv(copy.columns, _BLOCK),
        rows=rows,
        K=copy.columns,
        source_layout=source.layout,
        copy_layout=copy.layout,
        BLOCK=_BLOCK,
    )

    def make_copy(b: Tensor) -> Tensor:
        result = b.new_empty(rows * pitch)
        kernel(b, result)
        return result

    return make_copy
