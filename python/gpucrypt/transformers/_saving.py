"""Saves a model, a tokenizer, a processor or a configuration into an encrypted folder."""

import importlib
import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpucrypt._keys import Key, as_keyset
from gpucrypt._provider import Provider
from gpucrypt._writer import EncryptedWriter
from gpucrypt.safetensors import save_file
from gpucrypt.safetensors._frameworks import Tensor
from gpucrypt.transformers._hooks import intercept

if TYPE_CHECKING:
    from typing_extensions import Buffer

_IN_MEMORY = "/dev/shm"
_WEIGHTS = re.compile(r"(?P<stem>.+?)(-\d{5}-of-\d{5})?\.safetensors(\.index\.json)?")


def save_pretrained(
    model: Any,
    folder: str | os.PathLike[str],
    key: Key,
    *,
    associated_data: "Buffer" = b"",
    provider: Provider | None = None,
    **options: Any,
) -> None:
    """Does `model.save_pretrained(folder, **options)`, with every file encrypted.

    Weights on a GPU are encrypted there. The other files pass through a private folder in memory.
    No file of `folder` is replaced until all the new ones are written.
    """
    _check(model, options)
    target = Path(folder)
    common: dict[str, Any] = {
        "key": as_keyset(key),
        "associated_data": associated_data,
        "provider": provider,
    }
    target.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="gpucrypt-", dir=_IN_MEMORY) as plain,
        tempfile.TemporaryDirectory(prefix=".gpucrypt-", dir=target) as encrypted,
    ):

        def place_of(shown: str | Path) -> Path:
            path = encrypted / Path(shown).relative_to(plain)
            path.parent.mkdir(parents=True, exist_ok=True)
            return path

        def save_weights(tensors: Mapping[str, Tensor], shown: str, metadata: Any = None) -> None:
            save_file(tensors, place_of(shown), metadata=metadata, **common)

        with intercept("safe_save_file", Path(plain), save_weights):
            model.save_pretrained(plain, **options)
        for path in _files(Path(plain)):
            with EncryptedWriter(place_of(path), **common) as writer:
                writer.write(path.read_bytes())
        _move_into_place(Path(encrypted), target)


def _check(model: Any, options: dict[str, Any]) -> None:
    for name in ("push_to_hub", "distributed_checkpoint"):
        if options.get(name):
            raise ValueError(f"{name} is not supported: it would write unencrypted files")
    torch, transformers = map(importlib.import_module, ("torch", "transformers"))
    if isinstance(model, torch.nn.Module) and not isinstance(model, transformers.PreTrainedModel):
        raise TypeError(
            f"{type(model).__name__} is no model of transformers: unwrap it, "
            "or pass its tensors to gpucrypt.safetensors.save_file()"
        )


def _files(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file()]


def _move_into_place(encrypted: Path, target: Path) -> None:
    """Also removes an earlier save's other shards, which transformers might load instead."""
    moves = {path: target / path.relative_to(encrypted) for path in _files(encrypted)}
    stems = {match["stem"] for path in moves if (match := _WEIGHTS.fullmatch(path.name))}
    for path, place in moves.items():
        if place.exists():  # or a crash could leave neither the old nor the new
            with path.open("rb") as file:
                os.fsync(file.fileno())
            path.chmod(place.stat().st_mode & 0o777)
    for path, place in moves.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        path.replace(place)
    for path in set(target.iterdir()) - set(moves.values()):
        if (match := _WEIGHTS.fullmatch(path.name)) and match["stem"] in stems:
            path.unlink()
