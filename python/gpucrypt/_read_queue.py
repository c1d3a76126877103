"""Reads on another thread, while the caller's makes the next arrays or uses the last."""

import collections
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import TypeAlias

from gpucrypt._reader import EncryptedReader, read_ranges

# For each file: the offset, size and address of each range.
Ranges: TypeAlias = dict[EncryptedReader, list[tuple[int, int, int]]]


class ReadQueue:
    """Each call to the library takes all that is waiting, since its threads idle at either end."""

    def __init__(self, location: int) -> None:
        self._location = location
        self._helper = ThreadPoolExecutor(1, "gpucrypt")
        self._waiting: collections.deque[tuple[Ranges, object]] = collections.deque()
        self._failure: BaseException | None = None

    def add(self, ranges: Ranges, owner: object) -> Future[None]:
        """`owner` keeps the memory alive, however the caller is interrupted.

        Once one read has failed, this and every later future raise its error.
        """
        self._waiting.append((ranges, owner))
        return self._helper.submit(self._read_waiting)

    def close(self) -> None:
        """Stops the read that is under way, and drops the others."""
        self._failure = CancelledError()
        self._helper.shutdown(cancel_futures=True)
        self._waiting.clear()

    def _check(self, _: int = 0) -> None:
        if self._failure is not None:
            raise self._failure

    def _read_waiting(self) -> None:
        self._check()
        taken = [self._waiting.popleft() for _ in range(len(self._waiting))]
        together: Ranges = {}
        for ranges, _ in taken:
            for reader, parts in ranges.items():
                together.setdefault(reader, []).extend(parts)
        try:
            if together:
                read_ranges(together, self._location, check=self._check)
        except BaseException as error:
            self._failure = error
            raise
