"""How the two launches of one GEMM overlap, by programmatic dependent launch (PDL).

Normally a kernel starts only when the one before it has ended, and starting takes a few microseconds. With PDL, the
first kernel says that the next may start. The programs of the next then run wherever a compute unit has room for them.

- With split-K, the kernel that adds the parts starts early, and waits for the first to end before it reads them.
- With two bands of rows, the second needs nothing from the first, so it works at once. But whatever follows the GEMM
  waits only for the second band. So the last program of that band does not end before the first band has.
"""

from enum import Enum, auto


class Overlap(Enum):
    """The place of one launch of the TMA kernel or the warp-specialised kernel."""

    NONE = auto()
    FIRST = auto()
    SECOND = auto()

    @property
    def arguments(self) -> dict[str, bool]:
        """For the kernel and its launch."""
        starts_early = self is Overlap.SECOND
        return {"NEXT_MAY_START": self is Overlap.FIRST, "STARTS_EARLY": starts_early, "launch_pdl": starts_early}
