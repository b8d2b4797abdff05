"""Distributed tiles in Triton, after CK's ``slice_tile.hpp``.

Triton picks its own thread layouts, so `buffers` makes an encoding's threads explicit: a tensor [..., threads,
registers] in which each row is one thread's buffer. `chained` slices a real accumulator in real registers.
"""

from .chained import chained_gemm
from .functions import get_slice_tile, load_tile, set_slice_tile, slice_tile, store_tile

__all__ = ["chained_gemm", "get_slice_tile", "load_tile", "set_slice_tile", "slice_tile", "store_tile"]
