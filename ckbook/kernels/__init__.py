"""Triton kernels as PyTorch functions. GPU tensors run compiled, and CPU tensors run the same kernels interpreted."""

from . import mhc, tiles
from .matmul import GemmConfig, gemm, gemm_config, gemm_reference
from .tiles import chained_gemm, slice_tile

__all__ = ["GemmConfig", "chained_gemm", "gemm", "gemm_config", "gemm_reference", "mhc", "slice_tile", "tiles"]
