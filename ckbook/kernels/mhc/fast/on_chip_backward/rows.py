"""What the rows of the backward kernel's ring hold. Each has 32 words, which is one cache line.

A row of *sums* goes from one part to the warp that has the token. Word m belongs to logit m:

    0 to 3     dpre
    4 to 7     nothing, since dpost comes from the backward of `mhc.post`
    8 to 23    dres, unless that is given too

A row of *coefficients* goes from that warp to all the parts. It has what dx and dW need to know about the token:

    0 to 23    the factors
    24         shrink
    28 to 31   the pre gate
"""

from triton.experimental.gluon import language as gl

TILE_TOKENS = gl.constexpr(16)
N = gl.constexpr(4)
M = gl.constexpr(24)
ROW_WORDS = gl.constexpr(32)

FIRST_POST = gl.constexpr(4)
FIRST_RES = gl.constexpr(8)
SHRINK = gl.constexpr(24)
FIRST_PRE_GATE = gl.constexpr(28)
