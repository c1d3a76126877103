"""Writes to a file in memory-backed storage on several cores.

write() holds the file's lock while it allocates pages and copies, so it runs on one core however
many call it. Page faults take no such lock.
"""

import ctypes
import mmap
import os
from collections.abc import Iterator
from typing import BinaryIO

from gpucrypt._memory import locate
from gpucrypt._threads import default_threads, share

LEAST_SIZE = 4 << 20

_PART_SIZE = 2 << 20
_TMPFS_MAGIC = 0x01021994
_MADV_POPULATE_WRITE = 23  # Linux 5.14

# mmap's own methods would hold the interpreter's lock.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def holds(file: BinaryIO) -> bool:
    statfs = (ctypes.c_long * 32)()  # starts with the file system's type
    return bool(_libc.fstatfs(file.fileno(), statfs) == 0 and statfs[0] == _TMPFS_MAGIC)


def append(file: BinaryIO, data: memoryview) -> None:
    """Writes at the position of an unbuffered file, which is its end. OSError leaves that alone."""
    position = file.tell()
    into_page = position % mmap.PAGESIZE
    size, source = into_page + len(data), locate(data).address - into_page
    file.truncate(position + len(data))
    with mmap.mmap(file.fileno(), size, offset=position - into_page) as mapping:
        target = locate(mapping).address

        def copy(starts: Iterator[int]) -> None:
            for start in starts:
                first, stop = max(start, into_page), min(start + _PART_SIZE, size)
                # On a full file system this fails, where touching the pages would raise SIGBUS.
                _advise(target + start, stop - start, _MADV_POPULATE_WRITE)
                ctypes.memmove(target + first, source + first, stop - first)
                _advise(target + start, stop - start, mmap.MADV_DONTNEED)

        share(range(0, size, _PART_SIZE), copy, default_threads())
    file.seek(position + len(data))


def _advise(address: int, size: int, advice: int) -> None:
    if _libc.madvise(address, size, advice) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
