"""Index arithmetic: which thread holds an element, and which block computes a tile. It needs NumPy only."""

from .block_gemm import gemm_footprint
from .encoding import Encoding, Factor
from .errors import CppError, EncodingError, UnboundNamesError
from .examples import EXAMPLES
from .tile_maps import TILE_MAPS, TileMapReport, check_tile_map, tile_order

__all__ = [
    "EXAMPLES",
    "TILE_MAPS",
    "CppError",
    "Encoding",
    "EncodingError",
    "Factor",
    "TileMapReport",
    "UnboundNamesError",
    "check_tile_map",
    "gemm_footprint",
    "tile_order",
]
