"""Tile sizes and launch settings of a product."""

import operator
from dataclasses import dataclass

KERNELS = ("pointer", "descriptor")
_RANGES = {
    "block_m": (16, 384),
    "block_n": (16, 384),
    "block_k": (16, 512),
    "num_warps": (1, 16),
    "num_stages": (1, 16),
    "split_k": (1, 256),
    "group_m": (1, 1024),
}


@dataclass(frozen=True)
class GemmConfig:
    """One program computes a ``block_m`` x ``block_n`` tile of C, ``block_k`` columns of A and B at a time.

    These are CK's kMPerBlock, kNPerBlock and kKPerBlock; its kBlockSize is ``num_warps`` times the wave size. Tile
    sides are powers of two, with the exception described under ``swap``.
    """

    block_m: int = 128
    block_n: int = 128
    block_k: int = 32
    num_warps: int = 4
    num_stages: int = 2
    """Steps along K that are in flight at once."""
    split_k: int = 1
    """Programs that share one tile, each over a part of K."""
    group_m: int = 8
    """Rows of tiles in one band of the "grouped" map."""
    kernel: str = "pointer"
    """"pointer", or "descriptor" for the Hopper kernel. Where that cannot run, the nearest pointer tiles are used."""
    swap: bool = False
    """Descriptor kernel only: multiply as B A^T. Its ``block_n``, or with ``swap`` its ``block_m``, may be a sum of two
    powers of two, such as 192 or 288."""

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if isinstance(value, bool) or not hasattr(value, "__index__"):
                raise TypeError(f"{name} must be a whole number, not {value!r}")
            if not low <= value <= high:
                raise ValueError(f"{name} must be between {low} and {high}, not {value}")
            if not isinstance(value, int):
                object.__setattr__(self, name, operator.index(value))
        if self.kernel not in KERNELS:
            raise ValueError(f"kernel must be 'pointer' or 'descriptor', not {self.kernel!r}")
        if self.swap and self.kernel != "descriptor":
            raise ValueError("swap needs kernel='descriptor'")
        flexible = None if self.kernel == "pointer" else "block_m" if self.swap else "block_n"
        for name in ("block_m", "block_n", "block_k", "num_warps"):
            value = getattr(self, name)
            blocks = power_blocks(value)
            if name != flexible and len(blocks) > 1:
                raise ValueError(f"{name} must be a power of two, such as {blocks[0]}, not {value}")
            if name == flexible and (len(blocks) > 2 or value % 16):
                raise ValueError(f"{name} must be a sum of at most two powers of two from 16 up, not {value}")

    @property
    def sides(self) -> tuple[int, int]:
        """The rows and columns of the accumulator."""
        return (self.block_n, self.block_m) if self.swap else (self.block_m, self.block_n)


def power_blocks(side: int) -> list[int]:
    """``side`` as a sum of different powers of two, largest first."""
    return [1 << bit for bit in reversed(range(side.bit_length())) if side >> bit & 1]


def pack(config: GemmConfig) -> list[int]:
    """The config as the list of integers that an operator's schema can carry."""
    return [getattr(config, name) for name in _RANGES] + [KERNELS.index(config.kernel), int(config.swap)]


def unpack(packed: tuple[int, ...]) -> GemmConfig:
    *sizes, kernel, swap = packed
    return GemmConfig(**dict(zip(_RANGES, sizes, strict=True)), kernel=KERNELS[kernel], swap=bool(swap))
