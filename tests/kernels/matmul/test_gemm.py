import pickle
import re

import pytest
import torch
import triton
import triton.language as tl
from hypothesis import given, settings
from hypothesis import strategies as st

from ckbook import kernels, runtime
from ckbook.kernels import GemmConfig, gemm
from ckbook.kernels.matmul import operators, teaching, tuning
from ckbook.kernels.matmul.problem import GemmOptions

from .checks import CONFIGS, DTYPES, assert_product, random


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("config", CONFIGS)
def test_every_type_and_kernel(device, dtype, config):
    a, b = random(101, 80, dtype=dtype, device=device), random(72, 80, dtype=dtype, device=device)
    c = gemm(a, b, config=CONFIGS[config])
    assert c.dtype == (torch.int32 if dtype == torch.int8 else dtype)
    assert_product(c, a, b)


@pytest.mark.parametrize("config", CONFIGS)
@pytest.mark.parametrize("epilogue", ["relu", "gelu", "silu"])
def test_bias_and_named_epilogues(device, config, epilogue):
    a, b, bias = random(70, 40, device=device), random(72, 40, device=device), torch.randn(144, device=device)[::2]
    assert_product(gemm(a, b, bias=bias, epilogue=epilogue, config=CONFIGS[config]), a, b, bias, epilogue)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("epilogue", ["relu", "gelu", "silu"])
def test_epilogues_over_their_whole_range(device, epilogue, dtype):
    a = torch.cat([torch.linspace(-12, 12, 2000), torch.tensor([-6e4, -100, 100, 6e4, torch.nan])])[:, None].half()
    a, b = a.to(device), torch.ones(1, 1, dtype=torch.half, device=device)
    expected = getattr(torch.nn.functional, epilogue)(a.double())
    c = gemm(a, b, epilogue=epilogue, out_dtype=dtype).double()
    atol = 2e-5 if dtype == torch.float16 else 1e-6
    torch.testing.assert_close(c, expected, atol=atol, rtol=4 * 2**-23 + torch.finfo(dtype).eps / 2, equal_nan=True)


@triton.jit
def halve(acc):
    return acc // 2 if acc.dtype.is_int() else acc / 2


@pytest.mark.parametrize("config", ["auto", "pointer split", "descriptor swapped"])
def test_own_epilogue_runs_once_after_the_bias(device, config):
    a, b = (2 * torch.randint(-3, 4, (rows, 96), device=device, dtype=torch.int8) for rows in (40, 24))
    bias = torch.arange(0, 48, 2, device=device, dtype=torch.int32)
    expected = (a.double() @ b.double().T + bias) / 2
    assert torch.equal(gemm(a, b, bias=bias, epilogue=halve, config=CONFIGS[config]).double(), expected)
    out = torch.empty(40, 24, device=device)
    gemm(a.half(), b.half(), bias=bias.half(), epilogue=halve, config=CONFIGS[config], out=out)
    assert torch.equal(out.double(), expected)


@pytest.mark.parametrize(
    ("dtype", "out_dtype"),
    [
        (torch.bfloat16, torch.float32),
        (torch.float32, torch.bfloat16),
        (torch.half, torch.bfloat16),
        (torch.int8, torch.float32),
    ],
)
def test_a_separate_output_type(device, dtype, out_dtype):
    a, b, bias = (
        random(33, 48, dtype=dtype, device=device),
        random(16, 48, dtype=dtype, device=device),
        random(16, device=device),
    )
    c = gemm(a, b, bias=bias, epilogue="silu", out_dtype=out_dtype)
    assert c.dtype == out_dtype
    assert_product(c, a, b, bias, "silu")


VIEWS = {
    "plain": lambda make, rows, columns: make(rows, columns),
    "transposed": lambda make, rows, columns: make(columns, rows).T,
    "padded rows": lambda make, rows, columns: make(rows, columns + 16 - columns % 16)[:, :columns],
    "padded columns": lambda make, rows, columns: make(columns, rows + 16 - rows % 16)[:, :rows].T,
    "stepped": lambda make, rows, columns: make(2 * rows, 3 * columns)[::2, ::3],
    "misaligned": lambda make, rows, columns: make(rows * columns + 1)[1:].view(rows, columns),
    "expanded rows": lambda make, rows, columns: make(1, columns).expand(rows, columns),
    "expanded columns": lambda make, rows, columns: make(rows, 1).expand(rows, columns),
}
WRITABLE = [name for name in VIEWS if "expanded" not in name]
SIZES = st.sampled_from([0, 1, 2, 7, 16, 31, 40, 64, 67, 104])


def check_views(device, sizes, views, dtype, config):
    """The operands lie among NaNs, and the result among sentinels: nothing outside is read into it, or written."""
    (m, n, k), buffers = sizes, []

    def surrounded(fill, dtype):
        def make(*shape):
            buffers.append(torch.full((torch.Size(shape).numel() + 64,), fill, dtype=dtype, device=device))
            return buffers[-1][32:-32].view(shape)

        return make

    operand = surrounded(torch.nan if dtype.is_floating_point else 99, dtype)
    a, b = VIEWS[views[0]](operand, m, k), VIEWS[views[1]](operand, n, k)
    for x in (a, b):
        distinct = x[tuple(slice(1 if stride == 0 else None) for stride in x.stride())]
        distinct.copy_(random(*distinct.shape, dtype=dtype))
    out = VIEWS[views[2]](surrounded(77, torch.int32 if dtype == torch.int8 else dtype), m, n)
    before = [x.clone() for x in (a, b)]
    assert gemm(a, b, out=out, config=config) is out
    assert_product(out, *before)
    out.fill_(77)
    assert (buffers[-1] == 77).all()
    assert torch.equal(a, before[0]) and torch.equal(b, before[1])


@settings(max_examples=120)
@given(
    st.tuples(SIZES, SIZES, SIZES),
    st.tuples(st.sampled_from(list(VIEWS)), st.sampled_from(list(VIEWS)), st.sampled_from(WRITABLE)),
    st.sampled_from(DTYPES),
    st.sampled_from(list(CONFIGS.values())),
)
def test_any_size_and_any_strides(sizes, views, dtype, config):
    torch.manual_seed(0)
    check_views("cpu", sizes, views, dtype, config)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("config", ["auto", "descriptor", "descriptor swapped split"])
def test_each_view_at_ragged_sizes(device, view, config):
    out = view if view in WRITABLE else "plain"
    for sizes in ((67, 101, 43), (104, 72, 40)):
        check_views(device, sizes, (view, view, out), torch.bfloat16, CONFIGS[config])


@pytest.mark.parametrize("sizes", [(0, 5, 8), (5, 0, 8), (5, 3, 0), (1, 1, 1), (1, 8, 64)])
def test_sizes_zero_and_one(device, sizes):
    m, n, k = sizes
    a, b, bias = random(m, k, device=device), random(n, k, device=device), random(n, device=device)
    for config in CONFIGS.values():
        assert_product(gemm(a, b, bias=bias, config=config), a, b, bias)


@pytest.mark.parametrize("config", ["auto", "pointer split", "descriptor"])
def test_leading_dimensions_with_any_strides(device, config):
    base, b = random(3, 4, 5, 16, device=device), random(24, 16, device=device)
    for a in (base, base.permute(2, 0, 1, 3), base[:, ::2, 1:], base[:1].expand(2, 4, 5, 16), base[:, :0]):
        out = torch.empty(24, *reversed(a.shape[:-1]), dtype=a.dtype, device=device).permute(3, 2, 1, 0)
        assert_product(gemm(a, b, config=CONFIGS[config]), a, b)
        assert_product(gemm(a, b, config=CONFIGS[config], out=out), a, b)


@pytest.mark.parametrize("k", [1001, 1])
def test_masked_loads_are_filled_with_zeros(device, k):
    a, b = (torch.ones(rows, k, dtype=torch.half, device=device) for rows in (1000, 999))
    assert (gemm(a, b) == k).all()


def test_fp32_is_not_tf32_unless_allowed(device):
    values = torch.arange(46 * 46.0, device=device).view(46, 46)
    identity = torch.eye(46, device=device)
    assert torch.equal(gemm(identity, values.T), values)
    if device == "cpu" or not torch.version.hip:
        assert gemm(identity, values.T, allow_tf32=True).flatten()[2049] in (2048, 2050)


def test_bf16_products_of_small_integers_are_exact(device):
    a, b = torch.randint(-2, 3, (2, 16, 16), device=device).bfloat16()
    assert torch.equal(gemm(a, b).double(), a.double() @ b.double().T)


@pytest.mark.parametrize("config", ["auto", "pointer split"])
def test_sums_and_partial_sums_are_kept_in_fp32(device, config):
    a = torch.tensor([[6e4] * 64 + [1.0] * 32 + [-6e4] * 64 + [1.0] * 32], dtype=torch.half, device=device)
    assert gemm(a, torch.ones_like(a), config=CONFIGS[config]).item() == 64


@pytest.mark.parametrize("config", ["auto", "descriptor"])
def test_offsets_past_32_bits(device, config):
    # Only the touched pages of this buffer take up memory on a CPU.
    buffer = torch.empty(2**31 + 2**21, dtype=torch.int8, device=device)
    b = random(8, 32, dtype=torch.int8, device=device)
    for strides in ((2**30 + 2**19, 1), (1, 2**31 // 31 + 1)):
        a = buffer.as_strided((3, 32), strides).copy_(random(3, 32, dtype=torch.int8))
        assert_product(gemm(a, b, config=CONFIGS[config]), a, b)
        assert_product(gemm(b, a, config=CONFIGS[config]), b, a)
    out = torch.empty(2**31 + 64, dtype=torch.half, device=device).as_strided((3, 8), (2**30, 1))
    a, b = random(3, 32, dtype=torch.half, device=device), b.half()
    assert_product(gemm(a, b, out=out, config=CONFIGS[config]), a, b)


def test_out_may_interleave_with_an_input_but_not_overlap_it(device):
    buffer, b = random(20, 32, device=device), random(16, 16, device=device)
    a, before = buffer[:, :16], buffer.clone()
    for out in (a, buffer[:, 8:24], buffer.view(-1)[:320].view(20, 16)):
        with pytest.raises(ValueError, match="out overlaps a"):
            gemm(a, b, out=out)
    with pytest.raises(ValueError, match="out overlaps bias"):
        gemm(a.clone(), b, bias=buffer[3, :16], out=a)
    assert torch.equal(buffer, before)
    assert_product(gemm(a, b, out=buffer[:, 16:]), a, b)


def test_the_tma_kernel_falls_back_by_itself():
    a, config = random(64, 64), CONFIGS["descriptor two blocks"]
    assert kernels.gemm_config(a, a, config=config) == config
    assert kernels.gemm_config(a[:, 1:], a[:, 1:], config=config).kernel == "pointer"
    with runtime.compile_only("gfx942"):
        assert kernels.gemm_config(a, a, config=config).kernel == "pointer"


@pytest.mark.parametrize("target", ["sm90", "sm80", "gfx942"])
def test_k_is_split_only_where_tiles_are_few(target):
    few, many = torch.empty(32, 65536, dtype=torch.half), torch.empty(4096, 4096, dtype=torch.half)
    with runtime.compile_only(target):
        assert kernels.gemm_config(few, few).split_k > 1
        assert kernels.gemm_config(many, many).split_k == 1


def test_two_bands_of_rows_make_the_whole_product(cut_into_bands):
    a, b, bias = random(4, 50, 32)[1:], random(24, 32), random(24)
    out = torch.zeros(151, 40, dtype=a.dtype)[1:, 8:32].unflatten(0, (3, 50))
    cut_into_bands(top_rows=128)
    assert_product(gemm(a, b, bias=bias, epilogue="silu"), a, b, bias, "silu")
    assert_product(gemm(a, b, out=out), a, b)


def test_hopper_takes_two_bands_where_one_tile_size_would_waste_a_round():
    b = torch.empty(4096, 4096, dtype=torch.half)
    for m, launches in ((1024, 1), (1537, 2)):
        with runtime.compile_only("sm90") as compiled:
            gemm(b[:m], b, out_dtype=torch.float32)  # which rules out the warp-specialised kernel's tiles
        assert len(compiled) == launches


def test_a_band_that_tma_cannot_load_takes_the_pointer_kernel(cut_into_bands):
    """One row of a column-major A has no contiguous dimension."""
    a, b = torch.empty(64, 136, dtype=torch.half)[:, :129].T, torch.empty(72, 64, dtype=torch.half)
    cut_into_bands(top_rows=128)
    with runtime.compile_only("sm90") as compiled:
        gemm(a, b)
    assert [kernel.name for kernel in compiled] == ["tma_kernel", "pointer_kernel"]


def test_the_second_band_starts_early_and_ends_last():
    b = torch.empty(4096, 4096, dtype=torch.half)
    with runtime.compile_only("sm90") as compiled:
        gemm(b[:1537], b)
    first, second = (re.findall(r"griddepcontrol\.(\w+)", kernel.assembly) for kernel in compiled)
    assert (first, second) == (["launch_dependents"], ["wait"])


def test_true_fp32_has_its_own_kernel_only_on_hopper():
    a = torch.empty(4096, 4096)
    with runtime.compile_only("sm90"):
        assert kernels.gemm_config(a, a).kernel == "fp32"
        assert kernels.gemm_config(a, a.T).kernel == "fp32"
        assert kernels.gemm_config(a.T, a.T).kernel == "pointer"  # nothing needs transposing
        assert kernels.gemm_config(a, a, allow_tf32=True).kernel == "descriptor"
    with runtime.compile_only("sm80"):
        assert kernels.gemm_config(a, a).kernel == "pointer"


def test_the_fp32_kernel_gives_way_where_it_cannot_run():
    a, config = random(64, 64, dtype=torch.float), GemmConfig(64, 128, 16, kernel="fp32")
    assert_product(gemm(a, a, config=config), a, a)
    with runtime.compile_only("sm90"):
        assert kernels.gemm_config(a, a, config=config) == config
        assert kernels.gemm_config(a.half(), a.half(), config=config).kernel == "pointer"
        assert kernels.gemm_config(a[:, :15], a[:, :15], config=config).kernel == "pointer"  # less than one step
        assert kernels.gemm_config(a, a, config=GemmConfig(32, 32, 16, kernel="fp32")).kernel == "pointer"


def test_hopper_takes_a_tile_that_fills_one_round():
    b = torch.empty(4096, 4096, dtype=torch.half)
    with runtime.compile_only("sm90"):
        config = kernels.gemm_config(b[:800], b)
    tiles = -(-800 // config.block_m) * -(-4096 // config.block_n)
    assert 120 < tiles <= 132 and tiles * config.block_m * config.block_n < 1.1 * 800 * 4096


def test_the_specialized_kernel_gives_way_where_it_cannot_run():
    a, config = random(64, 64), GemmConfig(192, 208, 64, kernel="specialized")
    assert_product(gemm(a, a, config=config), a, a)
    with runtime.compile_only("sm90"):
        assert kernels.gemm_config(a, a, config=config) == config
        assert kernels.gemm_config(a, a, config=config, out_dtype=torch.float).kernel == "pointer"
        assert kernels.gemm_config(a, a[:63], config=config).kernel == "pointer"  # the rows of C are misaligned
        options = GemmOptions(halve, None, "auto", tuning.pack_config(config), None)
        assert operators.plan_for(a, a, None, None, options).config.kernel == "pointer"


def test_a_cpu_call_that_would_take_minutes_is_refused():
    a = torch.ones(1, 1).expand(100_000, 8192)
    with pytest.raises(runtime.CpuLimitError, match=r"100000 x 100000 x 8192 GEMM.*cpu_limit"):
        gemm(a, a)


A, B = torch.ones(4, 8), torch.ones(6, 8)
SPECIALIZED = {"kernel": "specialized", "block_k": 64}


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        ({"b": B.T}, ValueError, "must end in the same K"),
        ({"b": torch.ones(8, 6)}, ValueError, r"pass b\.T"),
        ({"a": A[0]}, ValueError, r"\[\.\.\., M, K\]"),
        ({"b": B[None]}, ValueError, r"\[N, K\]"),
        ({"a": A.numpy()}, TypeError, "a must be a torch.Tensor"),
        ({"b": B.to_sparse()}, TypeError, "dense"),
        ({"b": B.half()}, TypeError, "one dtype"),
        ({"a": A.double(), "b": B.double()}, TypeError, "not torch.float64"),
        ({"b": B.to("meta")}, ValueError, "one device"),
        ({"bias": torch.ones(4)}, ValueError, r"\[N\] = \[6\]"),
        ({"bias": torch.ones(6).long()}, TypeError, "bias must be one of"),
        ({"epilogue": "tanh"}, ValueError, "relu, gelu, silu"),
        ({"epilogue": torch.relu}, TypeError, "@triton.jit"),
        ({"tile_map": "zigzag"}, ValueError, "column_major, row_major"),
        ({"out": torch.ones(6, 4)}, ValueError, r"shape \[4, 6\]"),
        ({"out": torch.ones(1, 6).expand(4, 6)}, ValueError, "share memory"),
        ({"out": torch.ones(4, 6), "out_dtype": torch.half}, TypeError, "out_dtype is"),
        ({"out": torch.ones(4, 6), "a": A.clone().requires_grad_()}, ValueError, "no part in autograd"),
        ({"out_dtype": torch.int32}, TypeError, "the result must be one of"),
        ({"out_dtype": "float16"}, TypeError, "torch.dtype"),
        ({"a": A.char(), "b": B.char(), "epilogue": "gelu"}, TypeError, "floating out_dtype"),
        ({"a": A.char(), "b": B.char(), "bias": torch.ones(6)}, TypeError, "floating out_dtype"),
        ({"a": A.char(), "b": B.char(), "config": {"block_k": 16}}, ValueError, "at least 32"),
        ({"config": (32, 32, 32)}, TypeError, "GemmConfig"),
        ({"config": {"block_m": 48}}, ValueError, "power of two"),
        ({"config": {"block_n": 112, "kernel": "descriptor"}}, ValueError, "two powers of two"),
        ({"config": {"kernel": "specialized"}}, ValueError, "needs block_k=64"),
        ({"config": SPECIALIZED | {"num_stages": 1}}, ValueError, "at least 2"),
        ({"config": SPECIALIZED | {"block_m": 96}}, ValueError, "block_m must be one of"),
        ({"config": SPECIALIZED | {"block_n": 240}}, ValueError, "three powers of two"),
        ({"config": SPECIALIZED | {"block_m": 192, "block_n": 256}}, ValueError, "at most 208"),
        ({"config": {"split_k": 0}}, ValueError, "between 1 and"),
        ({"config": {"block_k": 32.0}}, TypeError, "whole number"),
    ],
)
def test_bad_input(arguments, error, words):
    with pytest.raises(error, match=words):
        gemm(**{"a": A, "b": B} | arguments)


def test_a_config_that_the_first_release_pickled_still_loads():
    config = CONFIGS["descriptor swapped split"]
    stored = pickle.dumps(config, protocol=0).replace(b"matmul.tuning", b"matmul.config")
    assert b"matmul.config" in stored
    assert pickle.loads(stored) == config


def test_the_reference_is_the_documented_formula():
    a, b, bias = random(2, 5, 8), random(3, 8), random(3)
    expected = torch.nn.functional.gelu(torch.nn.functional.linear(a.double(), b.double(), bias.double()))
    torch.testing.assert_close(kernels.gemm_reference(a, b, bias=bias, epilogue="gelu"), expected)


@triton.jit
def relu(acc):
    return tl.maximum(acc, 0.0)


@pytest.mark.parametrize("dtype", DTYPES[:3], ids=str)
def test_the_teaching_kernels(device, dtype):
    a, b = random(45, 37, dtype=dtype, device=device).T, random(21, 45, dtype=dtype, device=device)
    assert_product(teaching.naive_gemm(a[:5], b[:3]), a[:5], b[:3])
    assert_product(teaching.tiled_gemm(a, b, GemmConfig(16, 16, 16), "xcd", relu), a, b, epilogue="relu")
