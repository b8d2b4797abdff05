"""The kernels for the gradients of the named reductions. Each reads x at most once, and writes dx once.

The derivative at an element needs up to two numbers about its row, which earlier launches have stored:

    operation           total                           count
    norm2               the norm
    prod                the product of the nonzeros     the number of zeros
    min, max, absmax    the extreme                     the number of elements that equal it
    those with indices                                  the index, which gets all of the gradient

These, and grad, are the same all along a reduced dimension. So they are loaded, and divided, as a block with a side of
1 there, and then broadcast.

The dimensions are in the memory order of dx, and the inner one comes first in every tuple. A "line" is one run along
that dimension. `tiled_grad_kernel` takes any strides, but has vector loads and stores only if every line is aligned.
`flat_grad_kernel` has them for lines of any length, but needs x to be laid out like dx.
"""

# Kernels have no lists, so these grow tuples, which mypy takes for a change of type. Nor can it see that the operation
# settles which blocks are None.
# mypy: disable-error-code="assignment, var-annotated, operator, union-attr"

from dataclasses import dataclass

import triton
import triton.language as tl

from .extrema import equal_or_both_nan


@dataclass(frozen=True)
class Derivative:
    """What is computed, as far as the kernels know it when they are compiled."""

    op: str
    is_kept: tuple[bool, ...]
    """For each dimension."""
    in_fp64: bool


@triton.jit
def tiled_grad_kernel(
    dx_ptr: tl.tensor,
    x_ptr: tl.tensor,  # None if the derivative does not depend on x
    grad_ptr: tl.tensor,
    total_ptr: tl.tensor,
    count_ptr: tl.tensor,
    # For each of at least three dimensions:
    sizes: tl.tuple,
    dx_strides: tl.tuple,
    x_strides: tl.tuple,
    grad_strides: tl.tuple,
    row_strides: tl.tuple,  # in total and count
    index_strides: tl.tuple,  # what a step adds to the element's index within its row
    scale: tl.float64,
    DERIVATIVE: tl.constexpr,
    # For the tile's three axes, which are the inner dimension, the middle one, and all the outer ones flattened:
    SHAPE: tl.constexpr,
    NEEDS_MASK: tl.constexpr,  # whether the last tile along the axis reaches past its end
    ROWS_NEED_MASK: tl.constexpr,  # the same, for the axes along which the row changes
    VECTOR: tl.constexpr,  # what the inner size is a multiple of, and so are the other strides of x and dx
    OFFSET: tl.constexpr,
) -> None:
    inner_size = sizes[0] // VECTOR * VECTOR  # the same number, but the compiler sees what it is a multiple of
    outer_size = tl.full((), 1, OFFSET)
    for d in tl.static_range(2, len(sizes)):
        outer_size *= sizes[d]

    # Consecutive programs take tiles that are neighbours in memory.
    tiles = (tl.cdiv(inner_size, SHAPE[0]), tl.cdiv(sizes[1], SHAPE[1]), tl.cdiv(outer_size, SHAPE[2]))
    tile = _digits(tl.program_id(0).to(OFFSET), tiles, 0)
    inner = tile[0] * SHAPE[0] + tl.arange(0, SHAPE[0])[None, None, :]
    middle = tile[1] * SHAPE[1] + tl.arange(0, SHAPE[1])[None, :, None]
    outer = tile[2] * SHAPE[2] + tl.arange(0, SHAPE[2])[:, None, None]
    coordinates = (inner, middle) + _digits(outer, sizes, 2)  # noqa: RUF005 (a kernel cannot unpack into a tuple)
    inside = (inner < inner_size, middle < sizes[1], outer < outer_size)
    mask = _all_of(inside, NEEDS_MASK)

    x = None if x_ptr is None else tl.load(x_ptr + _element_offsets(coordinates, x_strides, VECTOR), mask=mask)
    rows = (grad_ptr, total_ptr, count_ptr, grad_strides, row_strides, index_strides, scale)
    dx = _gradient(x, coordinates, _all_of(inside, ROWS_NEED_MASK), rows, DERIVATIVE)
    tl.store(dx_ptr + _element_offsets(coordinates, dx_strides, VECTOR), dx.to(dx_ptr.dtype.element_ty), mask=mask)


@triton.jit
def flat_grad_kernel(
    dx_ptr: tl.tensor,
    x_ptr: tl.tensor,  # None if the derivative does not depend on x
    grad_ptr: tl.tensor,
    total_ptr: tl.tensor,
    count_ptr: tl.tensor,
    sizes: tl.tuple,
    grad_strides: tl.tuple,
    row_strides: tl.tuple,
    index_strides: tl.tuple,
    scale: tl.float64,
    elements: tl.tensor,
    DERIVATIVE: tl.constexpr,
    HEIGHT: tl.constexpr,
    WIDTH: tl.constexpr,
    VECTOR: tl.constexpr,
    HAS_TAIL: tl.constexpr,  # whether some elements are left after the last whole vector
    OFFSET: tl.constexpr,
) -> None:
    """Memory is cut into aligned vectors, wherever the lines start. There are two ways to find their rows cheaply."""
    program = tl.program_id(0).to(OFFSET)
    line_length = sizes[0]
    end_of_vectors = elements // VECTOR * VECTOR
    rows = (grad_ptr, total_ptr, count_ptr, grad_strides, row_strides, index_strides, scale)

    if DERIVATIVE.is_kept[0]:
        # Only the inner dimension is kept. VECTOR lines make a band, which is aligned and has the same rows as every
        # other band. The tile is WIDTH elements of each of HEIGHT bands.
        band_length = line_length * VECTOR
        tile_in_band, tile_of_bands = _divide(program, tl.cdiv(band_length, WIDTH))
        band = tile_of_bands * HEIGHT + tl.arange(0, HEIGHT)[:, None]
        in_band = tile_in_band * WIDTH + tl.arange(0, WIDTH)[None, :]
        offsets = band * band_length + in_band
        mask = (in_band < band_length) & (offsets < end_of_vectors)
        x = None if x_ptr is None else tl.load(x_ptr + offsets, mask=mask)

        column, line_in_band = _divide(in_band, line_length)
        coordinates = _coordinates(column, band * VECTOR + line_in_band, sizes)
        dx = _gradient(x, coordinates, in_band < band_length, rows, DERIVATIVE)
    else:
        # The inner dimension is reduced. The tile is HEIGHT vectors, and each of them touches at most two lines.
        start = (program * HEIGHT + tl.arange(0, HEIGHT)[:, None]) * VECTOR
        offsets = start + tl.arange(0, VECTOR)[None, :]
        mask = start < end_of_vectors
        x = None if x_ptr is None else tl.load(x_ptr + offsets, mask=mask)

        first_column, line = _divide(start, line_length)
        column = first_column + tl.arange(0, VECTOR)[None, :]
        reaches_next_line = mask & (first_column + VECTOR > line_length)
        dx = tl.where(
            column < line_length,
            _gradient(x, _coordinates(column, line, sizes), mask, rows, DERIVATIVE),
            _gradient(x, _coordinates(column - line_length, line + 1, sizes), reaches_next_line, rows, DERIVATIVE),
        )
    tl.store(dx_ptr + offsets, dx.to(dx_ptr.dtype.element_ty), mask=mask)

    # A mask that could split a vector would narrow every load and store. So the last few elements are done apart.
    if HAS_TAIL and program == 0:
        tail = end_of_vectors + tl.arange(0, VECTOR).to(OFFSET)
        in_tail = tail < elements
        tail_x = None if x_ptr is None else tl.load(x_ptr + tail, mask=in_tail)
        tail_dx = _gradient(tail_x, _digits(tail, sizes, 0), in_tail, rows, DERIVATIVE)
        tl.store(dx_ptr + tail, tail_dx.to(dx_ptr.dtype.element_ty), mask=in_tail)


@triton.jit
def _gradient(
    x: tl.tensor, coordinates: tl.tuple, row_mask: tl.tensor, rows: tl.tuple, DERIVATIVE: tl.constexpr
) -> tl.tensor:
    """grad, times the derivative of the row's result with respect to the element x at these coordinates."""
    OP: tl.constexpr = DERIVATIVE.op
    ACC: tl.constexpr = tl.float64 if DERIVATIVE.in_fp64 else tl.float32
    grad_ptr, total_ptr, count_ptr, grad_strides, row_strides, index_strides, scale = rows
    row = _row_offsets(coordinates, row_strides, row_mask, DERIVATIVE)
    grad = tl.load(grad_ptr + _row_offsets(coordinates, grad_strides, row_mask, DERIVATIVE), mask=row_mask)
    total = None if total_ptr is None else tl.load(total_ptr + row, mask=row_mask).to(ACC)
    count = None if count_ptr is None else tl.load(count_ptr + row, mask=row_mask)
    grad = grad.to(ACC) * scale.to(ACC)
    if x is not None:
        x = x.to(ACC)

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
            dx = tl.where(_element_offsets(coordinates, index_strides, 1) == count, grad, 0)
        else:
            # Equal extremes share the gradient, as in torch.amax.
            compared = tl.abs(x) if OP == "absmax" else x
            dx = tl.where(equal_or_both_nan(compared, total), grad / count.to(ACC), 0)
        if OP == "absmax":
            dx = _times_sign(dx, x)
    return dx


@triton.jit
def _times_slope(grad: tl.tensor, slope: tl.tensor) -> tl.tensor:
    return tl.where(slope == 0, 0, slope * grad)  # 0 stays 0, even if grad is infinite


@triton.jit
def _times_sign(grad: tl.tensor, x: tl.tensor) -> tl.tensor:
    return tl.where(x > 0, grad, tl.where(x < 0, -grad, 0))


# Offsets and masks


@triton.jit
def _divide(number: tl.tensor, divisor: tl.tensor) -> tl.tuple:
    """The remainder and the quotient. Neither number is negative, and unsigned division takes fewer instructions."""
    UNSIGNED: tl.constexpr = tl.uint64 if number.dtype == tl.int64 else tl.uint32
    quotient = (number.to(UNSIGNED) // tl.cast(divisor, UNSIGNED)).to(number.dtype)
    return number - quotient * divisor, quotient


@triton.jit
def _digits(number: tl.tensor, sizes: tl.tuple, FIRST: tl.constexpr) -> tl.tuple:
    """The coordinates in the dimensions from FIRST on, for a number that counts through them."""
    digits = ()
    for d in tl.static_range(FIRST, len(sizes) - 1):
        digit, number = _divide(number, sizes[d])
        digits += (digit,)
    digits += (number,)
    return digits


@triton.jit
def _coordinates(column: tl.tensor, line: tl.tensor, sizes: tl.tuple) -> tl.tuple:
    return (column,) + _digits(line, sizes, 1)  # noqa: RUF005


@triton.jit
def _all_of(conditions: tl.tuple, CHOSEN: tl.constexpr) -> tl.tensor:
    mask = tl.full((1, 1, 1), True, tl.int1)
    for axis in tl.static_range(len(conditions)):
        if CHOSEN[axis]:
            mask &= conditions[axis]
    return mask


@triton.jit
def _element_offsets(coordinates: tl.tuple, strides: tl.tuple, VECTOR: tl.constexpr) -> tl.tensor:
    """Every stride but the inner one is a multiple of VECTOR. Showing that to the compiler allows vector loads."""
    offsets = coordinates[1] * (strides[1] // VECTOR * VECTOR)
    for d in tl.static_range(2, len(strides)):
        offsets += coordinates[d] * (strides[d] // VECTOR * VECTOR)
    return offsets + coordinates[0] * strides[0]


@triton.jit
def _row_offsets(coordinates: tl.tuple, strides: tl.tuple, row_mask: tl.tensor, DERIVATIVE: tl.constexpr) -> tl.tensor:
    """Offsets in a tensor of the result's shape. They have a side of 1 along an axis on which nothing changes."""
    offsets = tl.zeros(row_mask.shape, coordinates[0].dtype)
    for d in tl.static_range(len(strides)):
        if DERIVATIVE.is_kept[d]:
            offsets += coordinates[d] * strides[d]
    return offsets


@triton.jit
def zero_to_one(x: tl.tensor) -> tl.tensor:
    return tl.where(x == 0, 1, x)


@triton.jit
def is_zero(x: tl.tensor) -> tl.tensor:
    return tl.where(x == 0, 1, 0)
