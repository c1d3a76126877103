"""Where ciphertext comes from and goes to: a path, or a file that came open and stays open."""

import contextlib
import ctypes
import io
import os
import threading
from typing import BinaryIO, TypeAlias

from gpucrypt._errors import AuthenticationError, Error
from gpucrypt._replacement import Replacement

File: TypeAlias = str | os.PathLike[str] | BinaryIO

_MFD_CLOEXEC = 1


def memory_file() -> BinaryIO:
    """A file that is on no disk, for code that wants a path: it has /proc/self/fd/N."""
    # conda's Python lacks os.memfd_create().
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(b"gpucrypt", _MFD_CLOEXEC)
    if descriptor < 0:
        raise Error(f"cannot make a file in memory: {os.strerror(ctypes.get_errno())}")
    return open(descriptor, "wb")


def is_seekable(file: BinaryIO) -> bool:
    return file.seekable() if hasattr(file, "seekable") else hasattr(file, "seek")


def open_for_reading(file: File) -> contextlib.AbstractContextManager[BinaryIO]:
    if isinstance(file, str | os.PathLike):
        return open(file, "rb", buffering=0)
    return contextlib.nullcontext(_checked(file, "read", "rb"))


def _checked(file: BinaryIO, method: str, mode: str) -> BinaryIO:
    if isinstance(file, io.TextIOBase):
        raise TypeError(f"the file is open for text: open it with {mode!r}")
    if not hasattr(file, method):
        raise TypeError(f"{type(file).__name__} is no path or file; for data, use io.BytesIO")
    return file


def _is_system_file(file: BinaryIO) -> bool:
    return isinstance(getattr(file, "raw", file), io.FileIO)


class Source:
    """Reads at an offset from any thread: in parallel from a real file, else in turn."""

    def __init__(self, file: BinaryIO, start: int) -> None:
        self._file = file
        self._start = start
        self._lock = threading.Lock()
        self._is_real = _is_system_file(file)
        try:
            file.seek(0, os.SEEK_END)
        except (AttributeError, OSError):
            if is_seekable(file):
                raise
            raise io.UnsupportedOperation("the file can't seek: use gpucrypt.open()") from None
        self.size = max(0, file.tell() - start)  # the seek() of mmap and SFTP files returns nothing

    def fill(self, buffer: memoryview, offset: int) -> None:
        done = 0
        while done < len(buffer):
            count = self._read(buffer[done:], self._start + offset + done)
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


class Sink:
    """Takes all that it is given. A path keeps its old contents until commit()."""

    def __init__(self, file: "File | Replacement") -> None:
        self._replacement: Replacement | None = None
        if isinstance(file, str | os.PathLike):
            file = Replacement(file)
        if isinstance(file, Replacement):
            self._replacement, file = file, file.file
        self._file = _checked(file, "write", "wb")
        # Any other kind might keep what it is given, and our buffers are used again.
        self._copies_at_once = type(file) in (io.FileIO, io.BytesIO) or (
            type(file) in (io.BufferedWriter, io.BufferedRandom) and _is_system_file(file)
        )

    def write(self, data: memoryview) -> None:
        while data:
            count: int | None = self._file.write(data if self._copies_at_once else bytes(data))
            if count is None and not isinstance(self._file, io.RawIOBase):
                return  # only from a raw stream does None mean "nothing, for now"
            if not count:
                raise BlockingIOError("the file took no data")
            data = data[count:]

    def commit(self) -> None:
        if self._replacement is not None:
            self._replacement.commit()
        elif hasattr(self._file, "flush"):
            # An upload in chunks may refuse to flush. Its own close() sends the rest.
            with contextlib.suppress(io.UnsupportedOperation, NotImplementedError):
                self._file.flush()

    def close(self) -> None:
        if self._replacement is not None:
            self._replacement.close()
