"""Tink's AES-GCM-HKDF streaming AEAD. With the template AES256_GCM_HKDF_1MB, a file is:

    | 40 | salt | nonce prefix | ciphertext 0 | tag || ciphertext 1 | tag || ... | tag |
      1     32         7                        16
    |<------------------- 1 MiB ------------------->||<----- 1 MiB ----->|| up to 1 MiB

The first byte is the header's size. With AES-128 it is 24, and the salt has 16 bytes. The size of
a segment is part of the key, not of the file.

The file's AES key is HKDF(key, salt, associated data). A segment's nonce is the prefix, its index
as four big-endian bytes, and a byte that is 1 in the last segment alone.
"""

import contextlib
import os
from typing import TYPE_CHECKING

from gpucrypt._context import TAG_SIZE, Contexts
from gpucrypt._errors import AuthenticationError, Error
from gpucrypt._keys import NONCE_PREFIX_SIZE, Keyset, StreamingKey
from gpucrypt._libcrypto import Message
from gpucrypt._memory import Region, as_bytes
from gpucrypt._provider import Provider

if TYPE_CHECKING:
    from typing_extensions import Buffer

DEFAULT_BATCH = 8
LARGEST_HEADER = 40
WRONG_KEY = "the key or the associated data is wrong, or else the file was changed or cut short"

_SMALLEST_HEADER = 24
_NONCE_SIZE = 12
_MOST_SEGMENTS = 1 << 32
_LONGEST_ASSOCIATED_DATA = 1024  # all that HKDF takes in early OpenSSL 3.0
_LARGEST_BATCH = 1024


def check_batch(batch: int) -> int:
    if not 1 <= batch <= _LARGEST_BATCH:
        raise ValueError(f"a batch has 1 to {_LARGEST_BATCH} MiB, not {batch}")
    return batch


def check_associated_data(associated_data: "Buffer") -> bytes:
    checked = as_bytes(associated_data, "associated data")
    if len(checked) > _LONGEST_ASSOCIATED_DATA:
        raise ValueError(f"associated data has at most {_LONGEST_ASSOCIATED_DATA} bytes")
    return checked


def new_header(key: StreamingKey) -> bytes:
    return bytes([key.header_size]) + os.urandom(key.header_size - 1)


def keys_for(keyset: Keyset, start: bytes) -> list[StreamingKey]:
    """The keys that could open a file, given its first LARGEST_HEADER bytes or all that it has."""
    if start and start[0] not in (_SMALLEST_HEADER, LARGEST_HEADER):
        hint = "; `gpucrypt enc -d` opens it" if start.startswith(b"Salted__") else ""
        raise AuthenticationError(f"the file is not in Tink's streaming format{hint}")
    if len(start) < _SMALLEST_HEADER + TAG_SIZE:
        raise AuthenticationError(f"no encrypted file has {len(start)} bytes: it was cut short")
    keys = [key for key in keyset._enabled if key.header_size == start[0]]
    if not keys:
        bits = 8 * (start[0] - 1 - NONCE_PREFIX_SIZE)
        raise AuthenticationError(f"the key is wrong: the file starts as one under AES-{bits} does")
    return keys


class Layout:
    """Where a key's segments lie, in the file and in the plaintext."""

    def __init__(self, key: StreamingKey) -> None:
        self.header_size = key.header_size
        self.segment_size = key.segment_size
        self._capacity = key.segment_size - TAG_SIZE

    def plaintext_offset(self, index: int) -> int:
        """Where a segment's plaintext starts."""
        return max(0, index * self._capacity - self.header_size)

    def segment_of(self, position: int) -> int:
        return (position + self.header_size) // self._capacity

    def offset_in_run(self, position: int, first: int) -> int:
        """Where a plaintext byte's ciphertext lies, from the start of the segment `first`."""
        tags = self.segment_of(position) * TAG_SIZE
        return self.header_size + position + tags - first * self.segment_size

    def segments_in(self, batch: int) -> int:
        """The length of a run of `batch` MiB."""
        return max(1, (batch << 20) // self.segment_size)

    def measure(self, file_size: int) -> tuple[int, int]:
        """Returns the plaintext's size and the last segment's index."""
        last = (file_size - 1) // self.segment_size
        if file_size - max(self.header_size, last * self.segment_size) < TAG_SIZE:
            raise AuthenticationError("the file was cut short: its last segment has no whole tag")
        return file_size - self.header_size - (last + 1) * TAG_SIZE, last


class SegmentCipher:
    """Encrypts or decrypts a run of one file's segments in one call to the provider.

    `stored` holds the run as it lies in the file. `plain` holds its plaintext without gaps; None
    means in place, in `stored`. `size` is the plaintext's size so far, and `last` the index of the
    file's last segment, if it is known.
    """

    def __init__(self, provider: Provider, key: StreamingKey, header: bytes, associated: bytes):
        self.layout = Layout(key)
        salt = header[1 : 1 + key.aes_key_size]
        file_key = provider._hkdf(key.digest, key.material, salt, associated, key.aes_key_size)
        self._contexts = Contexts(provider._fetch(f"AES-{8 * key.aes_key_size}-GCM"), file_key)
        self._memory = provider._memory
        self._nonce_prefix = header[1 + key.aes_key_size : key.header_size]

    def encrypt(
        self, run: range, stored: Region, plain: Region | None, size: int, last: int | None
    ) -> None:
        messages = [
            Message(clear, sealed, length, nonce, None, 0, sealed + length)
            for clear, sealed, length, nonce in self._places(run, stored, plain, size, last)
        ]
        with self._contexts.lend(encrypt=True) as context:
            context.run_many(messages, plain or stored, stored, _NONCE_SIZE)

    def decrypt(
        self, run: range, stored: Region, plain: Region | None, size: int, last: int | None
    ) -> None:
        messages = [
            Message(sealed, clear, length, nonce, None, 0, sealed + length)
            for clear, sealed, length, nonce in self._places(run, stored, plain, size, last)
        ]
        try:
            with self._contexts.lend(encrypt=False) as context:
                forged = context.run_many(messages, stored, plain or stored, _NONCE_SIZE)
        except Error:
            if plain is not None:  # a call that broke midway may have left unchecked plaintext
                with contextlib.suppress(Error):
                    self._memory.wipe(plain)
            raise
        if forged:
            index = run[forged[0]]
            start = self.layout.plaintext_offset(index)
            stop = min(self.layout.plaintext_offset(index + 1), size)
            cause = "cut short or changed" if index == last else "changed"
            raise AuthenticationError(
                f"the file was {cause}: bytes {start} to {stop} fail authentication"
            )

    def _places(
        self, run: range, stored: Region, plain: Region | None, size: int, last: int | None
    ) -> list[tuple[int, int, int, bytes]]:
        """Each segment's plaintext address, ciphertext address, length and nonce."""
        if run.stop > _MOST_SEGMENTS:
            raise ValueError("a file has at most 2^32 segments")
        places, layout = [], self.layout
        start = first = layout.plaintext_offset(run.start)
        for index in run:
            stop = min(layout.plaintext_offset(index + 1), size)
            sealed = stored.address + (index - run.start) * layout.segment_size
            if index == 0:
                sealed += layout.header_size
            clear = sealed if plain is None else plain.address + start - first
            nonce = self._nonce_prefix + index.to_bytes(4, "big") + bytes([index == last])
            places.append((clear, sealed, stop - start, nonce))
            start = stop
        return places
