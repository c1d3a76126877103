"""Stands in for functions that transformers calls on files, since it has no hook for them."""

import contextlib
import importlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from gpucrypt._errors import Error

_lock = threading.RLock()  # so that the originals are put back in the right order


@contextlib.contextmanager
def intercept(name: str, folder: Path, ours: Callable[..., Any]) -> Iterator[None]:
    """Sends to `ours` those calls of transformers.modeling_utils' `name` that are about `folder`.

    Every other call goes where it did, so other threads can go on using plain files.
    """
    module = importlib.import_module("transformers.modeling_utils")

    def is_ours(argument: object) -> bool:
        if isinstance(argument, list):
            return any(map(is_ours, argument))
        return isinstance(argument, str | Path) and Path(argument).is_relative_to(folder)

    def dispatch(*arguments: Any, **options: Any) -> Any:
        function = ours if is_ours([*arguments, *options.values()]) else theirs
        return function(*arguments, **options)

    with _lock:
        theirs: Any = getattr(module, name, None)
        if theirs is None:
            raise Error(f"this version of transformers is not supported: it doesn't use {name}")
        setattr(module, name, dispatch)
        try:
            yield
        finally:
            setattr(module, name, theirs)
