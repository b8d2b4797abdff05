"""The projection W v and the sum of the squares of v, from one read of the streams.

This is a GEMM with a long K and few outputs, so it is split along K. A token's N x C numbers are cut into steps, each
of BLOCK_K columns of one stream, and the steps are shared among PARTS programs. Each program leaves its sums in
``partials`` [T, PARTS, M_PAD], with the squares in column M. Whichever kernel needs z calls `finish_projection`, which
adds the parts in a fixed order.
"""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents

from .common import in_bounds, precise_dot, split_bf16, stream_pointers, take_column, token_block


@triton.jit
def prepare_weight_kernel(
    weight_ptr: tl.tensor,  # [M, N x C]
    norm_weight_ptr: tl.tensor,  # [N x C], or None
    prepared_ptr: tl.tensor,  # out: [steps, M, BLOCK_K] in fp32, or [steps, M, 2, BLOCK_K] in bf16
    counters_ptr: tl.tensor,  # out: [counters], or None
    weight_strides: tl.tuple,
    counters: tl.tensor,
    C: tl.constexpr,
    M: tl.constexpr,
    M_PAD: tl.constexpr,
    BLOCK_K: tl.constexpr,
) -> None:
    """Copy W so that each step's block of it is contiguous. In bf16, each row becomes a high row and a low row.

    It also clears the counters of `one_pass_kernel`, which saves a launch.
    """
    step = tl.program_id(0)
    stream, offs_c = _step_columns(step, C, BLOCK_K)
    w = load_weight(weight_ptr, norm_weight_ptr, weight_strides, stream, offs_c, C, M, M_PAD)

    offs_m = tl.arange(0, M_PAD)[:, None]
    offs_k = tl.arange(0, BLOCK_K)[None, :]
    rows = step.to(tl.int64) * M + offs_m
    if prepared_ptr.dtype.element_ty == tl.bfloat16:
        high, low = split_bf16(w)
        tl.store(prepared_ptr + 2 * rows * BLOCK_K + offs_k, high, mask=offs_m < M)
        tl.store(prepared_ptr + (2 * rows + 1) * BLOCK_K + offs_k, low, mask=offs_m < M)
    else:
        tl.store(prepared_ptr + rows * BLOCK_K + offs_k, w, mask=offs_m < M)

    if counters_ptr is not None:
        for first in range(step * BLOCK_K, counters, tl.num_programs(0) * BLOCK_K):
            tl.store(counters_ptr + first + offs_k, 0, mask=first + offs_k < counters)


@triton.jit(do_not_specialize=["T"])
def partial_projection_kernel(
    x_ptr: tl.tensor,  # [T, N, C]
    prepared_ptr: tl.tensor,  # from `prepare_weight_kernel`
    partials_ptr: tl.tensor,  # out: [T, PARTS, M_PAD]
    x_strides: tl.tuple,
    T: tl.tensor,
    N: tl.constexpr,
    C: tl.constexpr,
    M: tl.constexpr,
    M_PAD: tl.constexpr,
    PARTS: tl.constexpr,
    BLOCK_T: tl.constexpr,
    BLOCK_K: tl.constexpr,
) -> None:
    """The first of two passes. A program takes one part of one block of tokens."""
    offs_t = token_block(tl.program_id(0) // PARTS, BLOCK_T)
    part = tl.program_id(0) % PARTS
    sums, squares = project_part(x_ptr, x_strides, prepared_ptr, offs_t, T, part, N, C, M, M_PAD, PARTS, BLOCK_K)
    store_partials(partials_ptr, sums, squares, offs_t, T, part, M, PARTS)


@triton.jit(do_not_specialize=["T"])
def few_tokens_projection_kernel(
    x_ptr: tl.tensor,  # [T, N, C]
    weight_ptr: tl.tensor,  # [M, N x C]
    norm_weight_ptr: tl.tensor,  # [N x C], or None
    partials_ptr: tl.tensor,  # out: [T, PARTS, M_PAD]
    x_strides: tl.tuple,
    weight_strides: tl.tuple,
    T: tl.tensor,
    N: tl.constexpr,
    C: tl.constexpr,
    M: tl.constexpr,
    M_PAD: tl.constexpr,
    PARTS: tl.constexpr,
    BLOCK_T: tl.constexpr,
    BLOCK_K: tl.constexpr,
    DEPENDENT_LAUNCH: tl.constexpr,
) -> None:
    """The first pass for few tokens, where a launch to prepare W would cost more than splitting it here."""
    if DEPENDENT_LAUNCH:  # the mix may start now; it waits for this kernel to end
        gdc_launch_dependents()
    STEPS: tl.constexpr = N * ((C + BLOCK_K - 1) // BLOCK_K)
    offs_t = token_block(tl.program_id(0) // PARTS, BLOCK_T)
    part = tl.program_id(0) % PARTS

    sums = tl.zeros((BLOCK_T, M_PAD), tl.float32)
    squares = tl.zeros((BLOCK_T,), tl.float32)
    # This loop must not be pipelined, because v feeds both a dot and elementwise code; see `project_part`.
    for step in tl.range(part * STEPS // PARTS, (part + 1) * STEPS // PARTS, num_stages=1):
        stream, offs_c = _step_columns(step, C, BLOCK_K)
        mask = in_bounds(offs_t, T, offs_c, C)
        v = tl.load(stream_pointers(x_ptr, x_strides, offs_t, stream, offs_c, N, C), mask=mask, other=0)
        w = load_weight(weight_ptr, norm_weight_ptr, weight_strides, stream, offs_c, C, M, M_PAD)
        sums = precise_dot(v, w.T, sums, v.dtype)
        squares += tl.sum(v.to(tl.float32) * v.to(tl.float32), 1)
    store_partials(partials_ptr, sums, squares, offs_t, T, part, M, PARTS)


@triton.jit
def project_part(
    x_ptr: tl.tensor,
    x_strides: tl.tuple,
    prepared_ptr: tl.tensor,
    offs_t: tl.tensor,
    T: tl.tensor,
    part: tl.tensor,
    N: tl.constexpr,
    C: tl.constexpr,
    M: tl.constexpr,
    M_PAD: tl.constexpr,
    PARTS: tl.constexpr,
    BLOCK_K: tl.constexpr,
    BY_COLUMN: tl.constexpr = False,
) -> tl.tuple:
    """One part of W v, as [tokens, M_PAD], and of the sum of squares, as [tokens].

    A part is a run of consecutive steps. With BY_COLUMN it is the same blocks of columns in every stream, which is what
    the update writes, although that shares the work out less evenly.
    """
    STREAMS_TYPE: tl.constexpr = x_ptr.dtype.element_ty
    HALVES: tl.constexpr = 1 if STREAMS_TYPE == tl.float32 else 2  # the prepared rows for each row of W
    STEPS_PER_STREAM: tl.constexpr = (C + BLOCK_K - 1) // BLOCK_K
    BLOCK_T: tl.constexpr = offs_t.shape[0]
    w_rows = tl.arange(0, HALVES * M_PAD)[None, :]
    w_ptrs = prepared_ptr + w_rows * BLOCK_K + tl.arange(0, BLOCK_K)[:, None]

    acc = tl.zeros((BLOCK_T, HALVES * M_PAD), tl.float32)
    squares = tl.zeros((BLOCK_T,), tl.float32)
    gram = tl.zeros((BLOCK_T, BLOCK_T), tl.float32)
    if BY_COLUMN:
        first, count = share_of(part, STEPS_PER_STREAM, PARTS)
        steps = N * count
    else:
        first, steps = share_of(part, N * STEPS_PER_STREAM, PARTS)

    for i in range(steps):
        if BY_COLUMN:
            step = (i // count) * STEPS_PER_STREAM + first + i % count
        else:
            step = first + i
        stream, offs_c = _step_columns(step, C, BLOCK_K)
        mask = in_bounds(offs_t, T, offs_c, C)
        v = tl.load(stream_pointers(x_ptr, x_strides, offs_t, stream, offs_c, N, C), mask=mask, other=0)
        w = tl.load(w_ptrs + step * (HALVES * M * BLOCK_K), mask=w_rows < HALVES * M, other=0)
        if STREAMS_TYPE == tl.bfloat16:
            # v * v would race. When a loaded block feeds both a dot and elementwise code, Triton's pipeline on Hopper
            # overwrites it in shared memory too early. So the squares come from a dot too: the diagonal of v v^T.
            gram = tl.dot(v, v.T, gram)
        else:
            squares += tl.sum(v.to(tl.float32) * v.to(tl.float32), 1)
        # The last dot decides how Triton shares both out among the waves, so the larger one comes last.
        acc = precise_dot(v, w, acc, STREAMS_TYPE)

    if STREAMS_TYPE == tl.bfloat16:
        on_diagonal = offs_t[:, None] == offs_t[None, :]
        squares = tl.sum(tl.where(on_diagonal, gram, 0.0), 1)
    sums = tl.sum(acc.reshape(BLOCK_T, M_PAD, HALVES), 2)  # add each high half to its low half
    return sums, squares


@triton.jit
def store_partials(
    partials_ptr: tl.tensor,
    sums: tl.tensor,
    squares: tl.tensor,
    offs_t: tl.tensor,
    T: tl.tensor,
    part: tl.tensor,
    M: tl.constexpr,
    PARTS: tl.constexpr,
) -> None:
    """Store one part's sums, with its squares in the spare column M."""
    M_PAD: tl.constexpr = sums.shape[1]
    offs_m = tl.arange(0, M_PAD)[None, :]
    partial = tl.where(offs_m == M, squares[:, None], sums)
    rows = offs_t[:, None] * PARTS + part
    tl.store(partials_ptr + rows * M_PAD + offs_m, partial, mask=offs_t[:, None] < T)


@triton.jit
def finish_projection(
    partials_ptr: tl.tensor,
    offs_t: tl.tensor,
    T: tl.tensor,
    norm_eps: tl.tensor,
    K: tl.constexpr,
    M: tl.constexpr,
    M_PAD: tl.constexpr,
    PARTS: tl.constexpr,
) -> tl.tensor:
    """Add up the parts and divide by the RMS. The result is the tokens' stats: z, with 1 / RMS in column M.

    If ``norm_eps`` is None there is no norm, and column M holds 1.
    """
    offs_m = tl.arange(0, M_PAD)
    rows = offs_t[:, None, None] * PARTS + tl.arange(0, PARTS)[None, :, None]
    offsets = rows * M_PAD + offs_m[None, None, :]  # [tokens, PARTS, M_PAD]
    # ".cg" reads from L2 and skips L1. In one pass, programs on other compute units have only just written these.
    partials = tl.load(partials_ptr + offsets, mask=offs_t[:, None, None] < T, other=0, cache_modifier=".cg")
    sums = tl.sum(partials, 1)

    stats = tl.where(offs_m[None, :] == M, 1.0, sums)
    if norm_eps is not None:
        mean_square = take_column(sums, M) / K
        stats *= tl.rsqrt(mean_square + norm_eps)[:, None]
    return stats


@triton.jit
def load_weight(
    weight_ptr: tl.tensor,
    norm_weight_ptr: tl.tensor,
    weight_strides: tl.tuple,
    stream: tl.tensor,
    offs_c: tl.tensor,
    C: tl.constexpr,
    M: tl.constexpr,
    M_PAD: tl.constexpr,
) -> tl.tensor:
    """The block [M_PAD, columns] of W that multiplies these columns of one stream, in fp32, times the norm's weight."""
    stride_m, stride_k = weight_strides
    offs_m = tl.arange(0, M_PAD).to(tl.int64)
    offs_k = tl.cast(stream, tl.int64) * C + offs_c
    mask = in_bounds(offs_m, M, offs_c, C)
    w_ptrs = weight_ptr + offs_m[:, None] * stride_m + offs_k[None, :] * stride_k
    w = tl.load(w_ptrs, mask=mask, other=0).to(tl.float32)
    if norm_weight_ptr is not None:
        w *= tl.load(norm_weight_ptr + offs_k, mask=offs_c < C, other=0).to(tl.float32)[None, :]
    return w


@triton.jit
def share_of(part: tl.tensor, ITEMS: tl.constexpr, PARTS: tl.constexpr) -> tl.tuple:
    """When ITEMS are shared evenly among PARTS: this part's first item, and how many it has."""
    first = part * ITEMS // PARTS
    if ITEMS % PARTS == 0:
        count = ITEMS // PARTS  # a constant, so the compiler knows the length of the loop
    else:
        count = (part + 1) * ITEMS // PARTS - first
    return first, count


@triton.jit
def _step_columns(step: tl.tensor, C: tl.constexpr, BLOCK_K: tl.constexpr) -> tl.tuple:
    """The stream that a step reads, and its columns there."""
    STEPS_PER_STREAM: tl.constexpr = (C + BLOCK_K - 1) // BLOCK_K
    stream = step // STEPS_PER_STREAM
    offs_c = (step % STEPS_PER_STREAM) * BLOCK_K + tl.arange(0, BLOCK_K)
    return stream, offs_c
