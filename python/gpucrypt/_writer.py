"""Writes encrypted files from host or device memory."""

import contextlib
import io
import os
import sys
import warnings
from typing import TYPE_CHECKING, BinaryIO

from gpucrypt import _segments as segments
from gpucrypt._context import TAG_SIZE
from gpucrypt._files import binary_file
from gpucrypt._memory import Data, Region, Stream, locate
from gpucrypt._provider import Provider, default_provider
from gpucrypt._segments import HEADER_SIZE, SEGMENT_SIZE, plaintext_offset, segment_of

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self


class EncryptedWriter(io.RawIOBase):
    """Writes a file in Tink's AES256_GCM_HKDF_1MB format, `batch` segments to a launch.

    Only close() completes the file. After an exception or abort() it lacks its last segment, so no
    reader takes it for whole. `file` is a path, or a binary file, which stays open. `pinned` stages
    the data in pinned memory where there is a GPU, so that large batches can run there.
    """

    def __init__(
        self,
        file: str | os.PathLike[str] | BinaryIO,
        key: "Buffer",
        associated_data: "Buffer" = b"",
        *,
        batch: int = segments.DEFAULT_BATCH,
        pinned: bool = False,
        provider: Provider | None = None,
    ) -> None:
        self._cleanup: contextlib.ExitStack | None = None
        self._in_block = self._left_to_exit = False
        self._outer_exception: BaseException | None = None
        self._batch = segments.check_batch(batch)
        self._provider = provider or default_provider()
        header = segments.new_header()
        self._cipher = segments.SegmentCipher(self._provider, key, header, associated_data)
        self._first = 0  # the segment at the start of the buffer
        self._size = 0
        with contextlib.ExitStack() as cleanup:
            staging = self._provider._memory.staging(batch * SEGMENT_SIZE, pinned)
            self._buffer = cleanup.enter_context(staging)
            self._buffer[:HEADER_SIZE] = header
            self._stored = locate(self._buffer)
            self._file = cleanup.enter_context(binary_file(file, "wb"))
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Self":
        self._in_block, self._outer_exception = True, sys.exc_info()[1]
        return super().__enter__()

    def __exit__(self, exception_type: object, *_: object) -> None:
        self._in_block = self._left_to_exit = False
        self._outer_exception = None
        if exception_type is None:
            self.close()
        else:
            self.abort()

    def __del__(self) -> None:
        if self._cleanup is not None and not self.closed:
            self.abort()
            warnings.warn(
                "an EncryptedWriter was never closed: its file is incomplete", stacklevel=2
            )

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Data, *, stream: Stream = None) -> int:
        """Takes all of a buffer or a device array."""
        if self.closed:
            raise ValueError("the file is closed")
        source = locate(data, stream=stream)
        try:
            self._provider._wait_for(source)
            done = 0
            while done < source.size:
                done += self._take(source.part(done, source.size - done))
        except BaseException:
            self.abort()  # going on could use a nonce twice
            raise
        return source.size

    def close(self) -> None:
        # A wrapper such as TextIOWrapper closes us as an exception passes. Then __exit__ decides.
        if self._in_block and sys.exc_info()[1] is not self._outer_exception:
            self._left_to_exit = True
        if self.closed or self._left_to_exit:
            return
        try:
            last = segment_of(max(self._size - 1, 0))
            self._seal(range(self._first, last + 1), None, last)
            self._file.flush()
        finally:
            self.abort()

    def abort(self) -> None:
        """Closes without completing the file."""
        super().close()
        if self._cleanup is not None:
            self._cleanup.close()

    def _take(self, source: Region) -> int:
        """Consumes the start of `source`. A run is sealed only once more is known to follow it."""
        run = range(self._first, self._first + self._batch)
        start, stop = plaintext_offset(run.start), plaintext_offset(run.stop)
        if self._size == stop:
            self._seal(run, None, None)
            return 0
        if self._size == start and source.size > stop - start:
            self._size = stop
            self._seal(run, source, None)
            return stop - start
        size = min(source.size, plaintext_offset(segment_of(self._size) + 1) - self._size)
        offset = segments.file_offset(self._size) - run.start * SEGMENT_SIZE
        self._provider._memory.copy(self._stored.part(offset, size), source.part(0, size))
        self._size += size
        return size

    def _seal(self, run: range, plain: Region | None, last: int | None) -> None:
        self._cipher.encrypt(run, self._stored, plain, self._size, last)
        end = HEADER_SIZE + self._size + run.stop * TAG_SIZE
        unwritten = self._buffer[: end - run.start * SEGMENT_SIZE]
        while unwritten:
            count = self._file.write(unwritten)
            if not count:
                raise BlockingIOError("the file took no data, or its write() gave no count")
            unwritten = unwritten[count:]
        self._first = run.stop
