"""Loads whole files, single tensors and slices."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from gpucrypt._files import File, gpu_location
from gpucrypt._keys import Key
from gpucrypt._provider import Provider
from gpucrypt._read_queue import Ranges, ReadQueue
from gpucrypt._reader import EncryptedReader, read_ranges
from gpucrypt.safetensors._frameworks import Device, Framework, Tensor, framework_named
from gpucrypt.safetensors._header import Entry, read_header
from gpucrypt.safetensors._read_ahead import ReadAhead
from gpucrypt.safetensors._slices import Selection, is_advanced, select, stored_shape

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self

LARGEST_SCRATCH = 64 << 20

_GROUP = 1024  # tensors


def load_file(
    path: File,
    key: Key,
    device: Device = "cpu",
    *,
    framework: str = "pt",
    associated_data: "Buffer" = b"",
    provider: Provider | None = None,
) -> dict[str, Tensor]:
    """Returns every tensor of a file, each in memory of its own. See safe_open."""
    with safe_open(
        path, key, framework, device, associated_data=associated_data, provider=provider
    ) as file:
        return file.get_tensors()


class StoredFile:
    """An open file and its header. It serves any framework and device."""

    def __init__(self, reader: EncryptedReader) -> None:
        self.reader = reader
        try:
            self.entries, self.metadata, self.data_start = read_header(reader)
        except BaseException:
            reader.close()
            raise

    def entry(self, name: str) -> Entry:
        if name not in self.entries:
            raise KeyError(f"the file has no tensor {name!r}")
        return Entry(*self.entries[name])


def read_tensors(
    framework: Framework, wanted: Mapping[StoredFile, Collection[str]]
) -> dict[StoredFile, dict[str, Tensor]]:
    """Reads any tensors of any files, as a rule in one call to the library.

    Small tensors take as long to allocate as to read. So where there are many, another thread reads
    each group of them while this one allocates the next.
    """
    tensors: dict[StoredFile, dict[str, Tensor]] = {}
    location = gpu_location(framework.gpu)
    if sum(map(len, wanted.values())) < 2 * _GROUP:
        read_ranges(next(allocate(framework, wanted, tensors)), location)
        return tensors
    with contextlib.closing(ReadQueue(location)) as queue:
        groups = allocate(framework, wanted, tensors, _GROUP)
        for read in [queue.add(ranges, tensors) for ranges in groups]:
            read.result()
    return tensors


def allocate(
    framework: Framework,
    wanted: Mapping[StoredFile, Collection[str]],
    tensors: dict[StoredFile, dict[str, Tensor]],
    group: int | None = None,
) -> Iterator[Ranges]:
    """Fills `tensors` with empty ones, and yields the ranges to read into each group of them."""
    ranges: Ranges = {}
    first_of_kind: dict[object, Tensor] = {}  # copying a tensor's form is quicker than naming it
    for file, names in wanted.items():
        made, parts = tensors.setdefault(file, {}), ranges.setdefault(file.reader, [])
        for name in names:
            dtype, shape, start, size = file.entries[name]
            if (first := first_of_kind.get((dtype, shape))) is not None:
                tensor = framework.empty_like(first)
            else:
                tensor = framework.empty(stored_shape(dtype, shape), framework.dtype(dtype))
                first_of_kind[dtype, shape] = tensor
            made[name] = tensor
            if size:
                parts.append((file.data_start + start, size, framework.address(tensor)))
            if len(parts) == group:
                framework.wait()
                yield ranges
                ranges = {file.reader: (parts := [])}
    framework.wait()
    yield ranges


class safe_open:
    """An encrypted safetensors file, whose tensors are read when they are asked for.

    `framework` is "pt" for PyTorch or "np" for NumPy. On a GPU, all decryption happens there, and
    no other GPU is started. Large reads use `threads` threads. Several threads may read at once.
    """

    def __init__(
        self,
        path: File | None = None,
        key: "Key | None" = None,
        framework: str = "pt",
        device: Device = "cpu",
        *,
        associated_data: "Buffer" = b"",
        threads: int | None = None,
        provider: Provider | None = None,
        filename: File | None = None,
        backend: str = "pread",
    ) -> None:
        """`filename` is safetensors' name for `path`. Whatever the `backend`, nothing is mapped."""
        if (path := filename if path is None else path) is None or key is None:
            raise TypeError("safe_open() needs a file and a key")
        if backend not in ("mmap", "pread"):
            raise ValueError(f"the backend is 'mmap' or 'pread', not {backend!r}")
        self._framework = maker = framework_named(framework, device)
        self._file = file = StoredFile(
            EncryptedReader(
                path, key, associated_data, device=maker.gpu, threads=threads, provider=provider
            )
        )
        self._ahead = ReadAhead(
            file.entries, lambda names: read_tensors(maker, {file: names})[file]
        )

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.reader.close()
        self._ahead.forget()

    def keys(self) -> list[str]:
        """The tensors' names, sorted."""
        return sorted(self._file.entries)

    def offset_keys(self) -> list[str]:
        """The tensors' names, in the order of the file."""
        return list(self._file.entries)

    def metadata(self) -> dict[str, str] | None:
        return self._file.metadata

    def get_tensor(self, name: str) -> Tensor:
        """One tensor. Asking for them in the order of keys() or offset_keys() reads ahead."""
        self._file.entry(name)
        return self._ahead.take(name, self._framework.stream())

    def get_tensors(self) -> dict[str, Tensor]:
        """Every tensor, in one pass over the file."""
        self._file.reader._open_handle()
        return read_tensors(self._framework, {self._file: self._file.entries})[self._file]

    def get_slice(self, name: str) -> "TensorSlice":
        """Reads nothing until the result is indexed."""
        return TensorSlice(self._file, name, self._framework)


class TensorSlice:
    """A tensor in a file. Indexing it reads only the segments that hold the chosen values."""

    def __init__(self, file: StoredFile, name: str, framework: Framework) -> None:
        self._file, self._entry, self._framework = file, file.entry(name), framework

    def get_shape(self) -> list[int]:
        return list(self._entry.shape)

    def get_dtype(self) -> str:
        return self._entry.dtype

    def __getitem__(self, index: Any) -> Tensor:
        self._file.reader._open_handle()
        if is_advanced(index):  # it may pick values from anywhere
            return self[...][index]
        shape, selection = select(self._entry, index)
        tensor = self._framework.empty(shape, self._framework.dtype(self._entry.dtype))
        if selection.size:
            self._read(selection, self._framework.raw(tensor))
        return tensor

    def _read(self, selection: Selection, raw: Tensor) -> None:
        """Rows that lie close together are read with their gaps, and then picked out."""
        # No whole segment fits in a narrower gap than this, so reading across one wastes none.
        gap_limit = self._file.reader._segment_end(0)
        framework, contiguous, done = self._framework, [], 0
        for part in selection.parts(gap_limit, LARGEST_SCRATCH):
            target = raw[done : done + part.size]
            done += part.size
            if part.span == part.size:
                contiguous.append((part, target))
                continue
            span = framework.empty((part.span,), framework.dtype("U8"))
            self._read_spans([(part, span)])
            framework.copy(
                target.reshape(part.shape), framework.strided(span, part.shape, part.strides)
            )
        self._read_spans(contiguous)

    def _read_spans(self, targets: list[tuple[Selection, Tensor]]) -> None:
        framework, start = self._framework, self._file.data_start
        ranges = [(start + part.start, part.span, framework.address(raw)) for part, raw in targets]
        framework.wait()
        read_ranges({self._file.reader: ranges}, gpu_location(framework.gpu))
