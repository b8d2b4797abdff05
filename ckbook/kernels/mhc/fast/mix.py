"""The mix, before the sublayer: u = the sum over i of pre[i] x[i]."""

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_wait

from .common import in_bounds, load_streams, stream_pointers, token_block, weighted_sum
from .gates import pre_gates, store_post_and_res
from .projection import finish_projection


@triton.jit(do_not_specialize=["T", "iters"])
def tiled_mix_kernel(
    x_ptr: tl.tensor,  # [T, N, C]
    partials_ptr: tl.tensor,  # [T, PARTS, M_PAD]
    scale_ptr: tl.tensor,  # [3]
    bias_ptr: tl.tensor,  # [M]
    u_ptr: tl.tensor,  # out: [T, C]
    stats_ptr: tl.tensor,  # out: [T, M_PAD]
    post_ptr: tl.tensor,  # out: [T, N], or None
    res_ptr: tl.tensor,  # out: [T, N, N], or None
    x_strides: tl.tuple,
    T: tl.tensor,
    iters: tl.tensor,
    eps: tl.tensor,
    norm_eps: tl.tensor,
    post_mult: tl.tensor,
    N: tl.constexpr,
    N_PAD: tl.constexpr,
    C: tl.constexpr,
    M: tl.constexpr,
    M_PAD: tl.constexpr,
    PARTS: tl.constexpr,
    BLOCK_T: tl.constexpr,
    BLOCK_C: tl.constexpr,
    DEPENDENT_LAUNCH: tl.constexpr,
) -> None:
    """The second of two passes. A program finishes its tokens' projection, and mixes one block of their columns.

    Given ``post_ptr``, each block of tokens has one more program, which makes the other gates. That saves a launch.
    """
    COLUMN_BLOCKS: tl.constexpr = (C + BLOCK_C - 1) // BLOCK_C
    ROLES: tl.constexpr = COLUMN_BLOCKS if post_ptr is None else COLUMN_BLOCKS + 1
    # Start with the last tokens, which the first pass has left in the cache.
    program = tl.num_programs(0) - 1 - tl.program_id(0)
    offs_t = token_block(program // ROLES, BLOCK_T)
    role = program % ROLES
    offs_c = role * BLOCK_C + tl.arange(0, BLOCK_C)
    mask = in_bounds(offs_t, T, offs_c, C)

    x = load_streams(x_ptr, x_strides, offs_t, offs_c, mask, N, C)
    if DEPENDENT_LAUNCH:  # this kernel started before the first pass had ended
        gdc_wait()
    stats = finish_projection(partials_ptr, offs_t, T, norm_eps, N * C, M, M_PAD, PARTS)
    store_stats(stats_ptr, stats, offs_t, T)

    if role < COLUMN_BLOCKS:
        pre = pre_gates(stats_ptr, scale_ptr, bias_ptr, offs_t, T, eps, N, M, M_PAD)
        store_mix(u_ptr, pre, x, offs_t, offs_c, mask, C)
    elif post_ptr is not None:
        store_post_and_res(
            stats_ptr, scale_ptr, bias_ptr, post_ptr, res_ptr, offs_t, T, iters, eps, post_mult, N, N_PAD, M, M_PAD
        )


@triton.jit
def store_stats(stats_ptr: tl.tensor, stats: tl.tensor, offs_t: tl.tensor, T: tl.tensor) -> None:
    """Store the stats, so that this program can read them back. Programs that share a token store the same bits.

    The gates go through memory on purpose. If they came straight from registers, Triton could give the whole mix the
    layout of the sum that made them.
    """
    M_PAD: tl.constexpr = stats.shape[1]
    stats_ptrs = stats_ptr + offs_t[:, None] * M_PAD + tl.arange(0, M_PAD)[None, :]
    tl.store(stats_ptrs, stats, mask=offs_t[:, None] < T)
    tl.debug_barrier()


@triton.jit
def store_mix(
    u_ptr: tl.tensor,
    pre: tl.tuple,
    x: tl.tuple,
    offs_t: tl.tensor,
    offs_c: tl.tensor,
    mask: tl.tensor,
    C: tl.constexpr,
    EVICTION: tl.constexpr = None,
) -> None:
    """Store one block [tokens, columns] of u, given that block of each stream."""
    u = weighted_sum(pre, x).to(u_ptr.dtype.element_ty)
    u_ptrs = stream_pointers(u_ptr, None, offs_t, 0, offs_c, 1, C)
    tl.store(u_ptrs, u, mask=mask, eviction_policy=EVICTION)
