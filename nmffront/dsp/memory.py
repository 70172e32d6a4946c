"""Keeping numpy's temporary arrays cheap."""

import functools

import numpy as np


@functools.cache
def reuse_freed_memory() -> None:
    """Once glibc has freed a block this large, it stops handing smaller ones back to the kernel.

    Otherwise each temporary array costs fresh page faults, which come to a third of the time.
    """
    np.empty(30 << 20, np.uint8)
