"""Sinkhorn's iteration in Gluon. It does what `fast.sinkhorn.sinkhorn` does in plain Triton."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.jit
def sinkhorn(logits: gl.tensor, iters: gl.tensor, eps: gl.tensor, N: gl.constexpr) -> gl.tensor:
    """The res matrices for logits [matrices, 4, 4], of which only the first N rows and columns count.

    The caller's layout decides which of the sums stay within a lane, and which need shuffles.
    """
    LAYOUT: gl.constexpr = logits.type.layout
    rows = gl.arange(0, 4, gl.SliceLayout(0, gl.SliceLayout(2, LAYOUT)))[None, :][:, :, None]
    columns = gl.arange(0, 4, gl.SliceLayout(0, gl.SliceLayout(1, LAYOUT)))[None, :][:, None, :]

    # The padding stays at zero. Its sums get 1 in the place of eps, which may be zero too.
    row_eps = gl.where(rows < N, eps, 1.0)
    column_eps = gl.where(columns < N, eps, 1.0)
    logits = gl.where(columns < N, logits, -float("inf"))

    powers = gl.exp(logits - gl.max(logits, 2)[:, :, None])
    matrix = gl.where((rows < N) & (columns < N), powers / gl.sum(powers, 2)[:, :, None] + eps, 0.0)
    matrix *= 1 / (gl.sum(matrix, 1)[:, None, :] + column_eps)
    for _iteration in range(iters - 1):
        matrix *= 1 / (gl.sum(matrix, 2)[:, :, None] + row_eps)
        matrix *= 1 / (gl.sum(matrix, 1)[:, None, :] + column_eps)
    return matrix
