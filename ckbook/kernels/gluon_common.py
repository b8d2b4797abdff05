"""What the Gluon kernels of all families share. Only those kernels import it, so that only Hopper depends on Gluon."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import mbarrier, tma

# The names of these three depend on Triton's release.
tma_load = tma.async_load if hasattr(tma, "async_load") else tma.async_copy_global_to_shared
tma_store = tma.async_store if hasattr(tma, "async_store") else tma.async_copy_shared_to_global
sync_warps = gl.barrier if hasattr(gl, "barrier") else gl.thread_barrier
"""A barrier for the warps that run the same function."""


@gluon.jit
def allocate_barriers(STAGES: gl.constexpr, ARRIVALS: gl.constexpr = 1) -> gl.shared_memory_descriptor:
    """An mbarrier for each stage, which completes once ARRIVALS have arrived."""
    barriers = gl.allocate_shared_memory(gl.int64, [STAGES, 1], mbarrier.MBarrierLayout())
    for stage in gl.static_range(STAGES):
        mbarrier.init(barriers.index(stage), count=ARRIVALS)
    return barriers


# Gluon has no functions for dependent launches, so these two are in PTX. Each needs a result, which is unused.


@gluon.jit
def let_the_next_kernel_start() -> None:
    """If the next kernel is a dependent launch, it may start once every program of this one has come here."""
    gl.inline_asm_elementwise("griddepcontrol.launch_dependents; // $0", "=r", [], gl.int32, is_pure=False, pack=1)


@gluon.jit
def wait_for_the_kernel_before() -> None:
    """In a dependent launch, wait until that kernel has ended, and its stores can be seen."""
    gl.inline_asm_elementwise("griddepcontrol.wait; // $0", "=r", [], gl.int32, is_pure=False, pack=1)
