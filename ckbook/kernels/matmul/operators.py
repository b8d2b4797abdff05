"""The product as ``torch.library`` operators, with their gradients."""

from typing import Any

import torch
from torch import Tensor

from ckbook.runtime.devices import processor

from ..dispatch import recording, unobserved
from ..operator import Operator
from ..views import may_share_memory, view_of
from .bands import plan_for
from .epilogue_grad import epilogue_grad_op
from .plan import Plan
from .problem import check_operands

_OPTIONS = "str? epilogue, ScalarType? out_dtype, str tile_map, int[]? config, bool? allow_tf32"


def plan(
    a: Tensor, b: Tensor, bias: Tensor | None, out: Tensor | None,
    epilogue: Any, out_dtype: torch.dtype | None, tile_map: str, config: list[int] | None, allow_tf32: bool | None,
) -> Plan:  # fmt: skip
    if allow_tf32 is None:
        allow_tf32 = a.dtype == torch.float32 and a.is_cuda and torch.backends.cuda.matmul.fp32_precision == "tf32"
    return plan_for(
        view_of(a), view_of(b), None if bias is None else view_of(bias), None if out is None else view_of(out),
        out_dtype, epilogue, tile_map, tuple(config) if config else None, allow_tf32, processor(a.device),
    )  # fmt: skip


def _run(a: Tensor, b: Tensor, bias: Tensor | None, *options: Any) -> Tensor:
    return plan(a, b, bias, None, *options).run(a, b, bias, None)


def _run_into(a: Tensor, b: Tensor, bias: Tensor | None, out: Tensor, *options: Any) -> None:
    launches = plan(a, b, bias, out, *options)
    for name, operand in (("a", a), ("b", b), ("bias", bias)):
        if operand is not None and may_share_memory(out, operand):
            raise ValueError(f"out overlaps {name}, which would be overwritten while it is read; use another tensor")
    torch.autograd.graph.increment_version(out)
    launches.run(a, b, bias, out)


def _fake_gemm(a: Tensor, b: Tensor, bias: Tensor | None, epilogue: Any, out_dtype: Any, *_: Any) -> Tensor:
    shape, dtype = check_operands(a, b, bias, None, out_dtype, epilogue)
    return a.new_empty(shape, dtype=dtype)


def _fake_gemm_out(
    a: Tensor, b: Tensor, bias: Tensor | None, out: Tensor, epilogue: Any, out_dtype: Any, *_: Any
) -> None:
    check_operands(a, b, bias, out, out_dtype, epilogue)


def _save_for_backward(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    a, b, bias, ctx.epilogue, _, ctx.tile_map, ctx.config, ctx.allow_tf32 = inputs
    ctx.save_for_backward(a, b, bias, output if ctx.epilogue == "relu" else None)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """With Z = A B^T + bias: dA = dZ B, dB = dZ^T A, and dbias = 1^T dZ. Each is a product of transposed views."""
    if not (ctx.epilogue is None or isinstance(ctx.epilogue, str)):
        raise ValueError("gemm has no gradient for your own epilogue; use a named one, or apply yours after the gemm")
    a, b, bias, relu_output = ctx.saved_tensors

    def product(x: Tensor, y: Tensor, dtype: torch.dtype, bias: Tensor | None = None) -> Tensor:
        return call(x, y, bias, None, None, dtype, ctx.tile_map, None, ctx.allow_tf32)

    dtype = a.dtype if a.is_floating_point() else torch.float32  # with int8 operands, only the bias has a gradient
    if ctx.epilogue is None:
        dz = grad.to(dtype)
    else:  # Z was never stored. ReLU's result has its sign; the others compute it again.
        z = relu_output if ctx.epilogue == "relu" else product(a, b, torch.float32, bias)
        dz = epilogue_grad_op(grad, z, ctx.epilogue, dtype)
    dz_t = dz.flatten(0, -2).T
    needs_a, needs_b, needs_bias = (*ctx.needs_input_grad, False)[:3]
    da = product(dz, b.T, a.dtype) if needs_a else None
    db = product(dz_t, a.flatten(0, -2).T, b.dtype) if needs_b else None
    dbias = product(dz_t, dz.new_ones(1, dz_t.shape[1]), bias.dtype)[:, 0] if needs_bias else None
    return da, db, dbias, None, None, None, None, None


_gemm = Operator(
    f"gemm(Tensor a, Tensor b, Tensor? bias, {_OPTIONS}) -> Tensor", _run, _fake_gemm, _save_for_backward, _backward
)
_library = torch.library.Library("ckbook", "FRAGMENT")
_library.define(
    f"gemm_out(Tensor a, Tensor b, Tensor? bias, Tensor(a!) out, {_OPTIONS}) -> ()", tags=[torch.Tag.pt2_compliant_tag]
)
_library.impl("gemm_out", _run_into, "CompositeExplicitAutograd")
torch.library.register_fake("ckbook::gemm_out", _fake_gemm_out, lib=_library)


def call(a: Tensor, b: Tensor, bias: Tensor | None, out: Tensor | None, epilogue: Any, *options: Any) -> Tensor:
    """Run the product by the cheapest route that behaves like the operator."""
    if epilogue is None or isinstance(epilogue, str):
        if not unobserved(a, b, bias, out):
            if out is None:
                return torch.ops.ckbook.gemm.default(a, b, bias, epilogue, *options)
            torch.ops.ckbook.gemm_out.default(a, b, bias, out, epilogue, *options)
            return out
    elif torch.compiler.is_compiling():  # a schema cannot hold a Triton function
        return torch.compiler.disable(call)(a, b, bias, out, epilogue, *options)
    else:
        a, b, bias = a.resolve_neg(), b.resolve_neg(), None if bias is None else bias.resolve_neg()
    if out is None:
        return (_gemm.recorded.apply if recording(a, b, bias) else _run)(a, b, bias, epilogue, *options)
    _run_into(a, b, bias, out, epilogue, *options)
    return out
