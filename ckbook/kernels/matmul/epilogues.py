"""The named element functions on C, and their slopes. Each takes and returns a block of the accumulator."""

import triton
import triton.language as tl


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
    return 0.5 + 0.5 * tl.erf(x * 0.7071067811865476)


# The tensor cores wait while an epilogue runs. For 16-bit results, NVIDIA GPUs therefore take the forms below, which
# need one special-function instruction for each element and stay within 2e-5 of the forms above.


@triton.jit
def _hardware_tanh(x: tl.tensor) -> tl.tensor:
    return tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], dtype=tl.float32, is_pure=True, pack=1)


@triton.jit
def _silu_by_tanh(x: tl.tensor) -> tl.tensor:
    half = 0.5 * x.to(tl.float32)
    return half + half * _hardware_tanh(half)


@triton.jit
def _gelu_by_tanh(x: tl.tensor) -> tl.tensor:
    # erf(x / sqrt 2) = tanh(x p(x^2)), with p a minimax fit. Past x^2 = 30 both are 1 in fp32.
    x = x.to(tl.float32)
    s = tl.minimum(x * x, 30.0)
    p = 0.79782758 + s * (3.6469931e-2 + s * (-1.2547616e-4 + s * (-3.0467206e-5 + s * 1.1126321e-6)))
    half = 0.5 * x
    return half + half * _hardware_tanh(x * p)


@triton.jit
def _relu_slope(x: tl.tensor) -> tl.tensor:
    return tl.where(x <= 0, 0.0, 1.0)


@triton.jit
def _gelu_slope(x: tl.tensor) -> tl.tensor:
    return _normal_cdf(x) + x * 0.3989422804014327 * tl.exp(-0.5 * x * x)


@triton.jit
def _silu_slope(x: tl.tensor) -> tl.tensor:
    sigmoid = tl.sigmoid(x)
    return sigmoid * (1 + x * (1 - sigmoid))


EPILOGUES = {"relu": relu, "gelu": gelu, "silu": silu}
BY_HARDWARE_TANH = {"relu": relu, "gelu": _gelu_by_tanh, "silu": _silu_by_tanh}
SLOPES = {"relu": _relu_slope, "gelu": _gelu_slope, "silu": _silu_slope}
