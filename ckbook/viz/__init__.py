"""Widgets and plots. They draw plain data, and need neither torch nor Triton.

Each is a `View`: live in a running notebook, and a still picture with a line of facts in a saved one.
"""

from .explorer import Explorer
from .gemm_steps import GemmSteps
from .listing import source
from .plots import Comparison, Ladder, MapTraffic, RooflinePlot, SizeSweep
from .tile_player import TilePlayer
from .trace_player import TracePlayer
from .view import View

__all__ = [
    "Comparison",
    "Explorer",
    "GemmSteps",
    "Ladder",
    "MapTraffic",
    "RooflinePlot",
    "SizeSweep",
    "TilePlayer",
    "TracePlayer",
    "View",
    "source",
]
