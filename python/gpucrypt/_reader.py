"""Reads encrypted files, at any offset, into host or device memory."""

import contextlib
import errno
import io
import operator
import os
import threading
from collections.abc import Generator, Iterator, Sequence
from typing import TYPE_CHECKING, NoReturn

from gpucrypt import _segments as segments
from gpucrypt._driver import device_of
from gpucrypt._errors import AuthenticationError
from gpucrypt._files import File, Source, open_for_reading
from gpucrypt._keys import Key, Keyset, as_keyset
from gpucrypt._memory import Data, Region, Stream, locate
from gpucrypt._provider import Provider, default_provider
from gpucrypt._segments import SegmentCipher
from gpucrypt._threads import default_threads, share

if TYPE_CHECKING:
    from typing_extensions import Buffer

_PEEK_SIZE = 4096


class _SeekError(OSError, ValueError):
    """A seek before the start, which is an OSError in a plain file and a ValueError in BytesIO."""


class EncryptedReader(io.RawIOBase):
    """A seekable view of the plaintext of a file in Tink's AES-GCM-HKDF streaming format.

    Opening authenticates the last segment, and with it the key and `size`. Every other segment is
    authenticated before any of it is returned. `file` is a path, or a seekable binary file, which
    stays open; the ciphertext runs from `offset` to its end.

    Large reads use `threads` threads, each taking `batch` MiB at a time. `pinned` stages them in
    pinned memory even when they are bound for the host. With `device`, a segment of which only a
    part is wanted is decrypted on that GPU, so the host sees no plaintext but what it asks for.
    """

    closed = False  # BufferedReader asks at every line, and the inherited property is slow

    def __init__(
        self,
        file: File,
        key: Key,
        associated_data: "Buffer" = b"",
        *,
        offset: int = 0,
        device: int | None = None,
        threads: int | None = None,
        batch: int = segments.DEFAULT_BATCH,
        pinned: bool = False,
        provider: Provider | None = None,
    ) -> None:
        self._cleanup = contextlib.ExitStack()
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        if operator.index(offset) < 0:
            raise ValueError(f"the offset must be at least 0, not {offset}")
        keyset, associated = as_keyset(key), segments.check_associated_data(associated_data)
        self._threads = threads or default_threads()
        self._batch = segments.check_batch(batch)
        self._pinned = pinned
        self._device = device
        self._provider = provider or default_provider()
        self._position = 0
        # The latest segment that was read in part, for runs of small reads.
        self._kept_lock = threading.Lock()
        self._kept: tuple[int, Region] | None = None
        self._scratch: Region | None = None
        with contextlib.ExitStack() as cleanup:
            self._source = Source(cleanup.enter_context(open_for_reading(file)), offset)
            self._find_key(keyset, associated)
            self._cleanup = cleanup.pop_all()

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError("an open file can't be pickled: pass its path and its key instead")

    @property
    def size(self) -> int:
        """The size of the plaintext."""
        return self._size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._kept = self._scratch = None
        self._cleanup.close()
        super().close()
        self.closed = True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._check_open()
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        if whence not in origins or origins[whence] + offset < 0:
            raise _SeekError(errno.EINVAL, f"cannot seek to {offset} from origin {whence}")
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
        end = self._layout.plaintext_offset(self._layout.segment_of(self._position) + 1)
        out = bytearray(min(end - self._position, max(size, _PEEK_SIZE)))
        return bytes(out[: self.readinto_at(self._position, out)])

    def readinto(self, out: Data, *, stream: Stream = None) -> int:
        """Fills a buffer or an array, or as much of it as the file has left."""
        count = self.readinto_at(self._position, out, stream=stream)
        self._position += count
        return count

    def readinto_at(self, position: int, out: Data, *, stream: Stream = None) -> int:
        """Like readinto(), but the position doesn't move, and threads may call it together."""
        self._check_open()
        start = operator.index(position)
        if start < 0:
            raise ValueError(f"cannot read at {position}")
        target = locate(out, writable=True, stream=stream)
        stop = min(start + target.size, self._size)
        if start >= stop:
            return 0
        self._provider._wait_for(target)
        whole = self._whole_segments(start, stop)
        for index in sorted({self._layout.segment_of(start), self._layout.segment_of(stop - 1)}):
            if index not in whole:
                self._read_part(index, target, start, stop)
        if whole:
            offset, size = self._span(whole)
            self._read_whole([(whole, target.part(offset - start, size))])
        return stop - start

    def chunks(self, start: int = 0, stop: int | None = None) -> Generator[bytes, None, None]:
        """Yields plaintext[start:stop], a segment at a time. The position doesn't move."""
        self._check_open()
        start, stop, _ = slice(start, stop).indices(self._size)
        if start >= stop:
            return
        layout = self._layout
        wanted = range(layout.segment_of(start), layout.segment_of(stop - 1) + 1)
        with self._staging(None) as buffer:
            for run in self._runs(wanted):
                self._decrypt(run, buffer, None)
                for index in run:
                    first = max(start, layout.plaintext_offset(index))
                    size = min(stop, layout.plaintext_offset(index + 1)) - first
                    offset = layout.offset_in_run(first, run.start)
                    yield buffer[offset : offset + size].tobytes()

    def _check_open(self) -> None:
        if self.closed:
            raise ValueError("the file is closed")

    def _find_key(self, keyset: Keyset, associated: bytes) -> None:
        """A file doesn't name its key. The right one opens the last segment."""
        header = bytearray(min(segments.LARGEST_HEADER, self._source.size))
        self._source.fill(memoryview(header), 0)
        failures = []
        for key in segments.keys_for(keyset, bytes(header)):
            cipher = SegmentCipher(self._provider, key, bytes(header), associated)
            try:
                self._use(cipher, self._source.size)
                self._segment(self._last)
                return
            except AuthenticationError as error:
                failures.append((cipher, str(error)))
        # If a key opens the first segment instead, it is right, and the fault is at the file's end.
        for cipher, damage in failures:
            if self._source.size >= cipher.layout.segment_size:
                self._use(cipher, 2 * cipher.layout.segment_size)
                try:
                    self._segment(0)
                except AuthenticationError:
                    continue
                raise AuthenticationError(damage)
        raise AuthenticationError(segments.WRONG_KEY)

    def _use(self, cipher: SegmentCipher, file_size: int) -> None:
        self._cipher, self._layout = cipher, cipher.layout
        self._size, self._last = cipher.layout.measure(file_size)

    def _whole_segments(self, start: int, stop: int) -> range:
        segment_of = self._layout.segment_of
        first = segment_of(start - 1) + 1 if start else 0
        return range(first, segment_of(stop - 1) + 1 if stop == self._size else segment_of(stop))

    def _runs(self, indexes: range) -> Iterator[range]:
        length = self._layout.segments_in(self._batch)
        return (indexes[offset : offset + length] for offset in range(0, len(indexes), length))

    def _staging(self, target: Region | None) -> contextlib.AbstractContextManager[memoryview]:
        """Room for a run's ciphertext on its way to `target`."""
        memory = self._provider._memory
        size = self._layout.segments_in(self._batch) * self._layout.segment_size
        if target is not None and target.on_device:
            return memory.staging(size, True, device_of(target.address))
        return memory.staging(size, self._pinned, self._device)

    def _span(self, run: range) -> tuple[int, int]:
        """The offset and the size of a run's plaintext."""
        start = self._layout.plaintext_offset(run.start)
        return start, min(self._layout.plaintext_offset(run.stop), self._size) - start

    def _decrypt(self, run: range, buffer: memoryview, plain: Region | None) -> None:
        offset = run.start * self._layout.segment_size
        stored = buffer[: min(len(run) * self._layout.segment_size, self._source.size - offset)]
        self._source.fill(stored, offset)
        self._cipher.decrypt(run, locate(stored), plain, self._size, self._last)

    def _segment(self, index: int) -> Region:
        """One segment's plaintext, which is valid until the next call."""
        if self._kept is not None and self._kept[0] == index:
            return self._kept[1]
        self._kept = None
        run, segment_size = range(index, index + 1), self._layout.segment_size
        start, size = self._span(run)
        if self._device is None:
            stored_size = min(segment_size, self._source.size - index * segment_size)
            buffer = memoryview(bytearray(stored_size))
            self._decrypt(run, buffer, None)
            plain = locate(buffer).part(self._layout.offset_in_run(start, index), size)
        else:
            if self._scratch is None or self._scratch.size < segment_size:
                self._scratch = locate(self._provider.device_buffer(segment_size, self._device))
            plain = self._scratch.part(0, size)
            with self._provider._memory.staging(segment_size, True, self._device) as buffer:
                self._decrypt(run, buffer, plain)
        self._kept = index, plain
        return plain

    def _read_part(self, index: int, target: Region, start: int, stop: int) -> None:
        offset, size = self._span(range(index, index + 1))
        first = max(start, offset)
        size = min(stop, offset + size) - first
        with self._kept_lock:
            source = self._segment(index).part(first - offset, size)
            self._provider._memory.copy(target.part(first - start, size), source)

    def _read_whole(self, targets: Sequence[tuple[range, Region]]) -> None:
        """Decrypts whole segments straight into their targets, which are in one kind of memory.

        Each thread reads while the others' runs decrypt.
        """

        def work(tasks: Iterator[tuple[range, Region]]) -> None:
            with self._staging(targets[0][1]) as buffer:
                for run, plain in tasks:
                    self._decrypt(run, buffer, plain)

        tasks = []
        for indexes, target in targets:
            start = self._layout.plaintext_offset(indexes.start)
            for run in self._runs(indexes):
                offset, size = self._span(run)
                tasks.append((run, target.part(offset - start, size)))
        share(tasks, work, self._threads)
