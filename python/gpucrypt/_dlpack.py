"""Reads what an array exports through DLPack. The structures are those of dlpack.h, version 1."""

import ctypes
from ctypes import c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

# DLDeviceType.
HOST_TYPES = (1, 3)  # ordinary and pinned
DEVICE_TYPES = (2, 13)  # device and managed

_READ_ONLY = 1
_IS_COPY = 2


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", ctypes.POINTER(c_int64)),
        ("strides", ctypes.POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _VersionedTensor(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _Tensor),
    )


_is_capsule = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_IsValid", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Export(NamedTuple):
    capsule: object
    """Keeps the memory alive. We never mark it as used, so its own destructor lets go."""
    address: int
    item_size: int
    shape: list[int]
    strides: list[int] | None
    """In bytes."""
    is_read_only: bool


def export(array: Any, stream: int | None) -> Export:
    """The producer makes `stream` wait until the array's values have been computed."""
    try:
        capsule = array.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:  # a producer from before version 1
        capsule = array.__dlpack__(stream=stream)
    flags = 0
    if _is_capsule(capsule, b"dltensor_versioned"):
        versioned = _VersionedTensor.from_address(_capsule_pointer(capsule, b"dltensor_versioned"))
        if versioned.major != 1:
            raise BufferError(f"DLPack {versioned.major} is not supported")
        tensor, flags = versioned.tensor, versioned.flags
    else:
        tensor = _Tensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    item_size, odd_bits = divmod(tensor.bits * tensor.lanes, 8)
    if odd_bits or not item_size:
        raise TypeError("the array's elements are not whole bytes: pass a view of it as bytes")
    strides = tensor.strides[: tensor.ndim] if tensor.strides else None
    return Export(
        capsule,
        (tensor.data or 0) + tensor.byte_offset,
        item_size,
        tensor.shape[: tensor.ndim] if tensor.ndim else [],
        None if strides is None else [stride * item_size for stride in strides],
        bool(flags & (_READ_ONLY | _IS_COPY)),  # what we wrote to a copy would be lost
    )
