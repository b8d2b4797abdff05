import pytest
import torch

from ckbook.kernels import mhc

from .checks import assert_close, layer

OPTIONS = (3, 1e-6, 1e-6, 2.0, "auto")


def leaves(device, lead=(2, 3)):
    d = layer(lead, 2, 8, device=device)
    for value in vars(d).values():
        value.requires_grad_()
    return d


ARGUMENTS = {
    "mhc_pre": lambda d: (d.x, d.weight, d.scale, d.bias, d.norm_weight, *OPTIONS),
    "mhc_opening": lambda d: (d.x, d.weight, d.scale, d.bias, None, *OPTIONS),
    "mhc_post": lambda d: (d.x, d.f, d.post, d.res),
    "mhc_closing": lambda d: (d.x, d.x.detach().clone(), d.f, d.post, d.res.detach()),
    "mhc_post_pre": lambda d: (d.x, d.f, d.post, d.res, d.weight, d.scale, d.bias, None, *OPTIONS),
    "mhc_project": lambda d: (d.x, d.weight, d.bias, [1.0, 2.0, 3.0], 0.5, 1e-6),
    "mhc_sinkhorn": lambda d: (d.res, 3, 1e-6),
}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_opcheck(name, device):
    torch.library.opcheck(getattr(torch.ops.ckbook, name).default, ARGUMENTS[name](leaves(device)))


def everything(x, f, post, res, weight, scale, bias):
    y, u, post, res = mhc.post_pre(x, f, post, res, weight, scale, bias, iters=3)
    y = mhc.post(y, u.sin(), post, mhc.sinkhorn(res, 2))
    y = mhc.around(torch.sin, y, weight, scale, bias, iters=3)
    logits = mhc.project(y.flatten(-2), weight.T, 2, r=2.0, bias=bias, norm=True)
    return mhc.head(y, weight[:2], scale[:1], bias[:2]) + logits + mhc.pre(y, weight, scale, bias, iters=3)[0]


def test_one_graph_for_any_number_of_tokens(device):
    compiled = torch.compile(everything, fullgraph=True, backend="aot_eager")
    for tokens in (3, 5):  # the second call makes the number of tokens symbolic
        d = leaves(device, (tokens,))
        inputs = (d.x, d.f, d.post, d.res, d.weight, d.scale, d.bias)
        found, expected = (torch.autograd.grad(f(*inputs).square().sum(), inputs) for f in (compiled, everything))
        for grad, right in zip(found, expected, strict=True):
            assert_close(grad, right.double())


def test_a_second_derivative_is_refused_and_not_zero():
    d = leaves("cpu")
    (grad,) = torch.autograd.grad(mhc.pre(d.x, d.weight, d.scale, d.bias)[0].sum(), d.x, create_graph=True)
    with pytest.raises(RuntimeError, match="second derivatives"):
        grad.sum().backward()
