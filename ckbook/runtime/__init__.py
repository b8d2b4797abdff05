"""Running Triton: compiled on a GPU, interpreted on a CPU, or only compiled for a named target.

This is the one package that touches Triton's private API.
"""

from .compiling import Compiled, compile_only
from .launching import launch
from .limits import CpuLimitError, cpu_limit

__all__ = ["Compiled", "CpuLimitError", "compile_only", "cpu_limit", "launch"]
