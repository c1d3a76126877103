"""The input of every part: a random pattern, repeated to any length."""

import functools
import os
import random
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.harness import WrongOutput

KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30
CORES = len(os.sched_getaffinity(0))
KEY = bytes(range(32))
# A prime number of blocks, so that a misplaced piece shows.
PERIOD = 16 * 262_147


@functools.cache
def period() -> bytes:
    return random.Random(1).randbytes(PERIOD)


@functools.cache
def _two_periods() -> bytes:
    return period() * 2


def pieces(size: int) -> Iterator[memoryview]:
    for offset in range(0, size, PERIOD):
        yield memoryview(period())[: size - offset]


def check_piece(data: bytes | bytearray | memoryview, offset: int) -> None:
    """For a piece of at most one period."""
    if not _two_periods().startswith(data, offset % PERIOD):
        raise WrongOutput(f"near byte {offset}")


def write_file(path: Path, size: int) -> Path:
    with path.open("wb") as file, ThreadPoolExecutor(CORES) as pool:
        file.truncate(size)
        write = functools.partial(os.pwrite, file.fileno())
        list(pool.map(write, pieces(size), range(0, size, PERIOD)))
    return path


def check_file(
    path: Path, size: int, expected: Callable[[int], bytes] = lambda _: period()
) -> None:
    """Compares a file, period by period, with what `expected` gives for each offset."""
    with path.open("rb") as file, ThreadPoolExecutor(CORES) as pool:

        def matches(offset: int) -> bool:
            return os.pread(file.fileno(), PERIOD, offset) == expected(offset)[: size - offset]

        if path.stat().st_size != size or not all(pool.map(matches, range(0, size, PERIOD))):
            raise WrongOutput(f"in {path.name}")


def size_text(size: float) -> str:
    units = ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB"), (1, "B"))
    unit, name = next(pair for pair in units if size >= pair[0])
    return f"{size / unit:.4g} {name}"
