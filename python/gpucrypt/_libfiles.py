"""Declarations of gpucrypt_files.h, and its errors as exceptions. Every call releases the GIL."""

import ctypes
import functools
import os
import struct
import threading
from collections.abc import Callable, Generator
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from gpucrypt._errors import AuthenticationError, Error

# Where the library may be. A Provider adds its module's folder.
FOLDERS = [Path(__file__).parent]

HOST = 0  # a location; a GPU's is its number plus one
PINNED, CLOSE_WHEN_IDLE, EXCLUSIVE, NO_MANIFEST, SAVE, JOIN = 1, 2, 4, 8, 16, 32

# Arrays of these two are packed as bytes, which takes a tenth of the time that ctypes does.
RANGE = struct.Struct("PQNPi0P")  # reader, offset, size, memory, location
PART = struct.Struct("PPNi0P")  # writer, memory, size, location

_SONAME = "libgpucrypt-files.so.0"
_LARGEST_BRIEF_CALL = 1 << 20  # bytes, for which a progress callback isn't worth its making
_SYSTEM_ERROR = 6
_EXCEPTIONS: dict[int, type[Exception]] = {
    **dict.fromkeys((1, 2), ValueError),
    **dict.fromkeys((3, 4, 5, 10), AuthenticationError),
    7: MemoryError,
}


class Transfer(ctypes.Structure):
    """gpucrypt_files_transfer."""

    _fields_ = (
        ("user", c_void_p),
        ("bytes", c_void_p),
        ("size", c_size_t),
        ("offset", c_uint64),
        ("count", c_int64),
    )


class Callbacks(ctypes.Structure):
    """gpucrypt_files_callbacks."""

    _fields_ = (
        ("struct_size", c_size_t),
        ("user", c_void_p),
        ("read", c_void_p),
        ("read_at", c_void_p),
        ("size", c_uint64),
        ("write", c_void_p),
    )


class Options(ctypes.Structure):
    """gpucrypt_files_options."""

    _fields_ = (
        ("struct_size", c_size_t),
        ("path", c_char_p),
        ("descriptor", ctypes.POINTER(c_int)),
        ("callbacks", ctypes.POINTER(Callbacks)),
        ("offset", c_uint64),
        ("keyset", c_void_p),
        ("associated_data", c_char_p),
        ("associated_data_size", c_size_t),
        ("location", c_int),
        ("flags", c_uint),
        ("run_size", c_size_t),
        ("context", c_void_p),
        ("folder", c_void_p),
    )


class Entry(ctypes.Structure):
    """gpucrypt_files_entry."""

    _fields_ = (("name", c_char_p), ("target", c_char_p), ("size", c_uint64), ("mode", c_uint))


class _Call(ctypes.Structure):
    """gpucrypt_files_call."""

    _fields_ = (
        ("struct_size", c_size_t),
        ("threads", c_uint),
        ("stream", c_void_p),
        ("progress", c_void_p),
        ("user", c_void_p),
    )


# The result type, then the argument types.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "error": (c_char_p,),
    "context_new": (c_int, c_char_p, c_char_p, c_void_p),
    "context_free": (None, c_void_p),
    "keyset_load": (c_int, c_char_p, c_void_p),
    "keyset_parse": (c_int, c_char_p, c_size_t, c_void_p),
    "keyset_export": (c_void_p, c_void_p, c_void_p),
    "keyset_free": (None, c_void_p),
    "reader_open": (c_int, c_void_p, c_void_p),
    "reader_size": (c_int64, c_void_p),
    "reader_segment_size": (c_size_t, c_void_p),
    "read": (c_int, c_char_p, c_size_t, c_void_p),
    "read_next": (c_int, c_void_p, c_void_p, c_size_t, c_void_p),
    "reader_close": (None, c_void_p),
    "writer_open": (c_int, c_void_p, c_void_p),
    "write": (c_int, c_char_p, c_size_t, c_void_p),
    "commit": (c_int, c_void_p, c_size_t),
    "writer_close": (None, c_void_p),
    "folder_open": (c_int, c_void_p, c_void_p, c_void_p),
    "folder_entries": (ctypes.POINTER(Entry), c_void_p, c_void_p),
    "folder_remove": (c_int, c_void_p, c_char_p),
    "folder_hand_over": (c_int, c_void_p, c_void_p),
    "folder_commit": (c_int, c_void_p, c_void_p, c_size_t),
    "folder_close": (None, c_void_p),
    "view_open": (c_int, c_void_p, c_void_p, c_void_p, c_void_p),
    "view_path": (c_char_p, c_void_p),
    "view_close": (None, c_void_p),
}


@functools.cache
def _library() -> ctypes.CDLL:
    folders = FOLDERS.copy()
    if modules := os.environ.get("OPENSSL_MODULES"):
        folders += Path(modules), Path(modules).parent  # a build, and an installed lib/
    found = (str(path.absolute()) for folder in folders if (path := folder / _SONAME).exists())
    try:
        return ctypes.CDLL(next(found, _SONAME), use_errno=True)
    except OSError as error:
        raise Error(f"gpucrypt needs its library for files: {error}") from error


@functools.cache
def function(name: str) -> Any:
    found = getattr(_library(), f"gpucrypt_files_{name}")
    found.restype, *arguments = _FUNCTIONS[name]
    found.argtypes = arguments
    return found


class Callback:
    """A function for C to call with one pointer. Its exception is kept, for call() to raise.

    ctypes drops an exception that leaves a callback, and Python raises a pending KeyboardInterrupt
    on entering a function, before any `try`. So C resumes a generator, which waits inside its
    `try`. It gives C 0, or 1 once it has failed.
    """

    def __init__(self, action: Callable[[int], object]) -> None:
        self.errors: list[BaseException] = []
        self._action = action
        self._resume: Any = functools.partial(id)  # one whose target can change, with no Python
        self._function = ctypes.CFUNCTYPE(c_int, c_void_p)(self._resume)
        self.address = c_void_p.from_buffer(self._function).value
        self.start()

    def start(self) -> None:
        """A forked child needs a new generator, if a thread of its parent was running the old."""
        server = self._serve(self._action, self.errors)
        next(server)
        self._resume.__setstate__((server.send, (), None, None))

    @staticmethod
    def _serve(
        action: Callable[[int], object], errors: list[BaseException]
    ) -> Generator[int, int, None]:
        while True:
            try:
                while True:
                    pointer = yield len(errors)
                    if not errors:
                        action(pointer)
            except GeneratorExit:
                return
            except BaseException as error:
                errors[:] = [error]


class Handle:
    """An object of the library's, which is freed with the last reference to this one.

    A call holds a reference, so closing a file in another thread or a signal handler is safe. It
    lets go even when it raises, or the traceback would keep the file open.
    """

    _made: c_void_p | None = None

    def __init__(
        self, make: str, free: str, *arguments: object, callback: Callback | None = None
    ) -> None:
        self._made = c_void_p()
        self._free, self.callback = function(free), callback
        call(make, *arguments, ctypes.byref(self._made), callbacks=[callback])
        self.address = self._made.value or 0

    def __del__(self) -> None:
        if self._made:
            self._free(self._made)


def call(name: str, *arguments: object, callbacks: list[Callback | None] | None = None) -> None:
    """Raises the exception of one of the `callbacks`, or else the library's error."""
    status = function(name)(*arguments)
    number = ctypes.get_errno()
    for callback in callbacks or ():
        if callback is not None and callback.errors:
            raise callback.errors.pop()
    if status:
        message = function("error")().decode(errors="replace")
        if status == _SYSTEM_ERROR:
            raise OSError(number, message)
        raise _EXCEPTIONS.get(status, Error)(message)


def interruptible(
    threads: int | None = None,
    stream: int = 0,
    is_brief: bool = False,
    check: Callable[[int], object] | None = None,
) -> tuple[object, Callback | None]:
    """A gpucrypt_files_call that Ctrl-C can stop, since any callback lets Python handle signals.

    So can `check`, by raising.
    """
    gets_signals = not is_brief and threading.current_thread() is threading.main_thread()
    progress = Callback(check or id) if check or gets_signals else None
    how = _Call(ctypes.sizeof(_Call), threads or 0, stream, progress and progress.address)
    return ctypes.byref(how), progress


def long_call(
    name: str,
    items: list[bytes],
    handles: list[Handle],
    threads: int | None,
    stream: int,
    check: Callable[[int], object] | None = None,
) -> None:
    """Calls read() or write()."""
    layout = RANGE if name == "read" else PART
    is_brief = len(items) == 1 and layout.unpack(items[0])[2] <= _LARGEST_BRIEF_CALL
    how, progress = interruptible(threads, stream, is_brief, check)
    callbacks = [progress, *(handle.callback for handle in handles)]
    try:
        call(name, b"".join(items), len(items), how, callbacks=callbacks)
    finally:
        handles.clear()


def c_path(path: "str | bytes | os.PathLike[str]") -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError("the path holds a null byte")
    return encoded
