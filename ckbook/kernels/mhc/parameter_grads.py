"""The last step of the parameters' gradients: adding up the programs' shares, in a fixed order."""

import triton
import triton.language as tl

from .projection import load_weight


@triton.jit(do_not_specialize=["splits", "blocks"])
def parameter_grads_kernel(
    dw_parts_ptr: tl.tensor, sums_ptr: tl.tensor, weight_ptr: tl.tensor, norm_ptr: tl.tensor,
    dweight_ptr: tl.tensor, dnorm_ptr: tl.tensor, dscale_ptr: tl.tensor, dbias_ptr: tl.tensor,
    strides: tl.tuple, splits: tl.tensor, blocks: tl.tensor,
    N: tl.constexpr, K: tl.constexpr, M: tl.constexpr, MP: tl.constexpr, BLOCK_K: tl.constexpr,
) -> None:  # fmt: skip
    """Program 0 does the scales and the bias, and the others W."""
    logit = tl.arange(0, MP)
    if tl.program_id(0) == 0:
        _scale_and_bias(sums_ptr, dscale_ptr, dbias_ptr, blocks, N, M, MP)
    elif dw_parts_ptr is not None:
        k = (tl.program_id(0) - 1) * BLOCK_K + tl.arange(0, BLOCK_K)
        offsets, mask = logit[:, None].to(tl.int64) * K + k[None, :], (logit[:, None] < M) & (k[None, :] < K)
        dw = tl.zeros((MP, BLOCK_K), tl.float32)
        for split in tl.range(splits, loop_unroll_factor=4):
            dw += tl.load(dw_parts_ptr + tl.cast(split, tl.int64) * (M * K) + offsets, mask=mask, other=0)
        if norm_ptr is not None:
            dnorm = tl.sum(dw * load_weight(weight_ptr, None, strides, 0, k, K, M, MP), 0)
            tl.store(dnorm_ptr + k, dnorm.to(dnorm_ptr.dtype.element_ty), mask=k < K)
            dw *= tl.load(norm_ptr + k, mask=k < K, other=0).to(tl.float32)[None, :]
        tl.store(dweight_ptr + offsets, dw.to(dweight_ptr.dtype.element_ty), mask=mask)


@triton.jit
def _scale_and_bias(
    sums_ptr: tl.tensor, dscale_ptr: tl.tensor, dbias_ptr: tl.tensor, blocks: tl.tensor,
    N: tl.constexpr, M: tl.constexpr, MP: tl.constexpr,
) -> None:  # fmt: skip
    ROWS: tl.constexpr = 2048 // MP
    logit = tl.arange(0, MP)
    dbias, dscale = tl.zeros((ROWS, MP), tl.float32), tl.zeros((ROWS, MP), tl.float32)
    for first in tl.range(0, blocks, ROWS, num_stages=3):
        rows = first + tl.arange(0, ROWS).to(tl.int64)[:, None]
        dbias += tl.load(sums_ptr + rows * (2 * MP) + logit[None, :], mask=rows < blocks, other=0)
        dscale += tl.load(sums_ptr + rows * (2 * MP) + MP + logit[None, :], mask=rows < blocks, other=0)
    tl.store(dbias_ptr + logit, tl.sum(dbias, 0).to(dbias_ptr.dtype.element_ty), mask=logit < M)
    if dscale_ptr is not None:
        by_logit = tl.sum(dscale, 0)
        for group in tl.static_range(3 if M > N else 1):
            total = tl.sum(tl.where((tl.minimum(logit // N, 2) == group) & (logit < M), by_logit, 0.0))
            tl.store(dscale_ptr + group, total.to(dscale_ptr.dtype.element_ty))
