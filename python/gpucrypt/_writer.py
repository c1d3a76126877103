"""Writes encrypted files from host or device memory."""

import contextlib
import io
import sys
import warnings
from typing import TYPE_CHECKING, NoReturn

from gpucrypt import _segments as segments
from gpucrypt._context import TAG_SIZE
from gpucrypt._files import File, Sink
from gpucrypt._keys import Key, primary_key
from gpucrypt._memory import Data, Region, Stream, locate
from gpucrypt._provider import Provider, default_provider

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self


class EncryptedWriter(io.RawIOBase):
    """Writes a file in Tink's AES-GCM-HKDF streaming format, `batch` MiB to a call.

    Only close() completes the file. After an exception or abort(), a path keeps what it held, and
    an open file lacks its last segment, so no reader takes it for whole. `file` is a path, or a
    binary file, which stays open.

    `pinned` stages the data in pinned memory where there is a GPU, so that large batches can run
    there. With `device`, plaintext waits for the rest of its batch on that GPU, never on the host.
    """

    def __init__(
        self,
        file: File,
        key: Key,
        associated_data: "Buffer" = b"",
        *,
        device: int | None = None,
        batch: int = segments.DEFAULT_BATCH,
        pinned: bool = False,
        provider: Provider | None = None,
    ) -> None:
        self._cleanup: contextlib.ExitStack | None = None
        self._in_block = self._left_to_exit = False
        self._outer_exception: BaseException | None = None
        primary, associated = primary_key(key), segments.check_associated_data(associated_data)
        self._provider = provider or default_provider()
        header = segments.new_header(primary)
        self._cipher = segments.SegmentCipher(self._provider, primary, header, associated)
        self._layout = self._cipher.layout
        self._run_length = self._layout.segments_in(segments.check_batch(batch))
        self._first = 0  # the segment at the start of the buffer
        self._size = 0
        room = self._run_length * self._layout.segment_size
        # Plaintext waits here, or else in the buffer, where its ciphertext will lie.
        self._waiting: Region | None = None
        if device is not None:
            self._waiting = locate(self._provider.device_buffer(room, device))
        with contextlib.ExitStack() as cleanup:
            staging = self._provider._memory.staging(room, pinned or device is not None, device)
            self._buffer = cleanup.enter_context(staging)
            self._buffer[: len(header)] = header
            self._stored = locate(self._buffer)
            self._sink = cleanup.enter_context(contextlib.closing(Sink(file)))
            self._cleanup = cleanup.pop_all()

    def __enter__(self) -> "Self":
        self._in_block, self._outer_exception = True, sys.exc_info()[1]
        return super().__enter__()

    def __exit__(self, exception_type: object, *_: object) -> None:
        self._leave_block()
        if exception_type is None:
            self.close()
        else:
            self.abort()

    def __del__(self) -> None:
        if self._cleanup is not None and not self.closed:
            self.abort()
            warnings.warn("an encrypted file was never closed, so it is not saved", stacklevel=2)

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("an open file can't be pickled: pass its path and its key instead")

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._size

    def write(self, data: Data, *, stream: Stream = None) -> int:
        """Takes all of a buffer or an array."""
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
        """Completes the file, though within the writer's `with` an exception puts that off.

        A wrapper such as TextIOWrapper closes the writer as an exception passes, which can't be
        told from a call in an `except` clause. Either waits to see how the `with` block ends.
        """
        if self.closed or self._leaves_close_to_exit():
            return
        try:
            last = self._layout.segment_of(max(self._size - 1, 0))
            self._seal(range(self._first, last + 1), self._waiting, last)
            self._sink.commit()
        finally:
            self.abort()

    def abort(self) -> None:
        """Closes without completing the file."""
        super().close()
        self._waiting = None
        if self._cleanup is not None:
            self._cleanup.close()

    def _leaves_close_to_exit(self) -> bool:
        if self._in_block and sys.exc_info()[1] is not self._outer_exception:
            self._left_to_exit = True
        return self._left_to_exit

    def _leave_block(self) -> None:
        self._in_block = self._left_to_exit = False
        self._outer_exception = None

    def _take(self, source: Region) -> int:
        """Consumes the start of `source`. A run is sealed only once more is known to follow it."""
        layout, run = self._layout, range(self._first, self._first + self._run_length)
        start, stop = layout.plaintext_offset(run.start), layout.plaintext_offset(run.stop)
        if self._size == stop:
            self._seal(run, self._waiting, None)
            return 0
        if self._size == start and source.size > stop - start:
            self._size = stop
            self._seal(run, source, None)
            return stop - start
        if self._waiting is not None:
            room = self._waiting.part(self._size - start, stop - self._size)
        else:
            end = layout.plaintext_offset(layout.segment_of(self._size) + 1)
            room = self._stored.part(layout.offset_in_run(self._size, run.start), end - self._size)
        size = min(source.size, room.size)
        self._provider._memory.copy(room, source.part(0, size))
        self._size += size
        return size

    def _seal(self, run: range, plain: Region | None, last: int | None) -> None:
        self._cipher.encrypt(run, self._stored, plain, self._size, last)
        end = self._layout.header_size + self._size + run.stop * TAG_SIZE
        self._sink.write(self._buffer[: end - run.start * self._layout.segment_size])
        self._first = run.stop
