"""The recipes of docs/mhc.md, against each convention's own formulas in fp64."""

import re

import pytest
import torch

from ckbook.kernels import mhc
from tests.support import ROOT

from .checks import assert_close, error, layer

N = 4


@pytest.fixture(scope="module")
def recipes():
    code = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "mhc.md").read_text(encoding="utf-8"), re.DOTALL)[-1]
    exec(code, namespace := {})
    return namespace


@pytest.fixture
def d():
    """With logits too large for Sinkhorn to converge, so that the order of its steps shows."""
    torch.manual_seed(0)
    values = layer((50,), N, 6)
    values.scale[2] = 4
    return values


def their_logits(v, phi, d, norm_eps):
    v = v.double()
    z = v @ phi.double() / (v.square().mean(-1, keepdim=True) + norm_eps).sqrt()
    pre, post, res = (d.scale.repeat_interleave(torch.tensor([N, N, N * N])) * z + d.bias).split([N, N, N * N], -1)
    return pre.sigmoid(), 2 * post.sigmoid(), res.unflatten(-1, (N, N))


def their_layer(x, pre, post, applied):
    """Round a sine."""
    return applied @ x.double() + post[:, :, None] * (pre[:, None, :] @ x.double()).sin()


def test_the_paper(d, recipes):
    pre, post, res = their_logits(d.x.flatten(1), d.weight.T, d, 1e-6)
    res = res.exp()
    for axis in [-2, -1] * 20:
        res = res / res.sum(axis, keepdim=True)
    weight, bias = (recipes["transpose_res"](rows, N) for rows in (d.weight, d.bias))
    assert_close(mhc.around(torch.sin, d.x, weight, d.scale, bias, eps=0), their_layer(d.x, pre, post, res))


def test_liger(d, recipes):
    pre, post, res = their_logits(d.x.flatten(1), d.weight.T, d, 1e-6)
    expected = their_layer(d.x, pre, post, mhc.reference.sinkhorn(res))
    u, post, res = mhc.pre(d.x, d.weight, d.scale, d.bias)
    assert_close(mhc.post(d.x, u.sin(), post, res.mT), expected)
    weight, bias = (recipes["transpose_res"](rows, N) for rows in (d.weight, d.bias))
    assert error(mhc.around(torch.sin, d.x, weight, d.scale, bias), expected) > 1e-3


def test_transformer_engine(d, recipes):
    x = d.x.mT.contiguous()
    pre, post, res = their_logits(x.flatten(1), d.weight.T, d, 2**-23)
    for axis in [-1, -2] * 20:
        res = res.log_softmax(axis)
    weight = recipes["streams_first"](d.weight, N)
    found = mhc.around(torch.sin, x.mT, weight, d.scale, d.bias, eps=0, norm_eps=2**-23)
    assert_close(found, their_layer(x.mT, pre, post, res.exp().mT))


def test_megatrons_flat_streams_are_recognised_in_a_small_batch(d):
    with pytest.raises(ValueError, match=r"x.unflatten\(-1, \(n, C\)\)"):
        mhc.pre(d.x.reshape(25, 2, -1), d.weight, d.scale, d.bias)
