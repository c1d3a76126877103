"""Reads a model's weights many at a time.

transformers reads each weight by itself on one of four threads, which then spend longer waiting for
the interpreter's lock than reading. But it names every weight that it wants before it uses the
first, so one pass over the file can fetch all those that come next.
"""

import functools
from collections.abc import Callable
from typing import Any

from gpucrypt.safetensors import safe_open
from gpucrypt.safetensors._frameworks import Tensor

_BYTES_IN_A_PASS = 1 << 30
# A weight that changes its dtype takes extra memory until its pass ends, so fewer are read.
_CONVERTED_BYTES_IN_A_PASS = 64 << 20


class ReadAhead:
    """For one file on one device, and for one thread."""

    def __init__(self, file: safe_open) -> None:
        self._file = file
        self._unread: dict[str, float] = {}  # in the order wanted, each with its share of a pass
        self._dtypes: dict[str, Any] = {}
        self._read: dict[str, Tensor] = {}

    def promise(self, name: str, dtype: Any) -> Callable[[], Tensor]:
        entry = self._file._header.entries[name]
        is_converted = dtype not in (None, self._file._framework.dtype(entry.dtype))
        limit = _CONVERTED_BYTES_IN_A_PASS if is_converted else _BYTES_IN_A_PASS
        self._unread[name] = entry.size / limit
        self._dtypes[name] = dtype
        return functools.partial(self._take, name)

    def _take(self, name: str) -> Tensor:
        if name not in self._read:
            # Converted at once, because a layer's experts are taken out of order and may wait long.
            for each, tensor in self._file._read_tensors(self._next_pass(name)).items():
                self._read[each] = tensor.to(dtype=self._dtypes[each])
        return self._read.pop(name)

    def _next_pass(self, first: str) -> list[str]:
        names, used = [first], self._unread.pop(first, 0)
        for name, share in self._unread.items():
            used += share
            if used > 1:
                break
            names.append(name)
        for name in names[1:]:
            del self._unread[name]
        return names
