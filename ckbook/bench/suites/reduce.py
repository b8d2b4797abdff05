"""The suites of `kernels.reduce` in bf16, beside a kernel that only reads the same bytes, or beside a copy."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
import triton
import triton.language as tl
from torch import Tensor

from ckbook import hardware, kernels, runtime
from ckbook.base.integers import cdiv

from ..case import TOLERANCES, Case, Contender, dims_name, shape_name
from ..shapes import Shape
from .peers import compiled

Dims = tuple[int, ...]

# Each is a shape, and the dimensions that are reduced.
_NINE_SHAPES = [
    ((1 << 27,), (0,)),
    ((16384, 8192), (1,)),
    ((16384, 8192), (0,)),
    ((8, 1 << 24), (1,)),
    ((1 << 22, 32), (0,)),
    ((1 << 22, 32), (1,)),
    ((64, 56, 56, 256), (0, 1, 2)),
    ((64, 256, 56, 56), (0, 2, 3)),
    ((16, 32, 16, 32, 16, 32), (0, 2, 4)),
]
_OTHER_SHAPES = [
    # Odd lengths, which forbid vector loads.
    (((1 << 27) - 1,), (0,)),
    ((16384, 8191), (1,)),
    ((16383, 8191), (0,)),
    ((7, 19_000_001), (1,)),
    ((2671, 50257), (1,)),
    ((131072, 1001), (1,)),
    ((131072, 1001), (0,)),
    ((1 << 22, 31), (0,)),
    ((1 << 22, 31), (1,)),
    ((128, 55, 55, 255), (0, 1, 2)),
    ((128, 255, 55, 55), (0, 2, 3)),
    ((1024, 2048, 7, 7), (2, 3)),
    ((15, 33, 17, 31, 15, 33), (0, 2, 4)),
    # Lengths that allow them.
    ((1024, 128256), (1,)),
    ((1 << 20, 128), (1,)),
    ((1 << 20, 96), (1,)),
    ((26000, 5120), (1,)),
    ((32, 1 << 22), (0,)),
    ((512, 512, 512), (1,)),
    ((16, 32, 16, 32, 16, 32), (1, 3, 5)),
]
_ODD_BACKWARD_SHAPES = [((16384, 8191), (1,)), ((16383, 8191), (0,))]
_MAX_WITH_INDEX = "max with index"
_LONGEST_THREADWISE_ROW = 1 << 16  # one thread would take too long over more
_READ_BLOCK = 16384


def nine_shapes() -> list[Case]:
    ops = ("sum", "max", "norm2", _MAX_WITH_INDEX)
    return [_case(shape, dims, op, _beside_eager_and_compiled) for op in ops for shape, dims in _NINE_SHAPES]


def other_shapes() -> list[Case]:
    return [_case(shape, dims, op, _beside_eager) for op in ("sum", _MAX_WITH_INDEX) for shape, dims in _OTHER_SHAPES]


def methods() -> list[Case]:
    elements = 1 << 26
    lengths = [4**power for power in range(1, 12)]
    row_sums = [_case((elements // k, k), (1,), "sum", _each_method) for k in lengths]
    column_sums = [_case((k, elements // k), (0,), "sum", _each_method) for k in lengths]
    return row_sums + column_sums


def backward() -> list[Case]:
    ops = ("sum", "norm2", "max")
    return [_backward_case(shape, dims, op) for op in ops for shape, dims in _NINE_SHAPES + _ODD_BACKWARD_SHAPES]


def tenfold() -> list[Case]:
    return [
        *(_case((m, 8192), (0,), "sum", _beside_eager) for m in (8192, 81920)),
        *(_case((m, 8192), (1,), _MAX_WITH_INDEX, _beside_eager) for m in (8192, 81920)),
    ]


class Job:
    """A random x, and the contenders that reduce it. For a maximum with its index, the indices are what is checked."""

    def __init__(self, shape: Shape, dims: Dims, op: str, device: str) -> None:
        self.x = torch.randn(shape, device=device, dtype=torch.bfloat16)
        self.dims = dims
        self.op = op

    @functools.cached_property
    def exact(self) -> Tensor:
        if self.op == _MAX_WITH_INDEX:
            _, indices = kernels.reduce_reference(self.x, "max", self.dims, indices=True)
            return indices.double()
        return kernels.reduce_reference(self.x, self.op, self.dims)

    def in_ckbook(self, method: str = "auto") -> Tensor:
        if self.op == _MAX_WITH_INDEX:
            _, indices = kernels.reduce(self.x, "max", self.dims, indices=True, method=method)
            return indices
        return kernels.reduce(self.x, self.op, self.dims, method=method)

    def contender(self, name: str, call: Callable[[], Tensor], peer: bool = False) -> Contender:
        """All results are checked together, as one row."""
        tolerance = TOLERANCES["bfloat16"] if self.op in ("sum", "norm2") else 0  # a maximum is not rounded
        return Contender(name, lambda: call().view(1, -1), lambda _rows: self.exact.view(1, -1), tolerance, peer)


def _case(shape: Shape, dims: Dims, op: str, choose: Callable[[Job], list[Contender]]) -> Case:
    def contenders(shape: Shape, device: str) -> list[Contender]:
        return choose(Job(shape, dims, op, device))

    name = f"{op} of {shape_name(shape)} over {dims_name(dims)}"
    work = hardware.Work(flops=0, bytes=math.prod(shape) * torch.bfloat16.itemsize)
    return Case(name, shape, "bfloat16", work, contenders)


def _backward_case(shape: Shape, dims: Dims, op: str) -> Case:
    """The forward pass reads x, and the backward pass writes dx. Except for a sum, it also has to read x again."""
    name = f"{op} of {shape_name(shape)} over {dims_name(dims)}"
    passes = 2 if op == "sum" else 3
    work = hardware.Work(flops=0, bytes=passes * math.prod(shape) * torch.bfloat16.itemsize)
    return Case(name, shape, "bfloat16", work, partial(_forward_and_backward, dims=dims, op=op))


# Who contends


def _beside_eager(job: Job) -> list[Contender]:
    eager = job.contender("PyTorch eager", partial(_in_pytorch, job.x, job.op, job.dims), peer=True)
    return [_plain_read(job.x), eager, job.contender("ckbook", job.in_ckbook)]


def _beside_eager_and_compiled(job: Job) -> list[Contender]:
    read, eager, ours = _beside_eager(job)
    call = compiled(partial(_in_pytorch, op=job.op, dims=job.dims), job.x)
    return [read, eager, job.contender("torch.compile", call, peer=True), ours]


def _each_method(job: Job) -> list[Contender]:
    explanation = kernels.explain_reduce(job.x, job.op, job.dims)
    _, row_length = explanation.shape
    names = ["threadwise", "blockwise", "two_call", "atomic"]
    if row_length > _LONGEST_THREADWISE_ROW:
        names.remove("threadwise")
    return [
        _plain_read(job.x),
        *(job.contender(name, partial(job.in_ckbook, name)) for name in names),
        replace(job.contender("ckbook", job.in_ckbook), details={"method": explanation.method}),
    ]


def _forward_and_backward(shape: Shape, device: str, dims: Dims, op: str) -> list[Contender]:
    """Each contender's dx is checked as one row, because most of the gradient of a maximum is zero."""
    x = torch.randn(shape, device=device, dtype=torch.bfloat16, requires_grad=True)
    grad = torch.randn_like(x.detach().sum(dims))

    def gradient(reduction: Callable[[Tensor, str, Dims], Tensor], x: Tensor) -> Tensor:
        result = reduction(x, op, dims)
        (dx,) = torch.autograd.grad(result, x, grad.to(result.dtype))
        return dx.contiguous().view(1, -1)  # for a sum, PyTorch returns an expanded view, and has written nothing yet

    exact = gradient(kernels.reduce_reference, x.detach().double().requires_grad_())
    flat = x.detach().view(1, -1)
    tolerance = TOLERANCES["bfloat16"]
    return [
        Contender("a copy", flat.clone, lambda _rows: flat.double(), tolerance=0, peer=True),
        # PyTorch rounds the norm, the quotient and the product.
        Contender("PyTorch eager", partial(gradient, _in_pytorch, x), lambda _rows: exact, 3 * tolerance, peer=True),
        Contender("ckbook", partial(gradient, kernels.reduce, x), lambda _rows: exact, tolerance),
    ]


def _in_pytorch(x: Tensor, op: str, dims: Dims) -> Tensor:
    if op == "sum":
        return x.sum(dims)
    if op == "max":
        return x.amax(dims)
    if op == "norm2":
        return torch.linalg.vector_norm(x, dim=dims)
    # With indices, torch.max takes one dimension. Several have to be moved to the end and flattened.
    if len(dims) == 1:
        return x.max(dims[0]).indices
    last_dims = tuple(range(-len(dims), 0))
    return x.movedim(dims, last_dims).flatten(-len(dims)).max(-1).indices


@triton.jit
def _read_kernel(x_ptr: tl.tensor, sums_ptr: tl.tensor, size: tl.tensor, BLOCK: tl.constexpr) -> None:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if (tl.program_id(0) + 1) * BLOCK <= size:  # a mask would narrow the loads of an odd size
        x = tl.load(x_ptr + offsets)
    else:
        x = tl.load(x_ptr + offsets, mask=offsets < size, other=0.0)
    tl.store(sums_ptr + tl.program_id(0), tl.sum(x.to(tl.float32)))


def _plain_read(x: Tensor) -> Contender:
    """One launch over the flat tensor. It stores a sum for each block, so that no load can be left out."""
    blocks = cdiv(x.numel(), _READ_BLOCK)

    def call() -> Tensor:
        sums = x.new_empty(1, blocks, dtype=torch.float32)
        runtime.launch(_read_kernel, blocks, x, sums, x.numel(), BLOCK=_READ_BLOCK, num_warps=16)
        return sums

    def expected(_rows: Tensor) -> Tensor:
        padded = torch.nn.functional.pad(x.flatten(), (0, blocks * _READ_BLOCK - x.numel()))
        return padded.view(1, blocks, -1).sum(2, dtype=torch.float64)

    return Contender("a plain read", call, expected, TOLERANCES["float32"], peer=True)
