"""Reads a model's weights while transformers is still naming them.

transformers reads each weight by itself on one of four threads, which then spend longer waiting for
the interpreter's lock than reading. But it names every weight that it wants before it uses the
first, so each call to the library can fetch all those named so far, from all the shards.
"""

import functools
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from gpucrypt._files import gpu_location
from gpucrypt._read_queue import ReadQueue
from gpucrypt.safetensors._frameworks import Framework, Tensor
from gpucrypt.safetensors._loading import StoredFile, allocate, read_tensors

# A weight that changes its dtype takes extra memory until then, so those are read only when the
# first is used, in passes of this size.
_CONVERTED_BYTES_IN_A_PASS = 64 << 20

_Weight = tuple[StoredFile, str]


class ReadAhead:
    """For one device, and for one thread."""

    def __init__(self, framework: Framework) -> None:
        self.framework = framework
        self._queue = ReadQueue(gpu_location(framework.gpu))
        self._queued: dict[Future[None], Tensor] = {}
        self._to_convert: dict[_Weight, Any] = {}  # in the order wanted, with their new dtypes
        self._converted: dict[_Weight, Tensor] = {}

    def promise(self, file: StoredFile, name: str, dtype: Any) -> Callable[[], Tensor]:
        if dtype not in (None, self.framework.dtype(file.entry(name).dtype)):
            self._to_convert[file, name] = dtype
            return functools.partial(self._take_converted, (file, name), dtype)
        tensors: dict[StoredFile, dict[str, Tensor]] = {}
        read = self._queue.add(next(allocate(self.framework, {file: [name]}, tensors)), tensors)
        self._queued[read] = tensors[file][name]
        return functools.partial(self._take, read)

    def close(self) -> None:
        self._queue.close()
        self._queued.clear()
        self._converted.clear()

    def _take(self, read: Future[None]) -> Tensor:
        read.result()
        return self._queued.pop(read)

    def _take_converted(self, weight: _Weight, dtype: Any) -> Tensor:
        if weight not in self._converted:
            dtypes = self._next_pass(weight, dtype)
            wanted: dict[StoredFile, list[str]] = {}
            for file, name in dtypes:
                wanted.setdefault(file, []).append(name)
            # Converted at once, because a layer's experts are taken out of order and may wait long.
            for file, tensors in read_tensors(self.framework, wanted).items():
                for name, tensor in tensors.items():
                    self._converted[file, name] = tensor.to(dtype=dtypes[file, name])
        return self._converted.pop(weight)

    def _next_pass(self, first: _Weight, its_dtype: Any) -> dict[_Weight, Any]:
        self._to_convert.pop(first, None)
        chosen, size = {first: its_dtype}, first[0].entry(first[1]).size
        for (file, name), dtype in self._to_convert.items():
            size += file.entry(name).size
            if size > _CONVERTED_BYTES_IN_A_PASS:
                break
            chosen[file, name] = dtype
        for weight in chosen:
            self._to_convert.pop(weight, None)
        return chosen
