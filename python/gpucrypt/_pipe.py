"""Reads an encrypted file from something that can't seek."""

import contextlib
import errno
import io
from typing import TYPE_CHECKING, BinaryIO

from gpucrypt import _segments as segments
from gpucrypt._errors import AuthenticationError
from gpucrypt._keys import Keyset
from gpucrypt._memory import locate
from gpucrypt._provider import Provider
from gpucrypt._segments import SegmentCipher

if TYPE_CHECKING:
    from typing_extensions import Buffer


class PipeReader(io.RawIOBase):
    """Authenticates a segment at a time. A cut shows only at the end, where reading raises.

    Opening authenticates the first segment, and with it the key.
    """

    closed = False  # BufferedReader asks at every line, and the inherited property is slow

    def __init__(self, file: BinaryIO, keyset: Keyset, associated: bytes, provider: Provider):
        self._cleanup = contextlib.ExitStack()
        self._file = file
        self._stored = bytearray()  # what has come of the segment `_index`, and after it
        self._index = 0
        self._plain = memoryview(b"")  # authenticated, and not yet returned
        self._position = 0
        self._is_at_end = False
        self._receive(segments.LARGEST_HEADER)
        header = bytes(self._stored)
        for key in segments.keys_for(keyset, header):
            self._cipher = SegmentCipher(provider, key, header, associated)
            try:
                self._decrypt_next()
            except AuthenticationError:
                continue
            return
        raise AuthenticationError(segments.WRONG_KEY)

    def readable(self) -> bool:
        return True

    def close(self) -> None:
        self._cleanup.close()
        super().close()
        self.closed = True

    def tell(self) -> int:
        return self._position

    def readinto(self, out: "Buffer") -> int:
        if self.closed:
            raise ValueError("the file is closed")
        if not self._plain and not self._is_at_end:
            self._decrypt_next()
        target = memoryview(out).cast("B")
        count = min(len(target), len(self._plain))
        target[:count], self._plain = self._plain[:count], self._plain[count:]
        self._position += count
        return count

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(self._cipher.layout.segment_size), b""))

    def _receive(self, size: int) -> None:
        """Returns once `size` bytes are stored, or the pipe has ended."""
        while len(self._stored) < size:
            data: bytes | None = self._file.read(size - len(self._stored))
            if data is None:
                raise BlockingIOError(errno.EAGAIN, "the file has no data yet")
            if not data:
                return
            self._stored += data

    def _decrypt_next(self) -> None:
        """A failure consumes nothing, so it is raised again at the next read."""
        layout, index = self._cipher.layout, self._index
        self._receive(layout.segment_size + 1)  # only the byte after it shows a segment is not last
        is_last = len(self._stored) <= layout.segment_size
        size, last = layout.plaintext_offset(index + 1), None
        if is_last:
            size, last = layout.measure(index * layout.segment_size + len(self._stored))
        plain = bytearray(size - layout.plaintext_offset(index))
        stored = locate(self._stored[: layout.segment_size])
        self._cipher.decrypt(range(index, index + 1), stored, locate(plain), size, last)
        del self._stored[: layout.segment_size]
        self._plain, self._index, self._is_at_end = memoryview(plain), index + 1, is_last
