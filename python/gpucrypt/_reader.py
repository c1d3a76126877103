"""Reads encrypted files, at any offset, into host or device memory."""

import collections
import contextlib
import io
import operator
import os
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, BinaryIO

from gpucrypt import _segments as segments
from gpucrypt._errors import AuthenticationError
from gpucrypt._files import binary_file
from gpucrypt._memory import Data, Region, Stream, locate
from gpucrypt._provider import Provider, default_provider
from gpucrypt._segments import SEGMENT_SIZE, plaintext_offset, segment_of

if TYPE_CHECKING:
    from typing_extensions import Buffer

_MOST_DEFAULT_THREADS = 16
_PEEK_SIZE = 4096


def default_threads() -> int:
    return min(len(os.sched_getaffinity(0)), _MOST_DEFAULT_THREADS)


class EncryptedReader(io.RawIOBase):
    """A seekable view of the plaintext of a file in Tink's AES256_GCM_HKDF_1MB format.

    Opening authenticates the last segment, and with it the key and `size`. Every other segment is
    authenticated before any of it is returned. `file` is a path, or a seekable binary file, which
    stays open. Large reads use `threads` threads, each taking `batch` segments at a time. `pinned`
    stages them in pinned memory even when they are bound for the host.
    """

    def __init__(
        self,
        file: str | os.PathLike[str] | BinaryIO,
        key: "Buffer",
        associated_data: "Buffer" = b"",
        *,
        threads: int | None = None,
        batch: int = segments.DEFAULT_BATCH,
        pinned: bool = False,
        provider: Provider | None = None,
    ) -> None:
        self._cleanup = contextlib.ExitStack()
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        self._threads = threads or default_threads()
        self._batch = segments.check_batch(batch)
        self._pinned = pinned
        self._provider = provider or default_provider()
        self._position = 0
        self._cached: tuple[int, memoryview] | None = None
        with contextlib.ExitStack() as cleanup:
            self._source = _Source(cleanup.enter_context(binary_file(file, "rb")))
            self._size, self._last = segments.measure(self._source.size)
            header = bytearray(segments.HEADER_SIZE)
            self._source.fill(memoryview(header), 0)
            self._cipher = segments.SegmentCipher(
                self._provider, key, bytes(header), associated_data
            )
            self._segment(self._last)
            self._cleanup = cleanup.pop_all()

    @property
    def size(self) -> int:
        """The size of the plaintext."""
        return self._size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._cached = None
        self._cleanup.close()
        super().close()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._check_open()
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        if whence not in origins or origins[whence] + offset < 0:
            raise ValueError(f"cannot seek to {offset} from origin {whence}")
        self._position = origins[whence] + operator.index(offset)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        left = max(0, self._size - self._position)
        out = bytearray(left if size is None or size < 0 else min(size, left))
        self.readinto(out)
        return bytes(out)

    def readall(self) -> bytes:
        return self.read()

    def peek(self, size: int = 0) -> bytes:
        """Some of the next bytes, unconsumed. Without this, readline() takes one at a time."""
        self._check_open()
        if self._position >= self._size:
            return b""
        index = segment_of(self._position)
        left = min(plaintext_offset(index + 1), self._size) - self._position
        offset = segments.file_offset(self._position) - index * SEGMENT_SIZE
        return self._segment(index)[offset : offset + min(left, max(size, _PEEK_SIZE))].tobytes()

    def readinto(self, out: Data, *, stream: Stream = None) -> int:
        """Fills a buffer or a device array, or as much of it as the file has left."""
        self._check_open()
        target = locate(out, writable=True, stream=stream)
        start, stop = self._position, min(self._position + target.size, self._size)
        if start >= stop:
            return 0
        self._provider._wait_for(target)
        whole = self._whole_segments(start, stop)
        for index in sorted({segment_of(start), segment_of(stop - 1)}):
            if index not in whole:
                self._read_part(index, target, start, stop)
        self._read_whole(whole, target, start)
        self._position = stop
        return stop - start

    def chunks(self, start: int = 0, stop: int | None = None) -> Generator[bytes, None, None]:
        """Yields plaintext[start:stop], a segment at a time. The position doesn't move."""
        self._check_open()
        start, stop, _ = slice(start, stop).indices(self._size)
        if start >= stop:
            return
        wanted = range(segment_of(start), segment_of(stop - 1) + 1)
        with self._provider._memory.staging(self._batch * SEGMENT_SIZE, self._pinned) as buffer:
            for run in self._runs(wanted):
                self._decrypt(run, buffer, None)
                for index in run:
                    first = max(start, plaintext_offset(index))
                    size = min(stop, plaintext_offset(index + 1)) - first
                    offset = segments.file_offset(first) - run.start * SEGMENT_SIZE
                    yield buffer[offset : offset + size].tobytes()

    def _check_open(self) -> None:
        if self.closed:
            raise ValueError("the file is closed")

    def _whole_segments(self, start: int, stop: int) -> range:
        first = segment_of(start - 1) + 1 if start else 0
        return range(first, segment_of(stop - 1) + 1 if stop == self._size else segment_of(stop))

    def _runs(self, indexes: range) -> Generator[range, None, None]:
        for offset in range(0, len(indexes), self._batch):
            yield indexes[offset : offset + self._batch]

    def _decrypt(self, run: range, buffer: memoryview, plain: Region | None) -> None:
        offset = run.start * SEGMENT_SIZE
        stored = buffer[: min(len(run) * SEGMENT_SIZE, self._source.size - offset)]
        self._source.fill(stored, offset)
        self._cipher.decrypt(run, locate(stored), plain, self._size, self._last)

    def _segment(self, index: int) -> memoryview:
        """One segment, decrypted where it lies. The latest is kept, for runs of small reads."""
        if self._cached is None or self._cached[0] != index:
            size = min(SEGMENT_SIZE, self._source.size - index * SEGMENT_SIZE)
            buffer = memoryview(bytearray(size))
            self._decrypt(range(index, index + 1), buffer, None)
            self._cached = index, buffer
        return self._cached[1]

    def _read_part(self, index: int, target: Region, start: int, stop: int) -> None:
        first = max(start, plaintext_offset(index))
        size = min(stop, plaintext_offset(index + 1)) - first
        offset = segments.file_offset(first) - index * SEGMENT_SIZE
        source = locate(self._segment(index)).part(offset, size)
        self._provider._memory.copy(target.part(first - start, size), source)

    def _read_whole(self, indexes: range, target: Region, start: int) -> None:
        """Decrypts straight into `target`. Each thread reads while the others' runs decrypt."""
        pending = collections.deque(self._runs(indexes))
        if not pending:
            return
        helpers = min(self._threads, len(pending)) - 1
        with ThreadPoolExecutor(max(helpers, 1), "gpucrypt-read") as pool:
            futures = [pool.submit(self._work, pending, target, start) for _ in range(helpers)]
            self._work(pending, target, start)
        for future in futures:
            future.result()

    def _work(self, pending: collections.deque[range], target: Region, start: int) -> None:
        pinned = self._pinned or target.on_device
        try:
            with self._provider._memory.staging(self._batch * SEGMENT_SIZE, pinned) as buffer:
                while run := _take(pending):
                    first = plaintext_offset(run.start)
                    size = min(plaintext_offset(run.stop), self._size) - first
                    self._decrypt(run, buffer, target.part(first - start, size))
        finally:
            pending.clear()  # after a failure, this stops the other threads


def _take(pending: collections.deque[range]) -> range | None:
    try:
        return pending.popleft()
    except IndexError:
        return None


class _Source:
    """Reads at an offset from any thread: in parallel from a real file, else in turn."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._is_real = isinstance(getattr(file, "raw", file), io.FileIO)
        file.seek(0, os.SEEK_END)
        self.size = file.tell()  # the seek() of mmap and SFTP files returns nothing

    def fill(self, buffer: memoryview, offset: int) -> None:
        done = 0
        while done < len(buffer):
            count = self._read(buffer[done:], offset + done)
            if not count:
                raise AuthenticationError("the file was cut short while it was being read")
            done += count

    def _read(self, buffer: memoryview, offset: int) -> int:
        if self._is_real:
            return os.preadv(self._file.fileno(), [buffer], offset)
        with self._lock:
            self._file.seek(offset)
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)
