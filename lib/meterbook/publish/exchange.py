"""Exchanging two folders in one step, for which Python has no function."""

import ctypes
import os
import sys
from pathlib import Path

AT_FDCWD = -100
RENAME_EXCHANGE = 2


def exchange(one: Path, other: Path) -> bool:
    """Whether it was done. It needs Linux, and a file system that can do it: NFS cannot."""
    if sys.platform != "linux" or not (rename := getattr(ctypes.CDLL(None), "renameat2", None)):
        return False
    return bool(rename(AT_FDCWD, os.fsencode(one), AT_FDCWD, os.fsencode(other), RENAME_EXCHANGE) == 0)
