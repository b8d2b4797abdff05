"""The ring: a small buffer in global memory, and so in L2, through which programs pass fp32 numbers to each other.

It has a row for each token that is on chip, and each lap reuses the rows. The lowest bit of every word is a tag that
flips with each lap. A reader loads its words until all have this lap's tag. A word is stored and loaded whole, so a
number and its tag always arrive together, and no fence or flag is needed. The price is the number's last bit.

One bit is enough, because a word has the same readers in every lap, and is not written again until they have read it.

A lap moves about as many bytes of the streams as L2 holds, which would push the ring out to memory between two uses.
So its words are stored with the highest priority to stay in L2, and get the normal one back at the end.
"""

import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.language.extra.cuda import gdc_launch_dependents

from .instructions import give_normal_priority

SECTOR_WORDS = gl.constexpr(8)
LINE_WORDS = gl.constexpr(32)


@triton.jit
def clear_ring_kernel(ring_ptr: tl.tensor, words: tl.tensor, BLOCK: tl.constexpr) -> None:
    """Zero is not the tag of the first lap. The next kernel may be launched meanwhile, and waits for this one."""
    gdc_launch_dependents()
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(ring_ptr + offsets, 0, mask=offsets < words)


@gluon.jit
def tag_of(lap: gl.tensor) -> gl.tensor:
    """1 in even laps, and 0 in odd ones."""
    return ~lap & 1


@gluon.jit
def send(ptrs: gl.tensor, numbers: gl.tensor, lap: gl.tensor, mask: gl.tensor = None) -> None:
    """Store fp32 numbers with the lap's tag.

    Send whole sectors of 8 words: to complete a part of one, L2 may have to read the rest from memory.
    """
    words = (numbers.to(gl.int32, bitcast=True) & -2) | tag_of(lap)
    gl.store(ptrs, words, mask=mask, eviction_policy="evict_last")


@gluon.jit
def is_stale(words: gl.tensor, lap: gl.tensor) -> gl.tensor:
    """1 for each word that still has the tag of the lap before, and 0 for the others."""
    return (words & 1) ^ tag_of(lap)


@gluon.jit
def numbers_in(words: gl.tensor) -> gl.tensor:
    return (words & -2).to(gl.float32, bitcast=True)


@gluon.jit
def release(ptr: gl.tensor, first: gl.tensor, WORDS: gl.constexpr) -> None:
    """One warp gives the cache lines of these words their normal priority, so they take no room from later kernels."""
    lanes = gl.arange(0, 32, gl.BlockedLayout([1], [32], [1], [0]))
    for line in gl.static_range(0, (WORDS + LINE_WORDS - 1) // LINE_WORDS, 32):
        words = first + gl.minimum((line + lanes) * LINE_WORDS, WORDS - 1)
        give_normal_priority(ptr + words // LINE_WORDS * LINE_WORDS)
