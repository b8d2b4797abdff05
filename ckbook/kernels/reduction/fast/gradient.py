"""The kernel for the gradients of the named reductions. It reads x at most once, and writes dx once.

The derivative at an element needs up to two numbers about its row, which earlier launches have stored:

    operation           total                           count
    norm2               the norm
    prod                the product of the nonzeros     the number of zeros
    min, max, absmax    the extreme                     the number of elements that equal it
    those with indices                                  the index, which gets all of the gradient

A tile has three axes: the inner dimension of dx, the middle one, and all the outer ones flattened. What belongs to a
row is the same all along a reduced axis. So it is loaded, and divided, as a block with a side of 1 there, and then
broadcast. In every tuple of sizes or strides the inner dimension comes first. TILE is a `GradientTile`.
"""

# Kernels have no lists, so these grow tuples, which mypy takes for a change of type.
# mypy: disable-error-code="assignment, var-annotated"

from dataclasses import dataclass

import triton
import triton.language as tl

from .extrema import equal_or_both_nan


@dataclass(frozen=True)
class GradientTile:
    """The elements of one program. Each tuple has an entry for the inner, the middle and the outer axis."""

    shape: tuple[int, ...]
    needs_mask: tuple[bool, ...]
    """Whether the last tile along the axis reaches past its end."""
    is_kept: tuple[bool, ...]
    """Whether the row may change along the axis."""
    vector: int
    """What the inner size is a multiple of, and so are the other strides of x and dx."""


@triton.jit
def reduce_grad_kernel(
    dx_ptr: tl.tensor,
    grad_ptr: tl.tensor,
    x_ptr: tl.tensor,
    count_ptr: tl.tensor,
    total_ptr: tl.tensor,
    # For each dimension:
    sizes: tl.tuple,
    dx_strides: tl.tuple,
    x_strides: tl.tuple,
    grad_strides: tl.tuple,
    row_strides: tl.tuple,  # in total and count
    flat_strides: tl.tuple,  # what a step adds to the element's index within its row
    scale: tl.float64,
    OP: tl.constexpr,
    TILE: tl.constexpr,
    ACC: tl.constexpr,
    OFFSET: tl.constexpr,
) -> None:
    # 1. Find the tile's elements, and the rows that they belong to.
    coordinates, mask, row_mask = _locate_tile(sizes, TILE, OFFSET)
    row = _row_offsets(coordinates, row_strides, TILE)

    # 2. All loads come first, so that they are in flight together. The compiler drops that of x where x is not used.
    x = tl.load(x_ptr + _element_offsets(coordinates, x_strides, TILE.vector), mask=mask)
    grad = tl.load(grad_ptr + _row_offsets(coordinates, grad_strides, TILE), mask=row_mask)
    total = None if total_ptr is None else tl.load(total_ptr + row, mask=row_mask).to(ACC)
    count = None if count_ptr is None else tl.load(count_ptr + row, mask=row_mask)
    x = x.to(ACC)
    grad = grad.to(ACC) * scale.to(ACC)

    # 3. Multiply grad by the derivative of the row's result with respect to each element.
    if OP == "sum" or OP == "mean":
        dx = grad
    elif OP == "norm1":
        dx = _times_sign(grad, x)
    elif OP == "norm2":
        dx = _times_slope(grad, x * tl.where(total == 0, 0, 1 / total))
    elif OP == "prod":
        # The product of the others. If the row has one zero, only that zero has a slope; with two, nothing has.
        dx = _times_slope(grad, tl.where(count == 0, total / x, tl.where((count == 1) & (x == 0), total, 0)))
    else:
        if total is None:
            dx = tl.where(_element_offsets(coordinates, flat_strides, 1) == count, grad, 0)
        else:
            # Equal extremes share the gradient, as in torch.amax.
            compared = tl.abs(x) if OP == "absmax" else x
            dx = tl.where(equal_or_both_nan(compared, total), grad / count.to(ACC), 0)
        if OP == "absmax":
            dx = _times_sign(dx, x)
    dx_ptrs = dx_ptr + _element_offsets(coordinates, dx_strides, TILE.vector)
    tl.store(dx_ptrs, dx.to(dx_ptr.dtype.element_ty), mask=mask)


@triton.jit
def _times_slope(grad: tl.tensor, slope: tl.tensor) -> tl.tensor:
    return tl.where(slope == 0, 0, slope * grad)  # 0 stays 0, even if grad is infinite


@triton.jit
def _times_sign(grad: tl.tensor, x: tl.tensor) -> tl.tensor:
    return tl.where(x > 0, grad, tl.where(x < 0, -grad, 0))


@triton.jit
def _locate_tile(sizes: tl.tuple, TILE: tl.constexpr, OFFSET: tl.constexpr) -> tl.tuple:
    """The coordinates of this program's elements in each dimension, and which elements and rows lie inside x."""
    inner_size = sizes[0] // TILE.vector * TILE.vector  # the same number, but the compiler sees what it divides by
    outer_size = tl.full((), 1, OFFSET)
    for d in tl.static_range(2, len(sizes)):
        outer_size *= sizes[d]

    # Consecutive programs take tiles that are neighbours in memory.
    program = tl.program_id(0).to(OFFSET)
    inner_tiles = tl.cdiv(inner_size, TILE.shape[0])
    middle_tiles = tl.cdiv(sizes[1], TILE.shape[1])
    inner = program % inner_tiles * TILE.shape[0] + tl.arange(0, TILE.shape[0])[None, None, :]
    middle = program // inner_tiles % middle_tiles * TILE.shape[1] + tl.arange(0, TILE.shape[1])[None, :, None]
    outer = program // inner_tiles // middle_tiles * TILE.shape[2] + tl.arange(0, TILE.shape[2])[:, None, None]

    inside = (inner < inner_size, middle < sizes[1], outer < outer_size)
    mask = tl.full((1, 1, 1), True, tl.int1)
    row_mask = mask
    for axis in tl.static_range(3):
        if TILE.needs_mask[axis]:
            mask &= inside[axis]
            if TILE.is_kept[axis]:
                row_mask &= inside[axis]

    coordinates = (inner, middle)
    for d in tl.static_range(2, len(sizes) - 1):
        coordinates += (outer % sizes[d],)
        outer = outer // sizes[d]
    coordinates += (outer,)
    return coordinates, mask, row_mask


@triton.jit
def _element_offsets(coordinates: tl.tuple, strides: tl.tuple, VECTOR: tl.constexpr) -> tl.tensor:
    """Every stride but the inner one is a multiple of VECTOR. Showing that to the compiler allows vector loads."""
    offsets = coordinates[1] * (strides[1] // VECTOR * VECTOR)
    for d in tl.static_range(2, len(strides)):
        offsets += coordinates[d] * (strides[d] // VECTOR * VECTOR)
    return offsets + coordinates[0] * strides[0]


@triton.jit
def _row_offsets(coordinates: tl.tuple, strides: tl.tuple, TILE: tl.constexpr) -> tl.tensor:
    """Offsets in a tensor of the result's shape. They have a side of 1 along each axis that is reduced."""
    offsets = tl.zeros((1, 1, 1), coordinates[0].dtype)
    for d in tl.static_range(len(strides)):
        if TILE.is_kept[d if d < 2 else 2]:
            offsets += coordinates[d] * strides[d]
    return offsets


@triton.jit
def zero_to_one(x: tl.tensor) -> tl.tensor:
    return tl.where(x == 0, 1, x)


@triton.jit
def is_zero(x: tl.tensor) -> tl.tensor:
    return tl.where(x == 0, 1, 0)
