"""Tink's streaming AEAD, AES256_GCM_HKDF_1MB.

    | 40 | salt | nonce prefix | ciphertext 0 | tag || ciphertext 1 | tag || ... | tag |
      1     32         7                        16
    |<------------------- 1 MiB ------------------->||<----- 1 MiB ----->|| up to 1 MiB

The file's key is HKDF-SHA256(key, salt, associated data). A segment's nonce is the prefix, its
index as four big-endian bytes, and a byte that is 1 in the last segment alone.
"""

import contextlib
import os
from typing import TYPE_CHECKING

from gpucrypt._context import TAG_SIZE, Contexts
from gpucrypt._errors import AuthenticationError, Error
from gpucrypt._libcrypto import Message
from gpucrypt._memory import Region, as_bytes
from gpucrypt._provider import Provider

if TYPE_CHECKING:
    from typing_extensions import Buffer

SEGMENT_SIZE = 1 << 20
HEADER_SIZE = 40
DEFAULT_BATCH = 8

_KEY_SIZE = 32
_SALT = slice(1, 33)
_NONCE_PREFIX = slice(33, 40)
_NONCE_SIZE = 12
_CAPACITY = SEGMENT_SIZE - TAG_SIZE
_LONGEST_ASSOCIATED_DATA = 1024  # all that HKDF takes in early OpenSSL 3.0
_LARGEST_BATCH = 1024


def new_header() -> bytes:
    return bytes([HEADER_SIZE]) + os.urandom(HEADER_SIZE - 1)


def plaintext_offset(index: int) -> int:
    """Where a segment's plaintext starts."""
    return max(0, index * _CAPACITY - HEADER_SIZE)


def file_offset(position: int) -> int:
    """Where the ciphertext of a plaintext byte lies."""
    return HEADER_SIZE + position + segment_of(position) * TAG_SIZE


def segment_of(position: int) -> int:
    return (position + HEADER_SIZE) // _CAPACITY


def measure(file_size: int) -> tuple[int, int]:
    """Returns the plaintext's size and the last segment's index."""
    last = (file_size - 1) // SEGMENT_SIZE
    if file_size < HEADER_SIZE + TAG_SIZE or file_size - last * SEGMENT_SIZE < TAG_SIZE:
        raise AuthenticationError(f"no encrypted file has {file_size} bytes: it was cut or changed")
    return file_size - HEADER_SIZE - (last + 1) * TAG_SIZE, last


def check_batch(batch: int) -> int:
    if not 1 <= batch <= _LARGEST_BATCH:
        raise ValueError(f"a batch has 1 to {_LARGEST_BATCH} segments, not {batch}")
    return batch


class SegmentCipher:
    """Encrypts or decrypts a run of one file's segments in one call to the provider.

    `stored` holds the run as it lies in the file. `plain` holds its plaintext without gaps; None
    means in place, in `stored`. `size` is the plaintext's size so far, and `last` the index of the
    file's last segment, if it is known.
    """

    def __init__(self, provider: Provider, key: "Buffer", header: bytes, associated: "Buffer"):
        key, associated = as_bytes(key, "key"), as_bytes(associated, "associated data")
        if len(key) != _KEY_SIZE:
            raise ValueError(f"a file takes a key of {_KEY_SIZE} bytes, not {len(key)}")
        if len(associated) > _LONGEST_ASSOCIATED_DATA:
            raise ValueError(f"associated data has at most {_LONGEST_ASSOCIATED_DATA} bytes")
        if header[0] != HEADER_SIZE:
            raise AuthenticationError("the file doesn't start as Tink's AES256_GCM_HKDF_1MB does")
        file_key = provider._hkdf_sha256(key, header[_SALT], associated, _KEY_SIZE)
        self._contexts = Contexts(provider._fetch("AES-256-GCM"), file_key)
        self._memory = provider._memory
        self._nonce_prefix = header[_NONCE_PREFIX]

    def encrypt(
        self, run: range, stored: Region, plain: Region | None, size: int, last: int | None
    ) -> None:
        messages = [
            Message(clear, sealed, length, nonce, None, 0, sealed + length)
            for clear, sealed, length, nonce in self._layout(run, stored, plain, size, last)
        ]
        with self._contexts.lend(encrypt=True) as context:
            context.run_many(messages, plain or stored, stored, _NONCE_SIZE)

    def decrypt(
        self, run: range, stored: Region, plain: Region | None, size: int, last: int
    ) -> None:
        messages = [
            Message(sealed, clear, length, nonce, None, 0, sealed + length)
            for clear, sealed, length, nonce in self._layout(run, stored, plain, size, last)
        ]
        try:
            with self._contexts.lend(encrypt=False) as context:
                context.run_many(messages, stored, plain or stored, _NONCE_SIZE)
        except AuthenticationError:
            start, stop = plaintext_offset(run.start), min(plaintext_offset(run.stop), size)
            raise AuthenticationError(
                f"bytes {start} to {stop} fail authentication: the file was changed or cut short, "
                "or the key or the associated data is wrong"
            ) from None
        except Error:
            if plain is not None:  # a call that broke midway may have left unchecked plaintext
                with contextlib.suppress(Error):
                    self._memory.wipe(plain)
            raise

    def _layout(
        self, run: range, stored: Region, plain: Region | None, size: int, last: int | None
    ) -> list[tuple[int, int, int, bytes]]:
        """Each segment's plaintext address, ciphertext address, length and nonce."""
        layout = []
        start = first = plaintext_offset(run.start)
        for index in run:
            stop = min(plaintext_offset(index + 1), size)
            sealed = stored.address + (index - run.start) * SEGMENT_SIZE
            if index == 0:
                sealed += HEADER_SIZE
            clear = sealed if plain is None else plain.address + start - first
            nonce = self._nonce_prefix + index.to_bytes(4, "big") + bytes([index == last])
            layout.append((clear, sealed, stop - start, nonce))
            start = stop
        return layout
