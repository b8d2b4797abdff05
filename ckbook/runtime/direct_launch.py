"""Calling the C function at the bottom of Triton's launcher, with arguments that were prepared once.

For every launch Triton builds metadata for its hooks, encodes each TMA descriptor anew, and asks the driver about each
pointer. That takes longer than the launch. The C function is private, so it is called only with the versions of Triton
whose calling convention is known here, and only on NVIDIA's GPUs.
"""

import inspect
from collections.abc import Callable
from typing import Any

import triton
from torch import Tensor

from . import torch_internals
from .devices import TRITON_VERSION

_KNOWN_VERSIONS = ((3, 6), (3, 7), (3, 8), (3, 9))
_MOST_TMA_MAPS = 8192  # a few megabytes

# A TMA map holds an address and a layout, and nothing else. So it stays right when other data come to lie there.
_tma_maps: dict[tuple[Any, ...], list[Any]] = {}
_knobs = triton.knobs.runtime

DirectLaunch = Callable[[tuple[Any, ...]], None]
"""Launches on the current stream of its device, which must be the current one. It takes the leading arguments."""


def has_launch_hooks() -> bool:
    """Whether a tool such as Proton wants to hear of each launch. A hook is a chain of calls, a function or None."""
    enter, leave = _knobs.launch_enter_hook, _knobs.launch_exit_hook
    return bool(getattr(enter, "calls", enter) or getattr(leave, "calls", leave))


def direct_launch(compiled: Any, grid: tuple[int, int, int], device: int, rest: tuple[Any, ...]) -> DirectLaunch | None:
    """The launch of a compiled kernel whose last arguments are ``rest``. None if it needs Triton's own launcher."""
    launcher = compiled.run
    if TRITON_VERSION not in _KNOWN_VERSIONS or type(launcher).__name__ != "CudaLauncher":
        return None
    if launcher.global_scratch_size or launcher.profile_scratch_size or getattr(launcher, "gsan_enabled", False):
        return None  # these need memory or bookkeeping for each launch
    types = list(compiled.src.signature.values())
    places = [place for place, kind in enumerate(types) if "tensordesc" in str(kind)]
    if any(place >= len(types) - len(rest) or isinstance(types[place], tuple) for place in places):
        return None  # a descriptor among the fixed arguments, or inside a tuple
    formats = getattr(compiled.metadata, "tensordesc_meta", None) or []
    if len(formats) != len(places) or any(tma_format is None or tma_format.get("is_im2col") for tma_format in formats):
        return None  # the GPU has no TMA, or the descriptor has more to it than an address and a layout
    encoders = {place: _tma_encoder(tma_format) for place, tma_format in zip(places, formats, strict=True)}

    # Where there are descriptors, Triton has wrapped the C function in one that encodes them.
    c_function = inspect.getclosurevars(launcher.launch).nonlocals["launcher"] if places else launcher.launch
    settings = _settings(compiled)
    takes_one_tuple = TRITON_VERSION >= (3, 7)
    current_stream = torch_internals.current_stream

    def launch(leading: tuple[Any, ...]) -> None:
        arguments: list[Any] = []
        for place, value in enumerate(leading):
            if value is None:
                arguments.append(None)
            elif place in encoders:
                arguments += encoders[place](value)
            else:
                arguments.append(value.data_ptr() if isinstance(value, Tensor) else value)
        if takes_one_tuple:
            c_function(*grid, current_stream(device), *settings, (*arguments, *rest))
        else:
            c_function(*grid, current_stream(device), *settings, *arguments, *rest)

    return launch


def _settings(compiled: Any) -> tuple[Any, ...]:
    """What the C function takes between the stream and the kernel's arguments."""
    launcher = compiled.run
    kernel = (compiled.function, launcher.launch_cooperative_grid, launcher.launch_pdl)
    no_scratch = (None, None)
    no_hooks = (None, None, None)  # their metadata, and the two hooks
    if TRITON_VERSION == (3, 6):
        return *kernel, *no_scratch, compiled.packed_metadata, *no_hooks
    return (
        *kernel,
        compiled.packed_metadata,
        *no_hooks,
        *no_scratch,
        launcher.arg_annotations,
        launcher.kernel_signature,
    )


def _tma_encoder(tma_format: dict[str, Any]) -> Callable[[Any], list[Any]]:
    """A function from a descriptor to the arguments that stand for it: its TMA map, its shape and its strides."""
    from triton.backends.nvidia.driver import make_tensordesc_arg

    unused = (None,) if TRITON_VERSION >= (3, 8) else ()

    def encode(descriptor: Any) -> list[Any]:
        key = (encode, descriptor.base.data_ptr(), *descriptor.shape, *descriptor.strides)
        encoded = _tma_maps.get(key)
        if encoded is None:
            if len(_tma_maps) >= _MOST_TMA_MAPS:
                _tma_maps.clear()
            encoded = _tma_maps[key] = make_tensordesc_arg(descriptor, tma_format, *unused)
        return encoded

    return encode
