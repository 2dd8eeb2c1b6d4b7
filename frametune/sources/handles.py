"""The handles that this process already has to a file.

DuckDB guards a file with a POSIX lock, which a process loses when it closes any handle to that file. So a
file that is open here, perhaps as the user's own database, must not simply be opened again.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path


def handles_to(path: Path) -> list[int]:
    """Always none on Windows, where a lock belongs to its handle."""
    found = []
    with suppress(OSError):
        wanted = path.stat()
        for handle in map(int, os.listdir("/dev/fd")):
            with suppress(OSError):
                if os.path.samestat(os.fstat(handle), wanted):
                    found.append(handle)
    return found


def first_bytes(path: Path, size: int) -> bytes:
    for handle in handles_to(path):
        with suppress(OSError):
            return os.pread(handle, size, 0)
    with path.open("rb") as stream:
        return stream.read(size)


def pin_read_locks(handles: list[int]) -> bool:
    """Give each handle a read lock that lasts until that very handle is closed, and say whether that worked.

    Only Linux has such locks, and they are refused while the file is locked for writing.
    """
    if sys.platform != "linux":
        return False
    import fcntl

    whole_file_for_reading = fcntl.F_RDLCK.to_bytes(2, sys.byteorder).ljust(32, b"\0")  # a struct flock
    try:
        for handle in handles:
            fcntl.fcntl(handle, fcntl.F_OFD_SETLK, whole_file_for_reading)
    except OSError:
        return False
    return True
