"""`mhc.pre` and `mhc.post_pre` for Hopper, in Gluon. The weight stays in registers, and x stays in LDS until mixed.

Read in this order:
    kernel    how the work is shared out, and why the waiting cannot hang
    tiles     the warps that touch the streams: fetch, square or update, project, and mix
    gating    the warps that add up a token's sums, and make its gates
    sinkhorn  the iteration that makes the res gate
    stages    a program's share of the tiles, and its LDS
    ring      how numbers pass from one program to another
    two_pass  the same projection for smaller batches, with the gates and the mix in a second launch

`instructions` has the few that are written in PTX.

Beside the names of `fast`, these kernels share:
    tile      32 tokens. A group of programs works through every `groups`-th tile, one in each step.
    part      128 columns of every stream. Each program of a group has one, and there are PARTS of them.
    block     32 tokens x 64 columns of one stream, which is what one TMA instruction copies.
    stage     the LDS for a program's part of one tile. Step i uses stage i % STAGES.
    lap       one round of all the stages. Step i is in lap i // STAGES.
"""
