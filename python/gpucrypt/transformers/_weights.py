"""A file of weights as transformers reads it: `get_slice(name)[index].to(device, dtype)`.

Only the last step names the device, so nothing is decrypted until then. Each tensor then goes
straight to its own GPU, into memory that transformers has already reserved.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpucrypt._reader import EncryptedReader
from gpucrypt.safetensors import FormatError
from gpucrypt.safetensors._frameworks import Device, Tensor, Torch
from gpucrypt.safetensors._loading import StoredFile, TensorSlice
from gpucrypt.transformers._read_ahead import ReadAhead


class Devices:
    """What one load keeps for each device, and shares between its files."""

    def __init__(self) -> None:
        self._by_gpu: dict[int | None, ReadAhead] = {}
        self.named = functools.cache(self._find)

    def close(self) -> None:
        for ahead in self._by_gpu.values():
            ahead.close()

    def _find(self, device: Device) -> ReadAhead:
        framework = Torch("cpu" if device is None else device)
        return self._by_gpu.setdefault(framework.gpu, ReadAhead(framework))


class WeightsFile:
    """Stands in for safetensors' safe_open."""

    def __init__(self, path: Path, reader: EncryptedReader, devices: Devices) -> None:
        self._devices = devices
        try:
            self._stored = StoredFile(reader)
        except FormatError as error:
            raise FormatError(f"{str(path)!r}: {error}") from None

    def __enter__(self) -> "WeightsFile":
        return self

    def __exit__(self, *_: object) -> None:
        """transformers may open the file again, so it stays open until the load ends."""

    def keys(self) -> list[str]:
        return sorted(self._stored.entries)

    def metadata(self) -> dict[str, str] | None:
        return self._stored.metadata

    def get_tensor(self, name: str) -> Tensor:
        return self.get_slice(name)[...].to("cpu")

    def get_slice(self, name: str) -> "_Weight":
        return _Weight(self._stored, name, self._devices)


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
    return weight.promise(device, dtype)


class _Weight:
    def __init__(self, file: StoredFile, name: str, devices: Devices) -> None:
        self._file, self._name, self._entry, self._devices = file, name, file.entry(name), devices

    def get_dtype(self) -> str:
        return self._entry.dtype

    def get_shape(self) -> list[int]:
        return list(self._entry.shape)

    def promise(self, device: Device, dtype: Any) -> Callable[[], Tensor]:
        """Returns a function that gives the whole tensor."""
        return self._devices.named(device).promise(self._file, self._name, dtype)

    def __getitem__(self, index: Any) -> "_Unread":
        def read(device: Device) -> Tensor:
            framework = self._devices.named(device).framework
            return TensorSlice(self._file, self._name, framework)[index]

        return _Unread(read)


class _Unread:
    """A tensor that is still in its file."""

    def __init__(self, read: Callable[[Device], Tensor]) -> None:
        self._read = read

    def to(self, device: Device = None, dtype: Any = None) -> Tensor:
        return self._read(device).to(dtype=dtype)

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
