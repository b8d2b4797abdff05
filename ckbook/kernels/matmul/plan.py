"""From the shapes, strides and options of a GEMM to its launches.

`plan_gemm` runs once for each kind of call, and its result is cached. Most plans are one launch of one of the kernels
in `fast`. Three kinds of plan have more:

- With split-K, the kernel writes partial sums, and a second kernel adds them.
- On Hopper, C may be cut into two bands of rows, each with the tiles that suit it. Their launches overlap.
- On Hopper, a permuted GEMM may first copy B in another order; see `reordered_b`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from ckbook.base.integers import cdiv
from ckbook.runtime.devices import Processor
from ckbook.runtime.launching import RepeatedLaunch
from ckbook.runtime.limits import check_cpu_time

from ..planning import TensorView, cached_plan, contiguous_view
from . import hopper_cost_model, reordered_b, tma_descriptors, tuning
from .fast.activations import ACTIVATIONS, ACTIVATIONS_BY_TANH, SLOPES, epilogue_grad_kernel
from .fast.pointer_kernel import pointer_kernel
from .fast.split_k import sum_parts_kernel
from .fast.tma_kernel import tma_kernel
from .overlap import Overlap
from .problem import Axis, Destination, GemmOptions, Matrix, Problem, check_operands
from .tuning import GemmConfig

GemmLaunch = Callable[[Tensor, Tensor, Tensor, Tensor | None, Tensor | None], None]
"""Takes a, b, c, z and the bias. It uses only their addresses, because their shapes and strides were planned for."""


class GemmPlan(NamedTuple):
    problem: Problem
    shape: tuple[int, ...]
    """Of a new C, with the leading dimensions of A."""
    config: GemmConfig
    cpu_seconds: float
    """The modelled time in the interpreter; 0 on a GPU."""
    launch: GemmLaunch

    def run(self, a: Tensor, b: Tensor, bias: Tensor | None, out: Tensor | None, z: Tensor | None = None) -> Tensor:
        """``z`` must be given if, and only if, the plan keeps Z. It is laid out like C."""
        problem = self.problem
        self.check_cpu_limit()
        c = a.new_empty(self.shape, dtype=problem.c.dtype) if out is None else out
        if problem.m and problem.n:
            self.launch(a, b, c, z, bias)
        return c

    def check_cpu_limit(self) -> None:
        if self.cpu_seconds:
            problem = self.problem
            check_cpu_time(self.cpu_seconds, f"a {problem.m} x {problem.n} x {problem.k} GEMM")


@cached_plan
def plan_gemm(
    a: TensorView,
    b: TensorView,
    bias: TensorView | None,
    out: TensorView | None,
    options: GemmOptions,
    tf32: bool,
    processor: Processor,
    keeps_z: bool = False,
) -> GemmPlan:
    """``out`` is any view with M x N elements, which receives C in row-major order; or None, for a new matrix.

    ``keeps_z`` only tells two plans apart: a kernel is compiled to store Z if its first launch is given one.
    """
    shape, dtype = check_operands(a, b, bias, out, options)
    c = contiguous_view(shape, dtype, a.device) if out is None else out
    problem = Problem.of(a, b, bias, c, tf32 and processor.has_tf32).with_long_lines()
    problem = problem._replace(has_own_epilogue=not isinstance(options.epilogue, str | None))
    with_copy = reordered_b.with_copy(problem) if _may_copy(options, processor) else problem
    config, launch = _plan_product(with_copy, options, processor)
    if with_copy != problem:
        launch = _after_copying_b(problem, with_copy, launch)
    cpu_seconds = tuning.interpreter_seconds(problem, config) if processor.is_interpreter else 0.0
    return GemmPlan(problem, shape, config, cpu_seconds, launch)


def _plan_product(problem: Problem, options: GemmOptions, processor: Processor) -> tuple[GemmConfig, GemmLaunch]:
    wanted = tuning.unpack_config(options.config) if options.config else None
    config = tuning.choose_config(problem, processor, wanted)
    top_rows = _rows_of_top_band(problem, config, options, processor)
    if top_rows is None:
        return config, _plan_launch(problem, config, options, processor)
    return _plan_two_bands(problem, top_rows, options, processor)


class _KernelSetup(NamedTuple):
    """Everything that the launch of a kernel is planned from."""

    problem: Problem
    config: GemmConfig
    processor: Processor
    tile_map: triton.JITFunction
    c: Destination
    """Where the kernel stores: the problem's C or, with split-K, one part of the partial sums."""
    epilogue: triton.JITFunction | None
    overlap: Overlap


def _plan_launch(
    problem: Problem, config: GemmConfig, options: GemmOptions, processor: Processor, overlap: Overlap = Overlap.NONE
) -> GemmLaunch:
    tile_map = tuning.choose_tile_map(problem, config, processor, options.tile_map)
    epilogue = options.epilogue
    if isinstance(epilogue, str):
        by_tanh = processor.has_hardware_tanh and problem.c.dtype.itemsize == 2
        epilogue = ACTIVATIONS_BY_TANH[epilogue] if by_tanh else ACTIVATIONS[epilogue]
    setup = _KernelSetup(problem, config, processor, tile_map, problem.c, epilogue, overlap)
    return _plan_split_k(setup) if config.split_k > 1 else _plan_kernel(setup)


# One kernel


def _plan_kernel(setup: _KernelSetup) -> GemmLaunch:
    problem, config, processor, tile_map, c, epilogue, overlap = setup
    if config.kernel == "specialized":
        from .plan_specialized import plan_specialized_kernel

        return plan_specialized_kernel(problem, config, processor, tile_map, epilogue, overlap)
    if config.kernel == "fp32":
        from .plan_fp32 import plan_fp32_kernel

        return plan_fp32_kernel(problem, config, c, tile_map, epilogue)
    return _plan_tma_kernel(setup) if config.kernel == "descriptor" else _plan_pointer_kernel(setup)


def _plan_pointer_kernel(setup: _KernelSetup) -> GemmLaunch:
    problem, config = setup.problem, setup.config
    return RepeatedLaunch(
        pointer_kernel,
        tuning.work_items(problem, config),
        a_layout=problem.a.layout,
        b_layout=problem.b.layout,
        BLOCK_M=config.block_m,
        BLOCK_N=config.block_n,
        EVEN_K=problem.k % (config.block_k * config.split_k) == 0,
        **_main_loop_arguments(setup),
        **_epilogue_arguments(setup),
    )


def _plan_tma_kernel(setup: _KernelSetup) -> GemmLaunch:
    """The kernel calls its operands X and Y. They are A and B or, with ``config.swap``, B and A."""
    problem, config = setup.problem, setup.config
    x, y = (problem.b, problem.a) if config.swap else (problem.a, problem.b)
    block_x, width = config.sides
    block_y = tuning.power_of_2_below(width)
    block_y2 = width - block_y  # 0, unless the width is a sum of two powers of two
    last_m0 = tma_descriptors.last_tile_start(problem.a, config.block_m)
    last_n0 = tma_descriptors.last_tile_start(problem.b, config.block_n)

    describe_x = tma_descriptors.for_matrix(x, block_x, config.block_k)
    describe_y = tma_descriptors.for_matrix(y, block_y, config.block_k)
    describe_y2 = tma_descriptors.for_matrix(y, block_y2, config.block_k) if block_y2 else None

    # C is stored by TMA where its layout allows, and else through pointers.
    describe_c = None
    strip = tuning.strip_width(problem, config, setup.processor)
    if config.split_k == 1 and not block_y2:
        store = tma_descriptors.for_stores(setup.c, block_x, strip, config.swap, last_m0, last_n0)
        if store is not None:
            strip, describe_c = store

    kernel = RepeatedLaunch(
        tma_kernel,
        tuning.persistent_programs(tuning.work_items(problem, config), setup.processor),
        last_m0=last_m0,
        last_n0=last_n0,
        x_rows=x.rows.walk,
        y_rows=y.rows.walk,
        BLOCK_X=block_x,
        BLOCK_Y=block_y,
        BLOCK_Y2=block_y2,
        X_TRANSPOSED=x.transposed,
        Y_TRANSPOSED=y.transposed,
        SWAP=config.swap,
        STRIP=strip,
        **setup.overlap.arguments,
        **_main_loop_arguments(setup),
        **_epilogue_arguments(setup),
    )

    def launch(a: Tensor, b: Tensor, c: Tensor, z: Tensor | None, bias: Tensor | None) -> None:
        x, y = (b, a) if config.swap else (a, b)
        y2_desc = describe_y2(y) if describe_y2 else None
        c_desc = describe_c(c) if describe_c else None
        z_desc = describe_c(z) if describe_c and z is not None else None
        kernel(describe_x(x), describe_y(y), y2_desc, c_desc, z_desc, c, z, bias)

    return launch


def _main_loop_arguments(setup: _KernelSetup) -> dict[str, object]:
    """What the pointer kernel and the TMA kernel take for their loop along K."""
    problem, config = setup.problem, setup.config
    return {
        "K": problem.k,
        "split_k": config.split_k,
        "BLOCK_K": config.block_k,
        "TILE_MAP": setup.tile_map,
        "GROUP_M": config.group_m,
        "ACC": tl.int32 if problem.dtype == torch.int8 else tl.float32,
        "PRECISION": "tf32" if problem.tf32 else "ieee",
        "num_warps": config.num_warps,
        "num_stages": config.num_stages,
    }


def _epilogue_arguments(setup: _KernelSetup) -> dict[str, object]:
    """What those two kernels, and the one that adds partial sums, take for `fast.epilogue`."""
    problem, c = setup.problem, setup.c
    return {
        "M": problem.m,
        "N": problem.n,
        "c_rows": None if c.rows is None else c.rows.walk,
        "c_columns": c.columns.walk,
        "bias_walk": problem.bias.walk,
        "C_TRANSPOSED": c.transposed,
        "C_VECTOR": c.vector_width,
        "EPILOGUE": setup.epilogue,
        "INDEX": problem.index_type(setup.config.split_k),
    }


# Split-K


def _plan_split_k(setup: _KernelSetup) -> GemmLaunch:
    """The first launch writes partial sums [split_k, M, N]. The second adds them, and applies bias and epilogue."""
    problem, config = setup.problem, setup.config
    parts_shape = (config.split_k, problem.m, problem.n)
    parts_dtype = torch.int32 if problem.dtype == torch.int8 else torch.float32
    one_part = Destination.of(contiguous_view((problem.m, problem.n), parts_dtype, problem.device), problem.n)
    dependent = config.kernel == "descriptor" and setup.processor.has_dependent_launch
    first = setup._replace(c=one_part, epilogue=None, overlap=Overlap.FIRST if dependent else Overlap.NONE)
    multiply = _plan_kernel(first)

    block_m, block_n = tuning.tile_for_summing(problem, setup.processor)
    launch_options = {"launch_pdl": True} if dependent else {}  # AMD's compiler does not know this option
    sum_parts = RepeatedLaunch(
        sum_parts_kernel,
        cdiv(problem.m, block_m) * cdiv(problem.n, block_n),
        SPLIT_K=config.split_k,
        BLOCK_M=block_m,
        BLOCK_N=block_n,
        DEPENDENT_LAUNCH=dependent,
        **_epilogue_arguments(setup),
        **launch_options,
    )

    def launch(a: Tensor, b: Tensor, c: Tensor, z: Tensor | None, bias: Tensor | None) -> None:
        parts = a.new_empty(parts_shape, dtype=parts_dtype)
        multiply(a, b, parts, None, None)
        sum_parts(parts, c, z, bias)

    return launch


# Two bands of rows. With 1,537 rows, say, every tile size leaves the last round of tiles partly empty (wave
# quantisation). A launch for 1,024 rows and another for 513, with tiles of their own, both fill their rounds.


def _rows_of_top_band(problem: Problem, config: GemmConfig, options: GemmOptions, processor: Processor) -> int | None:
    """None if one launch is as fast, or if the caller has chosen the tiles or their order."""
    if options.config or options.tile_map != "auto":
        return None
    if config.kernel not in ("descriptor", "specialized") or config.split_k > 1:
        return None
    if problem.c.rows is None or len(problem.c.rows.sizes) > 1:  # a band needs one stride from row to row
        return None
    return hopper_cost_model.rows_of_top_band(problem, processor.compute_units)


def _plan_two_bands(
    problem: Problem, top_rows: int, options: GemmOptions, processor: Processor
) -> tuple[GemmConfig, GemmLaunch]:
    """The top band's configuration, and the launch of both bands."""
    a, c = problem.a, problem.c
    assert c.rows is not None
    (a_row_stride,) = a.rows.strides
    (c_row_stride,) = c.rows.strides

    def plan_band(rows: int, overlap: Overlap) -> tuple[GemmConfig, GemmLaunch]:
        """A band keeps the alignment of A and C, because it starts at a multiple of 128 rows."""
        c_shape = (rows, *reversed(c.columns.sizes))
        c_strides = (c_row_stride, *reversed(c.columns.strides))
        c_band = Destination.of(TensorView(c_shape, c_strides, c.dtype, c.aligned, problem.device), problem.n)
        a_band = a._replace(rows=Axis.of((rows,), (a_row_stride,)))
        band = problem._replace(m=rows, a=a_band, c=c_band)
        config = tuning.choose_config(band, processor, wanted=None, splits=(1,))  # as the cut was modelled
        return config, _plan_launch(band, config, options, processor, overlap)

    top_config, launch_top = plan_band(top_rows, Overlap.FIRST)
    _, launch_bottom = plan_band(problem.m - top_rows, Overlap.SECOND)

    def launch(a: Tensor, b: Tensor, c: Tensor, z: Tensor | None, bias: Tensor | None) -> None:
        launch_top(a, b, c, z, bias)
        a_bottom = _advance(a, top_rows * a_row_stride)
        c_bottom = _advance(c, top_rows * c_row_stride)
        z_bottom = None if z is None else _advance(z, top_rows * c_row_stride)
        launch_bottom(a_bottom, b, c_bottom, z_bottom, bias)

    return top_config, launch


def _advance(tensor: Tensor, elements: int) -> Tensor:
    """A tensor whose address lies ``elements`` further on. Its shape does not matter to a `GemmLaunch`."""
    return tensor.as_strided((1,), (1,), tensor.storage_offset() + elements)


# A copy of B


def _may_copy(options: GemmOptions, processor: Processor) -> bool:
    """The copy was measured only on Hopper. A caller who chooses the tiles gets just the kernel."""
    return processor.is_hopper and not options.config


def _after_copying_b(problem: Problem, with_copy: Problem, multiply: GemmLaunch) -> GemmLaunch:
    copy_b = reordered_b.plan_copy(problem.b, with_copy.b)

    def launch(a: Tensor, b: Tensor, c: Tensor, z: Tensor | None, bias: Tensor | None) -> None:
        multiply(a, copy_b(b), c, z, bias)

    return launch


# The gradient through a named epilogue


class EpilogueGradPlan(NamedTuple):
    dtype: torch.dtype
    launch: RepeatedLaunch

    def run(self, grad: Tensor, z: Tensor) -> Tensor:
        dz = z.new_empty(z.shape, dtype=self.dtype)
        if dz.numel():
            self.launch(grad, z, dz)
        return dz


@cached_plan
def plan_epilogue_grad(
    grad: TensorView, z: TensorView, epilogue: str, dtype: torch.dtype, processor: Processor
) -> EpilogueGradPlan:
    """``z`` is contiguous. ``grad`` has any strides, and is read as a matrix of one column."""
    count = math.prod(z.shape)
    column = Matrix.of(grad._replace(shape=(*grad.shape, 1), strides=(*grad.strides, 1)))
    block = tuning.GRAD_BLOCK_ON_GPU if z.device.type == "cuda" else tuning.BLOCK_ON_CPU
    launch = RepeatedLaunch(
        epilogue_grad_kernel,
        cdiv(count, block),
        count=count,
        grad_layout=column.layout,
        SLOPE=SLOPES[epilogue],
        BLOCK=block,
        num_warps=tuning.GRAD_WARPS,
    )
    return EpilogueGradPlan(dtype, launch)
