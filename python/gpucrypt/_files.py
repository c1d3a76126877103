"""Takes a path or an open file."""

import contextlib
import io
import os
from typing import BinaryIO, Literal


def binary_file(
    file: str | os.PathLike[str] | BinaryIO, mode: Literal["rb", "wb"]
) -> contextlib.AbstractContextManager[BinaryIO]:
    """Opens a path, and closes it afterwards. A file that came open stays open."""
    if isinstance(file, str | os.PathLike):
        return open(file, mode, buffering=0)
    if isinstance(file, io.TextIOBase):
        raise TypeError(f"the file is open for text: open it with {mode!r}")
    if not hasattr(file, "read" if mode == "rb" else "write"):
        raise TypeError(f"{type(file).__name__} is no path or file; for data, use io.BytesIO")
    return contextlib.nullcontext(file)
