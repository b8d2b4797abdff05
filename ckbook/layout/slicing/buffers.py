"""The slice of a distributed tile. Each thread reads and writes only its own buffer."""

from typing import Any

import numpy as np

from ..distributed_tile import DistributedTile
from .distribution import slice_distribution
from .window import Bounds


def get_slice_tile(tile: DistributedTile, begins: Bounds, ends: Bounds) -> DistributedTile:
    """A copy of the window ``[begins, ends)``, held by the threads that held it before."""
    part = slice_distribution(_tile(tile, "tile").encoding, begins, ends)
    return DistributedTile(part.encoding, tile.buffers[:, part.source_offsets])


def set_slice_tile(dst: DistributedTile, src: DistributedTile, begins: Bounds, ends: Bounds) -> None:
    """Write ``src`` into the window ``[begins, ends)`` of ``dst``.

    ``src`` must be distributed as that window is. CK does not check this, and copies the registers regardless.
    """
    part = slice_distribution(_tile(dst, "dst").encoding, begins, ends)
    have, need = _tile(src, "src").encoding, part.encoding
    if have.x_lengths != need.x_lengths:
        raise ValueError(f"src has the shape {have.x_lengths}, but the window has {need.x_lengths}")
    if have != need and not np.array_equal(have.table(), need.table()):
        raise ValueError(
            "src keeps its elements in other threads or registers than the window does, so data would have to move. "
            "Distribute it by slice_distribution(dst.encoding, begins, ends).encoding"
        )
    if not np.can_cast(src.buffers.dtype, dst.buffers.dtype, "same_kind"):
        raise TypeError(f"src holds {src.buffers.dtype}, which dst's {dst.buffers.dtype} cannot; convert it first")
    dst.buffers[:, part.source_offsets] = src.buffers


def _tile(value: Any, name: str) -> DistributedTile:
    if not isinstance(value, DistributedTile):
        raise TypeError(f"{name} must be a DistributedTile, not {type(value).__name__}; see DistributedTile.from_array")
    return value
