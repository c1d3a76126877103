"""Saves a model, an adapter, a pipeline, a tokenizer or the like into an encrypted folder."""

import contextlib
import functools
import importlib
import os
import re
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

from gpucrypt._files import Settings
from gpucrypt._folder import Folder, local_path
from gpucrypt._keys import Key
from gpucrypt._libfiles import SAVE
from gpucrypt._memory import _is_instance
from gpucrypt._provider import Provider
from gpucrypt._view import removed_if_killed
from gpucrypt._writer import EncryptedWriter, commit_all
from gpucrypt.safetensors._frameworks import Tensor
from gpucrypt.safetensors._saving import Contents, write_contents
from gpucrypt.transformers._hooks import intercept

if TYPE_CHECKING:
    from typing_extensions import Buffer

_USUAL_SHARDS, _SHARDS_AT_ONCE = 16, 32
_SMALLEST_SHARD, _LARGEST_SHARD = 250 * 10**6, 5 * 10**9
_IN_MEMORY = "/dev/shm"
_WEIGHTS = re.compile(r"(?P<stem>.+?)(-\d{5}-of-\d{5})?\.safetensors(\.index\.json)?")
_KNOWN_MODELS = {"transformers": "PreTrainedModel", "peft": "PeftModel", "diffusers": "ModelMixin"}
# Where peft and diffusers look for the function that writes a safetensors file.
_OTHER_SAVERS = {"peft.peft_model": "safe_save_file", "safetensors.torch": "save_file"}
_UNENCRYPTED_OPTIONS = (
    "distributed_checkpoint",
    "path_initial_model_for_weight_conversion",
    "push_to_hub",
    "use_flashpack",
)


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
    The folder changes all at once, when its manifest does.
    """
    _check(model, options)
    with contextlib.closing(Save(folder, Settings(key, associated_data, provider))) as save:
        save.add_pretrained(model, **options)
        save.commit()
    # transformers has let the other ranks go on before this, and they may be about to load.
    if hasattr(model, "barrier_after_gathered_checkpoint_save"):
        ranks = getattr(model.config, "distributed_config", None)
        model.barrier_after_gathered_checkpoint_save(ranks)


class Save:
    """One change of a folder, made by libraries that believe they write into `stage`.

    Small files do wait there, in memory. Tensors never reach it: see capture().
    """

    def __init__(self, folder: str | os.PathLike[str], settings: Settings) -> None:
        self._open = functools.partial(Folder, local_path(folder), settings, SAVE)
        self._folder: Folder | None = None
        self._names: list[PurePath] = []
        # Held back, to be written side by side. One file's pages are slower than the cipher.
        self._shards: dict[PurePath, Contents] = {}
        self._exits = contextlib.ExitStack()
        self.stage = self._exits.enter_context(_folder_in_memory())

    def close(self) -> None:
        self._exits.close()

    def add_pretrained(self, model: Any, **options: Any) -> None:
        with self.capture(1 if _is_offloaded(model) else _SHARDS_AT_ONCE):
            model.save_pretrained(str(self.stage), **_shard_size(model) | options)

    def add_tensors(self, stem: str, tensors: Mapping[str, Tensor]) -> None:
        """Writes them as safetensors files, each of which holds tensors of one device."""
        limit = _shard_limit(tensors.values())
        shards: list[dict[str, Tensor]] = []
        room, device = 0, None
        for name, tensor in sorted(tensors.items(), key=lambda item: str(item[1].device)):
            if tensor.nbytes > room or tensor.device != device:
                shards.append({})
                room, device = limit, tensor.device
            shards[-1][name] = tensor
            room -= tensor.nbytes
        for number, shard in enumerate(shards, 1):
            part = f"-{number:05}-of-{len(shards):05}" if len(shards) > 1 else ""
            self._shards[PurePath(f"{stem}{part}.safetensors")] = Contents(shard, {"format": "pt"})
        self._write_shards()

    @contextlib.contextmanager
    def capture(self, most_waiting: int = _SHARDS_AT_ONCE) -> Iterator[None]:
        """Encrypts what safetensors and torch.save are asked to write into the stage."""
        torch = importlib.import_module("torch")
        pickle = torch.save

        def save_weights(
            tensors: Mapping[str, Tensor], filename: str, metadata: Any = None
        ) -> None:
            self._shards[Path(filename).relative_to(self.stage)] = Contents(tensors, metadata)
            if len(self._shards) >= most_waiting:
                self._write_shards()

        def save_pickle(obj: object, f: str, *arguments: Any, **options: Any) -> None:
            with self._writer(Path(f).relative_to(self.stage)) as writer:
                pickle(obj, writer, *arguments, **options)

        with contextlib.ExitStack() as stack:
            stack.enter_context(intercept("safe_save_file", self.stage, save_weights))
            stack.enter_context(intercept("save", self.stage, save_pickle, torch))
            for module_name, name in _OTHER_SAVERS.items():
                if module := sys.modules.get(module_name):
                    stack.enter_context(intercept(name, self.stage, save_weights, module))
            yield
        self._write_shards()

    def commit(self) -> None:
        """Also removes an earlier save's other shards, which transformers might load instead."""
        for path in self.stage.rglob("*"):
            if path.is_file():
                with self._writer(path.relative_to(self.stage)) as writer:
                    writer.write(path.read_bytes())
        if self._folder is None:
            return
        stems = {_stem_of(name) for name in self._names} - {None}
        for name in self._folder.files():
            if _stem_of(name) in stems:
                self._folder.remove(name)
        self._folder.commit()

    def _writer(self, name: PurePath) -> EncryptedWriter:
        """Opens the folder only for a first file: savers take turns, and most ranks have none."""
        if self._folder is None:
            self._folder = self._exits.enter_context(contextlib.closing(self._open()))
        self._names.append(name)
        return self._folder.writer(name)

    def _write_shards(self) -> None:
        with contextlib.ExitStack() as stack:
            writers = [stack.enter_context(self._writer(name)) for name in self._shards]
            write_contents(list(zip(writers, self._shards.values(), strict=True)))
            commit_all(writers)
        self._shards.clear()


@contextlib.contextmanager
def _folder_in_memory() -> Iterator[Path]:
    stage = tempfile.TemporaryDirectory(prefix="gpucrypt-", dir=_IN_MEMORY)
    with removed_if_killed(Path(stage.name)), stage:
        yield Path(stage.name)


def _stem_of(name: PurePath) -> str | None:
    """What the shards of one set of weights, and their index, have in common."""
    match = _WEIGHTS.fullmatch(str(name))
    return match["stem"] if match else None


def _is_offloaded(model: Any) -> bool:
    """Then transformers fetches each shard's weights in turn, to keep within memory."""
    return not {"cpu", "disk"}.isdisjoint((getattr(model, "hf_device_map", None) or {}).values())


def _shard_limit(tensors: Iterable[Tensor]) -> int:
    """A shard for each thread. They don't fill up, and one too many is written last, alone."""
    share: int = sum(tensor.nbytes for tensor in tensors) // (_USUAL_SHARDS - 1)
    return min(max(share, _SMALLEST_SHARD), _LARGEST_SHARD)


def _shard_size(model: Any) -> dict[str, int]:
    """peft can't load an adapter that is in shards."""
    if not is_known_model(model) or hasattr(model, "peft_config") or _is_offloaded(model):
        return {}
    return {"max_shard_size": _shard_limit(model.parameters())}


def is_known_model(model: Any) -> bool:
    """Whether capture() is known to see all the weights that its save_pretrained() writes."""
    return any(_is_instance(model, module, name) for module, name in _KNOWN_MODELS.items())


def _check(model: Any, options: dict[str, Any]) -> None:
    if isinstance(model, str | os.PathLike):
        raise TypeError("save_pretrained takes the model first, then the folder and the key")
    for name in _UNENCRYPTED_OPTIONS:
        if options.get(name):
            raise ValueError(f"{name} is not supported: it would write unencrypted files")
    if _is_instance(model, "torch.nn", "Module") and not is_known_model(model):
        raise TypeError(
            f"{type(model).__name__} is no model of transformers, peft or diffusers: unwrap it "
            "as far as the outermost of those, or give its tensors to gpucrypt.safetensors"
        )
