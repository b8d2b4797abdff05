"""Two instructions for which Gluon has no function. They are in PTX, and each needs a result, which is unused."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def prefetch(ptrs: gl.tensor) -> None:
    """Bring into L2 what a later load will need, so that it does not have to wait for memory."""
    gl.inline_asm_elementwise("prefetch.global.L2 [$1]; // $0", "=r,l", [ptrs], gl.int32, is_pure=False, pack=1)


@gluon.jit
def give_normal_priority(line_ptrs: gl.tensor) -> None:
    """Let L2 evict these cache lines like any others."""
    INSTRUCTION: gl.constexpr = "applypriority.global.L2::evict_normal [$1], 128; // $0"
    gl.inline_asm_elementwise(INSTRUCTION, "=r,l", [line_ptrs], gl.int32, is_pure=False, pack=1)
