"""Checking each kind of call once.

The checks of a public function cost the host more than its launch does. But they never look at a tensor's values, so a
call passes them if an earlier call of the same kind did. The same holds for finding its plan.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import torch

from ckbook.runtime.devices import compiling
from ckbook.runtime.memory import LARGER_THAN_ANY_OFFSET, has_address
from ckbook.runtime.torch_internals import matmul_precision, may_autocast

from .dispatch import PLAIN_TENSORS, is_watched
from .planning import MOST_PLANS, derived_caches

Check = TypeVar("Check", bound=Callable[..., Any])

_IMMUTABLE = frozenset({bool, int, float, str, torch.dtype})
_ONLY_INT = frozenset({int})
_UNKNOWN = object()


def once_per_kind(check: Check) -> Check:
    """Keep what ``check`` returns for each kind of call. It takes positional arguments, and its errors are not kept.

    Its result must follow from `kind_of_call` alone, and must hold no tensor.
    """
    results: dict[Hashable, Any] = {}
    derived_caches.append(results)

    @functools.wraps(check)
    def cached(*arguments: Any) -> Any:
        kind = kind_of_call(arguments)
        if kind is None:
            return check(*arguments)
        result = results.get(kind, _UNKNOWN)
        if result is _UNKNOWN:
            if len(results) >= MOST_PLANS:
                results.clear()
            result = results[kind] = check(*arguments)
        return result

    return cast(Check, cached)


def kind_of_call(arguments: tuple[Any, ...]) -> Hashable | None:
    """All that is known of a call but for its tensors' values and addresses. None for a call that is not plain.

    In a plain call nothing is watching, the tensors are `dispatch.unobserved`, and the options are Python's own numbers
    and strings, or lists of ints. The type of each option is a part of the kind, because 1 == 1.0 == True.
    """
    if is_watched() or compiling.get() is not None:
        return None
    kind: list[Any] = [torch.is_grad_enabled(), may_autocast(), matmul_precision()]
    for x in arguments:
        if x is None:
            kind.append(None)
        elif (of_type := type(x)) in PLAIN_TENSORS:
            try:
                address = x.data_ptr()
                kind.append((x.shape, x.stride(), x.dtype, x.device, address % 16, x.requires_grad))
            except RuntimeError:  # a sparse tensor has no address, and a nested one no shape
                return None
            if x.is_neg() or x.is_conj() or not (address > LARGER_THAN_ANY_OFFSET or has_address(x)):
                return None
        elif of_type in _IMMUTABLE:
            kind.append((of_type, x))
        elif of_type in (tuple, list, torch.Size) and _ONLY_INT.issuperset(map(type, x)):
            kind.append((of_type, *x))
        else:
            return None
    return tuple(kind)
