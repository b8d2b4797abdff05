"""Timing one LDS instruction on an NVIDIA GPU, to hold the model of its banks against."""

import numpy as np
import torch
import triton
import triton.language as tl
from numpy.typing import ArrayLike

from ckbook import runtime

LDS_BYTES = 32 << 10
_WARPS, _ROUNDS = 32, 128
_SAMPLES = 5  # the least counts: the clock runs on while another process has the GPU
_UNROLLED = 8  # each into registers of its own: ptxas drops a load that the same round overwrites


def _assembly(access: str, width: int) -> str:
    """Every warp repeats the access, so LDS is never idle. $1 points at each lane's address; $0 gets the cycles."""
    words = max(width // 4, 1)
    kind = {1: "u8", 2: "u16", 4: "b32", 8: "v2.b32", 16: "v4.b32"}[width]
    body = ""
    for turn in range(_UNROLLED):
        data = "{" + ", ".join(f"d{turn * words + word}" for word in range(words)) + "}"
        body += (
            f"ld.volatile.shared.{kind} {data}, [at];"
            if access == "read"
            else f"st.volatile.shared.{kind} [at], {data};"
        )
    return f"""{{
        .shared .align 128 .b8 lds[{LDS_BYTES}];
        .reg .b32 d<32>, at, base, round, start; .reg .b64 entry; .reg .pred again;
        {"".join(f"mov.u32 d{i}, %clock;" for i in range(32))}
        mov.u32 at, %laneid; mad.wide.u32 entry, at, 4, $1; ld.global.u32 at, [entry];
        mov.u32 base, lds; add.u32 at, at, base; mov.u32 round, 0;
        st.volatile.shared.u8 [at], round;
        bar.sync 0; mov.u32 start, %clock;
        repeat: {body}
        add.u32 round, round, 1; setp.lt.u32 again, round, {_ROUNDS}; @again bra repeat;
        bar.sync 0; mov.u32 $0, %clock; sub.u32 $0, $0, start;
    }}"""


@triton.jit
def _timed(addresses_ptr: tl.tensor, cycles_ptr: tl.tensor, ASSEMBLY: tl.constexpr, THREADS: tl.constexpr) -> None:
    pattern = addresses_ptr + tl.zeros((THREADS,), tl.int32)
    cycles = tl.inline_asm_elementwise(ASSEMBLY, "=r,l", [pattern], tl.int32, is_pure=False, pack=1)
    tl.store(cycles_ptr, tl.max(cycles))


def time_lds(addresses: ArrayLike, access: str, width: int, device: str = "cuda") -> np.ndarray:
    """The measured cycles of one instruction, for each row of 32 aligned byte addresses."""
    patterns = torch.as_tensor(np.asarray(addresses), dtype=torch.int32).reshape(-1, 32)
    if not (patterns.min() >= 0 and patterns.max() < LDS_BYTES) or (patterns % width).any():
        raise ValueError(f"the addresses must be multiples of {width}, from 0 to below {LDS_BYTES:,}")
    patterns, assembly = patterns.contiguous().to(device), _assembly(access, width)
    cycles = patterns.new_empty(_SAMPLES, len(patterns), 1)
    for sample in cycles:
        for pattern, result in zip(patterns, sample, strict=True):  # one at a time, so that none shares a compute unit
            runtime.launch(_timed, 1, pattern, result, assembly, 32 * _WARPS, num_warps=_WARPS)
    return cycles.cpu().numpy().min(0)[:, 0] / (_WARPS * _UNROLLED * _ROUNDS)
