"""The two questions that we put to CUDA's driver itself. Neither starts a GPU."""

import ctypes
import functools
import operator

from gpucrypt._errors import Error

_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9


@functools.cache
def _library() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def check_device(device: int) -> int:
    if not 0 <= operator.index(device) < 1 << 31:
        raise ValueError(f"{device} is not the number of a GPU")
    return device


def device_of(address: int) -> int:
    """The GPU that holds some device memory. The array interface doesn't say."""
    device = ctypes.c_int(-1)
    attributes = (ctypes.c_int * 1)(_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
    answers = (ctypes.c_void_p * 1)(ctypes.addressof(device))
    _library().cuPointerGetAttributes(1, attributes, answers, ctypes.c_uint64(address))
    if device.value < 0:
        raise Error("the array is not in a GPU's memory")
    return device.value


def is_capturing(stream: int) -> bool:
    """Whether work queued on the stream goes into a graph."""
    status = ctypes.c_int()
    _library().cuStreamIsCapturing(ctypes.c_void_p(stream), ctypes.byref(status))
    return status.value != 0
