"""The one kernel behind every method. A program reduces some rows over its part of the steps along K.

The methods differ in the tile, in the number of parts, and in where a program's results go. The second call is this
kernel again, on the workspace.

A program's rows stay the same, and each element of a tile has a fixed distance from the tile's corner. So the loop
divides only to find a corner, and never for an element. In every tuple of sizes or strides the first dimension counts
fastest. ROWS is a `problem.RowTile`, and K_TILE a `problem.KTile`.
"""

# Kernels have no lists, so these grow tuples, which mypy takes for a change of type.
# mypy: disable-error-code="assignment, var-annotated"

import triton
import triton.language as tl
from triton.language.extra.cuda import gdc_launch_dependents, gdc_wait

from .extrema import count_if_equal, first_extreme, is_tie, keep_better, keep_better_or_earlier


@triton.jit(do_not_specialize=["length"])
def reduce_kernel(
    x_ptr: tl.tensor,
    carried_ptr: tl.tensor,  # in a second call, the first call's indices, laid out like x; otherwise None
    out_ptr: tl.tensor,
    index_ptr: tl.tensor,  # None without indices
    total_ptr: tl.tensor,  # for a backward pass, the result before it is scaled and rounded; otherwise None
    # For each kept dimension:
    m_sizes: tl.tuple,
    m_strides: tl.tuple,
    out_strides: tl.tuple,
    index_strides: tl.tuple,
    # For each reduced dimension:
    k_sizes: tl.tuple,
    k_strides: tl.tuple,
    flat_strides: tl.tuple,  # what a step adds to the index that is returned
    # How the steps along K are shared among programs:
    parts: tl.tensor,
    steps_per_part: tl.tensor,
    steps: tl.tensor,
    # For finishing a result:
    length: tl.tensor,
    alpha: tl.float64,
    beta: tl.float64,
    # The tile:
    ROWS: tl.constexpr,
    K_TILE: tl.constexpr,
    # The operation:
    COMBINE: tl.constexpr,
    REDUCE_ROWS: tl.constexpr,
    IDENTITY: tl.constexpr,
    ON_INPUT: tl.constexpr,
    ON_RESULT: tl.constexpr,
    SKIP_NAN: tl.constexpr,
    COUNT_TIES: tl.constexpr,  # whether every "index" is, instead, the number of elements that equal the extreme
    PAD_IN_LOAD: tl.constexpr,  # whether x's type holds the identity, and ON_INPUT leaves it unchanged
    SCALE: tl.constexpr,  # whether to multiply by alpha
    STORE: tl.constexpr,  # "partial", "result", "blend" (with beta times the old result) or "atomic"
    EARLY_LAUNCH: tl.constexpr,  # "signal" in a first call, "wait" in the second call that starts early, or None
    RUNNING: tl.constexpr,  # the type of the running results, which for an extreme may be narrower than ACC
    ACC: tl.constexpr,
    OFFSET: tl.constexpr,  # int32 or int64
) -> None:
    # With programmatic dependent launch, the second call works out its addresses while the first still runs.
    if EARLY_LAUNCH == "signal":
        gdc_launch_dependents()

    # 1. Find this program's rows, its part of K, and the offsets of a tile whose corner is at the start of the rows.
    m_sizes, m_strides = _with_alignment_hints(m_sizes, m_strides, ROWS)
    k_sizes, k_strides = _with_alignment_hints(k_sizes, k_strides, K_TILE)
    program = tl.program_id(0).to(OFFSET)
    row_tiles = tl.num_programs(0) // parts
    if STORE == "result" or STORE == "blend":
        part = tl.full((), 0, OFFSET)
    else:
        part = program // row_tiles
    row = (program - part * row_tiles) * ROWS.size + tl.arange(0, ROWS.size)
    row_mask = _row_mask(row, m_sizes, ROWS)
    row_starts = _row_offsets(row, m_sizes, m_strides)
    if ROWS.contiguous and ROWS.vector == 1 and ROWS.size > 1 and len(m_sizes) > 1:
        # This hint puts neighbouring threads on neighbouring rows. With no alignment, it widens no load.
        row_starts = tl.max_contiguous(row_starts, 2)
    offsets = row_starts[:, None] + _offsets_in_tile(k_strides, K_TILE, OFFSET)[None, :]
    if EARLY_LAUNCH == "wait":
        gdc_wait()

    # 2. Each element of the tile keeps a running result, and the index of the corner at which it found its best.
    # Where NaN is skipped and indices are kept, NaN also stands for "nothing yet".
    HAS_INDICES: tl.constexpr = index_ptr is not None and not COUNT_TIES
    EMPTY: tl.constexpr = float("nan") if SKIP_NAN and HAS_INDICES else IDENTITY
    INDEX: tl.constexpr = tl.int32 if index_ptr is None else index_ptr.dtype.element_ty
    FIRST_KIND: tl.constexpr = K_TILE.step_kinds[0]
    LAST_KIND: tl.constexpr = K_TILE.step_kinds[-1]
    acc = tl.full(offsets.shape, EMPTY, RUNNING)
    acc_index = tl.full(offsets.shape, 0 if carried_ptr is None or COUNT_TIES else INDEX.get_int_max_value(), INDEX)
    for step in range(tl.minimum(steps_per_part, steps - part * steps_per_part)):
        corner = _corner_of_step(part * steps_per_part + step, k_sizes, K_TILE)
        corner_index = _corner_offset(corner, flat_strides) if HAS_INDICES else None
        x_ptrs = x_ptr + offsets + _corner_offset(corner, k_strides)
        carried_ptrs = None if carried_ptr is None else carried_ptr + offsets + _corner_offset(corner, k_strides)
        # Masks cost as much as the rest of a narrow load. So if only the last step crosses the edge, the step is
        # compiled twice, without them and with them, and this loop picks one of the two as the kernel runs.
        step_end = corner[K_TILE.unrolled_dim] + K_TILE.step_shape[K_TILE.unrolled_dim]
        is_inside = step_end <= k_sizes[K_TILE.unrolled_dim]
        for AT_EDGE in tl.static_range(FIRST_KIND, LAST_KIND + 1):
            if FIRST_KIND == LAST_KIND or is_inside != AT_EDGE:
                acc, acc_index = _accumulate_step(
                    acc,
                    acc_index,
                    x_ptrs,
                    carried_ptrs,
                    row_mask,
                    corner,
                    corner_index,
                    k_sizes,
                    k_strides,
                    flat_strides,
                    K_TILE,
                    AT_EDGE,
                    COMBINE,
                    ON_INPUT,
                    IDENTITY,
                    EMPTY,
                    PAD_IN_LOAD,
                    SKIP_NAN,
                    COUNT_TIES,
                )

    # 3. Only now do the threads meet, to reduce each row of running results to one.
    acc = acc.to(ACC)
    column = part if STORE == "partial" else 0
    if HAS_INDICES:
        if carried_ptr is None:
            acc_index += _offsets_in_tile(flat_strides, K_TILE, INDEX)[None, :]  # from the corner to the element
        result, index = first_extreme(acc, acc_index, REDUCE_ROWS, IDENTITY, SKIP_NAN, STORE == "partial")
    else:
        result = REDUCE_ROWS(acc)
    if COUNT_TIES:
        index = tl.sum(count_if_equal(acc_index, acc, result[:, None]), 1)
    if index_ptr is not None:
        tl.store(index_ptr + _row_offsets(row, m_sizes, index_strides) + column, index, mask=row_mask)
    if ON_RESULT is not None:
        result = ON_RESULT(result, length.to(result.dtype))
    out_offsets = _row_offsets(row, m_sizes, out_strides)
    if total_ptr is not None:
        tl.store(total_ptr + out_offsets, result.to(total_ptr.dtype.element_ty), mask=row_mask)
    _scale_and_store(result, out_ptr + out_offsets + column, row_mask, alpha, beta, SCALE, STORE)


@triton.jit
def _accumulate_step(
    acc: tl.tensor,
    acc_index: tl.tensor,
    x_ptrs: tl.tensor,
    carried_ptrs: tl.tensor,
    row_mask: tl.tensor,
    corner: tl.tuple,
    corner_index: tl.tensor,
    k_sizes: tl.tuple,
    k_strides: tl.tuple,
    flat_strides: tl.tuple,
    K_TILE: tl.constexpr,
    AT_EDGE: tl.constexpr,
    COMBINE: tl.constexpr,
    ON_INPUT: tl.constexpr,
    IDENTITY: tl.constexpr,
    EMPTY: tl.constexpr,
    PAD_IN_LOAD: tl.constexpr,
    SKIP_NAN: tl.constexpr,
    COUNT_TIES: tl.constexpr,
) -> tl.tuple:
    """Load the tiles of one step, and combine each with the running results."""
    UNROLL: tl.constexpr = K_TILE.unroll
    OFFSET: tl.constexpr = corner[0].dtype

    # All loads come first, so that they are in flight together.
    loaded = ()
    for tile in tl.static_range(UNROLL):
        ptrs = x_ptrs + _tile_offset(k_strides, K_TILE, tile, OFFSET)
        mask = row_mask[:, None] & _k_mask(corner, k_sizes, K_TILE, tile, AT_EDGE)[None, :]
        loaded += (tl.load(ptrs, mask=mask, other=EMPTY if PAD_IN_LOAD else None),)

    acc_before = acc
    inputs = ()
    for tile in tl.static_range(UNROLL):
        k_mask = _k_mask(corner, k_sizes, K_TILE, tile, AT_EDGE)[None, :]
        values = loaded[tile].to(acc.dtype)
        if ON_INPUT is not None:
            values = ON_INPUT(values).to(acc.dtype)
        if not PAD_IN_LOAD:
            values = tl.where(k_mask, values, tl.full((), EMPTY, acc.dtype))
        inputs += (values,)

        if corner_index is None:  # no indices are kept
            if SKIP_NAN:
                values = tl.where(values == values, values, EMPTY)
            acc = COMBINE(acc, values).to(acc.dtype)
        elif carried_ptrs is None:  # the index is the place in x
            tile_index = (corner_index + _tile_offset(flat_strides, K_TILE, tile, OFFSET)).to(acc_index.dtype)
            better, acc_index = keep_better(acc, acc_index, values, tile_index, IDENTITY, SKIP_NAN)
            if acc.dtype.primitive_bitwidth == 16 and not SKIP_NAN:
                better = COMBINE(acc, values).to(acc.dtype)  # the same values, but two for each instruction
            acc = better
        else:  # the index is the one that the first call found
            carried = tl.load(
                carried_ptrs + _tile_offset(k_strides, K_TILE, tile, OFFSET),
                mask=row_mask[:, None] & k_mask,
                other=acc_index.dtype.get_int_max_value(),
            ).to(acc_index.dtype)
            acc, acc_index = keep_better_or_earlier(acc, acc_index, values, carried, IDENTITY, SKIP_NAN)

    if COUNT_TIES:
        # Counting after the whole step means that the count starts again at most once, and not for each tile.
        acc_index = count_if_equal(acc_index, acc_before, acc)
        for tile in tl.static_range(UNROLL):
            k_mask = _k_mask(corner, k_sizes, K_TILE, tile, AT_EDGE)[None, :]
            if carried_ptrs is None:
                ties = 1
            else:
                ptrs = carried_ptrs + _tile_offset(k_strides, K_TILE, tile, OFFSET)
                ties = tl.load(ptrs, mask=row_mask[:, None] & k_mask)
            acc_index = tl.where(is_tie(inputs[tile], acc, SKIP_NAN) & k_mask, acc_index + ties, acc_index)
    return acc, acc_index


@triton.jit
def _scale_and_store(
    result: tl.tensor,
    out_ptrs: tl.tensor,
    mask: tl.tensor,
    alpha: tl.tensor,
    beta: tl.tensor,
    SCALE: tl.constexpr,
    STORE: tl.constexpr,
) -> None:
    if SCALE:
        result *= alpha.to(result.dtype)
    if STORE == "blend":  # the only read of the old result
        result += beta.to(result.dtype) * tl.load(out_ptrs, mask=mask).to(result.dtype)
    if STORE == "atomic":
        tl.atomic_add(out_ptrs, result, mask=mask, sem="relaxed")
    else:
        tl.store(out_ptrs, result.to(out_ptrs.dtype.element_ty), mask=mask)


# Offsets and masks


@triton.jit
def _with_alignment_hints(sizes: tl.tuple, strides: tl.tuple, TILE: tl.constexpr) -> tl.tuple:
    """The same values, in a form that shows the compiler what they are multiples of. That allows vector loads.

    If n is a multiple of 8, then ``n // 8 * 8`` is n, and the compiler can see that it is a multiple of 8.
    """
    hinted_sizes = ()
    hinted_strides = ()
    for d in tl.static_range(len(sizes)):
        hinted_sizes += (sizes[d] // TILE.size_multiples[d] * TILE.size_multiples[d],)
        if TILE.size_multiples[d] > 1:  # the dimension of the vector loads, whose stride is 1
            hinted_strides += (strides[d],)
        else:
            hinted_strides += (strides[d] // TILE.vector * TILE.vector,)
    return hinted_sizes, hinted_strides


@triton.jit
def _row_offsets(row: tl.tensor, sizes: tl.tuple, strides: tl.tuple) -> tl.tensor:
    """Cut each row's number into digits, and add up digit x stride.

    `indexing.flat_offsets` does this for one tuple that holds both sizes and strides. Here x, the result and the
    indices share one tuple of sizes, so that the compiler divides once for all three.
    """
    offsets = tl.zeros_like(row)
    for d in tl.static_range(len(sizes) - 1):
        offsets += row % sizes[d] * strides[d]
        row = row // sizes[d]
    return offsets + row * strides[len(sizes) - 1]


@triton.jit
def _row_mask(row: tl.tensor, sizes: tl.tuple, ROWS: tl.constexpr) -> tl.tensor:
    m = tl.full((), 1, row.dtype)
    for d in tl.static_range(len(sizes)):
        m *= sizes[d]
    return row < m if ROWS.needs_mask else tl.full(row.shape, True, tl.int1)


@triton.jit
def _corner_of_step(step: tl.tensor, sizes: tl.tuple, K_TILE: tl.constexpr) -> tl.tuple:
    """The coordinates of a step's first element, one for each reduced dimension."""
    corner = ()
    for d in tl.static_range(len(sizes) - 1):
        steps_along_dim = tl.cdiv(sizes[d], K_TILE.step_shape[d])
        corner += (step % steps_along_dim * K_TILE.step_shape[d],)
        step = step // steps_along_dim
    corner += (step * K_TILE.step_shape[len(sizes) - 1],)
    return corner


@triton.jit
def _corner_offset(corner: tl.tuple, strides: tl.tuple) -> tl.tensor:
    offset = corner[0] * strides[0]
    for d in tl.static_range(1, len(corner)):
        offset += corner[d] * strides[d]
    return offset


@triton.jit
def _tile_offset(strides: tl.tuple, K_TILE: tl.constexpr, NUMBER: tl.constexpr, OFFSET: tl.constexpr) -> tl.tensor:
    """From a step's first tile to the one with this NUMBER. With a stride of 1 it becomes part of the load."""
    return tl.full((), NUMBER * K_TILE.shape[K_TILE.unrolled_dim], OFFSET) * strides[K_TILE.unrolled_dim]


@triton.jit
def _offsets_in_tile(strides: tl.tuple, K_TILE: tl.constexpr, OFFSET: tl.constexpr) -> tl.tensor:
    """Each element's distance from the tile's corner."""
    offsets = tl.full((K_TILE.size,), 0, OFFSET)
    for d in tl.static_range(len(strides)):
        if K_TILE.shape[d] > 1:
            coordinate = tl.arange(0, K_TILE.size) // K_TILE.element_strides[d] % K_TILE.shape[d]
            offsets += coordinate.to(OFFSET) * strides[d]
    return offsets


@triton.jit
def _k_mask(
    corner: tl.tuple, sizes: tl.tuple, K_TILE: tl.constexpr, NUMBER: tl.constexpr, AT_EDGE: tl.constexpr
) -> tl.tensor:
    """Which elements of the step's tile with this NUMBER lie inside x. The unrolled dimension counts only AT_EDGE."""
    mask = tl.full((K_TILE.size,), True, tl.int1)
    for d in tl.static_range(len(sizes)):
        if K_TILE.needs_mask[d] and (AT_EDGE or d != K_TILE.unrolled_dim):
            remaining = sizes[d] - corner[d] - (NUMBER * K_TILE.shape[d] if d == K_TILE.unrolled_dim else 0)
            coordinate = tl.arange(0, K_TILE.size) // K_TILE.element_strides[d] % K_TILE.shape[d]
            mask &= coordinate < remaining
    return mask
