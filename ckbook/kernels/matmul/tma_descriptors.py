"""Describing A, B and C to TMA, the Tensor Memory Accelerator of Hopper.

TMA copies a whole block between memory and LDS by itself. It finds the block through a tensor descriptor, which holds
the tensor's address, shape and strides, and the shape of a block. The tensor must start at a multiple of 16 bytes, its
last dimension must be contiguous, and its other strides must be multiples of 16 bytes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ckbook.base.integers import cdiv
from ckbook.runtime.descriptors import descriptor_maker

from .problem import LEAST_LINE_BYTES, Axis, Destination, Matrix, Problem

Describe = Callable[[Tensor], TensorDescriptor]
"""Makes the descriptor of a tensor that has the layout which was planned for."""

_ALIGNMENT = 16  # bytes
_MOST_DIMS = 5
_SIZE_LIMIT = 2**30  # coordinates are int32, and this leaves room for the tiles at the edge
_STRIDE_LIMIT = 2**37  # in elements; the hardware's limit is 2^40 bytes
_LEAST_STRIP = 16  # columns
_LONGEST_BOX = 256  # of a block, along any dimension


class _Geometry(NamedTuple):
    """A tensor's dimensions as TMA wants them, with the contiguous one last."""

    shape: list[int]
    strides: list[int]


# Loading A and B


def can_load(problem: Problem) -> bool:
    """Whether the TMA kernel can read both operands."""
    if not problem.on_matrix_cores:
        return False
    # Hopper's matrix instruction reads a transposed operand only if it has 16-bit elements.
    if problem.dtype.itemsize != 2 and (problem.a.transposed or problem.b.transposed):
        return False
    if len(problem.a.rows.sizes) > 1:
        return False
    return _operand_geometry(problem.a) is not None and _operand_geometry(problem.b) is not None


def can_specialize(problem: Problem) -> bool:
    """Whether the warp-specialised kernel can run. It takes plain 16-bit matrices, of which C is row-major."""
    c = problem.c
    if problem.has_own_epilogue:  # it is written in Triton, not all of which can be called from Gluon
        return False
    if problem.dtype.itemsize != 2 or not can_load(problem) or not problem.has_plain_matrices:
        return False
    has_whole_vectors = c.dtype.itemsize == 2 and c.vector_width == _ALIGNMENT // 2
    return has_whole_vectors and _operand_geometry(as_matrix(c)) is not None


def as_matrix(c: Destination) -> Matrix:
    """C, whose columns must be one dimension."""
    assert c.rows is not None
    return Matrix(c.rows, c.columns.sizes[0], c.columns.strides[0], c.dtype.itemsize, c.aligned)


def can_cut(operand: Matrix, block_rows: int) -> bool:
    """Whether every block of this many rows is a box. In several dimensions, only a power of two is."""
    return len(operand.rows.sizes) == 1 or _LONGEST_BOX % block_rows == 0


def for_matrix(operand: Matrix, block_rows: int, block_columns: int, lds_layout: object = None) -> Describe:
    """The descriptor through which blocks of a matrix are copied. `can_load` or `can_specialize` must allow it."""
    geometry = _operand_geometry(operand)
    assert geometry is not None
    rows = _dims_of_runs(operand.rows, block_rows, 0)
    assert rows is not None
    block = [block_columns, block_rows] if operand.transposed else [*(dim.block for dim in rows), block_columns]
    return descriptor_maker(geometry.shape, geometry.strides, block, lds_layout)


def _operand_geometry(operand: Matrix) -> _Geometry | None:
    """The operand as contiguous lines that lie one pitch apart. None if TMA cannot address it."""
    if not operand.aligned:
        return None
    if len(operand.rows.sizes) > 1:
        return _geometry_of_reordered_rows(operand)
    rows = (operand.rows.sizes[0], operand.rows.strides[0])
    columns = (operand.columns, operand.column_stride)
    lines, pitch = columns if operand.transposed else rows
    length, step = rows if operand.transposed else columns
    if lines == 1:  # the pitch is never used, but it must be valid
        pitch = cdiv(length, _ALIGNMENT) * _ALIGNMENT

    if not (0 < lines < _SIZE_LIMIT and 0 < length < _SIZE_LIMIT):
        return None
    if step != 1 or not length <= pitch < _STRIDE_LIMIT or pitch * operand.itemsize % _ALIGNMENT != 0:
        return None
    return _Geometry([lines, length], [pitch, 1])


def _geometry_of_reordered_rows(operand: Matrix) -> _Geometry | None:
    """The operand with one dimension for each digit of a row number. None if its blocks would not be boxes."""
    rows = _dims_of_runs(operand.rows, _LONGEST_BOX, 0)
    if rows is None or len(rows) >= _MOST_DIMS or operand.transposed:
        return None
    for dim in rows:  # each must be what TMA accepts of a matrix
        if _operand_geometry(operand._replace(rows=Axis((dim.size,), (dim.stride,)))) is None:
            return None
    return _Geometry([*(dim.size for dim in rows), operand.columns], [*(dim.stride for dim in rows), 1])


def last_tile_start(operand: Matrix, block_rows: int) -> int:
    """The first row of the last tile. That tile is moved back to end at the edge, since TMA is slow at padding."""
    rows = math.prod(operand.rows.sizes)
    would_be_misaligned = operand.transposed and rows * operand.itemsize % _ALIGNMENT != 0
    might_be_no_box = len(operand.rows.sizes) > 1
    if would_be_misaligned or might_be_no_box:
        return (rows - 1) // block_rows * block_rows
    return max(rows - block_rows, 0)


# Storing C


def for_stores(
    c: Destination, height: int, widest: int, swap: bool, last_m0: int, last_n0: int
) -> tuple[int, Describe] | None:
    """The widest strip of the accumulator that TMA can store, and its descriptor. None if TMA can store no strip.

    The accumulator has ``height`` rows. With ``swap`` it is a tile of C transposed.
    """
    if c.rows is None or c.vector_width * c.dtype.itemsize < _ALIGNMENT:
        return None
    for strip in (widest, widest // 2, widest // 4):
        if strip < _LEAST_STRIP:
            break
        block_m, block_n = (strip, height) if swap else (height, strip)
        rows = _dims_of_runs(c.rows, block_m, last_m0)
        columns = _dims_of_runs(c.columns, block_n, last_n0)
        if rows is None or columns is None:
            continue
        describe = _store_descriptor(columns, rows, c) if c.transposed else _store_descriptor(rows, columns, c)
        if describe is not None:
            return strip, describe
    return None


class _Dim(NamedTuple):
    """One dimension of a descriptor."""

    size: int
    stride: int
    block: int
    """How much of it one block covers."""


def _dims_of_runs(axis: Axis, run: int, last_start: int) -> list[_Dim] | None:
    """The dimensions of an axis, outermost first, for blocks that each cover ``run`` consecutive rows or columns.

    TMA copies a box: a range in each dimension. With heads of 32 columns, a run of 64 columns is the box of 2 heads by
    32 columns. With heads of 40 it is no box, and the answer is None.

    Runs start at multiples of ``run``, counted from 0 or, in the last tile, from ``last_start``.
    """
    if len(axis.sizes) > 1 and last_start % run != 0:
        return None
    *inner, (outer_size, outer_stride) = zip(axis.sizes, axis.strides, strict=True)
    dims = []
    for size, stride in inner:
        if size % run != 0 and run % size != 0:
            return None
        block = min(size, run)
        dims.append(_Dim(size, stride, block))
        run //= block
    dims.append(_Dim(outer_size, outer_stride, run))
    return dims[::-1]


def _store_descriptor(across: list[_Dim], along: list[_Dim], c: Destination) -> Describe | None:
    """``along`` is the axis that ends in C's contiguous dimension. None if the dimensions are past TMA's limits."""
    dims = across + along
    if len(along) > 1 and along[-1].block * c.dtype.itemsize < LEAST_LINE_BYTES:
        return None
    if len(dims) > _MOST_DIMS or any(dim.size >= _SIZE_LIMIT or dim.stride >= _STRIDE_LIMIT for dim in dims):
        return None
    shape = [dim.size for dim in dims]
    strides = [dim.stride or _ALIGNMENT for dim in dims]  # a single line has the stride 0, which Triton would refuse
    return descriptor_maker(shape, strides, [dim.block for dim in dims])
