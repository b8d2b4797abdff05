"""Widgets and plots. They draw plain data, and need neither torch nor Triton.

Each is a `View`: live in a running notebook, and a still picture with a line of facts in a saved one.
"""

from .descriptor_view import DescriptorView
from .explorer import Explorer
from .gemm_steps import GemmSteps
from .listing import source
from .plots import Comparison, Ladder, MapTraffic, RooflinePlot, SizeSweep
from .replication import Embedding, Owners
from .scan_steps import ScanSteps
from .slicer import Slicer
from .tile_player import TilePlayer
from .trace_player import TracePlayer
from .view import View
from .window_view import WindowView

__all__ = [
    "Comparison",
    "DescriptorView",
    "Embedding",
    "Explorer",
    "GemmSteps",
    "Ladder",
    "MapTraffic",
    "Owners",
    "RooflinePlot",
    "ScanSteps",
    "SizeSweep",
    "Slicer",
    "TilePlayer",
    "TracePlayer",
    "View",
    "WindowView",
    "source",
]
