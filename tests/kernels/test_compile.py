"""Every kernel is compiled for AMD and NVIDIA, with no GPU. Nothing is run: for AMD, this is all that is tested."""

import importlib
import pkgutil
import re

import pytest
import torch
import triton

from ckbook import hardware, kernels, layout, runtime
from ckbook.kernels import GemmConfig, gemm, mhc
from ckbook.kernels.flash_attention.teaching import simple_attention
from ckbook.kernels.matmul import hopper_cost_model, teaching, tuning
from ckbook.kernels.mhc import teaching as mhc_teaching
from ckbook.kernels.permutation.teaching import transpose
from ckbook.kernels.reduction.teaching import row_max, row_norm
from ckbook.kernels.tiles.teaching import simple_chained_gemm


def t(*shape, dtype=torch.bfloat16, grad=False):
    return torch.empty(shape, dtype=dtype, requires_grad=grad)


def backward(epilogue):
    c = gemm(t(64, 64, grad=True), t(64, 64), epilogue=epilogue)
    c.backward(torch.empty_like(c))


def slice_and_its_gradient():
    part = kernels.slice_tile(t(3, 128, 32, grad=True), layout.EXAMPLES["block_a_128x32"], [0, 8], [None, 24])
    part.backward(torch.empty_like(part))


def reduction_and_its_gradient(op, shape):
    result = kernels.reduce(t(*shape, grad=True), op, (0, 2))
    result.backward(torch.empty_like(result))


def mhc_layer(tokens, n, c, dtype=torch.bfloat16):
    """Forward and backward, in one pass and in two."""
    x, m = t(tokens, n, c, dtype=dtype, grad=True), n * n + 2 * n
    parameters = [t(*shape, dtype=torch.float, grad=True) for shape in ((m, n * c), (3,), (m,))]
    y = mhc.around(lambda u: u, x, *parameters)
    y.backward(torch.empty_like(y))
    gates = t(tokens, n, dtype=torch.float), t(tokens, n, n, dtype=torch.float)
    mhc.post_pre(x, t(tokens, c, dtype=dtype), *gates, *parameters, schedule="one_pass")


def mhc_large_pre():
    """On Hopper this takes the on-chip schedule."""
    weight = t(24, 4 * 4096, dtype=torch.float)
    mhc.pre(t(8192, 4, 4096, dtype=torch.bfloat16), weight, weight[0, :3], weight[0, :24])


def mhc_parts():
    x, weight = t(96, 5, 3, grad=True).mT, t(15, 15, dtype=torch.float, grad=True)
    _, post, res = mhc.pre(x[:9], weight, weight[0, :3], weight[0], norm_weight=weight[1])
    results = [
        *mhc.post_pre(x[:9], x[:9, 0], post, res, weight, weight[0, :3], weight[0]),
        mhc.head(x, weight[:3], weight[0, :1], weight[0, :3]),
        mhc.project(x.flatten(1), weight, 3, bias=weight[0]),
        mhc.sinkhorn(x[..., :3]),
    ]
    torch.autograd.backward(results, [torch.empty_like(result) for result in results])


def mhc_teaching_layer():
    x = t(33, 3, 100)
    parameters = [t(*shape, dtype=torch.float) for shape in ((15, 300), (3,), (15,))]
    u, post, res = mhc_teaching.pre(x, *parameters)
    mhc_teaching.post(x, u, post, res)


SPECIALIZED = GemmConfig(208, 192, 64, num_stages=4, kernel="specialized", swap=True)

# A new kernel joins with one line: a call that launches it.
CALLS = {
    "naive_gemm": lambda: teaching.naive_gemm(t(64, 64), t(64, 64)),
    "tiled_gemm": lambda: teaching.tiled_gemm(t(64, 64), t(64, 64), GemmConfig(64, 64), "row_major"),
    "gemm bf16": lambda: gemm(t(4096, 4096), t(4096, 4096), bias=t(4096), epilogue="silu"),
    "gemm fp16, split": lambda: gemm(t(16, 8192, dtype=torch.half), t(64, 8192, dtype=torch.half), epilogue="gelu"),
    "gemm fp32": lambda: gemm(t(4096, 512, dtype=torch.float), t(4096, 512, dtype=torch.float), tile_map="xcd"),
    "gemm tf32": lambda: gemm(t(512, 512, dtype=torch.float), t(512, 512, dtype=torch.float), allow_tf32=True),
    "gemm int8, wide": lambda: gemm(t(32769, 16, dtype=torch.int8), t(1, 16, dtype=torch.int8).expand(65536, 16)),
    "gemm strided": lambda: gemm(t(5, 3, 99).transpose(0, 1), t(99, 77).T, tile_map="column_major"),
    "gemm swapped": lambda: gemm(t(500, 64), t(64, 512).T, config=GemmConfig(144, kernel="descriptor", swap=True)),
    "gemm specialized": lambda: gemm(
        t(500, 64, grad=True), t(512, 64), bias=t(512), epilogue="silu", config=SPECIALIZED
    ),
    "gemm strided out": lambda: gemm(t(3, 4, 5, 16), t(24, 16), out=t(24, 5, 4, 3).permute(3, 2, 1, 0)),
    "gemm of ones": lambda: gemm(t(1, 1), t(1, 1), bias=t(1)),
    "gemm backward": lambda: [backward(epilogue) for epilogue in ("relu", "gelu", "silu")],
    "gemm_permute": lambda: [
        kernels.gemm_permute(t(4 * tokens, 256), t(1024, 256), (4, tokens, 8, 128), perm)
        for tokens, perm in ((256, (0, 2, 1, 3)), (256, (0, 2, 3, 1)), (200, (0, 2, 3, 1)))
    ],
    "gemm_permute across rows": lambda: kernels.gemm_permute(t(70, 4096), t(36, 4096), (36, 70), (1, 0)),
    "gemm_permute, 24 heads": lambda: kernels.gemm_permute(t(1024, 64), t(3072, 64), (1024, 24, 128), (0, 2, 1)),
    "transpose": lambda: transpose(t(100, 70)),
    "permute": lambda: kernels.permute(t(32, 64, 32, 32, 64), (4, 3, 2, 1, 0)),
    "permute, ragged and cast": lambda: kernels.permute(t(999, 77, 3), (2, 0, 1), out_dtype=torch.float64),
    "permute, one element": lambda: kernels.permute(t(dtype=torch.bool), ()),
    "permute_tiles": lambda: kernels.permute_tiles(t(64, 96, 12), (8, 16, 3), (2, 0, 1)),
    "row_max and row_norm": lambda: [row_max(t(3, 5000)), row_norm(t(3, 5000))],
    "reduce in two calls": lambda: kernels.reduce(t(64, 256, 56, 56), "absmax", (0, 2, 3), indices=True),
    "reduce odd rows": lambda: kernels.reduce(t(4096, 1001), "min", 1, indices=True, propagate_nan=False),
    "reduce odd columns": lambda: kernels.reduce(t(65536, 1001), "max", 0, indices=True),
    "reduce by atomics": lambda: kernels.reduce(t(1 << 20, 32, dtype=torch.float), "mean", 0, method="atomic"),
    "reduce fp64": lambda: kernels.reduce(t(9, 99, dtype=torch.double), "norm2", 1, beta=2, out=t(9)),
    "reduce int8, wide": lambda: kernels.reduce(t(1, 4096, dtype=torch.int8).expand(1 << 20, -1), "max", indices=True),
    "reduce backward": lambda: [
        reduction_and_its_gradient(op, shape) for op, shape in (("prod", (33, 50, 7)), ("absmax", (32, 50, 64)))
    ],
    "mhc teaching": mhc_teaching_layer,
    "mhc": lambda: mhc_layer(512, 4, 4096),
    "mhc fp16, eight streams": lambda: mhc_layer(512, 8, 256, torch.half),
    "mhc fp32, few tokens": lambda: mhc_layer(7, 2, 512, torch.float),
    "mhc, strided parts": mhc_parts,
    "mhc, large pre": mhc_large_pre,
    "simple_attention": lambda: simple_attention(*[t(100, 64)] * 3, causal=True),
    "attention": lambda: kernels.attention(*[t(2, 4, 1000, 128)] * 3, causal=True),
    "attention, wide": lambda: [
        kernels.attention(*[t(1, 1, 512, 256, dtype=x)] * 3) for x in (torch.half, torch.float)
    ],
    "slice_tile": slice_and_its_gradient,
    "simple_chained_gemm": lambda: simple_chained_gemm(t(100, 128), t(100, 128), t(128, 100)),
    "chained_gemm": lambda: kernels.chained_gemm(t(512, 128), t(512, 128), t(128, 512), epilogue="gelu"),
    "chained_gemm, wide": lambda: kernels.chained_gemm(t(512, 256), t(512, 256), t(256, 512)),
    "chained_gemm fp32": lambda: kernels.chained_gemm(*[t(300, 300, dtype=torch.float)] * 3),
}
# These take long, and mostly vary kernels that other calls compile everywhere. They get one target of each vendor.
SLOW = (
    "simple_attention",
    "mhc fp16, eight streams",
    "mhc fp32, few tokens",
    "mhc, strided parts",
    "gemm backward",
    "gemm_permute",
)
# The other targets share their plans with one of these. They get a GEMM, and their tightest plans.
MAIN_TARGETS = ("gfx942", "gfx950", "gfx1100", "sm80", "sm90")
# These stand for their families. `make exhaustive-test` compiles the other calls for all those targets too.
ON_EVERY_MAIN_TARGET = (
    "gemm bf16",
    "gemm fp32",
    "permute",
    "reduce in two calls",
    "mhc",
    "chained_gemm, wide",
    "attention, wide",
)
MATRIX_INSTRUCTION = {
    "gfx90a": "v_mfma",
    "gfx942": "v_mfma",
    "gfx950": "v_mfma",
    "gfx1100": "v_wmma",
    "gfx1201": "v_wmma",
    "sm80": "mma.sync",
    "sm86": "mma.sync",
    "sm89": "mma.sync",
    "sm90": "wgmma",
    "sm100": "tcgen05.mma",
    "sm120": "mma.sync",
}


def compiled(name, target):
    with runtime.compile_only(target) as found:
        CALLS[name]()
    return found


def cells():
    for name in CALLS:
        for target in ("gfx942", "sm90") if name in SLOW else MAIN_TARGETS:
            is_routine = target in ("gfx942", "sm90") or name in ON_EVERY_MAIN_TARGET
            yield pytest.param(name, target, marks=() if is_routine else pytest.mark.exhaustive)


@pytest.mark.parametrize(("name", "target"), list(cells()))
def test_compiles_and_fits(name, target):
    found = compiled(name, target)
    assert found
    for kernel in found:
        assert target.replace("sm", "sm_") in kernel.assembly
        assert kernel.lds_bytes <= hardware.architecture(target).lds_bytes


def with_hoppers_tiles(*sizes):
    """They ask for the TMA kernel, so other GPUs take the nearest pointer tiles."""
    a, b, out = t(1024, 1024).T, t(1024, 1024).T, t(1024, 1024, dtype=torch.float).T
    gemm(a, b, out=out, config=GemmConfig(*sizes, kernel="descriptor"))


# Of all types, layouts and sizes, these are the first to pass the limit if a GPU is given another's plan.
TIGHTEST = {
    "chained_gemm on sm100": CALLS["chained_gemm, wide"],
    "chained_gemm on sm120": CALLS["chained_gemm, wide"],
    "simple_chained_gemm on gfx942": lambda: simple_chained_gemm(*[t(128, 128, dtype=torch.float)] * 3),
    "padded stages on gfx950": lambda: with_hoppers_tiles(128, 128, 64, 4, 5),
    "a wide tile of C on gfx942": lambda: with_hoppers_tiles(128, 256, 64, 8, 3),
}


@pytest.mark.parametrize("name", TIGHTEST)
def test_the_tightest_plans_fit(name):
    target = name.split()[-1]
    with runtime.compile_only(target) as found:
        TIGHTEST[name]()
    assert 0 < found[0].lds_bytes <= hardware.architecture(target).lds_bytes


@pytest.mark.parametrize("target", hardware.ARCHITECTURES)
def test_gemm_uses_the_matrix_cores(target):
    (kernel,) = compiled("gemm bf16", target)
    assert any(MATRIX_INSTRUCTION[target] in name for name in runtime.report(kernel).matrix_instructions)
    assert kernel.lds_bytes <= hardware.architecture(target).lds_bytes
    assert (kernel.name == "tma_kernel") == (target == "sm90")


@pytest.mark.parametrize("target", ["gfx942", "sm80", "sm90"])
def test_fp32_products_are_true_fp32_unless_tf32_is_allowed(target):
    uses_tf32 = [
        bool(re.search(r"\.tf32|_xf32", compiled(name, target)[0].assembly)) for name in ("gemm fp32", "gemm tf32")
    ]
    assert uses_tf32 == [False, True]


def test_no_kernel_is_left_out():
    modules = pkgutil.walk_packages(kernels.__path__, "ckbook.kernels.")
    defined = {
        name
        for module in modules
        for name, value in vars(importlib.import_module(module.name)).items()
        if isinstance(value, triton.JITFunction) and name.endswith("_kernel")
    }
    assert defined == {kernel.name for name in CALLS for kernel in compiled(name, "sm90")}


@pytest.mark.parametrize(
    "row",
    [
        pytest.param(row, marks=pytest.mark.exhaustive if specialized else ())
        for row, specialized in enumerate(hopper_cost_model.TILES.specialized)
    ],
)
def test_every_tuned_tile_fits_hoppers_lds_with_the_widest_result(row):
    config = tuning.hopper_config(row, split_k=1)
    widest = torch.bfloat16 if config.kernel == "specialized" else torch.float32
    with runtime.compile_only("sm90") as found:
        gemm(t(1024, 1024), t(1024, 1024), bias=t(1024), out_dtype=widest, config=config)
    assert found[0].name != "pointer_kernel"
    assert found[0].lds_bytes <= hardware.architecture("sm90").lds_bytes


def test_compiling_writes_nothing_and_leaves_interpreting_intact():
    a, out = torch.ones(20, 16), torch.zeros(20, 20)
    with runtime.compile_only("gfx942"):
        gemm(a, a, out=out)
    assert not out.any()
    assert (gemm(a, a, out=out) == 16).all()
