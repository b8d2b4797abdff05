"""What only a GPU can show: races, full sizes, streams, graphs and memory."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from ckbook import kernels
from ckbook.bench import shapes
from ckbook.bench.timing import peak_bytes
from ckbook.kernels import GemmConfig, gemm
from ckbook.kernels.matmul.hopper_cost_model import TILES
from ckbook.kernels.matmul.tuning import hopper_config, pack_config

from .checks import CONFIGS, assert_product, random

pytestmark = pytest.mark.gpu


def operands(m, n, k, dtype=torch.bfloat16):
    torch.manual_seed(0)
    return random(m, k, dtype=dtype, device="cuda"), random(n, k, dtype=dtype, device="cuda")


def assert_right_and_repeatable(a, b, **options):
    c = gemm(a, b, **options)
    for rows in range(0, len(a), 4096):
        assert_product(c[rows : rows + 4096], a[rows : rows + 4096], b, options.get("bias"), options.get("epilogue"))
    for _ in range(5):
        assert torch.equal(gemm(a, b, **options, out=torch.full_like(c, 77)), c)


TMA_ROWS = [row for row, specialized in enumerate(TILES.specialized) if not specialized]
SPECIALIZED_ROWS = [row for row, specialized in enumerate(TILES.specialized) if specialized]


@pytest.mark.parametrize("row", TMA_ROWS)
def test_every_tuned_tile(row):
    a, b = operands(3001, 4112, 2056)  # several rounds, and ragged in all three sizes
    whole, split = (hopper_config(row, split_k) for split_k in (1, 3))
    assert_right_and_repeatable(a, b, config=whole, bias=b[:, 0], epilogue="silu")
    assert_right_and_repeatable(a, b, config=split)
    assert_right_and_repeatable(a[:3000].T.contiguous().T, b.T.contiguous().T, config=whole, out_dtype=torch.float32)
    assert_right_and_repeatable(*operands(3001, 4112, 2064, torch.int8), config=hopper_config(row, 1, itemsize=1))


@pytest.mark.parametrize("row", SPECIALIZED_ROWS)
def test_every_tuned_specialized_tile(row):
    a, b = operands(3001, 4112, 2056)
    config = hopper_config(row, 1)
    assert_right_and_repeatable(a, b, config=config)
    assert torch.equal(gemm(a, b, config=config)[200:, 208:], gemm(a[200:], b[208:], config=config))


@pytest.mark.parametrize(
    "config",
    [
        GemmConfig(208, 192, 64, num_stages=4, kernel="specialized", swap=True),
        GemmConfig(128, 144, 64, num_stages=2, kernel="specialized"),
        GemmConfig(64, 224, 64, num_stages=3, kernel="specialized"),
    ],
    ids=["three consumers", "two", "one"],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_the_specialized_kernel_with_every_option(config, transposed):
    for shape in ((3000, 4112, 520), (24, 40, 8), (1000, 8008, 64)):  # many steps; less than a tile; one step
        a, b = operands(*shape, torch.half if transposed else torch.bfloat16)
        bias = random(len(b), dtype=torch.float, device="cuda")
        if transposed:
            a, b = a.T.contiguous().T, b.T.contiguous().T
        for _ in range(3):
            c, z = torch.ops.ckbook.gemm_with_z(a, b, bias, "gelu", None, "auto", pack_config(config), None)
            assert_product(c, a, b, bias, "gelu")
            assert_product(z, a, b, bias)
        buffer = c.new_full((len(a) + 16, len(b) + 16), 77)
        out = gemm(a, b, config=config, out=buffer[8:-8, 8:-8])
        assert_product(out, a, b)
        out.fill_(77)
        assert (buffer == 77).all()


@pytest.mark.parametrize("row", TMA_ROWS[::3])
def test_an_element_does_not_depend_on_its_place_in_a_tile(row):
    """Edge tiles overlap their neighbours, so both must store the same bits."""
    a, b = operands(1100, 1104, 512)
    options = {"config": hopper_config(row, 1), "out_dtype": torch.float32, "epilogue": "gelu"}
    assert torch.equal(gemm(a, b, **options)[200:, 208:], gemm(a[200:], b[208:], **options))


@pytest.mark.parametrize(
    "shape",
    shapes.LARGE + shapes.FEW_ROWS[::2] + shapes.RAGGED + ((64, 64, 300_000), (6658, 1024, 4096), (300, 50257, 768)),
)
def test_the_automatic_choice_at_full_size(shape):
    assert_right_and_repeatable(*operands(*shape))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.int8], ids=str)
@pytest.mark.parametrize("shape", [(2048, 4096, 1024), (1001, 999, 1003), (20, 512, 16384)])
def test_other_types_at_full_size(dtype, shape):
    a, b = operands(*shape, dtype)
    assert_right_and_repeatable(a, b)
    assert_right_and_repeatable(a, b.T.contiguous().T)


@pytest.mark.parametrize("shape", [(4096, 4096, 512), (1100, 4096, 512), (40, 512, 8192)])
def test_tf32_follows_pytorchs_setting(shape):
    a, b = operands(*shape, torch.float32)
    exact = gemm(a, b)
    torch.set_float32_matmul_precision("high")
    try:
        error = (gemm(a, b) - exact).norm() / exact.norm()
        assert torch.equal(gemm(a, b, allow_tf32=False), exact)
    finally:
        torch.set_float32_matmul_precision("highest")
    assert 1e-5 < error < 2e-3


@pytest.mark.parametrize("config", [None, GemmConfig(128, 128, 32)])
def test_more_than_2_31_outputs(config):
    a, b = operands(32769, 65536, 16, torch.int8)
    c = gemm(a, b, config=config)
    assert_product(c[-2:], a[-2:], b)
    assert_product(c[::1001], a[::1001], b)


def test_more_than_2_31_rows():
    a = torch.ones(2**31 + 5, 1, dtype=torch.int8, device="cuda")
    a[-5:, 0] = torch.arange(5, device="cuda")
    c = gemm(a, a[-2:-1], out_dtype=torch.half)
    assert c[-6:, 0].tolist() == [3, 0, 3, 6, 9, 12]
    assert (c[:-5] == 3).all()


@pytest.mark.parametrize("config", ["auto", "pointer split", "descriptor swapped split"])
def test_cuda_graph_on_a_side_stream_without_waiting(config):
    a, b = operands(200, 256, 4096)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):  # the very first call of this kind; a wait or another stream would break the capture
        c = gemm(a, b, epilogue="relu", config=CONFIGS[config])
    for _ in range(2):
        a.normal_()
        graph.replay()
        assert_product(c, a, b, epilogue="relu")


def test_a_chain_of_split_products_keeps_its_order():
    x, b = operands(64, 1024, 1024)
    b, config, results = b / 32, CONFIGS["descriptor swapped split"], []
    for wait in (torch.cuda.synchronize, lambda: None):
        y = x
        torch.cuda._sleep(50_000_000)
        for _ in range(30):
            y = gemm(y, b, config=config)
            wait()
        results.append(y)
    assert torch.equal(*results)


def test_calls_from_several_threads():
    a, b = operands(300, 256, 512)
    expected = gemm(a, b)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: gemm(a.roll(i, 0), b).roll(-i, 0), range(40)))
    assert all(torch.equal(result, expected) for result in results)


def test_runs_on_the_tensors_device():
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    a, b = (x.to("cuda:1") for x in operands(100, 64, 64))
    for _ in range(2):
        assert_product(gemm(a, b), a, b)


@pytest.mark.parametrize("shape", [(2048, 2048, 2048), (16, 256, 16384)])
def test_no_memory_beyond_the_result_and_the_partial_sums(shape):
    (m, n, _), (a, b) = shape, operands(*shape)
    a = a.view(4, m // 4, -1).transpose(0, 1) if m > 16 else a
    split_k = kernels.gemm_config(a, b).split_k
    assert peak_bytes(lambda: gemm(a, b)) == m * n * (2 + (4 * split_k if split_k > 1 else 0))


def test_tiles_too_large_for_the_gpu_get_a_clear_error():
    with pytest.raises(ValueError, match="smaller blocks or fewer stages"):
        gemm(*operands(512, 512, 4096), config=GemmConfig(128, 128, 128, 8, 8))


def test_two_bands_of_transposed_operands_with_an_epilogue():
    a, b = operands(1544, 4096, 4096)
    for out_dtype in (None, torch.float32):
        assert_right_and_repeatable(a.T.contiguous().T, b, bias=b[0], epilogue="gelu", out_dtype=out_dtype)


@pytest.mark.parametrize("shape", [(4097, 4096, 4096), (777, 4096, 1024), (40, 256, 8192)])
def test_z_at_full_size(shape):
    a, b = operands(*shape)
    for _ in range(3):
        c, z = torch.ops.ckbook.gemm_with_z(a, b, b[:, 0], "silu", None, "auto", None, None)
        assert_product(c, a, b, b[:, 0], "silu")
        assert_product(z, a, b, b[:, 0])


def test_what_follows_two_bands_waits_for_both(cut_into_bands):
    """The bottom band is one row. It runs on the compute units that the top band leaves idle, and is done first."""
    cut_into_bands(top_rows=4096)
    a, b = operands(4097, 256, 16384)
    out = torch.empty(4097, 256, dtype=a.dtype, device="cuda")
    expected = gemm(a, b, out=out).clone()
    assert_product(expected, a, b)

    def product_then_copy():
        out.zero_()
        return gemm(a, b, out=out).clone()

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        from_graph = product_then_copy()
    for _ in range(10):
        graph.replay()
        assert torch.equal(from_graph, expected)
        assert torch.equal(product_then_copy(), expected)


def test_a_band_that_tma_cannot_load(cut_into_bands):
    """One row of a column-major A has no contiguous dimension, so the bottom band takes the pointer kernel."""
    cut_into_bands(top_rows=1024)
    a, b = operands(1032, 264, 2056)
    assert_right_and_repeatable(a.T.contiguous().T[:1025], b)


@pytest.mark.parametrize(
    "config",
    [
        GemmConfig(128, 256, 16, num_warps=8, kernel="fp32"),
        GemmConfig(64, 128, 16, kernel="fp32"),
        GemmConfig(64, 64, 16, split_k=5, kernel="fp32"),
    ],
    ids=["large", "middle", "split"],
)
@pytest.mark.parametrize(
    "shape",
    [(1008, 528, 256), (301, 517, 100), (1, 1, 17), (70, 40, 16)],
    ids=["aligned", "ragged", "one element", "one step"],
)
def test_the_fp32_kernel_with_every_option(config, shape):
    m, n, k = shape
    a, b = operands(m, n, k, torch.float32)
    bias = random(n, dtype=torch.float, device="cuda")
    assert_right_and_repeatable(a, b, config=config)
    by_pointer_kernel = gemm(a, b, config=GemmConfig(64, 64, 16, split_k=config.split_k))
    assert torch.equal(gemm(a, b, config=config), by_pointer_kernel)  # both add in the order of K
    c, z = torch.ops.ckbook.gemm_with_z(a.T.contiguous().T, b, bias, "gelu", None, "auto", pack_config(config), None)
    assert_product(c, a, b, bias, "gelu")
    assert_product(z, a, b, bias)

    # Whatever lies round the operands must not reach the result, and nothing round the result may change.
    among_nans = torch.full((k + 32, n + 32), torch.nan, device="cuda")
    among_nans[16:-16, 16:-16] = b.T
    buffer = torch.full((m + 16, n + 16), 77, dtype=torch.half, device="cuda")
    out = gemm(a, among_nans[16:-16, 16:-16].T, config=config, out=buffer[8:-8, 8:-8])
    assert_product(out, a, b)
    out.fill_(77)
    assert (buffer == 77).all()


def test_fp32_with_offsets_past_2_31():
    storage = torch.empty(100, 2**25, device="cuda")
    a, b = storage[:, :200].normal_(), random(80, 200, dtype=torch.float, device="cuda")
    assert_product(gemm(a, b), a, b)
    assert_product(gemm(b[:, :100], a.T), b[:, :100], a.T)
