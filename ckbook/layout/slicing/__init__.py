"""Slices of a distributed tile that move no data, after CK's ``slice_tile.hpp``.

Read in this order: `rule` (which ranges of one dimension are free), `distribution` (the slice of an encoding) and
`buffers` (the slice of a tile). `refusals` explains what is not free. `scan` and `ck_model` describe CK's own rule.
"""

from .buffers import get_slice_tile, set_slice_tile
from .ck_model import CkSlice, ck_slice
from .distribution import Slice, slice_distribution
from .rule import legal_windows
from .scan import ScanStep, reverse_slice_sequence, reverse_slice_steps

__all__ = [
    "CkSlice",
    "ScanStep",
    "Slice",
    "ck_slice",
    "get_slice_tile",
    "legal_windows",
    "reverse_slice_sequence",
    "reverse_slice_steps",
    "set_slice_tile",
    "slice_distribution",
]
