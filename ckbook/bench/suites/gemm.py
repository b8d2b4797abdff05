"""The suites of `kernels.gemm`. A shape is (M, N, K). The peer is PyTorch's GEMM: cuBLAS on NVIDIA, hipBLAS on AMD."""

import random
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from ckbook import hardware, kernels, layout
from ckbook.kernels import GemmConfig
from ckbook.kernels.matmul import teaching
from ckbook.runtime.devices import processor

from .. import shapes
from ..case import TOLERANCES, Case, Contender, dtype_name, shape_name
from ..shapes import Shape
from .peers import BLAS

_CUBE = (4096, 4096, 4096)
_LARGE_TILES = GemmConfig(block_m=128, block_n=256, block_k=64, num_warps=8, num_stages=3)
_INTEGER_SPREAD = 30  # random normal numbers are scaled by this, so that they use most of int8's range


def large() -> list[Case]:
    return [gemm_case(shape, _with_silu) for shape in shapes.LARGE]


def awkward_shapes() -> list[Case]:
    return [gemm_case(shape, _plain) for shape in shapes.FEW_ROWS + shapes.RAGGED]


def random_layers() -> list[Case]:
    rng = random.Random(0)  # the tuning draws its shapes from other seeds
    return [gemm_case(shapes.random_shape(rng), _plain) for _ in range(120)]


def types() -> list[Case]:
    return [
        gemm_case(_CUBE, _plain, torch.float16, "fp16"),
        gemm_case(_CUBE, _plain, torch.int8, "int8"),
        gemm_case(_CUBE, _tf32, torch.float32, "tf32"),
        gemm_case(_CUBE, _plain, torch.float32, "fp32"),
        gemm_case(_CUBE, _b_transposed, note="B transposed"),
        gemm_case(_CUBE, _both_transposed, note="both transposed"),
        gemm_case((4096, 4096, 4095), _plain, note="misaligned rows"),
    ]


def sweep() -> list[Case]:
    return [gemm_case((size, size, size), _with_teaching_kernel) for size in shapes.SQUARES]


def tile_sizes() -> list[Case]:
    return [gemm_case(shape, _each_tile_size) for shape in ((512, 512, 4096), _CUBE)]


def tile_maps() -> list[Case]:
    return [gemm_case(shape, _each_tile_map) for shape in ((2048, 2048, 4096), (8192, 8192, 4096), (32768, 8192, 4096))]


def training() -> list[Case]:
    layers = ((8192, 4096, 4096), (4096, 14336, 4096), (16384, 4096, 1024), (2048, 2048, 2048))
    return [_training_case(shape, epilogue) for shape in layers for epilogue in ("silu", "gelu")]


def tenfold() -> list[Case]:
    return [gemm_case((m, 4096, 4096), _plain) for m in (4096, 40960)]


class Operands:
    """Random A and B, and the contenders that multiply them."""

    def __init__(self, shape: Shape, dtype: torch.dtype, device: str) -> None:
        m, n, k = shape
        scale = 1 if dtype.is_floating_point else _INTEGER_SPREAD
        self.a = (scale * torch.randn(m, k, device=device)).to(dtype)
        self.b = (scale * torch.randn(n, k, device=device)).to(dtype)

    def contender(
        self, name: str, call: Callable[[], Tensor], *, epilogue: str | None = None, peer: bool = False
    ) -> Contender:
        def expected(rows: Tensor) -> Tensor:
            return kernels.gemm_reference(self.a[rows], self.b, epilogue=epilogue)

        return Contender(name, call, expected, TOLERANCES[dtype_name(self.a.dtype)], peer)

    def blas(self) -> Contender:
        multiply = torch._int_mm if self.a.dtype == torch.int8 else torch.mm
        return self.contender(BLAS, partial(multiply, self.a, self.b.T), peer=True)

    def gemm(
        self,
        name: str = "ckbook",
        config: GemmConfig | None = None,
        *,
        epilogue: str | None = None,
        tile_map: str = "auto",
        allow_tf32: bool | None = None,
    ) -> Contender:
        call = partial(
            kernels.gemm, self.a, self.b, config=config, epilogue=epilogue, tile_map=tile_map, allow_tf32=allow_tf32
        )
        chosen = kernels.gemm_config(self.a, self.b, config=config, allow_tf32=allow_tf32)
        return replace(self.contender(name, call, epilogue=epilogue), details={"config": asdict(chosen)})

    def teaching_gemm(self, name: str, config: GemmConfig, tile_map: str = "column_major") -> Contender:
        return self.contender(name, partial(teaching.tiled_gemm, self.a, self.b, config, tile_map))

    def fit_to_lds(self, config: GemmConfig) -> GemmConfig:
        """``config`` with no more stages than this GPU's LDS holds."""
        stage_bytes = (config.block_m + config.block_n) * config.block_k * self.a.element_size()
        most_stages = processor(self.a.device).lds_bytes // stage_bytes
        return replace(config, num_stages=min(config.num_stages, most_stages))


def gemm_case(
    shape: Shape, choose: Callable[[Operands], list[Contender]], dtype: torch.dtype = torch.bfloat16, note: str = ""
) -> Case:
    def contenders(shape: Shape, device: str) -> list[Contender]:
        return choose(Operands(shape, dtype, device))

    m, n, k = shape
    out_dtype = torch.int32 if dtype == torch.int8 else dtype
    work = hardware.gemm_work(m, n, k, dtype.itemsize, out_dtype.itemsize)
    name = f"{shape_name(shape)}, {note}" if note else shape_name(shape)
    return Case(name, shape, dtype_name(dtype), work, contenders)


def _training_case(shape: Shape, epilogue: str) -> Case:
    """A linear layer with a bias and an activation, forward and backward. Memory is counted in results."""
    m, n, k = shape
    one_gemm = hardware.gemm_work(m, n, k, torch.bfloat16.itemsize)
    work = hardware.Work(flops=3 * one_gemm.flops, bytes=3 * one_gemm.bytes)
    contenders = partial(_forward_and_backward, epilogue=epilogue)
    result_bytes = m * n * torch.bfloat16.itemsize
    return Case(f"{shape_name(shape)}, {epilogue}", shape, "bfloat16", work, contenders, memory_bytes=result_bytes)


# Who contends


def _forward_and_backward(shape: Shape, device: str, epilogue: str) -> list[Contender]:
    m, n, k = shape
    operands = Operands(shape, torch.bfloat16, device)
    a = operands.a.requires_grad_()
    b = (operands.b / k**0.5).requires_grad_()  # so that the activation is used where it bends
    bias = torch.randn(n, device=device, dtype=a.dtype, requires_grad=True)
    grad = torch.randn(m, n, device=device, dtype=a.dtype)

    def in_pytorch(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
        return getattr(functional, epilogue)(functional.linear(a, b, bias))

    def fused(a: Tensor, b: Tensor, bias: Tensor) -> Tensor:
        return kernels.gemm(a, b, bias=bias, epilogue=epilogue)

    def gradient_of_a(layer: Callable[[Tensor, Tensor, Tensor], Tensor]) -> Tensor:
        """It computes all three gradients."""
        return torch.autograd.grad(layer(a, b, bias), (a, b, bias), grad)[0]

    def expected(rows: Tensor) -> Tensor:
        some_rows = a[rows].double()
        return torch.autograd.grad(in_pytorch(some_rows, b.double(), bias.double()), some_rows, grad[rows].double())[0]

    tolerance = 2 * TOLERANCES["bfloat16"]  # Z and its gradient are rounded too
    return [
        Contender("PyTorch eager", partial(gradient_of_a, in_pytorch), expected, tolerance, peer=True),
        Contender("ckbook", partial(gradient_of_a, fused), expected, tolerance),
    ]


def _plain(operands: Operands) -> list[Contender]:
    return [operands.blas(), operands.gemm()]


def _with_silu(operands: Operands) -> list[Contender]:
    def blas_then_silu() -> Tensor:
        return functional.silu(operands.a @ operands.b.T)

    unfused = operands.contender(f"{BLAS}, then SiLU", blas_then_silu, epilogue="silu", peer=True)
    return [
        *_plain(operands),
        operands.gemm("ckbook, SiLU fused", epilogue="silu"),
        replace(unfused, tolerance=2 * unfused.tolerance),  # it rounds before the SiLU and after it
    ]


def _with_teaching_kernel(operands: Operands) -> list[Contender]:
    return [*_plain(operands), operands.teaching_gemm("teaching kernel", operands.fit_to_lds(_LARGE_TILES))]


def _each_tile_size(operands: Operands) -> list[Contender]:
    contenders = [operands.blas()]
    for block_m, block_n, num_warps in ((32, 32, 4), (64, 64, 4), (64, 128, 4), (128, 128, 8), (128, 256, 8)):
        config = operands.fit_to_lds(GemmConfig(block_m, block_n, block_k=64, num_warps=num_warps, num_stages=3))
        contenders.append(operands.teaching_gemm(f"{block_m} x {block_n}", config, "grouped"))
    return contenders


def _each_tile_map(operands: Operands) -> list[Contender]:
    config = operands.fit_to_lds(replace(_LARGE_TILES, num_stages=4, kernel="descriptor"))
    return [operands.blas(), *(operands.gemm(name, config, tile_map=name) for name in layout.TILE_MAPS)]


def _tf32(operands: Operands) -> list[Contender]:
    def blas_in_tf32() -> Tensor:
        before = torch.get_float32_matmul_precision()
        torch.set_float32_matmul_precision("high")
        try:
            return operands.a @ operands.b.T
        finally:
            torch.set_float32_matmul_precision(before)

    contenders = [operands.contender(BLAS, blas_in_tf32, peer=True), operands.gemm(allow_tf32=True)]
    return [replace(contender, tolerance=TOLERANCES["tf32"]) for contender in contenders]


def _b_transposed(operands: Operands) -> list[Contender]:
    operands.b = operands.b.T.contiguous().T
    return _plain(operands)


def _both_transposed(operands: Operands) -> list[Contender]:
    operands.a = operands.a.T.contiguous().T
    return _b_transposed(operands)
