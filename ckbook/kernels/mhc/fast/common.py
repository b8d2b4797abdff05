"""What all mHC kernels share: finding a block of tokens x columns, and GEMMs that keep fp32's precision."""

import triton
import triton.language as tl

from ...indexing import flat_offsets


@triton.jit
def token_block(block: tl.tensor, BLOCK_T: tl.constexpr) -> tl.tensor:
    """The tokens of a block. They are 64-bit, so every offset that is made from them is 64-bit too."""
    return block.to(tl.int64) * BLOCK_T + tl.arange(0, BLOCK_T)


@triton.jit
def in_bounds(offs_t: tl.tensor, T: tl.tensor, offs_c: tl.tensor, C: tl.constexpr) -> tl.tensor:
    """The mask of a block [tokens, columns]."""
    return (offs_t[:, None] < T) & (offs_c[None, :] < C)


@triton.jit
def stream_pointers(
    ptr: tl.tensor,
    strides: tl.tuple,
    offs_t: tl.tensor,
    stream: tl.tensor,
    offs_c: tl.tensor,
    N: tl.constexpr,
    C: tl.constexpr,
) -> tl.tensor:
    """Pointers to the block [tokens, columns] of one stream of a tensor [T, N, C].

    ``strides`` comes from `problem.stream_strides`. For a contiguous tensor it is None: the strides are then constants,
    from which the compiler can tell that the rows are aligned.
    """
    if strides is None:
        row_starts = (offs_t * N + stream) * C
        offsets = row_starts[:, None] + offs_c[None, :]
    else:
        column_stride = strides[0]
        stream_stride = strides[1]
        token_starts = flat_offsets(offs_t, strides, FIRST=2)
        row_starts = token_starts + tl.cast(stream, tl.int64) * stream_stride
        offsets = row_starts[:, None] + offs_c.to(tl.int64)[None, :] * column_stride
    return ptr + offsets


@triton.jit
def load_streams(
    ptr: tl.tensor,
    strides: tl.tuple,
    offs_t: tl.tensor,
    offs_c: tl.tensor,
    mask: tl.tensor,
    N: tl.constexpr,
    C: tl.constexpr,
    EVICTION: tl.constexpr = None,
) -> tl.tuple:
    """From a tensor [T, N, C], the same block [tokens, columns] of each stream."""
    blocks: tl.tuple = ()
    for stream in tl.static_range(N):
        pointers = stream_pointers(ptr, strides, offs_t, stream, offs_c, N, C)
        blocks += (tl.load(pointers, mask=mask, other=0, eviction_policy=EVICTION),)
    return blocks


@triton.jit
def load_rows(
    ptr: tl.tensor,
    strides: tl.tuple,
    offs_t: tl.tensor,
    offs_c: tl.tensor,
    mask: tl.tensor,
    C: tl.constexpr,
    EVICTION: tl.constexpr = None,
) -> tl.tensor:
    """A block [tokens, columns] of a tensor [T, C], which is addressed as a single stream."""
    pointers = stream_pointers(ptr, strides, offs_t, 0, offs_c, 1, C)
    return tl.load(pointers, mask=mask, other=0, eviction_policy=EVICTION)


@triton.jit
def load_gates(ptr: tl.tensor, offs_t: tl.tensor, T: tl.tensor, COUNT: tl.constexpr) -> tl.tuple:
    """From a table [T, COUNT], each column as an fp32 block [tokens, 1], which can scale a block of a stream."""
    gates: tl.tuple = ()
    for i in tl.static_range(COUNT):
        gate = tl.load(ptr + offs_t * COUNT + i, mask=offs_t < T, other=0)
        gates += (gate.to(tl.float32)[:, None],)
    return gates


@triton.jit
def weighted_sum(gates: tl.tuple, blocks: tl.tuple, FIRST: tl.constexpr = 0, STEP: tl.constexpr = 1) -> tl.tensor:
    """The sum over i of gates[FIRST + i STEP] blocks[i], in fp32. FIRST and STEP pick a row or a column of res.

    The multiply-adds are spelled out, so that every kernel rounds them alike. A compiler may fuse a b + c d either way.
    """
    total = gates[FIRST] * blocks[0].to(tl.float32)
    for i in tl.static_range(1, len(blocks)):
        total = tl.fma(gates[FIRST + i * STEP], blocks[i].to(tl.float32), total)
    return total


@triton.jit
def take_column(block: tl.tensor, COLUMN: tl.constexpr) -> tl.tensor:
    """``block[:, COLUMN]``. Triton cannot index a block, so this zeroes the other columns and adds up each row."""
    columns = tl.arange(0, block.shape[1])[None, :]
    return tl.sum(tl.where(columns == COLUMN, block, 0.0), 1)


@triton.jit
def split_bf16(x: tl.tensor) -> tl.tuple:
    """A high and a low bf16 number, whose sum has 16 significant bits of x. One bf16 number has only 8."""
    high = x.to(tl.float32).to(tl.bfloat16)
    remainder = x.to(tl.float32) - high.to(tl.float32)
    return high, remainder.to(tl.bfloat16)


@triton.jit
def precise_dot(a: tl.tensor, b: tl.tensor, acc: tl.tensor, STREAMS_TYPE: tl.constexpr) -> tl.tensor:
    """``acc + a @ b``, with the precision that streams of this type need.

    fp32 streams get a true fp32 GEMM. For 16-bit streams it uses the bf16 matrix cores, and an operand that is not
    bf16 is split in two. Where both are split, the product of the two low halves is too small to matter.
    """
    if STREAMS_TYPE == tl.float32:
        acc = tl.dot(a.to(tl.float32), b.to(tl.float32), acc, input_precision="ieee")
    elif a.dtype == tl.bfloat16 and b.dtype == tl.bfloat16:
        acc = tl.dot(a, b, acc)
    elif a.dtype == tl.bfloat16:
        b_high, b_low = split_bf16(b)
        acc = tl.dot(a, b_low, acc)
        acc = tl.dot(a, b_high, acc)
    elif b.dtype == tl.bfloat16:
        a_high, a_low = split_bf16(a)
        acc = tl.dot(a_low, b, acc)
        acc = tl.dot(a_high, b, acc)
    else:
        a_high, a_low = split_bf16(a)
        b_high, b_low = split_bf16(b)
        acc = tl.dot(a_low, b_high, acc)
        acc = tl.dot(a_high, b_low, acc)
        acc = tl.dot(a_high, b_high, acc)
    return acc
