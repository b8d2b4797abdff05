"""Making a typed Python function a ``torch.library`` operator.

    class SoftmaxOptions(NamedTuple):
        dim: int
        out_dtype: torch.dtype | None

    def run_softmax(x: Tensor, options: SoftmaxOptions) -> Tensor: ...

    softmax = register("softmax", run_softmax, fake=allocate, save=save, backward=gradients)

This defines ``ckbook::softmax(Tensor x, int dim, ScalarType? out_dtype) -> Tensor``. A schema has no named tuples, so
their fields are spread out on the way into PyTorch's dispatcher, and gathered again on the way out. Most calls skip the
dispatcher, and then ``softmax(x, options)`` is ``run_softmax(x, options)``, or on a GPU a `Replay` of it. So what
``run_softmax`` allocates and launches must follow from the `call_cache.kind_of_call` alone.
"""

import functools
import inspect
import itertools
import types
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Concatenate, Generic, NamedTuple, ParamSpec, Protocol, TypeVar

import torch
from torch import Tensor

from ckbook.runtime.replay import Replay
from ckbook.runtime.torch_internals import bare_apply

from .call_cache import once_per_kind
from .dispatch import recording, unobserved
from .operator import Operator, OutOperator

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

Size = Annotated[int, "SymInt"]
"""An integer that follows a tensor's size, and so may be symbolic under `torch.compile`."""
Sizes = Annotated[tuple[int, ...], "SymInt[]"]
Bound = Callable[..., Any]
"""An operator as a function of its tensors alone. It returns a tensor, or a plain tuple of them."""
Gradients = Mapping[str, Tensor | None]
"""By the name of the operator's parameter, or of the field in a named tuple. Those that are left out are None."""

_SCHEMA_TYPES: dict[Any, str] = {
    Tensor: "Tensor",
    bool: "bool",
    int: "int",
    float: "float",
    str: "str",
    torch.dtype: "ScalarType",
    tuple[int, ...]: "int[]",
    tuple[float, ...]: "float[]",
}


class Context(Protocol):
    """What PyTorch carries from ``save`` to ``backward``."""

    options: Any
    """For ``save`` to keep whatever is not a tensor."""
    wanted: frozenset[str]
    """The names of the tensors that need a gradient."""
    saved_tensors: tuple[Any, ...]

    def save_for_backward(self, *tensors: Tensor | None) -> None: ...

    def mark_non_differentiable(self, *tensors: Tensor) -> None: ...

    def set_materialize_grads(self, value: bool) -> None: ...


def register(
    name: str,
    run: Callable[Arguments, Result],
    *,
    fake: Callable[Arguments, Result],
    save: Callable[Concatenate[Context, Result, Arguments], None] | None = None,
    backward: Callable[..., Gradients] | None = None,
) -> "Registered[Arguments, Result]":
    """Define ``ckbook::<name>``, with the schema that the annotations of ``run`` spell.

    Args:
        run: launches the kernels, and writes to none of its arguments. It returns a tensor, or a tuple of them.
        fake: takes the same arguments, checks them, and only allocates the results.
        save: takes a `Context`, the result and then the same arguments, and keeps what ``backward`` needs.
        backward: takes the context and the gradient of each result. Without it, asking for a gradient is an error.
    """
    signature = _Signature(run)

    def save_flat(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.wanted = frozenset(
            parameter.name
            for parameter, value in zip(signature.parameters, inputs, strict=True)
            if isinstance(value, Tensor) and value.requires_grad
        )
        if save is not None:
            save(ctx, signature.gather_result(output), *signature.gather(inputs))  # type: ignore[call-arg]

    def backward_flat(ctx: Any, *incoming: Tensor) -> tuple[Tensor | None, ...]:
        assert backward is not None
        gradients = backward(ctx, *incoming)
        return tuple([gradients.get(p.name) if p.name in ctx.wanted else None for p in signature.parameters])

    schema = f"{name}({', '.join(map(str, signature.parameters))}) -> {signature.returns}"
    derivative = (save_flat, backward_flat) if backward else ()
    operator = Operator(schema, signature.flat(run), signature.flat(fake), *derivative)
    recorded = _autograd_function(name, signature, save, backward) if backward else None
    return Registered(signature, operator, run, recorded)


def _autograd_function(
    name: str,
    signature: "_Signature",
    save: Callable[..., None] | None,
    backward: Callable[..., Gradients],
) -> Callable[..., Any]:
    """Records a call that skips the dispatcher. It takes the call's replay and options, and then its tensors."""
    names = signature.tensor_names

    @functools.cache
    def wanted(needs_gradient: tuple[bool, ...]) -> frozenset[str]:
        return frozenset(itertools.compress(names, needs_gradient[1:]))

    def forward(ctx: Any, call: tuple[Replay, _Options], *tensors: Tensor | None) -> Any:
        replay, options = call
        result = replay(*tensors)
        ctx.wanted = wanted(ctx.needs_input_grad)
        if save is not None:
            save(ctx, signature.gather_result(result), *signature.gather(options.with_tensors(tensors)))
        return result

    def backward_by_place(ctx: Any, *incoming: Tensor) -> tuple[Tensor | None, ...]:
        gradients, needed = backward(ctx, *incoming), ctx.wanted
        return None, *[gradients.get(name) if name in needed else None for name in names]

    members = {"forward": staticmethod(forward), "backward": staticmethod(backward_by_place)}
    return bare_apply(type(name, (torch.autograd.Function,), members))


def register_in_place(
    name: str, run: Callable[Arguments, None], *, check: Callable[Arguments, object], also_writes: str | None = None
) -> "Registered[Arguments, None]":
    """Define ``ckbook::<name>``, which writes to its first argument and takes no part in autograd.

    ``check`` takes the same arguments, and raises for bad ones without touching memory. ``also_writes`` names a second
    tensor that is written.
    """
    signature = _Signature(run)
    out, *rest = signature.parameters
    rest = [p._replace(type=p.type.replace("Tensor", "Tensor(b!)")) if p.name == also_writes else p for p in rest]
    operator = OutOperator(name, ", ".join(map(str, rest)), signature.flat(run), signature.flat(check), out.name)
    return Registered(signature, operator)


class Registered(Generic[Arguments, Result]):
    """An operator that is called like the function it was made from, with positional arguments."""

    def __init__(
        self,
        signature: "_Signature",
        operator: Operator | OutOperator,
        direct: Callable[..., Result] | None = None,
        recorded: Callable[..., Any] | None = None,
    ) -> None:
        self._direct = direct
        self._recorded = recorded
        self._signature = signature
        self._operator = operator
        self.overload = operator.overload
        self._bind_once = once_per_kind(lambda *flat: self._bind(flat))

    def __call__(self, *arguments: Arguments.args, **_: Arguments.kwargs) -> Result:
        signature = self._signature
        flat = signature.spread(arguments)
        bound = None if self._direct is None or torch.compiler.is_compiling() else self._bind_once(*flat)
        if bound is None:
            return signature.gather_result(self._dispatch(flat))
        return signature.gather_result(bound(*[flat[place] for place in signature.tensor_places]))

    def bind(self, arguments: tuple[Any, ...], results: slice | None = None) -> Bound:
        """The operator with these options, for calls of this kind. It is for a function marked `once_per_kind`.

        Given ``results``, it returns only those. The others may then be left in a workspace.
        """
        flat = self._signature.spread(arguments)
        if (bound := self._bind(flat, results)) is not None:
            return bound
        options = _Options(self._signature, flat)
        return lambda *tensors: _only(results, self._dispatch(options.with_tensors(tensors)))

    def _bind(self, flat: tuple[Any, ...], results: slice | None = None) -> Bound | None:
        """None for a call that needs the dispatcher."""
        signature, direct, recorded = self._signature, self._direct, self._recorded
        tensors = [flat[place] for place in signature.tensor_places]
        if direct is None or not unobserved(*tensors):
            return None
        options = _Options(signature, flat)

        def run(*tensors: Tensor | None) -> Any:
            result = direct(*signature.gather(options.with_tensors(tensors)))
            return tuple(result) if isinstance(result, tuple) else result

        if not recording(*tensors):
            return Replay(lambda *tensors: _only(results, run(*tensors)))
        if recorded is None:
            return None
        record = functools.partial(recorded, (Replay(run), options))
        return record if results is None else lambda *tensors: record(*tensors)[results]

    def _dispatch(self, flat: Sequence[Any]) -> Any:
        call = self._operator.unlisted if self._signature.has_function(flat) else self._operator
        return call(*flat)


def _only(part: slice | None, results: Any) -> Any:
    return results if part is None else results[part]


class _Options:
    """The flat arguments of a call, without its tensors, which must not be kept alive."""

    def __init__(self, signature: "_Signature", flat: Sequence[Any]) -> None:
        self._places = signature.tensor_places
        self._flat = [None if place in self._places else value for place, value in enumerate(flat)]

    def with_tensors(self, tensors: Sequence[Tensor | None]) -> list[Any]:
        flat = self._flat.copy()
        for place, tensor in zip(self._places, tensors, strict=True):
            flat[place] = tensor
        return flat


class _Parameter(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class _Signature:
    """A function's parameters as the dispatcher sees them, and the conversions between the two."""

    def __init__(self, function: Callable[..., Any]) -> None:
        hints = typing.get_type_hints(function, include_extras=True)
        result = hints.pop("return")
        if list(hints) != list(inspect.signature(function).parameters):
            raise TypeError(f"every parameter of {function.__name__} needs an annotation")
        self.parameters = [parameter for name, hint in hints.items() for parameter in _parameters(name, hint)]
        self._groups = [hint if _is_named_tuple(hint) else None for hint in hints.values()]
        widths = [1 if group is None else len(group._fields) for group in self._groups]
        bounds = itertools.pairwise(itertools.accumulate(widths, initial=0))
        self._parts = list(zip(self._groups, itertools.starmap(slice, bounds), strict=True))
        self._lists = any("[]" in parameter.type for parameter in self.parameters)
        self._strings = [place for place, parameter in enumerate(self.parameters) if parameter.type.startswith("str")]
        self.tensor_places = [place for place, p in enumerate(self.parameters) if p.type.startswith("Tensor")]
        self.tensor_names = [self.parameters[place].name for place in self.tensor_places]
        self._result_group = result if _is_named_tuple(result) else None
        count = len(result._fields if self._result_group else typing.get_args(result))
        self.returns = "Tensor" if result is Tensor else f"({', '.join(['Tensor'] * count)})"

    def spread(self, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        flat: list[Any] = []
        for group, argument in zip(self._groups, arguments, strict=True):
            flat.extend((argument,) if group is None else argument)
        return tuple(flat)

    def gather(self, flat: Sequence[Any]) -> list[Any]:
        """The inverse of `spread`. The dispatcher turns tuples into lists, which could not be the key of a plan."""
        if self._lists:
            flat = [tuple(value) if isinstance(value, list) else value for value in flat]
        return [flat[part.start] if group is None else tuple.__new__(group, flat[part]) for group, part in self._parts]

    def gather_result(self, result: Any) -> Any:
        return result if self._result_group is None else self._result_group(*result)

    def flat(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """``function`` as the dispatcher calls it."""

        def call(*arguments: Any) -> Any:
            result = function(*self.gather(arguments))
            return result if self._result_group is None else tuple(result)

        return call

    def has_function(self, flat: Sequence[Any]) -> bool:
        """Whether the user's own epilogue or reduction stands where the schema has the name of one."""
        return any(not (flat[place] is None or isinstance(flat[place], str)) for place in self._strings)


def _is_named_tuple(hint: Any) -> bool:
    return isinstance(hint, type) and hasattr(hint, "_fields")


def _parameters(name: str, hint: Any) -> Iterator[_Parameter]:
    fields = typing.get_type_hints(hint, include_extras=True) if _is_named_tuple(hint) else {name: hint}
    for field, field_hint in fields.items():
        yield _Parameter(_schema_type(field_hint), field)


def _schema_type(hint: Any) -> str:
    """A union with ``str`` is a string: its other members are functions, which travel as `handles`."""
    if typing.get_origin(hint) is Annotated:
        return typing.get_args(hint)[1]
    if typing.get_origin(hint) in (typing.Union, types.UnionType):
        members = typing.get_args(hint)
        optional = "?" if type(None) in members else ""
        return _schema_type(str if str in members else members[0]) + optional
    if hint not in _SCHEMA_TYPES:
        raise TypeError(f"an operator cannot take {hint}")
    return _SCHEMA_TYPES[hint]
