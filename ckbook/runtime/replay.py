"""Replaying a function's allocations and launches, without running the Python between them.

For tensors of one kind, most of the library's functions do the same on every call: they allocate some tensors, and
launch some kernels on addresses. A dry run on placeholders writes that down. It is like a CUDA graph that is kept on
the host, so the tensors may lie anywhere, and each call returns new ones.

A placeholder can only be described, allocated from, and passed to a `RepeatedLaunch`. So a function that does anything
else with a tensor fails its dry run, and is simply called every time.
"""

import itertools
import operator
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ckbook.base.integers import cdiv, packed_strides

from . import launching, torch_internals
from .descriptors import with_base
from .direct_launch import DirectLaunch

_ALIGNMENT = 512  # bytes, as from PyTorch's allocator


class Replay:
    """``function``, for tensors that always have the same shapes, strides, types, devices and alignment.

    It takes tensors or None, and returns a tensor or a tuple of them. What it does must depend on nothing else.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._has_run = False
        self._was_tried = False
        self._script: _Script | None = None

    def __call__(self, *tensors: Tensor | None) -> Any:
        script = self._script
        if script is None and self._has_run and not self._was_tried:  # so its kernels have been compiled
            self._was_tried = True
            script = self._script = _dry_run(self._function, tensors)
        if script is not None and launching.can_launch_directly(script.device):
            try:
                return script.play(tensors)
            except RuntimeError as error:
                if not launching.is_cooperative_refusal(error):  # the function has its own way round that one
                    raise
        result = self._function(*tensors)
        self._has_run = True
        return result


class _Layout(NamedTuple):
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype

    @property
    def bytes(self) -> int:
        if 0 in self.shape:
            return 0
        last_offset = sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        return (last_offset + 1) * self.dtype.itemsize


class _Script(NamedTuple):
    """What one call does.

    Its tensors are the arguments, and then the allocations. Its values are the addresses of those, then the addresses
    of the temporaries, and then the expanded descriptors. Each launch picks its arguments from the values.
    """

    device: int
    allocate: torch_internals.Allocator
    allocations: list[_Layout]
    """The results and, if there are temporaries, one workspace that holds them all."""
    offsets: list[int]
    """Of each temporary in the workspace."""
    descriptors: list[tuple[Callable[[int, Any], list[Any]], int, Any]]
    """For each: its encoder, the place of its address among the values, and a descriptor of the same layout."""
    launches: list[tuple[DirectLaunch, Callable[[list[Any]], tuple[Any, ...]]]]
    pick_results: Callable[[list[Any]], Any]

    def play(self, arguments: tuple[Any, ...]) -> Any:
        device, allocate, allocations, offsets, descriptors, launches, pick_results = self
        tensors = [*arguments, *itertools.starmap(allocate, allocations)]
        values: list[Any] = [None if tensor is None else tensor.data_ptr() for tensor in tensors]
        if offsets:
            workspace = values.pop()
            values += [workspace + offset for offset in offsets]
        for encode, place, descriptor in descriptors:
            values += encode(values[place], descriptor)
        values.append(None)
        stream = torch_internals.current_stream(device)
        for launch, pick_arguments in launches:
            launch.on_addresses(stream, pick_arguments(values))
        return pick_results(tensors)


# The dry run


class _NotReplayableError(Exception):
    pass


class _Placeholder:
    """Stands for a tensor in a dry run. ``number`` is its place in `_Notes.layouts`."""

    def __init__(self, notes: "_Notes", layout: _Layout, misalignment: int = 0) -> None:
        self._notes = notes
        self._misalignment = misalignment
        self.shape, self._strides, self.dtype = torch.Size(layout.shape), layout.strides, layout.dtype
        self.device, self.is_cuda = notes.device, notes.device.type == "cuda"
        self.number = len(notes.layouts)
        notes.layouts.append(layout)

    def stride(self) -> tuple[int, ...]:
        return self._strides

    def numel(self) -> int:
        return self.shape.numel()

    def data_ptr(self) -> int:
        """Good only for its alignment. A launch that is given a number is not replayed."""
        return self._misalignment

    def is_contiguous(self) -> bool:
        return torch.empty_strided(self.shape, self._strides, device="meta").is_contiguous()

    def contiguous(self) -> "_Placeholder":
        if not self.is_contiguous():
            raise _NotReplayableError("it copies a tensor")
        return self

    def new_empty(self, *sizes: Any, size: Any = None, dtype: torch.dtype | None = None) -> "_Placeholder":
        """The shape comes in any of PyTorch's three ways."""
        if size is None:
            size = sizes[0] if isinstance(sizes[0], Sequence) else sizes
        return self.new_empty_strided(size, packed_strides([max(side, 1) for side in size]), dtype=dtype)

    def new_empty_strided(self, size: Any, stride: Any, *, dtype: torch.dtype | None = None) -> "_Placeholder":
        if 0 not in size and any(earlier() is None for earlier in self._notes.allocated):
            raise _NotReplayableError("it frees a temporary to make room, and a replay would keep it")
        placeholder = _Placeholder(self._notes, _Layout(tuple(size), tuple(stride), dtype or self.dtype))
        self._notes.allocated.append(weakref.ref(placeholder))
        return placeholder


class _Described(NamedTuple):
    """A descriptor among the arguments of a launch."""

    number: int
    descriptor: Any


class _Notes:
    """What a dry run has done so far. It names placeholders by number, so that it keeps none of them alive."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.layouts: list[_Layout] = []
        self.allocated: list[weakref.ref[_Placeholder]] = []
        self.launched: set[int] = set()
        self.launches: list[tuple[DirectLaunch, list[int | _Described | None]]] = []

    def note_launch(self, launch: DirectLaunch | None, leading: tuple[Any, ...]) -> None:
        if launch is None:
            raise _NotReplayableError("a kernel needs Triton's own launcher")
        arguments: list[int | _Described | None] = []
        for place, value in enumerate(leading):
            if value is None:
                arguments.append(None)
                continue
            is_descriptor = place in launch.encoders
            number = _number(value.base if is_descriptor else value)
            self.launched.add(number)
            arguments.append(_Described(number, with_base(value, None)) if is_descriptor else number)
        self.launches.append((launch, arguments))


def _number(value: object) -> int:
    if not isinstance(value, _Placeholder):
        raise _NotReplayableError("it uses something that is neither an argument nor allocated from one")
    return value.number


def _dry_run(function: Callable[..., Any], tensors: tuple[Tensor | None, ...]) -> _Script | None:
    given = [place for place, tensor in enumerate(tensors) if tensor is not None]
    devices = {tensor.device for tensor in tensors if tensor is not None}
    if len(devices) != 1:
        return None
    notes = _Notes(devices.pop())
    placeholders = [
        None if x is None else _Placeholder(notes, _Layout(x.shape, x.stride(), x.dtype), x.data_ptr() % 16)
        for x in tensors
    ]
    try:
        with launching.noting_launches(notes.note_launch):
            result = function(*placeholders)
        results = [_number(item) for item in (result if isinstance(result, tuple) else [result])]
    except Exception:  # if it is more than a placeholder's lack, the real call will raise it again
        return None
    return _write_script(notes, given, len(tensors), results, isinstance(result, tuple)) if notes.launches else None


def _write_script(notes: _Notes, given: list[int], arguments: int, results: list[int], is_tuple: bool) -> _Script:
    """``given`` holds the places of the tensors among the ``arguments``, and ``results`` the results' numbers."""
    allocated = range(len(given), len(notes.layouts))
    returned = [number for number in allocated if number in results]
    temporaries = [number for number in allocated if number not in results and number in notes.launched]
    places = dict(enumerate(given)) | {number: place for place, number in enumerate(returned + temporaries, arguments)}

    allocations = [notes.layouts[number] for number in returned]
    offsets = []
    workspace_bytes = 0
    for number in temporaries:
        offsets.append(workspace_bytes)
        workspace_bytes += cdiv(notes.layouts[number].bytes, _ALIGNMENT) * _ALIGNMENT
    if temporaries:
        allocations.append(_Layout((workspace_bytes,), (1,), torch.uint8))

    descriptors = []
    launches = []
    values = arguments + len(returned) + len(temporaries)
    for launch, noted in notes.launches:
        picked: list[int] = []
        for place, argument in enumerate(noted):
            if isinstance(argument, _Described):
                descriptors.append((launch.encoders[place], places[argument.number], argument.descriptor))
                count = 1 + 2 * len(argument.descriptor.shape)  # the TMA map, the shape and the strides
                picked += range(values, values + count)
                values += count
            else:
                picked.append(-1 if argument is None else places[argument])  # the last value is None
        launches.append((launch, _picker(picked)))

    result_places = [places[number] for number in results]
    pick_results = _picker(result_places) if is_tuple else operator.itemgetter(*result_places)
    allocate = torch_internals.allocator(notes.device)
    return _Script(notes.device.index, allocate, allocations, offsets, descriptors, launches, pick_results)


def _picker(places: list[int]) -> Callable[[list[Any]], tuple[Any, ...]]:
    """An ``itemgetter`` that gives a tuple even of one item."""
    return operator.itemgetter(*places) if len(places) > 1 else lambda values: tuple(values[place] for place in places)
