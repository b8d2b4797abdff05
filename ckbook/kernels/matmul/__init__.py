"""GEMM, the tiled matrix product C = A B^T, after CK's ``gemm.hpp``.

To learn how the kernels work, read in this order:

1. `teaching`: the idea, in kernels of one screen each. `reference` is the same in PyTorch.
2. `tile_maps`: which program computes which tile of C.
3. `fast.pointer_kernel`: the kernel for any strides and any GPU. It ends in `fast.epilogue`, which stores the tile.
4. `fast.tma_kernel`: the kernel for Hopper.
5. `fast.specialized_kernel`: a second one in Gluon, whose tiles come in more sizes. `plan_specialized` launches it.
6. `fast.fp32_kernel`: Hopper's kernel for true fp32, also in Gluon. `plan_fp32` launches it.

To follow a call, read `api.gemm`, `operators.run_gemm`, `plan.plan_gemm` and then `plan.GemmPlan.run`. A plan is made
once for each kind of call. `problem` checks and describes the tensors for it, and `tuning` chooses its tiles. On
Hopper, `hopper_cost_model` rates the tiles, and `tma_descriptors` describes the tensors to the hardware. `overlap`
explains how two launches overlap, and `reordered_b` has the one case in which an operand is first copied.
"""

from .api import gemm, gemm_config
from .reference import gemm_reference
from .tuning import GemmConfig

__all__ = ["GemmConfig", "gemm", "gemm_config", "gemm_reference"]
