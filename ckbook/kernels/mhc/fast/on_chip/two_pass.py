"""`mhc.pre` in two launches, for a batch that fits in L2 and is over before the on-chip pipeline has filled.

The first launch is the on-chip kernel's projection alone. It leaves each part's sums in memory, so no program waits
for another. The second adds those up, and makes the gates and the mix. It is a dependent launch, which starts sooner.

Such a call takes only 10 to 40 microseconds, many of them latency. The kernels are for four bf16 streams.

A part has 32 words for each token: the sums of the 24 logits, and then copies of the sum of squares. They are stored
as [token, sector, part, 8 words], so that the mix finds the few that it needs in neighbouring cache lines.
"""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

from ....gluon_common import sync_warps, wait_for_the_kernel_before
from ..gates import PRE, RES
from .ring import SECTOR_WORDS
from .sinkhorn import sinkhorn
from .stages import allocate_stages, fetch_tile, find_share, first_token
from .tiles import TILE_TOKENS, finish_product, load_weight, prefetch_weight, start_product, sum_of_squares

N = gl.constexpr(4)
M = gl.constexpr(24)
ROW_WORDS = gl.constexpr(32)
GATE_TOKENS = gl.constexpr(4)
"""The tokens of a program that makes gates: one for each warp."""
_PARTS_AT_ONCE = gl.constexpr(32)

# [token, part, row, column], for a row of sums cut into 8 x 4. A lane has four columns, which Sinkhorn adds up alone.
_SUMS = gl.constexpr(gl.BlockedLayout([1, 1, 1, 4], [1, 4, 8, 1], [4, 1, 1, 1], [3, 2, 1, 0]))
_LOGITS = gl.constexpr(gl.SliceLayout(1, _SUMS))
# [part, logit]. Every warp has a copy, so that the mix needs no barrier.
_PRE_SUMS = gl.constexpr(
    gl.DistributedLinearLayout(
        reg_bases=[[0, 1], [0, 2]],
        lane_bases=[[1, 0], [2, 0], [4, 0], [8, 0], [16, 0]],
        warp_bases=[[0, 0], [0, 0]],
        block_bases=[],
        shape=[32, 4],
    )
)
_COLUMNS = gl.constexpr(gl.BlockedLayout([8], [32], [4], [0]))


@gluon.jit(do_not_specialize=["T"])
def project_parts_kernel(
    x_desc: tma.tensor_descriptor,  # [T, N, C]
    weight_ptr: gl.tensor,  # [M, N x C]
    norm_weight_ptr: gl.tensor,  # [N x C], or None
    sums_ptr: gl.tensor,  # out: [T, 4, PARTS, 8]
    weight_strides: gl.tuple,
    T: gl.tensor,
    C: gl.constexpr,
    PARTS: gl.constexpr,
    STAGES: gl.constexpr,
) -> None:
    """The grid is that of `kernel.on_chip_kernel`."""
    share = find_share(T, TILE_TOKENS, PARTS)
    prefetch_weight(weight_ptr, weight_strides, share, N, C, M)
    stages = allocate_stages(x_desc, STAGES, N)
    # The first tile comes while the weight does. If all the stages were requested now, the weight would queue behind.
    fetch_tile((x_desc,), stages, share, 0, N)
    weight = load_weight(weight_ptr, norm_weight_ptr, weight_strides, share, N, C, M)
    for step in range(1, gl.minimum(share.steps, STAGES)):
        fetch_tile((x_desc,), stages, share, step, N)

    for step in range(share.steps):
        stage = step % STAGES
        mbarrier.wait(stages.fetched.index(stage), step // STAGES & 1)
        product = start_product(weight, stages, stage)
        squares = sum_of_squares(stages, stage, N)  # while the matrix cores work
        sums = finish_product(product)
        _store_words(sums_ptr, sums.permute(1, 0), first_token(share, step), T, share.part, 0, M, PARTS)
        _store_words(sums_ptr, squares, first_token(share, step), T, share.part, M, ROW_WORDS, PARTS)
        if step + STAGES < share.steps:
            sync_warps()  # every warp has read the stage
            fetch_tile((x_desc,), stages, share, step + STAGES, N)


@gluon.jit
def _word_offsets(token: gl.tensor, part: gl.tensor, word: gl.tensor, PARTS: gl.constexpr) -> gl.tensor:
    sector = token * (ROW_WORDS // SECTOR_WORDS) + word // SECTOR_WORDS
    return (sector * PARTS + part) * SECTOR_WORDS + word % SECTOR_WORDS


@gluon.jit
def _store_words(
    sums_ptr: gl.tensor,
    words: gl.tensor,  # [tokens, words]
    first_t: gl.tensor,
    T: gl.tensor,
    part: gl.tensor,
    FIRST: gl.constexpr,
    END: gl.constexpr,
    PARTS: gl.constexpr,
) -> None:
    offs_t = first_t + gl.arange(0, TILE_TOKENS, gl.SliceLayout(1, words.type.layout))[:, None]
    offs_m = FIRST + gl.arange(0, words.shape[1], gl.SliceLayout(0, words.type.layout))[None, :]
    gl.store(sums_ptr + _word_offsets(offs_t, part, offs_m, PARTS), words, mask=(offs_t < T) & (offs_m < END))


@gluon.jit(do_not_specialize=["T", "iters"])
def gates_and_mix_kernel(
    x_ptr: gl.tensor,  # [T, N, C]
    sums_ptr: gl.tensor,  # [T, 4, PARTS, 8]
    scale_ptr: gl.tensor,  # [3]
    bias_ptr: gl.tensor,  # [M]
    u_ptr: gl.tensor,  # out: [T, C]
    post_ptr: gl.tensor,  # out: [T, N]
    res_ptr: gl.tensor,  # out: [T, N, N]
    stats_ptr: gl.tensor,  # out: [T, ROW_WORDS]
    x_strides: gl.tuple,  # from token to token, and from stream to stream
    T: gl.tensor,
    iters: gl.tensor,
    eps: gl.tensor,
    norm_eps: gl.tensor,
    post_mult: gl.tensor,
    C: gl.constexpr,
    PARTS: gl.constexpr,
    BLOCK_C: gl.constexpr,
) -> None:
    """The programs that make post and res come first, since Sinkhorn takes longest. Each other one mixes a block."""
    gate_programs = gl.cdiv(T, GATE_TOKENS)
    program = gl.program_id(0)
    if program < gate_programs:
        outputs = (post_ptr, res_ptr, stats_ptr)
        options = (iters, eps, norm_eps, post_mult)
        _make_post_and_res(sums_ptr, scale_ptr, bias_ptr, outputs, options, program * GATE_TOKENS, T, C, PARTS)
    else:
        COLUMN_BLOCKS: gl.constexpr = (C + BLOCK_C - 1) // BLOCK_C
        block = program - gate_programs
        # The last tokens come first: the projection has only just read them, so they are the likeliest to be in L2.
        token = (T - 1 - block // COLUMN_BLOCKS).to(gl.int64)
        offs_c = block % COLUMN_BLOCKS * BLOCK_C + gl.arange(0, BLOCK_C, _COLUMNS)
        x: gl.tuple = ()
        for stream in gl.static_range(N):
            start = token * x_strides[0] + stream * x_strides[1].to(gl.int64)
            start = start // 8 * 8  # it changes no value, but proves that 16-byte loads are aligned
            # This is the last read of x, so L2 should give up these lines before any that are still to be read.
            x += (gl.load(x_ptr + start + offs_c, mask=offs_c < C, other=0, eviction_policy="evict_first"),)
        pre = _pre_gate(sums_ptr, token, scale_ptr, bias_ptr, eps, norm_eps, C, PARTS)

        streams = gl.arange(0, N, gl.SliceLayout(0, _PRE_SUMS))
        u = gl.zeros([BLOCK_C], gl.float32, _COLUMNS)
        for stream in gl.static_range(N):
            u += gl.sum(gl.where(streams == stream, pre, 0.0), 0) * x[stream].to(gl.float32)
        gl.store(u_ptr + token * C + offs_c, u.to(gl.bfloat16), mask=offs_c < C)


@gluon.jit
def _pre_gate(
    sums_ptr: gl.tensor,
    token: gl.tensor,
    scale_ptr: gl.tensor,
    bias_ptr: gl.tensor,
    eps: gl.tensor,
    norm_eps: gl.tensor,
    C: gl.constexpr,
    PARTS: gl.constexpr,
) -> gl.tensor:
    """One token's pre gate [N]. Each lane loads one part's sums."""
    offs_m = gl.arange(0, N, gl.SliceLayout(0, _PRE_SUMS))
    scale = gl.load(scale_ptr + PRE).to(gl.float32)
    bias = gl.load(bias_ptr + offs_m).to(gl.float32)
    wait_for_the_kernel_before()

    sums = gl.zeros([_PARTS_AT_ONCE, N], gl.float32, _PRE_SUMS)
    squares = gl.zeros([_PARTS_AT_ONCE], gl.float32, gl.SliceLayout(1, _PRE_SUMS))
    for first in gl.static_range(0, PARTS, _PARTS_AT_ONCE):
        parts = first + gl.arange(0, _PARTS_AT_ONCE, gl.SliceLayout(1, _PRE_SUMS))
        sums_ptrs = sums_ptr + _word_offsets(token, parts[:, None], offs_m[None, :], PARTS)
        sums += gl.load(sums_ptrs, mask=(parts < PARTS)[:, None], other=0)
        squares += gl.load(sums_ptr + _word_offsets(token, parts, M, PARTS), mask=parts < PARTS, other=0)
    z = gl.sum(sums, 0) * gl.rsqrt(gl.sum(squares, 0) / (N * C) + norm_eps)
    return 1 / (1 + gl.exp(-(z * scale + bias))) + eps


@gluon.jit
def _make_post_and_res(
    sums_ptr: gl.tensor,
    scale_ptr: gl.tensor,
    bias_ptr: gl.tensor,
    outputs: gl.tuple,
    options: gl.tuple,
    first_t: gl.tensor,
    T: gl.tensor,
    C: gl.constexpr,
    PARTS: gl.constexpr,
) -> None:
    """Store the stats, post and res of GATE_TOKENS tokens. The numbers are [token, row, column], with rows of four."""
    post_ptr, res_ptr, stats_ptr = outputs
    iters, eps, norm_eps, post_mult = options
    tokens = gl.arange(0, GATE_TOKENS, gl.SliceLayout(1, gl.SliceLayout(2, _LOGITS)))[:, None][:, :, None]
    rows = gl.arange(0, 8, gl.SliceLayout(0, gl.SliceLayout(2, _LOGITS)))[None, :][:, :, None]
    columns = gl.arange(0, N, gl.SliceLayout(0, gl.SliceLayout(1, _LOGITS)))[None, :][:, None, :]
    offs_t = first_t + tokens
    offs_m = (rows + 2) % 8 * N + columns  # pre and post come last, so that the res logits are the first four rows
    scale = gl.load(scale_ptr + gl.minimum((rows + 2) % 8, RES)).to(gl.float32)
    bias = gl.load(bias_ptr + offs_m, mask=offs_m < M, other=0).to(gl.float32)
    wait_for_the_kernel_before()

    ptrs = (sums_ptr + _word_offsets(offs_t, 0, offs_m, PARTS))[:, None, :, :]
    in_batch = gl.arange(0, _PARTS_AT_ONCE, gl.SliceLayout(0, gl.SliceLayout(2, gl.SliceLayout(3, _SUMS))))
    sums = gl.zeros([GATE_TOKENS, 8, N], gl.float32, _LOGITS)
    for first in gl.static_range(0, PARTS, _PARTS_AT_ONCE):
        parts = first + in_batch[None, :][:, :, None][:, :, :, None]
        exists = (offs_t < T)[:, None, :, :] & (parts < PARTS)
        sums += gl.sum(gl.load(ptrs + parts * SECTOR_WORDS, mask=exists, other=0), 1)

    squares = gl.sum(gl.sum(gl.where(offs_m == M, sums, 0.0), 2), 1)[:, None][:, :, None]
    stats = gl.where(offs_m < M, sums, gl.where(offs_m == M, 1.0, 0.0)) * gl.rsqrt(squares / (N * C) + norm_eps)
    gl.store(stats_ptr + offs_t * ROW_WORDS + offs_m, stats, mask=offs_t < T)

    logits = stats * scale + bias
    post = post_mult / (1 + gl.exp(-logits))
    gl.store(post_ptr + offs_t * N + offs_m - N, post, mask=(offs_t < T) & (rows == 7))
    # As two matrices for each token. What Sinkhorn makes of the second is ignored.
    res = sinkhorn(logits.reshape(GATE_TOKENS * 2, N, N), iters, eps, N).reshape(GATE_TOKENS, 8, N)
    res = gl.convert_layout(res, _LOGITS, assert_trivial=True)
    gl.store(res_ptr + offs_t * (N * N) + rows * N + columns, res, mask=(offs_t < T) & (rows < N))
