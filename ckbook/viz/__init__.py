"""Widgets and plots. They draw plain data, and need neither torch nor Triton.

Each is a `View`: live in a running notebook, and a still picture with a line of facts in a saved one. The widgets are
in folders by subject: `machine`, `layouts`, `slicing`, `memory`, `gemm`, `reduction`, `mhc`, `profiling` and
`benchmarks`. The files beside this one are the toolkit that they are made with. In reading order:

- `view`: the base class. `controls` has its sliders, lists and buttons, and `stand_in` keeps its picture when saved.
- `cells`: a grid of coloured cells as plain data. `grid` shows it live, with the scripts in static/; `figures` lays
  grids out in a still picture; and `palette` has the colours.
- `panel_view` and `picture`: the base classes for a widget of a few grids, and for a plain plot.
- `sketch` and `flow_chart`: the boxes and arrows of a diagram.
- `thread_map` and `paste_box`: an encoding as a grid, and a box from which to read one.
- `listing` and `difference`: a function's source for a lesson, and the picture in an exercise's report.
"""

from .benchmarks.comparison import Comparison
from .benchmarks.floor_plot import FloorPlot
from .benchmarks.ladder import Ladder
from .benchmarks.map_traffic import MapTraffic
from .benchmarks.method_plot import MethodPlot
from .benchmarks.roofline_plot import RooflinePlot
from .benchmarks.rounds_plot import RoundsPlot
from .benchmarks.size_sweep import SizeSweep
from .benchmarks.token_sweep import TokenSweep
from .gemm.gemm_steps import GemmSteps
from .gemm.head_layout import HeadLayout
from .gemm.lds_shuffle import LdsShuffle
from .gemm.map_check import MapCheck
from .gemm.mismatch_map import MismatchMap
from .gemm.permuted_store import PermutedStore
from .gemm.pipeline_timeline import PipelineTimeline
from .gemm.product_diagrams import BlockWalk, SharedPanels, WaveQuarters
from .gemm.tile_player import TilePlayer
from .layouts.ck_view import CkView
from .layouts.copies import Copies
from .layouts.embedding import Embedding
from .layouts.explorer import Explorer
from .layouts.factor_wiring import FactorWiring
from .layouts.gemm_waves import GemmWaves
from .layouts.instruction_view import InstructionView
from .layouts.kernel_map import KernelMap
from .layouts.movement_view import MovementView
from .layouts.operand_swap import OperandSwap
from .layouts.owners import Owners
from .layouts.workbench import Workbench
from .listing import Listing, diff, source
from .machine.gpu_diagram import GpuDiagram
from .machine.latency_hiding import LatencyHiding
from .memory.access_path import AccessPath
from .memory.bank_map import BankMap
from .memory.bank_view import BankView
from .memory.descriptor_view import DescriptorView
from .memory.image_patches import ImagePatches
from .memory.load_view import LoadView
from .memory.program_player import ProgramPlayer
from .memory.trace_player import TracePlayer
from .memory.transform_chain import TransformChain
from .memory.window_view import WindowView
from .memory.xor_swizzle import XorSwizzle
from .mhc.gain_over_depth import GainOverDepth
from .mhc.mhc_passes import MhcPasses
from .mhc.mhc_traffic import MhcTraffic
from .mhc.on_chip_jobs import OnChipJobs
from .mhc.one_pass_tickets import OnePassTickets
from .mhc.res_product import ResProduct
from .mhc.sinkhorn_steps import SinkhornSteps
from .mhc.stream_gradients import StreamGradients
from .mhc.stream_mixing import StreamMixing
from .mhc.training_curves import TrainingCurves
from .profiling.occupancy_plot import OccupancyPlot
from .profiling.profile_view import ProfileView
from .reduction.attention_tiles import AttentionTiles
from .reduction.online_softmax import OnlineSoftmax
from .reduction.reduction_block import ReductionBlock
from .reduction.three_steps import ThreeSteps
from .reduction.two_calls import TwoCalls
from .slicing.attention_slices import AttentionSlices
from .slicing.scan_steps import ScanSteps
from .slicing.slicer import Slicer
from .view import View

__all__ = [
    "AccessPath",
    "AttentionSlices",
    "AttentionTiles",
    "BankMap",
    "BankView",
    "BlockWalk",
    "CkView",
    "Comparison",
    "Copies",
    "DescriptorView",
    "Embedding",
    "Explorer",
    "FactorWiring",
    "FloorPlot",
    "GainOverDepth",
    "GemmSteps",
    "GemmWaves",
    "GpuDiagram",
    "HeadLayout",
    "ImagePatches",
    "InstructionView",
    "KernelMap",
    "Ladder",
    "LatencyHiding",
    "LdsShuffle",
    "Listing",
    "LoadView",
    "MapCheck",
    "MapTraffic",
    "MethodPlot",
    "MhcPasses",
    "MhcTraffic",
    "MismatchMap",
    "MovementView",
    "OccupancyPlot",
    "OnChipJobs",
    "OnePassTickets",
    "OnlineSoftmax",
    "OperandSwap",
    "Owners",
    "PermutedStore",
    "PipelineTimeline",
    "ProfileView",
    "ProgramPlayer",
    "ReductionBlock",
    "ResProduct",
    "RooflinePlot",
    "RoundsPlot",
    "ScanSteps",
    "SharedPanels",
    "SinkhornSteps",
    "SizeSweep",
    "Slicer",
    "StreamGradients",
    "StreamMixing",
    "ThreeSteps",
    "TilePlayer",
    "TokenSweep",
    "TracePlayer",
    "TrainingCurves",
    "TransformChain",
    "TwoCalls",
    "View",
    "WaveQuarters",
    "WindowView",
    "Workbench",
    "XorSwizzle",
    "diff",
    "source",
]
