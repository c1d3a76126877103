"""Reads encrypted files: at any offset into host or device memory, or in order from a pipe."""

import contextlib
import ctypes
import errno
import io
import operator
import os
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO

from gpucrypt import _libfiles as c
from gpucrypt._files import (
    EncryptedFile,
    File,
    Settings,
    check_binary,
    is_regular,
    is_seekable,
    location_of,
)
from gpucrypt._keys import Key
from gpucrypt._memory import Data, Stream, locate
from gpucrypt._provider import Provider

if TYPE_CHECKING:
    from typing_extensions import Buffer

_PEEK_SIZE = 4096
_PIPE_READ_SIZE = 1 << 20
_USUAL_RUN_SIZE = 4 << 20
_LARGEST_HEADER = 40  # which the first segment has to make room for
_TAG_SIZE = 16
_MOST_THREADS = 1024

# With NULL, a bytes object for its maker to fill. Anything else would cost a second copy.
_new_bytes = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)(
    ("PyBytes_FromStringAndSize", ctypes.pythonapi)
)


class EncryptedReader(EncryptedFile):
    """A seekable view of the plaintext of a file in Tink's AES-GCM-HKDF streaming format.

    Opening authenticates the last segment, and with it the key and `size`. Every other segment is
    authenticated before any of it is returned. `file` is a path, or a seekable binary file, which
    stays open; the ciphertext runs from `offset` to its end.

    Large reads use `threads` threads, each taking `batch` MiB at a time. `pinned` stages them in
    pinned memory even when they are bound for the host. With `device`, a segment of which only a
    part is wanted is decrypted on that GPU, so the host sees no plaintext but what it asks for.
    """

    _threads: int | None = None

    def __init__(
        self,
        file: File,
        key: Key,
        associated_data: "Buffer" = b"",
        *,
        offset: int = 0,
        device: int | None = None,
        threads: int | None = None,
        batch: int | None = None,
        pinned: bool = False,
        provider: Provider | None = None,
    ) -> None:
        super().__init__()
        if threads is not None and threads < 1:
            raise ValueError(f"threads must be at least 1, not {threads}")
        if not 0 <= operator.index(offset) < 1 << 63:
            raise ValueError(f"the offset must be at least 0 and below 2^63, not {offset}")
        self._threads = threads and min(threads, _MOST_THREADS)
        settings = Settings(key, associated_data, provider, device, batch, pinned)
        if isinstance(file, str | os.PathLike):
            file = self._owned = open(file, "rb", buffering=0)  # noqa: SIM115
        try:
            if not is_seekable(check_binary(file, "read")):
                raise io.UnsupportedOperation("the file can't seek: use gpucrypt.open()")
            file.seek(0, os.SEEK_END)  # which also writes out what the file has buffered
            if not is_regular(file):
                self._open_callbacks("read_at", settings, file, file.tell(), offset=offset)
            else:
                self._open_descriptor("reader", settings, file, offset=offset)
                self._close_owned()  # the library has a descriptor of its own
        except BaseException:
            self.close()
            raise
        self._measure(settings)

    @classmethod
    def _with(cls, settings: Settings, **options: Any) -> "EncryptedReader":
        """Takes members of gpucrypt_files_options."""
        reader = cls.__new__(cls)
        EncryptedFile.__init__(reader)
        reader._open("reader", settings, **options)
        reader._measure(settings)
        return reader

    @property
    def size(self) -> int:
        """The size of the plaintext."""
        return self._size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with self._lock:
            origins = {os.SEEK_SET: 0, os.SEEK_CUR: self.tell(), os.SEEK_END: self._size}
            if whence not in origins or origins[whence] + offset < 0:
                raise OSError(errno.EINVAL, f"cannot seek to {offset} from origin {whence}")
            self._position = origins[whence] + operator.index(offset)
            return self._position

    def read(self, size: int | None = -1) -> bytes:
        with self._lock:
            start = self._position
            data = self._between(start, self._size if size is None or size < 0 else start + size)
            self._position += len(data)
            return data

    def readall(self) -> bytes:
        return self.read()

    def readline(self, size: int | None = -1) -> bytes:
        with self._lock:
            return super().readline(size)

    def peek(self, size: int = 0) -> bytes:
        """Some of the next bytes, unconsumed. Without this, readline() takes one at a time."""
        start = self._position
        return self._between(start, min(start + max(size, _PEEK_SIZE), self._segment_end(start)))

    def readinto(self, out: Data, *, stream: Stream = None) -> int:
        """Fills a buffer or an array, or as much of it as the file has left."""
        with self._lock:
            count = self.readinto_at(self._position, out, stream=stream)
            self._position += count
            return count

    def readinto_at(self, position: int, out: Data, *, stream: Stream = None) -> int:
        """Like readinto(), but the position doesn't move, and threads read side by side."""
        self._open_handle()
        start = operator.index(position)
        if start < 0:
            raise ValueError(f"cannot read at {position}")
        target = locate(out, writable=True, stream=stream)
        size = max(0, min(target.size, self._size - start))
        if size:
            read_ranges({self: [(start, size, target.address)]}, location_of(target), target.stream)
        return size

    def chunks(self, start: int = 0, stop: int | None = None) -> Generator[bytes, None, None]:
        """Yields plaintext[start:stop], a segment at a time. The position doesn't move."""
        self._open_handle()
        start, stop, _ = slice(start, stop).indices(self._size)
        run = self._segment_size * max(1, self._run_size // (self._segment_size + _TAG_SIZE))
        while start < stop:
            end, chunks = min(stop, _next_boundary(start, run)), []
            ranges: list[tuple[int, int, int]] = []
            while start < end:
                size = min(end, self._segment_end(start)) - start
                chunks.append(_new_bytes(None, size))
                address = locate(chunks[-1]).address
                # A segment that is wanted in two parts passes through the library's own memory,
                # which is the only memory here that can be pinned.
                first = size // 2 if self._is_pinned else 0
                ranges += (start, first, address), (start + first, size - first, address + first)
                start += size
            read_ranges({self: ranges}, c.HOST)
            yield from chunks

    def _measure(self, settings: Settings) -> None:
        self._run_size, self._is_pinned = settings.run_size or _USUAL_RUN_SIZE, settings.is_pinned
        address = self._open_handle().address
        self._size: int = c.function("reader_size")(address)
        self._segment_size: int = c.function("reader_segment_size")(address)

    def _segment_end(self, position: int) -> int:
        return _next_boundary(position, self._segment_size)

    def _between(self, start: int, stop: int) -> bytes:
        self._open_handle()
        data: bytes = _new_bytes(None, max(0, min(stop, self._size) - start))
        if data:
            read_ranges({self: [(start, len(data), locate(data).address)]}, c.HOST)
        return data


def _next_boundary(position: int, unit: int) -> int:
    return position + unit - (position + _LARGEST_HEADER) % unit


def read_ranges(
    wanted: Mapping[EncryptedReader, Iterable[tuple[int, int, int]]],
    location: int,
    stream: int = 0,
    check: Callable[[int], object] | None = None,
) -> None:
    """Reads each file's ranges, given as offset, size and address, in one call to the library.

    A long one calls `check` now and then, and stops if that raises.
    """
    handles, ranges, threads, pack = [], [], None, c.RANGE.pack
    with contextlib.ExitStack() as turns:
        for reader, parts in wanted.items():
            handles.append(reader._open_handle())
            if handles[-1].callback is not None:  # Python's files have one position
                turns.enter_context(reader._lock)
            address, threads = handles[-1].address, reader._threads
            ranges += [pack(address, at, size, to, location) for at, size, to in parts]
        c.long_call("read", ranges, handles, threads, stream, check)


class PipeReader(EncryptedFile):
    """Authenticates a segment at a time. A cut shows only at the end, where reading raises.

    Opening authenticates the first segment, and with it the key.
    """

    def __init__(self, file: BinaryIO, settings: Settings) -> None:
        super().__init__()
        self._open_callbacks("read", settings, file)

    def readable(self) -> bool:
        return True

    def readinto(self, out: "Buffer") -> int:
        target, count = locate(memoryview(out), writable=True), ctypes.c_size_t()
        with self._lock:
            handle = self._open_handle()
            if target.size:
                arguments = handle.address, target.address, target.size, ctypes.byref(count)
                c.call("read_next", *arguments, callbacks=[handle.callback])
            self._position += count.value
        return count.value

    def readall(self) -> bytes:
        with self._lock:
            return b"".join(iter(lambda: self.read(_PIPE_READ_SIZE), b""))

    def _after_fork(self) -> None:
        is_being_read = not self._lock.acquire(blocking=False)
        super()._after_fork()
        if is_being_read:  # the rest of that read goes to the parent
            self.close()
