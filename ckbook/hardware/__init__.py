"""Models of GPU hardware. They need NumPy only, and what they return is modelled or quoted, never measured."""

from .architectures import ARCHITECTURES, Architecture, architecture
from .cache import CacheReuse, cache_reuse
from .mhc_traffic import mhc_schedules
from .roofline import Roofline, Work, gemm_work

__all__ = [
    "ARCHITECTURES",
    "Architecture",
    "CacheReuse",
    "Roofline",
    "Work",
    "architecture",
    "cache_reuse",
    "gemm_work",
    "mhc_schedules",
]
