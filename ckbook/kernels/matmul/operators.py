"""GEMM as ``torch.library`` operators, with their gradients."""

from collections.abc import Callable

import torch
from torch import Tensor

from ckbook.runtime.devices import processor

from ..dispatch import recording
from ..planning import TensorView, check_apart, optional_view, view_of
from ..registration import Context, Gradients, register, register_in_place
from .plan import GemmPlan, plan_epilogue_grad, plan_gemm
from .problem import GemmOptions, check_operands


def run_gemm(a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions) -> Tensor:
    plan = plan_for(a, b, bias, None, options)
    return plan.run(a, b, bias, None)


def plan_for(
    a: Tensor, b: Tensor, bias: Tensor | None, out: TensorView | None, options: GemmOptions, keeps_z: bool = False
) -> GemmPlan:
    """The cached plan for these tensors. ``out`` is any view with M x N elements, or None for a new matrix."""
    tf32 = options.allow_tf32
    if tf32 is None:  # PyTorch's setting can change between two calls, so it is read here and not in the plan
        tf32 = a.dtype == torch.float32 and a.is_cuda and torch.backends.cuda.matmul.fp32_precision == "tf32"
    return plan_gemm(view_of(a), view_of(b), optional_view(bias), out, options, tf32, processor(a.device), keeps_z)


def fake_gemm(a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions) -> Tensor:
    shape, dtype = check_operands(a, b, bias, None, options)
    return a.new_empty(shape, dtype=dtype)


def save_gemm(ctx: Context, result: Tensor, a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions) -> None:
    relu_result = result if options.epilogue == "relu" else None
    ctx.save_for_backward(a, b, bias, relu_result)
    ctx.options = options


def backward_gemm(ctx: Context, grad: Tensor) -> Gradients:
    return gemm_gradients(ctx, grad, ctx.options, as_c=lambda tensor: tensor)


def gemm_gradients(
    ctx: Context,
    grad: Tensor | None,
    options: GemmOptions,
    as_c: Callable[[Tensor], Tensor],
    z_grad: Tensor | None = None,
) -> Gradients:
    """The gradients of ``epilogue(Z)``, where Z = A B^T + bias, from what `save_gemm` or `save_with_z` kept.

    They are dA = dZ B, dB = dZ^T A and dbias = dZ^T 1. Each is itself a GEMM, of transposed views.

    ``as_c`` takes a tensor that is arranged like the result, and gives it C's shape. `gemm_permute` needs that.
    ``z_grad`` is the gradient of Z as a result of its own. An unused result has the gradient None.
    """
    if not (options.epilogue is None or isinstance(options.epilogue, str)):
        raise ValueError("gemm has no gradient for your own epilogue; use a named one, or apply yours after the gemm")
    a, b, bias, kept = ctx.saved_tensors

    def plain_gemm(x: Tensor, y: Tensor, dtype: torch.dtype, bias: Tensor | None = None) -> Tensor:
        """``x @ y.T + bias``, with the forward pass's tile map and precision."""
        return _gemm(x, y, bias, GemmOptions(None, dtype, options.tile_map, None, options.allow_tf32))

    # With int8 operands only the bias has a gradient, and it is summed in fp32.
    dz_dtype = a.dtype if a.is_floating_point() else torch.float32
    if grad is None:
        if z_grad is None:
            return {}
        dz = as_c(z_grad).to(dz_dtype)
    elif options.epilogue is None:
        dz = as_c(grad).to(dz_dtype)
    elif kept is not None:  # Z, or ReLU's result, which is positive exactly where Z is
        dz = as_c(epilogue_grad(grad, kept, options.epilogue, dz_dtype))
    else:
        z = plain_gemm(a, b, torch.float32, bias)
        dz = epilogue_grad(as_c(grad), z, options.epilogue, dz_dtype)
    if grad is not None and z_grad is not None:
        dz = dz + as_c(z_grad).to(dz_dtype)

    dz_transposed = dz.flatten(0, -2).T  # [N, M], where M includes the leading dimensions
    gradients = {}
    if "a" in ctx.wanted:
        gradients["a"] = plain_gemm(dz, b.T, a.dtype)
    if "b" in ctx.wanted:
        gradients["b"] = plain_gemm(dz_transposed, a.flatten(0, -2).T, b.dtype)
    if "bias" in ctx.wanted:
        ones = dz.new_ones(1, dz_transposed.shape[1])
        gradients["bias"] = plain_gemm(dz_transposed, ones, bias.dtype)[:, 0]
    return gradients


_gemm = register("gemm", run_gemm, fake=fake_gemm, save=save_gemm, backward=backward_gemm)


# The same, with Z as a second result. The slopes of GELU and SiLU need Z, and storing it costs far less than computing
# it again.


def run_gemm_with_z(a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions) -> tuple[Tensor, Tensor]:
    plan = plan_for(a, b, bias, None, options, keeps_z=True)
    plan.check_cpu_limit()  # before Z is allocated
    z = a.new_empty(plan.shape, dtype=plan.problem.c.dtype)
    return plan.run(a, b, bias, None, z), z


def fake_gemm_with_z(a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions) -> tuple[Tensor, Tensor]:
    c = fake_gemm(a, b, bias, options)
    return c, torch.empty_like(c)


def save_with_z(
    ctx: Context, results: tuple[Tensor, Tensor], a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions
) -> None:
    """Z stays differentiable, or a second derivative would silently leave out the terms that pass through it."""
    _, z = results
    ctx.save_for_backward(a, b, bias, z)
    ctx.set_materialize_grads(False)
    ctx.options = options


def backward_gemm_with_z(ctx: Context, grad: Tensor | None, z_grad: Tensor | None) -> Gradients:
    return gemm_gradients(ctx, grad, ctx.options, as_c=lambda tensor: tensor, z_grad=z_grad)


_gemm_with_z = register(
    "gemm_with_z", run_gemm_with_z, fake=fake_gemm_with_z, save=save_with_z, backward=backward_gemm_with_z
)


def should_keep_z(a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions) -> bool:
    """Z is kept in the result's type. If that is coarser than the operands', it would spoil their gradients."""
    needs_z = isinstance(options.epilogue, str) and options.epilogue != "relu"
    return needs_z and options.out_dtype in (None, a.dtype, torch.float32) and recording(a, b, bias)


def gemm(a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions) -> Tensor:
    if should_keep_z(a, b, bias, options):
        return _gemm_with_z(a, b, bias, options)[0]
    return _gemm(a, b, bias, options)


# The same, writing to a tensor that the caller gives.


def run_gemm_out(out: Tensor, a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions) -> None:
    check_gemm_out(out, a, b, bias, options)
    check_apart(out, a=a, b=b, bias=bias)
    plan = plan_for(a, b, bias, view_of(out), options)
    plan.run(a, b, bias, out)


def check_gemm_out(out: Tensor, a: Tensor, b: Tensor, bias: Tensor | None, options: GemmOptions) -> None:
    shape, _ = check_operands(a, b, bias, out, options)
    if out.shape != shape:
        raise ValueError(f"out must have shape {[*shape]}, not {[*out.shape]}")


gemm_out = register_in_place("gemm_out", run_gemm_out, check=check_gemm_out)


# The gradient through a named epilogue. It is an operator so that a backward pass can be traced.


def run_epilogue_grad(grad: Tensor, z: Tensor, epilogue: str, dtype: torch.dtype) -> Tensor:
    """``grad`` times the slope of the epilogue at ``z``, element by element."""
    z = z.contiguous()
    plan = plan_epilogue_grad(view_of(grad), view_of(z), epilogue, dtype, processor(z.device))
    return plan.run(grad, z)


def fake_epilogue_grad(grad: Tensor, z: Tensor, epilogue: str, dtype: torch.dtype) -> Tensor:
    return z.new_empty(z.shape, dtype=dtype)


epilogue_grad = register("gemm_epilogue_grad", run_epilogue_grad, fake=fake_epilogue_grad)
