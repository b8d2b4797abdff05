"""A kernel as a ``torch.library`` operator, called by the cheapest route that behaves like one."""

from collections.abc import Callable
from typing import Any

import torch

from .dispatch import recording, unobserved

_library = torch.library.Library("ckbook", "FRAGMENT")


class Operator:
    """Defines ``ckbook::<schema>``, which writes to none of its arguments.

    ``run`` launches kernels and ``fake`` only allocates the results. ``save`` and ``backward`` are as for
    ``torch.library.register_autograd``. Without them, asking for a gradient is an error that says so.
    """

    def __init__(
        self, schema: str, run: Callable[..., Any], fake: Callable[..., Any],
        save: Callable[..., None] | None = None, backward: Callable[..., Any] | None = None,
    ) -> None:  # fmt: skip
        # Defined in parts, not by `custom_op`, whose wrappers cost the host more than a launch does.
        name = _library.define(schema, tags=[torch.Tag.pt2_compliant_tag])

        def refuse(*_: Any) -> Any:
            raise RuntimeError(f"ckbook::{name} has no gradient, so second derivatives through it are not available")

        def forward(ctx: Any, *arguments: Any) -> Any:
            results = run(*arguments)
            if save is not None:
                save(ctx, arguments, results)
            return results

        _library.impl(name, run, "CompositeExplicitAutograd")
        torch.library.register_fake(f"ckbook::{name}", fake, lib=_library)
        torch.library.register_autograd(f"ckbook::{name}", backward or refuse, setup_context=save, lib=_library)
        members = {"forward": staticmethod(forward), "backward": staticmethod(backward or refuse)}
        self.recorded: Any = type(name, (torch.autograd.Function,), members)
        self._run, self.overload = run, getattr(torch.ops.ckbook, name).default

    def __call__(self, *arguments: Any) -> Any:
        tensors = [argument for argument in arguments if isinstance(argument, torch.Tensor)]
        if not unobserved(*tensors):
            return self.overload(*arguments)
        return self.recorded.apply(*arguments) if recording(*tensors) else self._run(*arguments)
