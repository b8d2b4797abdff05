"""How a coordinate becomes an address: CK's transforms, descriptors, tile windows and access order."""

from .access import access_order
from .convolution import im2col
from .descriptor import Descriptor, strided
from .transforms import Embed, Merge, Pad, PassThrough, Replicate, Slice, Unmerge, Xor
from .window import Window

__all__ = [
    "Descriptor",
    "Embed",
    "Merge",
    "Pad",
    "PassThrough",
    "Replicate",
    "Slice",
    "Unmerge",
    "Window",
    "Xor",
    "access_order",
    "im2col",
    "strided",
]
