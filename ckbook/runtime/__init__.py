"""Running Triton: compiled on a GPU, interpreted or traced on a CPU, or only compiled for a named target.

This is the one package that touches Triton's private API.
"""

from .compiling import Compiled, compile_only
from .launching import launch
from .limits import CpuLimitError, cpu_limit
from .traces import Access, OutOfBoundsError, Race, Trace, TraceLimitError
from .tracing import trace

__all__ = [
    "Access",
    "Compiled",
    "CpuLimitError",
    "OutOfBoundsError",
    "Race",
    "Trace",
    "TraceLimitError",
    "compile_only",
    "cpu_limit",
    "launch",
    "trace",
]
