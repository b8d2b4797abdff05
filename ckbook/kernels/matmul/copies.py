"""The two cases in which a GEMM on Hopper first copies an operand, because it then runs so much faster.

- True fp32 runs on the plain arithmetic units. There, neighbouring lanes read neighbouring rows of an operand from LDS.
  Those lie in the same bank if the operand is row-major, which halves the speed. So it is copied transposed.
- `Problem.with_long_lines` may order the rows of B so that a tile of them is no box, as with 24 heads. Only the pointer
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

_MOST_BYTES = 256 << 20  # of one copy
_LEAST_ROWS_TO_REORDER = 1024  # a copy of B takes as long as 500 rows of a 16-bit C do
_LEAST_SIDE_TO_TRANSPOSE = 512
_LEAST_PRODUCTS_TO_TRANSPOSE = 1 << 30  # below this, two more launches cost too much
_PITCH_MULTIPLE = 16  # aligns every line of a copy
_BLOCK = 64


def with_copies(problem: Problem) -> Problem:
    """The problem with each operand that is worth copying replaced by its copy."""
    if not problem.on_matrix_cores:
        products = problem.m * problem.n * problem.k
        if min(problem.m, problem.n) < _LEAST_SIDE_TO_TRANSPOSE or products < _LEAST_PRODUCTS_TO_TRANSPOSE:
            return problem
        return problem._replace(a=_column_major(problem.a), b=_column_major(problem.b))

    is_reordered = len(problem.b.rows.sizes) > 1
    if is_reordered and problem.m >= _LEAST_ROWS_TO_REORDER and not tma_descriptors.can_load(problem):
        with_copy = problem._replace(b=_copy(problem.b, transposed=False))
        if tma_descriptors.can_load(with_copy):
            return with_copy
    return problem


def _column_major(operand: Matrix) -> Matrix:
    return operand if operand.rows.strides == (1,) else _copy(operand, transposed=True)


def _copy(operand: Matrix, transposed: bool) -> Matrix:
    """The layout of a copy; or the operand itself, if a copy would be too large."""
    rows = math.prod(operand.rows.sizes)
    pitch = cdiv(rows if transposed else operand.columns, _PITCH_MULTIPLE) * _PITCH_MULTIPLE
    row_stride, column_stride = (1, pitch) if transposed else (pitch, 1)
    copy = Matrix(Axis((rows,), (row_stride,)), operand.columns, column_stride, operand.itemsize, aligned=True)
    return copy if _elements(copy) * copy.itemsize <= _MOST_BYTES else operand


def _elements(copy: Matrix) -> int:
    return copy.columns * copy.column_stride if copy.transposed else copy.rows.sizes[0] * copy.rows.strides[0]


def plan_copy(source: Matrix, copy: Matrix) -> Callable[[Tensor], Tensor]:
    """A function from an operand to a tensor that is laid out as ``copy``. If the two agree, it copies nothing."""
    if source == copy:
        return lambda operand: operand
    (rows,) = copy.rows.sizes
    kernel = RepeatedLaunch(
        copy_operand_kernel,
        cdiv(rows, _BLOCK) * cdiv(copy.columns, _BLOCK),
        rows=rows,
        K=copy.columns,
        source_layout=source.layout,
        copy_layout=copy.layout,
        BLOCK=_BLOCK,
    )

    def make_copy(operand: Tensor) -> Tensor:
        result = operand.new_empty((_elements(copy),))
        kernel(operand, result)
        return result

    return make_copy
