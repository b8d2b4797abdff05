"""The backward of `mhc.pre` for Hopper, in Gluon, for four bf16 streams. It reads x, g and du only once.

It is built like the forward kernel in `on_chip`, whose ring, stages and names it shares. Read that first, and the
formulas in `mix_and_update_backward`, `gates_backward` and `projection_backward`. Then read in this order:
    kernel    how the work is shared out, and why the waiting cannot hang
    tiles     the warps that touch the streams: their dot products, dx and dW
    gating    the warps that take a token's sums back through its gates
    rows      what the rows of the ring hold

A tile has 16 tokens here, and a block is a whole part of one stream: 16 tokens x 128 columns.
"""
