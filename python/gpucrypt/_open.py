"""gpucrypt.open(): Python's own buffers and text layer over the reader and the writer."""

import contextlib
import io
import os
from typing import IO, TYPE_CHECKING, Any, Literal, overload

from gpucrypt._files import File, is_seekable, open_for_reading
from gpucrypt._keys import Key, Keyset, as_keyset
from gpucrypt._pipe import PipeReader
from gpucrypt._provider import Provider, default_provider
from gpucrypt._reader import EncryptedReader
from gpucrypt._replacement import Replacement
from gpucrypt._segments import check_associated_data
from gpucrypt._writer import EncryptedWriter

if TYPE_CHECKING:
    from typing_extensions import Buffer, Self

_BUFFER_SIZE = 256 << 10


@overload
def open(
    file: "File | int",
    mode: Literal["rb", "wb", "xb"],
    key: Key,
    associated_data: "Buffer" = ...,
    *,
    buffering: int = ...,
    provider: Provider | None = ...,
) -> IO[bytes]: ...
@overload
def open(
    file: "File | int",
    mode: str = ...,
    key: "Key | None" = ...,
    associated_data: "Buffer" = ...,
    *,
    buffering: int = ...,
    encoding: str | None = ...,
    errors: str | None = ...,
    newline: str | None = ...,
    provider: Provider | None = ...,
) -> IO[Any]: ...
def open(
    file: "File | int",
    mode: str = "r",
    key: "Key | None" = None,
    associated_data: "Buffer" = b"",
    *,
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    provider: Provider | None = None,
) -> Any:
    """Opens an encrypted file as Python's open() does a plain one, to read, write or create.

    `file` is a path, a descriptor, or a binary file, which stays open. It may be a pipe. Only
    close(), or a `with` block that ends without an exception, saves what was written.
    """
    action, is_text = _parse_mode(mode)
    if not is_text and (encoding, errors, newline) != (None, None, None):
        raise ValueError("binary mode takes no encoding, errors or newline")
    if is_text and buffering == 0:
        raise ValueError("can't have unbuffered text I/O")
    if key is None:
        raise TypeError("gpucrypt.open() needs a key, such as load_key(path) returns")
    keyset, associated = as_keyset(key), check_associated_data(associated_data)
    provider = provider or default_provider()
    buffer_size = buffering if buffering > 1 else _BUFFER_SIZE
    with contextlib.ExitStack() as on_failure:
        opened: Any = file
        if isinstance(file, int):
            opened = io.FileIO(file, "r" if action == "r" else "w")
        elif isinstance(file, str | os.PathLike) and action == "r":
            opened = open_for_reading(file)
        elif isinstance(file, str | os.PathLike):
            opened = Replacement(file, exclusive=action == "x")
        if opened is not file:
            on_failure.callback(opened.close)

        raw: Any
        result: Any
        if action != "r":
            raw = EncryptedWriter(opened, keyset, associated, provider=provider)
            on_failure.callback(raw.abort)
            result = raw if buffering == 0 else _BinaryWriter(raw, buffer_size)
            if is_text:
                result = _TextWriter(result, encoding, errors, newline)
        else:
            raw = _open_reader(opened, keyset, associated, provider)
            result = raw if buffering == 0 else io.BufferedReader(raw, buffer_size)
            if is_text:
                result = io.TextIOWrapper(result, encoding, errors, newline)

        if opened is not file:
            raw._cleanup.callback(opened.close)
        raw.name = os.fspath(file) if isinstance(file, os.PathLike) else getattr(file, "name", file)
        raw.mode = f"{action}b"
        if is_text:
            result.mode = mode
        on_failure.pop_all()
    return result


def _parse_mode(mode: str) -> tuple[str, bool]:
    """Returns "r", "w" or "x", and whether the file is text."""
    if "a" in mode or "+" in mode:
        raise ValueError(f"invalid mode {mode!r}: an encrypted file is only ever written whole")
    action = mode.replace("b" if "b" in mode else "t", "", 1)
    if action not in ("r", "w", "x"):
        raise ValueError(f"invalid mode {mode!r}")
    return action, "b" not in mode


def _open_reader(file: Any, keyset: Keyset, associated: bytes, provider: Provider) -> io.RawIOBase:
    """The ciphertext starts where an open file stands, as it must in a pipe."""
    with open_for_reading(file) as checked:
        if is_seekable(checked):
            offset = checked.tell()
            return EncryptedReader(checked, keyset, associated, offset=offset, provider=provider)
        return PipeReader(checked, keyset, associated, provider)


class _SavesOnlyWhenWhole:
    """Python's wrappers close their file after an exception too, and when they are collected.

    For us that would save a part of the file as if it were the whole, in place of the old one.
    """

    _writer: EncryptedWriter

    def __enter__(self) -> "Self":
        self._writer.__enter__()
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        self._writer._leave_block()
        if exception_type is None:
            self.close()
        else:
            self.abort()

    def __del__(self) -> None:
        self._writer.__del__()

    def abort(self) -> None:
        """Closes without saving the file."""
        self._writer.abort()

    def close(self) -> None:
        if self._writer.closed or self._writer._leaves_close_to_exit():
            return
        try:
            self.flush()  # type: ignore[attr-defined]
            self._writer.close()
        finally:
            self.abort()


class _BinaryWriter(_SavesOnlyWhenWhole, io.BufferedWriter):
    def __init__(self, writer: EncryptedWriter, buffer_size: int) -> None:
        self._writer = writer
        super().__init__(writer, buffer_size)


class _TextWriter(_SavesOnlyWhenWhole, io.TextIOWrapper):
    def __init__(self, buffer: _BinaryWriter, *text_options: str | None) -> None:
        self._writer = buffer._writer
        # Python writes UTF-16's byte-order mark, and answers tell(), only if the file can seek.
        vars(buffer)["seekable"] = lambda: True
        super().__init__(buffer, *text_options)  # type: ignore[arg-type]
        del vars(buffer)["seekable"]
