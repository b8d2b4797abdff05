"""Each end of `mhc.around` is an operator where something is watching, and otherwise the function in `layer`."""

import contextlib

import pytest
import torch
from torch.overrides import BaseTorchFunctionMode

from ckbook.kernels import mhc

from .checks import compare, layer, reference_around


@pytest.mark.parametrize("watched", ["opening", "closing"])
def test_the_two_forms_of_each_end_fit_together(watched, device):
    def around(x, weight, scale, bias, norm_weight):
        with contextlib.ExitStack() as modes:

            def sublayer(u):
                if watched == "opening":
                    modes.close()
                else:
                    modes.enter_context(BaseTorchFunctionMode())
                return u.sin()

            if watched == "opening":
                modes.enter_context(BaseTorchFunctionMode())
            return mhc.around(sublayer, x, weight, scale, bias, norm_weight=norm_weight, iters=2)

    def expected(x, weight, scale, bias, norm_weight):
        return reference_around(torch.sin, x, weight, scale, bias, norm_weight=norm_weight, iters=2)

    d = layer((3,), 2, 8, torch.float32, device)
    compare(around, expected, d.x, d.weight, d.scale, d.bias, d.norm_weight)


@pytest.mark.parametrize("used", ["u", "y"])
def test_a_result_that_is_not_used_adds_nothing_to_the_gradients(used, device):
    """As with a loss on the sublayer's input alone, or a sublayer that ignores its input."""

    def result_of(around):
        def call(*inputs):
            given = []
            y = around(lambda u: given.append(u) or torch.ones_like(u), *inputs, iters=2)
            return given[0] if used == "u" else y

        return call

    d = layer((3,), 2, 8, torch.float32, device)
    compare(result_of(mhc.around), result_of(reference_around), d.x, d.weight, d.scale, d.bias)
