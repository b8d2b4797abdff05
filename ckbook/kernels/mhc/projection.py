"""The projection W v and the sum of squares of v, from one read of the streams.

A token's N x C numbers are cut into steps of BLOCK_K columns of one stream, and the steps into PARTS. Each part leaves
its sums in ``partials`` [T, PARTS, MP], with the squares in column M. They are added in a fixed order.
"""

import triton
import triton.language as tl

from .blocks import column, high_and_low, place, precise_dot, token_block


@triton.jit
def load_weight(
    weight_ptr: tl.tensor, norm_ptr: tl.tensor, strides: tl.tuple, stream: tl.tensor, c: tl.tensor,
    C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """[MP, columns] of one stream's part of W in fp32, times the norm's weight."""
    rows, k = tl.arange(0, MP).to(tl.int64), tl.cast(stream, tl.int64) * C + c
    mask = (rows[:, None] < M) & (c[None, :] < C)
    w = tl.load(weight_ptr + rows[:, None] * strides[0] + k[None, :] * strides[1], mask=mask, other=0).to(tl.float32)
    if norm_ptr is not None:
        w *= tl.load(norm_ptr + k, mask=c < C, other=0).to(tl.float32)[None, :]
    return w


@triton.jit
def _columns(step: tl.tensor, C: tl.constexpr, BLOCK_K: tl.constexpr) -> tl.tuple:
    STEPS: tl.constexpr = (C + BLOCK_K - 1) // BLOCK_K
    return step // STEPS, step % STEPS * BLOCK_K + tl.arange(0, BLOCK_K)


@triton.jit
def prepare_kernel(
    weight_ptr: tl.tensor, norm_ptr: tl.tensor, prepared_ptr: tl.tensor, counters_ptr: tl.tensor,
    strides: tl.tuple, counters: tl.tensor,
    C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr, BLOCK_K: tl.constexpr,
) -> None:  # fmt: skip
    """W as [steps, rows, BLOCK_K]. In bf16, each row of W becomes a high and a low row. It also clears the counters."""
    step = tl.program_id(0)
    stream, c = _columns(step, C, BLOCK_K)
    w = load_weight(weight_ptr, norm_ptr, strides, stream, c, C, M, MP)
    rows, k = tl.arange(0, MP)[:, None], tl.arange(0, BLOCK_K)[None, :]
    row = step.to(tl.int64) * M + rows
    if prepared_ptr.dtype.element_ty == tl.bfloat16:
        high, low = high_and_low(w)
        tl.store(prepared_ptr + 2 * row * BLOCK_K + k, high, mask=rows < M)
        tl.store(prepared_ptr + (2 * row + 1) * BLOCK_K + k, low, mask=rows < M)
    else:
        tl.store(prepared_ptr + row * BLOCK_K + k, w, mask=rows < M)
    if counters_ptr is not None:
        for first in range(step * BLOCK_K, counters, tl.num_programs(0) * BLOCK_K):
            tl.store(counters_ptr + first + k, 0, mask=first + k < counters)


@triton.jit
def share_of(part: tl.tensor, ITEMS: tl.constexpr, PARTS: tl.constexpr) -> tl.tuple:
    """A part's first item, and how many it has."""
    first = part * ITEMS // PARTS
    return first, ITEMS // PARTS if ITEMS % PARTS == 0 else (part + 1) * ITEMS // PARTS - first


@triton.jit
def project_part(
    x_ptr: tl.tensor, x_view: tl.tuple, prepared_ptr: tl.tensor, partials_ptr: tl.tensor,
    t: tl.tensor, T: tl.tensor, part: tl.tensor,
    N: tl.constexpr, C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr, PARTS: tl.constexpr, BLOCK_K: tl.constexpr,
    BY_COLUMN: tl.constexpr = False,
) -> None:  # fmt: skip
    """A part is a run of steps or, less evenly, the same blocks of columns in every stream."""
    STREAMS: tl.constexpr = x_ptr.dtype.element_ty
    HALVES: tl.constexpr = 1 if STREAMS == tl.float32 else 2
    ACROSS: tl.constexpr = (C + BLOCK_K - 1) // BLOCK_K
    BLOCK_T: tl.constexpr = t.shape[0]
    rows = tl.arange(0, HALVES * MP)[None, :]
    w_ptrs = prepared_ptr + rows * BLOCK_K + tl.arange(0, BLOCK_K)[:, None]

    acc = tl.zeros((BLOCK_T, HALVES * MP), tl.float32)
    squares, gram = tl.zeros((BLOCK_T,), tl.float32), tl.zeros((BLOCK_T, BLOCK_T), tl.float32)
    first, count = share_of(part, ACROSS if BY_COLUMN else N * ACROSS, PARTS)
    for i in range(N * count if BY_COLUMN else count):
        step = i // count * ACROSS + first + i % count if BY_COLUMN else first + i
        stream, c = _columns(step, C, BLOCK_K)
        v = tl.load(place(x_ptr, x_view, t, stream, c, N, C), mask=(t[:, None] < T) & (c[None, :] < C), other=0)
        w = tl.load(w_ptrs + step * (HALVES * M * BLOCK_K), mask=rows < HALVES * M, other=0)
        if STREAMS == tl.bfloat16:
            # Not v * v. On Hopper, Triton's pipeline overwrites a block that feeds both a dot and other code too early.
            gram = tl.dot(v, v.T, gram)
        else:
            squares += tl.sum(v.to(tl.float32) * v.to(tl.float32), 1)
        # The last dot decides how Triton shares both out among the waves, so the larger one comes last.
        acc = precise_dot(v, w, acc, STREAMS)
    if STREAMS == tl.bfloat16:
        squares = tl.sum(tl.where(t[:, None] == t[None, :], gram, 0.0), 1)
    _store_part(partials_ptr, tl.sum(acc.reshape(BLOCK_T, MP, HALVES), 2), squares, t, T, part, M, PARTS)


@triton.jit
def _store_part(
    partials_ptr: tl.tensor, sums: tl.tensor, squares: tl.tensor, t: tl.tensor, T: tl.tensor, part: tl.tensor,
    M: tl.constexpr, PARTS: tl.constexpr,
) -> None:  # fmt: skip
    MP: tl.constexpr = sums.shape[1]
    logit = tl.arange(0, MP)[None, :]
    sums = tl.where(logit == M, squares[:, None], sums)
    tl.store(partials_ptr + (t[:, None] * PARTS + part) * MP + logit, sums, mask=t[:, None] < T)


@triton.jit(do_not_specialize=["T"])
def project_kernel(
    x_ptr: tl.tensor, prepared_ptr: tl.tensor, partials_ptr: tl.tensor, x_view: tl.tuple, T: tl.tensor,
    N: tl.constexpr, C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr,
    PARTS: tl.constexpr, BLOCK_T: tl.constexpr, BLOCK_K: tl.constexpr,
) -> None:  # fmt: skip
    t, part = token_block(tl.program_id(0) // PARTS, BLOCK_T), tl.program_id(0) % PARTS
    project_part(x_ptr, x_view, prepared_ptr, partials_ptr, t, T, part, N, C, M, MP, PARTS, BLOCK_K)


@triton.jit(do_not_specialize=["T"])
def project_few_kernel(
    x_ptr: tl.tensor, weight_ptr: tl.tensor, norm_ptr: tl.tensor, partials_ptr: tl.tensor,
    x_view: tl.tuple, strides: tl.tuple, T: tl.tensor,
    N: tl.constexpr, C: tl.constexpr, M: tl.constexpr, MP: tl.constexpr,
    PARTS: tl.constexpr, BLOCK_T: tl.constexpr, BLOCK_K: tl.constexpr,
) -> None:  # fmt: skip
    """For few tokens, where a launch to prepare W would cost more than splitting it here. It must not be pipelined."""
    STEPS: tl.constexpr = N * ((C + BLOCK_K - 1) // BLOCK_K)
    t, part = token_block(tl.program_id(0) // PARTS, BLOCK_T), tl.program_id(0) % PARTS
    acc, squares = tl.zeros((BLOCK_T, MP), tl.float32), tl.zeros((BLOCK_T,), tl.float32)
    for step in tl.range(part * STEPS // PARTS, (part + 1) * STEPS // PARTS, num_stages=1):
        stream, c = _columns(step, C, BLOCK_K)
        v = tl.load(place(x_ptr, x_view, t, stream, c, N, C), mask=(t[:, None] < T) & (c[None, :] < C), other=0)
        w = load_weight(weight_ptr, norm_ptr, strides, stream, c, C, M, MP)
        acc = precise_dot(v, w.T, acc, v.dtype)
        squares += tl.sum(v.to(tl.float32) * v.to(tl.float32), 1)
    _store_part(partials_ptr, acc, squares, t, T, part, M, PARTS)


@triton.jit
def add_parts(
    partials_ptr: tl.tensor, t: tl.tensor, T: tl.tensor, norm_eps: tl.tensor,
    K: tl.constexpr, M: tl.constexpr, MP: tl.constexpr, PARTS: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """A token's "stats": z = r W v, with r = 1 / RMS(v) itself in column M. With no ``norm_eps``, r is 1."""
    logit = tl.arange(0, MP)
    offsets = (t[:, None, None] * PARTS + tl.arange(0, PARTS)[None, :, None]) * MP + logit[None, None, :]
    sums = tl.sum(tl.load(partials_ptr + offsets, mask=t[:, None, None] < T, other=0, cache_modifier=".cg"), 1)
    stats = tl.where(logit[None, :] == M, 1.0, sums)
    if norm_eps is not None:
        stats *= tl.rsqrt(column(sums, M) / K + norm_eps)[:, None]
    return stats
