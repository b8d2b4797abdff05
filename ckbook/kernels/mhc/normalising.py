"""Sinkhorn-Knopp and its gradient, on blocks [tokens, NP, NP] of which the first N x N count."""

import triton
import triton.language as tl

from .blocks import token_block


@triton.jit
def square(t: tl.tensor, T: tl.tensor, N: tl.constexpr, NP: tl.constexpr) -> tl.tuple:
    """The flat index i N + j of each entry, and which entries exist."""
    i, j = tl.arange(0, NP)[None, :, None], tl.arange(0, NP)[None, None, :]
    return i * N + j, (t[:, None, None] < T) & (i < N) & (j < N)


@triton.jit
def _softmax(logits: tl.tensor, valid: tl.tensor) -> tl.tensor:
    top = tl.max(tl.where(valid, logits, -float("inf")), 2, keep_dims=True)
    e = tl.where(valid, tl.exp(logits - top), 0.0)
    return tl.where(valid, e / tl.sum(e, 2, keep_dims=True), 0.0)


@triton.jit
def _divisor(matrix: tl.tensor, eps: tl.tensor, N: tl.constexpr, AXIS: tl.constexpr) -> tl.tensor:
    """The sums of the columns (AXIS 1) or of the rows (2), and 1 for those that are padding."""
    return tl.sum(matrix, AXIS) + tl.where(tl.arange(0, matrix.shape[1]) < N, eps, 1.0)[None, :]


@triton.jit
def normalise(logits: tl.tensor, valid: tl.tensor, iters: tl.tensor, eps: tl.tensor, N: tl.constexpr) -> tl.tensor:
    matrix = tl.where(valid, _softmax(logits, valid) + eps, 0.0)
    matrix *= (1 / _divisor(matrix, eps, N, 1))[:, None, :]
    for _ in range(iters - 1):
        matrix *= (1 / _divisor(matrix, eps, N, 2))[:, :, None]
        matrix *= (1 / _divisor(matrix, eps, N, 1))[:, None, :]
    return matrix


@triton.jit
def normalise_grad(
    logits: tl.tensor, grad: tl.tensor, valid: tl.tensor, divisors_ptr: tl.tensor,
    iters: tl.tensor, eps: tl.tensor, N: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """The unrolled gradient. The steps are run again, and their divisors are enough to undo them one by one.

    ``divisors_ptr`` is scratch space of [programs, 2 iters, tokens, NP].
    """
    BLOCK_T: tl.constexpr = logits.shape[0]
    NP: tl.constexpr = logits.shape[1]
    SIZE: tl.constexpr = BLOCK_T * NP
    slots = divisors_ptr + tl.program_id(0).to(tl.int64) * iters * (2 * SIZE)
    slots += tl.arange(0, BLOCK_T)[:, None] * NP + tl.arange(0, NP)[None, :]

    start = _softmax(logits, valid)
    matrix = tl.where(valid, start + eps, 0.0)
    for step in range(iters):
        rows = tl.where(step > 0, _divisor(matrix, eps, N, 2), 1.0)
        matrix *= (1 / rows)[:, :, None]
        columns = _divisor(matrix, eps, N, 1)
        matrix *= (1 / columns)[:, None, :]
        tl.store(slots + 2 * step * SIZE, rows)
        tl.store(slots + (2 * step + 1) * SIZE, columns)
    tl.debug_barrier()  # another thread may read them back

    for undone in tl.range(iters, num_stages=3):
        step = iters - 1 - undone
        rows, columns = tl.load(slots + 2 * step * SIZE), tl.load(slots + (2 * step + 1) * SIZE)
        grad = (grad - tl.sum(grad * matrix, 1, keep_dims=True)) * (1 / columns)[:, None, :]
        matrix *= columns[:, None, :]
        grad = (grad - tl.where(step > 0, tl.sum(grad * matrix, 2, keep_dims=True), 0.0)) * (1 / rows)[:, :, None]
        matrix *= rows[:, :, None]
    return start * (grad - tl.sum(grad * start, 2, keep_dims=True))


@triton.jit(do_not_specialize=["T", "iters"])
def sinkhorn_kernel(
    logits_ptr: tl.tensor, grad_ptr: tl.tensor, divisors_ptr: tl.tensor, out_ptr: tl.tensor,
    T: tl.tensor, iters: tl.tensor, eps: tl.tensor, N: tl.constexpr, NP: tl.constexpr, BLOCK_T: tl.constexpr,
) -> None:  # fmt: skip
    """The matrices or, given their gradient, the gradient of the logits."""
    t = token_block(tl.program_id(0), BLOCK_T)
    entry, valid = square(t, T, N, NP)
    offsets = t[:, None, None] * (N * N) + entry
    logits = tl.load(logits_ptr + offsets, mask=valid, other=0).to(tl.float32)
    if grad_ptr is None:
        result = normalise(logits, valid, iters, eps, N)
    else:
        grad = tl.load(grad_ptr + offsets, mask=valid, other=0).to(tl.float32)
        result = normalise_grad(logits, grad, valid, divisors_ptr, iters, eps, N)
    tl.store(out_ptr + offsets, result.to(out_ptr.dtype.element_ty), mask=valid)
