"""Loads whole files, single tensors and slices."""

import contextlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from gpucrypt._errors import AuthenticationError
from gpucrypt._files import File
from gpucrypt._keys import Key
from gpucrypt._provider import Provider
from gpucrypt._reader import EncryptedReader
from gpucrypt._threads import default_threads
from gpucrypt.safetensors._frameworks import Device, Framework, Tensor, framework_named
from gpucrypt.safetensors._header import Entry, read_header
from gpucrypt.safetensors._scatter import LARGEST_SCRATCH, scatter
from gpucrypt.safetensors._slices import Selection, select, stored_shape

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self

# What examples/encrypted_safetensors.py binds its files to.
EXAMPLE_ASSOCIATED_DATA = b"safetensors"

# Each call from a thread costs a turn at the interpreter's lock, and each thread a buffer to pin.
_MOST_THREADS_FOR_A_GPU = 12


def load_file(
    path: File,
    key: Key,
    device: Device = "cpu",
    *,
    framework: str = "pt",
    associated_data: "Buffer | None" = None,
    provider: Provider | None = None,
) -> dict[str, Tensor]:
    """Returns every tensor of a file, each in memory of its own. See safe_open."""
    with safe_open(
        path, key, framework, device, associated_data=associated_data, provider=provider
    ) as file:
        return file.get_tensors()


class safe_open:
    """An encrypted safetensors file, whose tensors are read when they are asked for.

    `framework` is "pt" for PyTorch or "np" for NumPy. On a GPU, all decryption happens there, and
    no other GPU is started. By default the associated data is empty, or else b"safetensors". Large
    reads use `threads` threads. Several threads may read at once.
    """

    def __init__(
        self,
        path: File,
        key: Key,
        framework: str = "pt",
        device: Device = "cpu",
        *,
        associated_data: "Buffer | None" = None,
        threads: int | None = None,
        provider: Provider | None = None,
    ) -> None:
        self._framework = framework_named(framework, device)
        if threads is None and self._framework.gpu is not None:
            threads = min(default_threads(), _MOST_THREADS_FOR_A_GPU)
        self._reader = _open_reader(
            path,
            key,
            associated_data,
            device=self._framework.gpu,
            threads=threads,
            provider=provider,
        )
        try:
            self._header = read_header(self._reader)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.close()

    def keys(self) -> list[str]:
        """The tensors' names, sorted."""
        return sorted(self._header.entries)

    def offset_keys(self) -> list[str]:
        """The tensors' names, in the order of the file."""
        return list(self._header.entries)

    def metadata(self) -> dict[str, str] | None:
        return self._header.metadata

    def get_tensor(self, name: str) -> Tensor:
        return self.get_slice(name)[...]

    def get_tensors(self) -> dict[str, Tensor]:
        """Every tensor, in one pass over the file."""
        self._reader._check_open()
        sizes = (entry.size for entry in self._header.entries.values())
        self._framework.reserve(sum(size for size in sizes if size > 1 << 20))
        return self._read_tensors(self._header.entries)

    def get_slice(self, name: str) -> "TensorSlice":
        """Reads nothing until the result is indexed."""
        if name not in self._header.entries:
            raise KeyError(f"the file has no tensor {name!r}")
        entry = self._header.entries[name]
        in_file = entry._replace(start=self._header.data_start + entry.start)
        return TensorSlice(self._reader, self._framework, in_file)

    def _read_tensors(self, names: Iterable[str]) -> dict[str, Tensor]:
        framework, (entries, _, data_start) = self._framework, self._header
        tensors = {}
        for name in sorted(names, key=lambda name: entries[name].start):
            dtype, shape, _, _ = entries[name]
            tensors[name] = framework.empty(stored_shape(dtype, shape), framework.dtype(dtype))
        targets = (
            (data_start + entries[name].start, framework.raw(tensor))
            for name, tensor in tensors.items()
            if entries[name].size
        )
        scatter(self._reader, framework, targets)
        return tensors


class TensorSlice:
    """A tensor in a file. Indexing it reads only the segments that hold the chosen values."""

    def __init__(self, reader: EncryptedReader, framework: Framework, entry: Entry) -> None:
        self._reader, self._framework, self._entry = reader, framework, entry

    def get_shape(self) -> list[int]:
        return list(self._entry.shape)

    def get_dtype(self) -> str:
        return self._entry.dtype

    def __getitem__(self, index: Any) -> Tensor:
        self._reader._check_open()
        shape, selection = select(self._entry, index)
        tensor = self._framework.empty(shape, self._framework.dtype(self._entry.dtype))
        if selection.size:
            self._read(selection, self._framework.raw(tensor))
        return tensor

    def _read(self, selection: Selection, raw: Tensor) -> None:
        # No whole segment fits in a narrower gap than this, so reading across one wastes none.
        gap_limit = self._reader._layout.plaintext_offset(1)
        if selection.span == selection.size < gap_limit:
            self._reader.readinto_at(selection.start, raw)  # keeps the segment for its neighbours
            return
        framework, contiguous, done = self._framework, [], 0
        for part in selection.parts(gap_limit, LARGEST_SCRATCH):
            target = raw[done : done + part.size]
            done += part.size
            if part.span == part.size:
                contiguous.append((part.start, target))
                continue
            span = framework.empty((part.span,), framework.dtype("U8"))
            scatter(self._reader, framework, [(part.start, span)])
            framework.copy(
                target.reshape(part.shape), framework.strided(span, part.shape, part.strides)
            )
        scatter(self._reader, framework, contiguous)


def _open_reader(
    path: File, key: Key, associated_data: "Buffer | None", **options: Any
) -> EncryptedReader:
    if associated_data is not None:
        return EncryptedReader(path, key, associated_data, **options)
    try:
        return EncryptedReader(path, key, b"", **options)
    except AuthenticationError:
        with contextlib.suppress(AuthenticationError):
            return EncryptedReader(path, key, EXAMPLE_ASSOCIATED_DATA, **options)
        raise
