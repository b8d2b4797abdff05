"""Composable Kernel's tile programming, taught through Triton kernels.

Import the part you need, as in ``from ckbook import layout``. ``layout``, ``hardware`` and ``viz`` load neither torch
nor Triton.
"""

__version__ = "0.1.0"
