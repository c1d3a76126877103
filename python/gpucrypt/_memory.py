"""Finds the address of a buffer or a device array, and the stream that orders it."""

import ctypes
import math
import re
import sys
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

if TYPE_CHECKING:
    from typing_extensions import Buffer


class DeviceArray(Protocol):
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


Data: TypeAlias = "Buffer | DeviceArray"
# A handle, a torch.cuda.Stream, a cupy.cuda.Stream, or anything with __cuda_stream__().
Stream: TypeAlias = object

_LEGACY_DEFAULT_STREAM = 1


class Region(NamedTuple):
    """Contiguous memory. Holding `owner` stops it from being freed, resized or unmapped."""

    address: int
    size: int
    owner: object
    on_device: bool = False
    stream: int = 0

    def part(self, offset: int, size: int) -> "Region":
        return Region(self.address + offset, size, self.owner, self.on_device, self.stream)


class _PyBuffer(ctypes.Structure):
    """Py_buffer, from the stable ABI. Nothing else gives the address of a read-only buffer."""

    _fields_ = (("address", ctypes.c_void_p), ("rest", ctypes.c_void_p * 9))


_get_buffer = ctypes.PYFUNCTYPE(
    ctypes.c_int, ctypes.py_object, ctypes.POINTER(_PyBuffer), ctypes.c_int
)(("PyObject_GetBuffer", ctypes.pythonapi))
_release_buffer = ctypes.PYFUNCTYPE(None, ctypes.POINTER(_PyBuffer))(
    ("PyBuffer_Release", ctypes.pythonapi)
)


def locate(data: Data, *, writable: bool = False, stream: Stream = None) -> Region:
    interface = getattr(data, "__cuda_array_interface__", None)
    if interface is None:
        return _locate_buffer(data, writable)
    address, read_only = interface["data"]
    if writable and read_only:
        raise TypeError("the output is read-only")
    size = _contiguous_size(interface)
    if size == 0:
        return Region(0, 0, data)
    handle = _current_stream(data, interface) if stream is None else _stream_handle(stream)
    return Region(address, size, data, True, 0 if handle == _LEGACY_DEFAULT_STREAM else handle)


def locate_output(out: Data, source: Region, size: int, stream: Stream) -> Region:
    """Locates `out`, and checks that it can take `size` bytes made from `source`."""
    target = locate(out, writable=True, stream=stream)
    if target.size < size:
        raise ValueError(f"the output has {target.size} bytes but needs {size}")
    if target.address != source.address and -size < target.address - source.address < source.size:
        raise ValueError("the output overlaps the input without starting where it does")
    return target


def as_bytes(value: "Buffer", name: str) -> bytes:
    """Unlike bytes(), doesn't take the number 32 for a key of 32 zeros."""
    if type(value) is bytes:
        return value
    try:
        return memoryview(value).tobytes()
    except TypeError:
        raise TypeError(f"the {name} must be bytes, not {type(value).__name__}") from None


def _locate_buffer(data: Any, writable: bool) -> Region:
    try:
        view = memoryview(data)
    except TypeError:
        hint = "; pass its .numpy()" if hasattr(data, "numpy") else ""
        raise TypeError(f"{type(data).__name__} is no buffer or CUDA array{hint}") from None
    if writable and view.readonly:
        raise TypeError("the output is read-only")
    if "O" in view.format and "O" in re.sub(":[^:]*:", "", view.format):  # not in a field's name
        raise TypeError("the buffer holds pointers to Python objects, not their data")
    if view.nbytes == 0:
        return Region(0, 0, view)
    if not view.c_contiguous:
        raise ValueError("the buffer is not C-contiguous")
    exported = _PyBuffer()
    _get_buffer(view, exported, 0)
    address = exported.address
    _release_buffer(exported)
    return Region(address, view.nbytes, view)


def _contiguous_size(interface: dict[str, Any]) -> int:
    if interface.get("mask") is not None:
        raise ValueError("masked arrays are not supported")
    shape, strides = interface["shape"], interface.get("strides")
    item_size = int(interface["typestr"][2:].partition("[")[0])
    size: int = item_size * math.prod(shape)
    if strides is not None and size:
        expected = item_size
        for length, stride in zip(reversed(shape), reversed(strides), strict=True):
            if length != 1 and stride != expected:
                raise ValueError("the array is not C-contiguous")
            expected *= length
    return size


def _current_stream(data: Any, interface: dict[str, Any]) -> int:
    stream = interface.get("stream")
    if stream is not None:
        return int(stream)
    # PyTorch leaves the stream out of the interface.
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(data, torch.Tensor):
        return int(torch.cuda.current_stream(data.get_device()).cuda_stream)
    return 0


def _stream_handle(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise TypeError(f"{stream!r} is not a CUDA stream")
    return handle
