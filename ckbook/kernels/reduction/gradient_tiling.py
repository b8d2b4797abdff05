"""Choosing the kernel and the tile that write a reduction's gradient. Nothing is launched or timed.

The work is bound by memory. So the tiles follow the memory order of dx, and are made for loads and stores of 16 bytes.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from ckbook.base.integers import cdiv, next_power_of_2, packed_strides
from ckbook.runtime.devices import Processor

from ..planning import TensorView, index_type, last_offset
from .fast.gradient import flat_grad_kernel, tiled_grad_kernel
from .plan import kept_strides
from .problem import kept_dims, result_shape

# The sizes come from sweeps on a Hopper GPU.
WARPS = 4
_WARP_SIZE = 32
_WIDEST_LOAD_BYTES = 16
_BYTES_PER_THREAD = 32
_BYTES_PER_THREAD_WITHOUT_X = 64  # such a program ends so soon that smaller ones cannot be started fast enough
_KEPT_SIDE = 256  # each column of a kept dimension loads another row's numbers, so leave room for lines that share them
_FULL_ENOUGH = 0.9  # less padding than this leaves is not worth a shorter side
_INTERPRETER_TILE = 1 << 16


class Dim(NamedTuple):
    """A dimension of x, and what one step along it adds to each offset that the kernel forms."""

    size: int
    dx_stride: int = 0
    x_stride: int = 0
    grad_stride: int = 0
    row_stride: int = 0
    """In ``total`` and ``count``. Only a kept dimension has one."""
    index_stride: int = 0
    """In the element's index within its row. Only a reduced dimension has one."""

    @property
    def strides(self) -> tuple[int, ...]:
        return self[1:]

    @property
    def is_kept(self) -> bool:
        return self.row_stride > 0


def dims_in_memory_order(
    dx_strides: Sequence[int], grad: TensorView, x: TensorView, reduced: Sequence[int]
) -> list[Dim]:
    """The fewest dimensions that describe all the tensors. The fastest in dx comes first."""
    rank = len(x.shape)

    def with_zeros(own_dims: Sequence[int], strides: Sequence[int]) -> list[int]:
        stride_of = dict(zip(own_dims, strides, strict=True))
        return [stride_of.get(d, 0) for d in range(rank)]

    kept = kept_dims(rank, reduced)
    grad_strides = with_zeros(kept, kept_strides(grad, x, reduced))
    row_strides = with_zeros(kept, packed_strides(result_shape(x.shape, reduced, keepdim=False)))
    index_strides = with_zeros(reduced, packed_strides([x.shape[d] for d in reduced]))
    dims = map(Dim, x.shape, dx_strides, x.strides, grad_strides, row_strides, index_strides)

    merged: list[Dim] = []
    for dim in sorted(dims, key=lambda dim: dim.dx_stride):
        if dim.size == 1:
            continue
        if merged and dim.strides == tuple(merged[-1].size * stride for stride in merged[-1].strides):
            merged[-1] = merged[-1]._replace(size=merged[-1].size * dim.size)
        else:
            merged.append(dim)
    return merged


class Tiling(NamedTuple):
    kernel: Any
    programs: int
    dims: list[Dim]
    arguments: dict[str, Any]
    """Those that only this kernel takes."""


def choose_tiling(dims: list[Dim], x: TensorView, reads_x: bool, processor: Processor) -> Tiling:
    return _flat_tiling(dims, x, reads_x, processor) or _strided_tiling(dims, x, reads_x, processor)


def _strided_tiling(dims: list[Dim], x: TensorView, reads_x: bool, processor: Processor) -> Tiling:
    """A tile as long as possible along the inner dimension, then along the middle one, and then the outer ones."""
    dims = _at_least(3, dims)
    inner, middle, *outer = dims
    sizes = (inner.size, middle.size, math.prod(dim.size for dim in outer))
    is_kept = (inner.is_kept, middle.is_kept, any(dim.is_kept for dim in outer))
    vector = _aligned_vector(dims, x)
    elements = _tile_elements(x, reads_x, processor)

    longest = elements
    if inner.is_kept and not processor.is_interpreter:
        longest = max(_KEPT_SIDE, elements // next_power_of_2(middle.size))
    warp_load = _WARP_SIZE * vector
    inner_side = _side(inner.size, longest, shortest=warp_load)
    middle_side = _side(middle.size, elements // inner_side, shortest=cdiv(warp_load, inner_side))
    outer_side = min(elements // (inner_side * middle_side), next_power_of_2(sizes[2]))
    shape = (inner_side, middle_side, outer_side)
    needs_mask = tuple(size % side != 0 for size, side in zip(sizes, shape, strict=True))

    # Masked elements form offsets too, up to one tile past the end.
    reach = [dim.size for dim in dims]
    for d, side in zip((0, 1, -1), shape, strict=True):
        reach[d] += side
    arguments = {
        "dx_strides": tuple(dim.dx_stride for dim in dims),
        "x_strides": tuple(dim.x_stride for dim in dims),
        "SHAPE": shape,
        "NEEDS_MASK": needs_mask,
        "ROWS_NEED_MASK": tuple(masked and kept for masked, kept in zip(needs_mask, is_kept, strict=True)),
        "VECTOR": vector,
        "OFFSET": index_type(last_offset(reach, [max(*dim.strides, 1) for dim in dims])),
    }
    return Tiling(tiled_grad_kernel, math.prod(map(cdiv, sizes, shape)), dims, arguments)


def _flat_tiling(dims: list[Dim], x: TensorView, reads_x: bool, processor: Processor) -> Tiling | None:
    """None if `flat_grad_kernel` cannot do the job, or would have no wider loads and stores."""
    dims = _at_least(2, dims)
    inner, *others = dims
    is_like_dx = x.aligned and all(dim.x_stride == dim.dx_stride for dim in dims)
    if reads_x and not is_like_dx:
        return None
    if inner.is_kept and any(dim.is_kept for dim in others):
        return None
    vector = _WIDEST_LOAD_BYTES // x.dtype.itemsize
    while not inner.is_kept and vector > inner.size + 1:  # a vector may touch only two lines
        vector //= 2
    if inner.size % vector == 0:
        return None

    elements = math.prod(x.shape)
    tile = _tile_elements(x, reads_x, processor)
    if inner.is_kept:
        band_length = inner.size * vector
        bands = cdiv(elements, band_length)
        longest = max(_KEPT_SIDE, tile // next_power_of_2(bands))
        width = _side(band_length, longest, shortest=_WARP_SIZE * vector)
        height = tile // width
        programs = cdiv(bands, height) * cdiv(band_length, width)
        reach = elements + height * band_length + width
    else:
        width = vector
        height = tile // width
        programs = cdiv(elements, tile)
        reach = elements + tile + inner.size
    # Masked elements form offsets too, which is why the reach is past the last element.
    last_grad = last_offset([dim.size for dim in dims], [dim.grad_stride for dim in dims])
    offset = index_type(reach, last_grad)
    arguments = {
        "elements": elements,
        "HEIGHT": height,
        "WIDTH": width,
        "VECTOR": vector,
        "HAS_TAIL": elements % vector != 0,
        "OFFSET": offset,
    }
    return Tiling(flat_grad_kernel, programs, dims, arguments)


def _at_least(count: int, dims: list[Dim]) -> list[Dim]:
    return dims + [Dim(size=1)] * (count - len(dims))


def _aligned_vector(dims: list[Dim], x: TensorView) -> int:
    """The most elements that always lie side by side, and aligned."""
    inner, *others = dims
    strides = [stride for dim in others for stride in (dim.x_stride, dim.dx_stride)]
    return math.gcd(_WIDEST_LOAD_BYTES // x.dtype.itemsize, inner.size, *strides)


def _tile_elements(x: TensorView, reads_x: bool, processor: Processor) -> int:
    if processor.is_interpreter:
        return _INTERPRETER_TILE
    bytes_per_thread = _BYTES_PER_THREAD if reads_x else _BYTES_PER_THREAD_WITHOUT_X
    return WARPS * _WARP_SIZE * bytes_per_thread // x.dtype.itemsize


def _side(size: int, longest: int, shortest: int) -> int:
    """The longest side that wastes few threads on padding."""
    side = min(longest, next_power_of_2(size))
    while side > shortest and size < _FULL_ENOUGH * cdiv(size, side) * side:
        side //= 2
    return side
