"""The public functions `permute`, `permute_tiles` and `gemm_permute`."""

from collections.abc import Sequence

import torch
import triton

from ckbook.base.integers import items, whole
from ckbook.layout.permutations import MAX_RANK, tile_sides
from ckbook.runtime.replay import Replay

from ..call_cache import once_per_kind
from ..dispatch import autocast, check_tensor, needs_no_operator
from ..matmul.api import ConfigLike, check_tensors, checked_options
from . import operators


def permute(
    x: torch.Tensor, perm: Sequence[int], *, out: torch.Tensor | None = None, out_dtype: torch.dtype | None = None
) -> torch.Tensor:
    """``x.permute(perm).contiguous()``, always as a new tensor, with reads and writes both coalesced.

    Args:
        x: of rank 0 to 16, with any strides and any type.
        perm: dimension i of the result is dimension ``perm[i]`` of ``x``. Negative axes count from the end.
        out: where to write the result, with any strides. It must not overlap ``x``, and takes no part in autograd.
        out_dtype: casts as ``Tensor.to`` does, among fp64, fp32, fp16, bf16, the signed integers, uint8 and bool.
    """
    perm, run = _prepare_permute(x, perm, out, out_dtype)
    if run is not None:
        return run(x)
    if out is None:
        return operators.permute(x, perm, out_dtype)
    operators.permute_out(out, x, perm, out_dtype)
    return out


@once_per_kind
def _prepare_permute(
    x: torch.Tensor, perm: Sequence[int], out: torch.Tensor | None, out_dtype: torch.dtype | None
) -> tuple[tuple[int, ...], Replay | None]:
    """Check a call of `permute`. Return its axes and, unless it needs the operator, a function that runs it."""
    check_tensor(x, "x")
    if not (out_dtype is None or isinstance(out_dtype, torch.dtype)):
        raise TypeError(f"out_dtype must be a torch.dtype, not {out_dtype!r}")
    if out is not None:
        check_tensor(out, "out")
    axes = _whole_numbers(perm, "perm")
    if out is None and needs_no_operator(x):
        return axes, Replay(lambda x: operators.run_permute(x, axes, out_dtype))
    return axes, None


def permute_tiles(
    x: torch.Tensor, tile: Sequence[int], perm: Sequence[int], *, within_tile: bool = False
) -> torch.Tensor:
    """Cut ``x`` into tiles, and send the one at tile coordinate t to ``[t[axis] for axis in perm]``.

    These are the two modes of CK's CShuffle epilogue; ``within_tile`` is its ``kTilePermute``.

    Without ``within_tile``, a tile keeps its shape and its contents, and ``tile`` must divide ``x``. With it, each
    tile is permuted too, so the result is `permute`'s, whatever the tile. Unlike CK's, that also holds for tiles
    with unequal sides, for tiles that several threads share, and at ragged edges.
    """
    check_tensor(x, "x")
    if not isinstance(within_tile, bool):
        raise TypeError(f"within_tile must be True or False, not {within_tile!r}")
    sides = tile_sides(tile, x.dim())
    if within_tile:
        return permute(x, perm)
    return operators.permute_tiles(x, sides, _whole_numbers(perm, "perm"))


def gemm_permute(
    a: torch.Tensor,
    b: torch.Tensor,
    shape: Sequence[int],
    perm: Sequence[int],
    *,
    bias: torch.Tensor | None = None,
    epilogue: str | triton.JITFunction | None = None,
    out: torch.Tensor | None = None,
    out_dtype: torch.dtype | None = None,
    tile_map: str = "auto",
    config: ConfigLike | None = None,
    allow_tf32: bool | None = None,
) -> torch.Tensor:
    """``gemm(a, b).view(shape).permute(perm).contiguous()``, with the accumulator stored straight into the result.

    ``shape`` is any view of C's M x N elements, and may hold one -1. ``out`` has the permuted shape. The other
    arguments are `gemm`'s: ``bias`` is [N], whatever becomes of the columns.
    """
    shape = _whole_numbers(shape, "shape")
    perm = _whole_numbers(perm, "perm")
    check_tensors(a, b, bias, out)
    options = checked_options(epilogue, out_dtype, tile_map, config, allow_tf32)
    a, b = autocast(a, b)
    if out is None:
        return operators.gemm_permute(a, b, bias, options, shape, perm)
    operators.gemm_permute_out(out, a, b, bias, options, shape, perm)
    return out


def _whole_numbers(values: Sequence[int], name: str) -> tuple[int, ...]:
    """``values`` as a tuple of whole numbers. Sizes that `torch.compile` traces as symbols stay symbols."""
    numbers = []
    for value in items(values, name, MAX_RANK):
        if type(value) not in (int, torch.SymInt):
            value = whole(value, f"an entry of {name}")
        numbers.append(value)
    return tuple(numbers)
