"""Buffers in ordinary, pinned and device memory, with a check for stray writes."""

import ctypes
from typing import Any

_POINTER, _SIZE = ctypes.c_void_p, ctypes.c_size_t
_MARGIN = 256
_FILL = b"\xa5"


class Allocator(ctypes.Structure):
    """gpucrypt_allocator. Each function takes the structure's address first."""

    _fields_ = (
        ("allocate_pinned", ctypes.CFUNCTYPE(_POINTER, _POINTER, _SIZE)),
        ("allocate_device", ctypes.CFUNCTYPE(_POINTER, _POINTER, _SIZE)),
        ("release", ctypes.CFUNCTYPE(None, _POINTER, _POINTER)),
        ("copy", ctypes.CFUNCTYPE(ctypes.c_int, _POINTER, _POINTER, _POINTER, _SIZE)),
    )


class Buffer:
    """`size` bytes at `address`, which is `offset` past a 16-byte boundary.

    `kind` is "host", "pinned" or "device"; the last two need the allocator. Every read checks that
    the margins on both sides are as they were.
    """

    def __init__(
        self, content: bytes | int, offset: int = 0, kind: str = "host", allocator: Any = None
    ) -> None:
        data = _FILL * content if isinstance(content, int) else content
        self.size, self.kind = len(data), kind
        self._allocator = None
        self._lead = _MARGIN + offset
        self._total = self._lead + self.size + _MARGIN
        if kind == "host":
            self._storage = ctypes.create_string_buffer(self._total)
            self._base = ctypes.addressof(self._storage)
        else:
            allocate = getattr(allocator, f"allocate_{kind}")
            self._base = allocate(ctypes.addressof(allocator), self._total)
            if not self._base:
                raise MemoryError(f"no {kind} memory")
            self._allocator = allocator
        self.address: int = self._base + self._lead
        self._copy(self._base, _FILL * self._lead + data + _FILL * _MARGIN, self._total)

    def _copy(self, to: Any, source: Any, size: int) -> None:
        if self.kind != "device" or self._allocator is None:
            ctypes.memmove(to, source, size)
        elif self._allocator.copy(ctypes.addressof(self._allocator), to, source, size) != 1:
            raise OSError("a copy to or from the device failed")

    def write(self, data: bytes, at: int = 0) -> None:
        assert at + len(data) <= self.size
        self._copy(self.address + at, data, len(data))

    def read(self, size: int | None = None) -> bytes:
        """The first `size` bytes, or all."""
        image = ctypes.create_string_buffer(self._total)
        self._copy(image, self._base, self._total)
        raw = image.raw
        assert raw[: self._lead] == _FILL * self._lead, "a write before the buffer"
        assert raw[-_MARGIN:] == _FILL * _MARGIN, "a write past the buffer"
        return raw[self._lead : self._lead + (self.size if size is None else size)]

    def release(self) -> None:
        if self._allocator is not None:
            self._allocator.release(ctypes.addressof(self._allocator), self._base)
            self._allocator = None

    def __del__(self) -> None:
        self.release()
