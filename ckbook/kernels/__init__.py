"""Triton kernels as PyTorch functions. GPU tensors run compiled, and CPU tensors run the same kernels interpreted."""

from .matmul import GemmConfig, gemm, gemm_config, gemm_reference

__all__ = ["GemmConfig", "gemm", "gemm_config", "gemm_reference"]
