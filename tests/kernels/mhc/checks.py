"""Random layers, and comparisons with the reference in fp64."""

from types import SimpleNamespace

import torch

from ckbook.kernels import mhc

# The norm of the error over the norm of the right result: for results in the streams' type, and for those in fp32.
ROUNDED = {torch.float32: 2e-5, torch.float16: 6e-4, torch.bfloat16: 5e-3}
EXACT = 3e-5


def layer(lead, n, c, dtype=torch.float32, device="cpu"):
    def random(*shape):
        return torch.randn(shape, device=device)

    m = n * n + 2 * n
    return SimpleNamespace(
        x=random(*lead, n, c).to(dtype), f=random(*lead, c).to(dtype), post=random(*lead, n), res=random(*lead, n, n),
        weight=random(m, n * c) / (n * c) ** 0.5, scale=1 + random(3) / 4, bias=random(m),
        norm_weight=1 + random(n * c) / 4,
    )  # fmt: skip


def error(found, expected):
    assert found.shape == expected.shape
    return ((found.double() - expected).norm() / expected.norm().clamp(min=1e-3)).item()


def assert_close(found, expected, tolerance=None, what=""):
    tolerance = tolerance or (EXACT if found.dtype == torch.float32 else ROUNDED[found.dtype])
    assert error(found, expected) <= tolerance, what


def compare(function, reference, *inputs, grad_tolerance=None):
    """Results and all gradients, for random gradients of the results."""
    inputs = [x.detach().requires_grad_() for x in inputs]
    wide = [x.detach().double().requires_grad_() for x in inputs]
    before = [x.detach().clone() for x in inputs]
    found, expected = (r if isinstance(r, tuple) else (r,) for r in (function(*inputs), reference(*wide)))
    for i, (result, right) in enumerate(zip(found, expected, strict=True)):
        assert_close(result, right, what=f"result {i}")
    grads = [torch.randn_like(result) for result in found]
    found = torch.autograd.grad(found, inputs, grads)
    expected = torch.autograd.grad(expected, wide, [grad.double() for grad in grads])
    for i, (x, result, right) in enumerate(zip(inputs, found, expected, strict=True)):
        assert result.dtype == x.dtype
        # A scale's gradient is a few long sums of terms that cancel.
        loose = 20 * EXACT if x.numel() <= 3 else EXACT
        assert_close(result, right, max(grad_tolerance or 0, loose, ROUNDED[x.dtype]), f"gradient {i}")
    assert all(map(torch.equal, inputs, before))


def reference_around(sublayer, x, *parameters, **options):
    u, post, res = mhc.reference.pre(x, *parameters, **options)
    return mhc.reference.post(x, sublayer(u), post, res)
