"""The named epilogues ReLU, GELU and SiLU, their slopes, and the kernel that applies a slope in a backward pass.

Each function takes a block of the accumulator, and returns a block of the same shape.
"""

import triton
import triton.language as tl

from ...indexing import flat_offsets


@triton.jit
def relu(x: tl.tensor) -> tl.tensor:
    return tl.where(x < 0, 0, x)  # keeps NaN, which tl.maximum does not promise


@triton.jit
def gelu(x: tl.tensor) -> tl.tensor:
    x = x.to(tl.float32)
    return x * _normal_cdf(x)


@triton.jit
def silu(x: tl.tensor) -> tl.tensor:
    x = x.to(tl.float32)
    return x * tl.sigmoid(x)


@triton.jit
def _normal_cdf(x: tl.tensor) -> tl.tensor:
    return 0.5 + 0.5 * tl.erf(x * 0.7071067811865476)  # the constant is 1 / sqrt(2)


ACTIVATIONS = {"relu": relu, "gelu": gelu, "silu": silu}


# The tensor cores wait while an epilogue runs. For 16-bit results, NVIDIA GPUs therefore take the forms below, which
# need one special-function instruction for each element and stay within 2e-5 of the forms above.


@triton.jit
def _hardware_tanh(x: tl.tensor) -> tl.tensor:
    return tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], dtype=tl.float32, is_pure=True, pack=1)


@triton.jit
def _silu_by_tanh(x: tl.tensor) -> tl.tensor:
    # sigmoid(x) = (1 + tanh(x / 2)) / 2
    half = 0.5 * x.to(tl.float32)
    return half + half * _hardware_tanh(half)


@triton.jit
def _gelu_by_tanh(x: tl.tensor) -> tl.tensor:
    # erf(x / sqrt 2) = tanh(x p(x^2)), where the polynomial p is a minimax fit. Past x^2 = 30, both are 1 in fp32.
    x = x.to(tl.float32)
    x2 = tl.minimum(x * x, 30.0)
    p = 0.79782758 + x2 * (3.6469931e-2 + x2 * (-1.2547616e-4 + x2 * (-3.0467206e-5 + x2 * 1.1126321e-6)))
    half = 0.5 * x
    return half + half * _hardware_tanh(x * p)


ACTIVATIONS_BY_TANH = {"relu": relu, "gelu": _gelu_by_tanh, "silu": _silu_by_tanh}


# The backward pass


@triton.jit
def _relu_slope(x: tl.tensor) -> tl.tensor:
    return tl.where(x <= 0, 0.0, 1.0)


@triton.jit
def _gelu_slope(x: tl.tensor) -> tl.tensor:
    return _normal_cdf(x) + x * 0.3989422804014327 * tl.exp(-0.5 * x * x)  # the constant is 1 / sqrt(2 pi)


@triton.jit
def _silu_slope(x: tl.tensor) -> tl.tensor:
    sigmoid = tl.sigmoid(x)
    return sigmoid * (1 + x * (1 - sigmoid))


SLOPES = {"relu": _relu_slope, "gelu": _gelu_slope, "silu": _silu_slope}
_FLAT = tl.constexpr(1000.0)  # beyond this, every slope is 0 or 1


@triton.jit
def epilogue_grad_kernel(
    grad_ptr: tl.tensor,
    z_ptr: tl.tensor,
    dz_ptr: tl.tensor,
    count: tl.tensor,
    grad_layout: tl.tuple,  # that of a `problem.Matrix` with one column; z and dz are contiguous
    SLOPE: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """``dz = grad * SLOPE(z)``, element by element."""
    offs = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    grad_ptrs = grad_ptr + flat_offsets(offs, grad_layout, FIRST=1)
    inside = offs < count
    grad = tl.load(grad_ptrs, mask=inside).to(tl.float32)
    z = tl.load(z_ptr + offs, mask=inside).to(tl.float32)
    z = tl.where(z > _FLAT, _FLAT, tl.where(z < -_FLAT, -_FLAT, z))  # in fp16, z may have overflowed to infinity
    dz_ptrs = dz_ptr + offs
    dz = grad * SLOPE(z)
    tl.store(dz_ptrs, dz.to(dz_ptr.dtype.element_ty), mask=inside)
