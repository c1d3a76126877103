"""A file of weights as transformers reads it: `get_slice(name)[index].to(device, dtype)`.

Only the last step names the device, so nothing is decrypted until then. Each tensor then goes
straight to its own GPU, into memory that transformers has already reserved.
"""

import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gpucrypt._errors import AuthenticationError
from gpucrypt.safetensors import FormatError, safe_open
from gpucrypt.safetensors._frameworks import Device, Tensor, Torch
from gpucrypt.transformers._read_ahead import ReadAhead


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """A folder has many files, so an error must say which one it is about."""
    try:
        yield
    except (AuthenticationError, FormatError) as error:
        raise type(error)(f"{str(path)!r}: {error}") from None


class WeightsFile:
    """Opens the file once for each device that asks. The header is read on `header_device`."""

    def __init__(
        self, path: Path, open_on: Callable[[Device], safe_open], header_device: Device
    ) -> None:
        self._path = path
        self._open_on = open_on
        self._opened: dict[int | None, safe_open] = {}
        self._ahead: dict[safe_open, ReadAhead] = {}
        self._lock = threading.Lock()
        with naming(path):
            self._header = self._on(header_device)

    def __enter__(self) -> "WeightsFile":
        return self

    def __exit__(self, *_: object) -> None:
        """transformers may open the file again, so it stays open until close()."""

    def close(self) -> None:
        with self._lock:
            self._ahead.clear()
            for file in self._opened.values():
                file.close()

    def keys(self) -> list[str]:
        return self._header.keys()

    def metadata(self) -> dict[str, str] | None:
        return self._header.metadata()

    def get_tensor(self, name: str) -> Tensor:
        return self.read(name, ..., "cpu")

    def get_slice(self, name: str) -> "_Weight":
        stored = self._header.get_slice(name)
        return _Weight(self, name, stored.get_dtype(), stored.get_shape())

    def read(self, name: str, index: Any, device: Device) -> Tensor:
        with naming(self._path):
            return self._on(device).get_slice(name)[index]

    def promise(self, name: str, device: Device, dtype: Any) -> Callable[[], Tensor]:
        """Returns a function that gives the whole tensor."""
        with naming(self._path):
            file = self._on(device)
        if file not in self._ahead:
            self._ahead[file] = ReadAhead(file)
        return naming(self._path)(self._ahead[file].promise(name, dtype))

    def _on(self, device: Device) -> safe_open:
        gpu = Torch(device).gpu
        with self._lock:
            if gpu not in self._opened:
                self._opened[gpu] = self._open_on("cpu" if gpu is None else gpu)
            return self._opened[gpu]


def materialize(
    theirs: Callable[..., Any],
    pool: object,
    weight: Any,
    device: Device = None,
    dtype: Any = None,
    **options: Any,
) -> Any:
    """Stands in for spawn_materialize(), which returns a future or a function for each weight."""
    # Without a pool, transformers is short of memory. With a sharding, it wants only a slice.
    if not isinstance(weight, _Weight) or pool is None or options.get("sharding_op") is not None:
        return theirs(pool, weight, device, dtype, **options)
    return weight.promise("cpu" if device is None else device, dtype)


class _Weight:
    def __init__(self, file: WeightsFile, name: str, dtype: str, shape: list[int]) -> None:
        self._file, self._name, self._dtype, self._shape = file, name, dtype, shape

    def get_dtype(self) -> str:
        return self._dtype

    def get_shape(self) -> list[int]:
        return self._shape

    def promise(self, device: Device, dtype: Any) -> Callable[[], Tensor]:
        return self._file.promise(self._name, device, dtype)

    def __getitem__(self, index: Any) -> "_Unread":
        return _Unread(lambda device: self._file.read(self._name, index, device))


class _Unread:
    """A tensor that is still in its file."""

    def __init__(self, read: Callable[[Device], Tensor]) -> None:
        self._read = read

    def to(self, device: Device = None, dtype: Any = None) -> Tensor:
        return self._read("cpu" if device is None else device).to(dtype=dtype)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        """Tensor parallelism joins several slices of a fused weight before it names the device."""
        if function.__name__ != "cat":
            return NotImplemented
        parts, *rest = arguments
        return cls(
            lambda device: function([part.to(device) for part in parts], *rest, **(options or {}))
        )
