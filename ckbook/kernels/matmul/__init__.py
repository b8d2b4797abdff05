"""Tiled matrix products, after CK's ``gemm.hpp``.

Read in this order: `teaching` (the idea on one screen), `tile_maps`, `pointer` (any strides, any GPU) and `descriptor`
(Hopper). `function` is the entry, `plan` turns a call into launches, and `tuning` chooses the tile sizes.
"""

from .config import GemmConfig
from .function import gemm, gemm_config
from .reference import gemm_reference

__all__ = ["GemmConfig", "gemm", "gemm_config", "gemm_reference"]
