"""Models of GPU hardware. They need NumPy only, and what they return is modelled or quoted, never measured."""

from .architectures import ARCHITECTURES, Architecture, architecture

__all__ = ["ARCHITECTURES", "Architecture", "architecture"]
