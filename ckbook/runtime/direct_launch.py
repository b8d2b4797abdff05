"""Calling the C function at the bottom of Triton's launcher, with arguments that were prepared once.

For every launch Triton builds metadata for its hooks, encodes each TMA descriptor anew, and asks the driver about each
pointer. That takes longer than the launch. The C function is private, so it is called only with the versions of Triton
whose calling convention is known here, and only on NVIDIA's GPUs.
"""

import inspect
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import triton
from torch import Tensor

from . import torch_internals
from .descriptors import with_base
from .devices import TRITON_VERSION

_KNOWN_VERSIONS = ((3, 6), (3, 7), (3, 8), (3, 9))
_TAKES_ONE_TUPLE = TRITON_VERSION >= (3, 7)  # for the kernel's arguments
_MOST_TMA_MAPS = 8192  # a few megabytes

# A TMA map holds an address and a layout, and nothing else. So it stays right when other data come to lie there.
_tma_maps: dict[tuple[Any, ...], list[Any]] = {}
_knobs = triton.knobs.runtime

TmaEncoder = Callable[[int, Any], list[Any]]
"""From an address and a descriptor's layout to the arguments that stand for them: TMA map, shape and strides."""


def has_launch_hooks() -> bool:
    """Whether a tool such as Proton wants to hear of each launch. A hook is a chain of calls, a function or None."""
    enter, leave = _knobs.launch_enter_hook, _knobs.launch_exit_hook
    return bool(getattr(enter, "calls", enter) or getattr(leave, "calls", leave))


class DirectLaunch:
    """The launch of a compiled kernel whose last arguments are ``rest``. Its device must be the current one.

    ``formats`` says, by the place of each descriptor among the arguments, how the compiler wants it encoded.
    """

    def __init__(
        self, compiled: Any, grid: tuple[int, int, int], device: int, rest: tuple[Any, ...], formats: dict[int, Any]
    ) -> None:
        self._grid, self._device, self._rest = grid, device, rest
        self._compiled = compiled  # Triton may unload a kernel that nothing refers to
        self._settings = _settings(compiled)
        self.encoders = {place: _tma_encoder(tma_format) for place, tma_format in formats.items()}
        self._c_function = compiled.run.launch
        if formats:  # Triton has wrapped the C function in one that encodes them
            self._c_function = inspect.getclosurevars(self._c_function).nonlocals["launcher"]

    def __call__(self, leading: tuple[Any, ...]) -> None:
        """Launch on the current stream, with the leading arguments as Triton takes them."""
        encoders = self.encoders
        arguments: list[Any] = []
        for place, value in enumerate(leading):
            if value is None:
                arguments.append(None)
            elif place in encoders:
                arguments += encoders[place](value.base.data_ptr(), value)
            else:
                arguments.append(value.data_ptr() if isinstance(value, Tensor) else value)
        self.on_addresses(torch_internals.current_stream(self._device), tuple(arguments))

    def on_addresses(self, stream: int, leading: tuple[Any, ...]) -> None:
        """Launch with addresses in place of tensors, and with the descriptors encoded."""
        if _TAKES_ONE_TUPLE:
            self._c_function(*self._grid, stream, *self._settings, leading + self._rest)
        else:
            self._c_function(*self._grid, stream, *self._settings, *leading, *self._rest)


def direct_launch(compiled: Any, grid: tuple[int, int, int], device: int, rest: tuple[Any, ...]) -> DirectLaunch | None:
    """A `DirectLaunch`, or None if the kernel needs Triton's own launcher."""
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
    return DirectLaunch(compiled, grid, device, rest, dict(zip(places, formats, strict=True)))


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


def _tma_encoder(tma_format: dict[str, Any]) -> TmaEncoder:
    from triton.backends.nvidia.driver import make_tensordesc_arg

    unused = (None,) if TRITON_VERSION >= (3, 8) else ()

    def encode(address: int, descriptor: Any) -> list[Any]:
        key = (encode, address, *descriptor.shape, *descriptor.strides)
        encoded = _tma_maps.get(key)
        if encoded is None:
            if len(_tma_maps) >= _MOST_TMA_MAPS:
                _tma_maps.clear()
            at_address = with_base(descriptor, SimpleNamespace(data_ptr=lambda: address))
            encoded = _tma_maps[key] = make_tensordesc_arg(at_address, tma_format, *unused)
        return encoded

    return encode
