"""The C++ type of each dtype that a kernel can load or store."""

import numpy as np

TYPES = {
    np.dtype(dtype): name
    for dtype, name in {
        "f2": "Half",
        "f4": "float",
        "f8": "double",
        "?": "Boolean",
        "i1": "signed char",
        "i2": "short",
        "i4": "int",
        "i8": "long long",
        "u1": "unsigned char",
        "u2": "unsigned short",
        "u4": "unsigned",
        "u8": "unsigned long long",
    }.items()
}
