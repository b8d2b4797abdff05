"""mHC in a model: modules for your own, and a patch for the DeepSeek-V4 of transformers."""

from .hyper_connection import ExpandStreams, HyperConnection, HyperHead
from .patching import patch_transformers

__all__ = ["ExpandStreams", "HyperConnection", "HyperHead", "patch_transformers"]
