"""Block-to-tile maps as the kernels run them: (block id, tiles down, tiles across) -> (m, n).

`ckbook.layout.tile_order` is their NumPy twin, and the tests compare the two id for id.
"""

import triton
import triton.language as tl


@triton.jit
def column_major(block: tl.tensor, m_tiles: tl.tensor, n_tiles: tl.tensor, GROUP_M: tl.constexpr) -> tl.tuple:
    return block % m_tiles, block // m_tiles


@triton.jit
def row_major(block: tl.tensor, m_tiles: tl.tensor, n_tiles: tl.tensor, GROUP_M: tl.constexpr) -> tl.tuple:
    return block // n_tiles, block % n_tiles


@triton.jit
def grouped(block: tl.tensor, m_tiles: tl.tensor, n_tiles: tl.tensor, GROUP_M: tl.constexpr) -> tl.tuple:
    top = block // n_tiles // GROUP_M * GROUP_M  # first row of this block's band
    height = tl.minimum(m_tiles - top, GROUP_M)  # the last band may be short
    place = block - top * n_tiles
    return top + place % height, place // height


@triton.jit
def grouped_by_columns(block: tl.tensor, m_tiles: tl.tensor, n_tiles: tl.tensor, GROUP_M: tl.constexpr) -> tl.tuple:
    """The grouped map of C transposed, for a kernel that computes C transposed."""
    n, m = grouped(block, n_tiles, m_tiles, GROUP_M)
    return m, n


@triton.jit
def xcd(block: tl.tensor, m_tiles: tl.tensor, n_tiles: tl.tensor, GROUP_M: tl.constexpr) -> tl.tuple:
    # Every division is by at least 1, since the two cases that a block is not in are computed as well.
    core_m, core_n = m_tiles // 32 * 32, n_tiles // 8 * 8
    chiplet, turn = block % 8, block // 8
    width = tl.maximum(core_n // 2, 1)
    m = chiplet // 2 * (core_m // 4) + turn // (4 * width) * 4 + turn % 4
    n = chiplet % 2 * width + turn // 4 % width

    right = block - core_m * core_n  # counts through the columns to the right of the core
    spare = tl.maximum(n_tiles - core_n, 1)
    m = tl.where(right >= 0, right // spare, m)
    n = tl.where(right >= 0, core_n + (right + 1) % spare, n)

    below = right - (n_tiles - core_n) * m_tiles  # counts through the rows below it
    m = tl.where(below >= 0, core_m + below // tl.maximum(core_n, 1), m)
    n = tl.where(below >= 0, (below + 1) % tl.maximum(core_n, 1), n)
    return m, n


def tile_map_named(name: str) -> triton.JITFunction:
    maps = {"column_major": column_major, "row_major": row_major, "grouped": grouped, "xcd": xcd}
    if name not in maps:
        raise ValueError(f"unknown tile_map {name!r}; the known ones are {', '.join(maps)}")
    return maps[name]
