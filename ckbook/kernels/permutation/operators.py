"""The permutations as ``torch.library`` operators, with their gradients.

The gradient of a permutation is the inverse permutation of the incoming gradient.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from ckbook.layout.permutations import inverse, permutation, permuted
from ckbook.runtime.devices import processor

from ..matmul.operators import gemm_gradients, plan_for, save_gemm, save_with_z, should_keep_z
from ..matmul.problem import GemmOptions, check_operands
from ..planning import TensorView, check_apart, contiguous_view, view_of
from ..registration import Context, Gradients, Sizes, register, register_in_place
from .plan import check_permute, check_permute_tiles, plan_permute, plan_permute_tiles

Perm = tuple[int, ...]


def _undo(perm: Perm) -> Perm:
    """The inverse of a permutation, which may name axes by negative numbers."""
    return tuple(inverse([axis % len(perm) for axis in perm]))


# permute


def run_permute(x: Tensor, perm: Perm, out_dtype: torch.dtype | None) -> Tensor:
    plan = plan_permute(view_of(x), None, perm, out_dtype, processor(x.device))
    return plan.run(x, None)


def fake_permute(x: Tensor, perm: Perm, out_dtype: torch.dtype | None) -> Tensor:
    shape, dtype = check_permute(x, None, perm, out_dtype)
    return x.new_empty(shape, dtype=dtype)


def save_permute(ctx: Context, result: Tensor, x: Tensor, perm: Perm, out_dtype: torch.dtype | None) -> None:
    ctx.options = (perm, x.dtype)


def backward_permute(ctx: Context, grad: Tensor) -> Gradients:
    perm, x_dtype = ctx.options
    return {"x": permute(grad, _undo(perm), x_dtype)}


def run_permute_out(out: Tensor, x: Tensor, perm: Perm, out_dtype: torch.dtype | None) -> None:
    check_permute_out(out, x, perm, out_dtype)
    check_apart(out, x=x)
    plan = plan_permute(view_of(x), view_of(out), perm, out_dtype, processor(x.device))
    plan.run(x, out)


def check_permute_out(out: Tensor, x: Tensor, perm: Perm, out_dtype: torch.dtype | None) -> None:
    check_permute(x, out, perm, out_dtype)


permute = register("permute", run_permute, fake=fake_permute, save=save_permute, backward=backward_permute)
permute_out = register_in_place("permute_out", run_permute_out, check=check_permute_out)


# permute_tiles


def run_permute_tiles(x: Tensor, tile: tuple[int, ...], perm: Perm) -> Tensor:
    plan = plan_permute_tiles(view_of(x), tile, perm, processor(x.device))
    return plan.run(x, None)


def fake_permute_tiles(x: Tensor, tile: tuple[int, ...], perm: Perm) -> Tensor:
    return x.new_empty(check_permute_tiles(x.shape, tile, perm))


def save_permute_tiles(ctx: Context, result: Tensor, x: Tensor, tile: tuple[int, ...], perm: Perm) -> None:
    ctx.options = (tile, perm)


def backward_permute_tiles(ctx: Context, grad: Tensor) -> Gradients:
    tile, perm = ctx.options
    return {"x": permute_tiles(grad, tile, _undo(perm))}


permute_tiles = register(
    "permute_tiles",
    run_permute_tiles,
    fake=fake_permute_tiles,
    save=save_permute_tiles,
    backward=backward_permute_tiles,
)


# gemm_permute. Undoing the permutation on the result's strides gives a view of C, and `gemm`'s kernels can store into
# any such view.


def run_gemm_permute(
    a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions, shape: Sizes, perm: Perm
) -> Tensor:
    result_shape, dtype = _check_gemm_permute(a, b, bias, None, options, shape, perm)
    c = _as_view_of_c(contiguous_view(result_shape, dtype, a.device), perm)
    plan = plan_for(a, b, bias, c, options)
    plan.check_cpu_limit()  # before the result is allocated
    return plan.run(a, b, bias, a.new_empty(result_shape, dtype=dtype))


def _as_view_of_c(result: TensorView, perm: Perm) -> TensorView:
    undo = _undo(perm)
    return result._replace(shape=permuted(result.shape, undo), strides=permuted(result.strides, undo))


def _check_gemm_permute(
    a: Tensor, b: Tensor, bias: Tensor | None, out: Tensor | None, options: GemmOptions, shape: Sizes, perm: Perm
) -> tuple[tuple[int, ...], torch.dtype]:
    """Return the shape and the type of the result, or raise."""
    (*leading, n), dtype = check_operands(a, b, bias, out, options)
    view_shape = _resolve_shape(shape, math.prod(leading), n)
    result_shape = permuted(view_shape, permutation(perm, len(shape)))
    if out is not None and out.shape != result_shape:
        raise ValueError(f"out must have the permuted shape {[*result_shape]}, not {[*out.shape]}")
    return result_shape, dtype


def _resolve_shape(shape: Sizes, m: int, n: int) -> Sizes:
    """``shape`` with its -1, if it has one, worked out. Raises unless it holds the M x N elements of C."""
    negative = [size for size in shape if size < 0]
    if negative not in ([], [-1]):
        raise ValueError(f"shape {[*shape]} may hold one -1, and no other negative size")
    known = math.prod([size for size in shape if size >= 0])
    if not negative and known == m * n:
        return shape
    if negative and known != 0 and m * n % known == 0:
        return tuple([m * n // known if size < 0 else size for size in shape])
    holds = f"a multiple of {known}" if negative else known
    raise ValueError(f"shape {[*shape]} holds {holds} elements, but C has M x N = {m} x {n} = {m * n}")


def fake_gemm_permute(
    a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions, shape: Sizes, perm: Perm
) -> Tensor:
    result_shape, dtype = _check_gemm_permute(a, b, bias, None, options, shape, perm)
    return a.new_empty(result_shape, dtype=dtype)


class _SavedOptions(NamedTuple):
    gemm: GemmOptions
    perm: Perm
    c_shape: tuple[int, ...]


def save_gemm_permute(
    ctx: Context,
    result: Tensor,
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    options: GemmOptions,
    shape: Sizes,
    perm: Perm,
) -> None:
    save_gemm(ctx, result, a, b, bias, options)
    ctx.options = _SavedOptions(options, perm, c_shape=(*a.shape[:-1], b.shape[0]))


def backward_gemm_permute(ctx: Context, grad: Tensor | None, z_grad: Tensor | None = None) -> Gradients:
    saved: _SavedOptions = ctx.options

    def as_c(tensor: Tensor) -> Tensor:
        return permute(tensor, _undo(saved.perm), None).view(saved.c_shape)

    return gemm_gradients(ctx, grad, saved.gemm, as_c, z_grad)


def run_gemm_permute_out(
    out: Tensor, a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions, shape: Sizes, perm: Perm
) -> None:
    _check_gemm_permute(a, b, bias, out, options, shape, perm)
    check_apart(out, a=a, b=b, bias=bias)
    plan = plan_for(a, b, bias, _as_view_of_c(view_of(out), perm), options)
    plan.run(a, b, bias, out)


def check_gemm_permute_out(
    out: Tensor, a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions, shape: Sizes, perm: Perm
) -> None:
    _check_gemm_permute(a, b, bias, out, options, shape, perm)


_gemm_permute = register(
    "gemm_permute", run_gemm_permute, fake=fake_gemm_permute, save=save_gemm_permute, backward=backward_gemm_permute
)
gemm_permute_out = register_in_place("gemm_permute_out", run_gemm_permute_out, check=check_gemm_permute_out)


# The same, with Z as a second result, as for `gemm`. Z is permuted too.


def run_gemm_permute_with_z(
    a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions, shape: Sizes, perm: Perm
) -> tuple[Tensor, Tensor]:
    result_shape, dtype = _check_gemm_permute(a, b, bias, None, options, shape, perm)
    c = _as_view_of_c(contiguous_view(result_shape, dtype, a.device), perm)
    plan = plan_for(a, b, bias, c, options, keeps_z=True)
    plan.check_cpu_limit()  # before the results are allocated
    z = a.new_empty(result_shape, dtype=dtype)
    return plan.run(a, b, bias, a.new_empty(result_shape, dtype=dtype), z), z


def fake_gemm_permute_with_z(
    a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions, shape: Sizes, perm: Perm
) -> tuple[Tensor, Tensor]:
    result = fake_gemm_permute(a, b, bias, options, shape, perm)
    return result, torch.empty_like(result)


def save_gemm_permute_with_z(
    ctx: Context,
    results: tuple[Tensor, Tensor],
    a: Tensor,
    b: Tensor,
    bias: Tensor | None,
    options: GemmOptions,
    shape: Sizes,
    perm: Perm,
) -> None:
    save_with_z(ctx, results, a, b, bias, options)
    ctx.options = _SavedOptions(options, perm, c_shape=(*a.shape[:-1], b.shape[0]))


_gemm_permute_with_z = register(
    "gemm_permute_with_z",
    run_gemm_permute_with_z,
    fake=fake_gemm_permute_with_z,
    save=save_gemm_permute_with_z,
    backward=backward_gemm_permute,
)


def gemm_permute(a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions, shape: Sizes, perm: Perm) -> Tensor:
    if should_keep_z(a, b, bias, options):
        return _gemm_permute_with_z(a, b, bias, options, shape, perm)[0]
    return _gemm_permute(a, b, bias, options, shape, perm)
