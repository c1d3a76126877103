"""Loads a model, a tokenizer, a processor or a configuration from an encrypted folder."""

import contextlib
import functools
import importlib
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from gpucrypt._errors import Error
from gpucrypt._files import Settings
from gpucrypt._folder import Folder
from gpucrypt._keys import Key
from gpucrypt._provider import Provider
from gpucrypt._view import View, open_folder, view_without_weights
from gpucrypt.safetensors._frameworks import Device, Torch
from gpucrypt.safetensors._index import check_shard
from gpucrypt.transformers._adapters import ADAPTER_WEIGHTS, remember_base
from gpucrypt.transformers._hooks import intercept, wrap
from gpucrypt.transformers._own_code import import_from, release
from gpucrypt.transformers._weights import Devices, WeightsFile, materialize

if TYPE_CHECKING:
    from typing_extensions import Buffer

_USE_UNLOCK = "reads the weights itself: load the model inside `with gpucrypt.unlock(...)`"
_USE_LOAD_ADAPTER = "load its base model, and give that to load_adapter()"
# Without a device map, any of these options puts the model on the current GPU.
_GPU_OPTIONS = ("distributed_config", "tp_plan", "device_mesh", "quantization_config")


def from_pretrained(
    cls: Any,
    folder: str | os.PathLike[str],
    key: Key,
    *arguments: Any,
    associated_data: "Buffer" = b"",
    manifest: bool = True,
    provider: Provider | None = None,
    **options: Any,
) -> Any:
    """Returns `cls.from_pretrained(folder, *arguments, **options)` for an encrypted folder.

    Weights that `device_map` puts on a GPU are decrypted there. The other files are decrypted into
    host memory, never to a disk. The folder must be just as its manifest lists it, unless
    `manifest` is false: then nothing notices a missing, swapped or older file.
    """
    if isinstance(cls, str | os.PathLike):
        raise TypeError("from_pretrained takes the class first, then the folder and the key")
    source = os.path.join(folder, options.pop("subfolder", None) or "").rstrip("/") or "/"
    options.pop("disable_mmap", None)  # we map nothing, and it would go around safe_open
    settings = Settings(key, associated_data, provider)
    with contextlib.ExitStack() as on_failure, contextlib.ExitStack() as stack:
        opened = stack.enter_context(contextlib.closing(open_folder(source, settings, manifest)))
        view = view_without_weights(opened, lambda _: 0)
        on_failure.callback(release, view)
        if options.get("device_map") is not None:
            _start_gpu_early(opened, options, stack)
        devices = stack.enter_context(contextlib.closing(Devices()))

        @functools.cache
        def open_weights(shown: str) -> WeightsFile:
            name = Path(shown).relative_to(view.path)
            gpu = devices.named(_first_device(options)).framework.gpu
            reader = stack.enter_context(opened.reader(name, gpu))
            file = WeightsFile(Path(source, name), reader, devices)
            if not manifest:
                check_shard(Path(shown), set(file.keys()))
            return file

        for module in ("modeling_utils", "quantizers.quantizer_torchao"):
            stack.enter_context(
                intercept("safe_open", view.path, lambda shown, **_: open_weights(shown), module)
            )
        stack.enter_context(intercept("accelerate_disk_offload", view.path, _refuse_disk))
        stack.enter_context(import_from(view))
        with contextlib.suppress(Error):  # a version without it only loads more slowly
            stack.enter_context(wrap("core_model_loading", "spawn_materialize", materialize))
        try:
            loaded = cls.from_pretrained(str(view.path), *arguments, **options)
        except Exception as error:
            if _met_an_empty_file(error):
                if ADAPTER_WEIGHTS in opened.files():
                    raise Error(f"{source!r} holds an adapter: {_USE_LOAD_ADAPTER}") from error
                raise Error(f"the library that loads {source!r} {_USE_UNLOCK}") from error
            if isinstance(error, OSError | ValueError):
                error.args = tuple(_explain(part, view.path, Path(source)) for part in error.args)
            raise
        on_failure.pop_all()
    _adopt(loaded[0] if isinstance(loaded, tuple) else loaded, os.fspath(folder), view)
    remember_base(os.fspath(folder), view.path)
    return loaded


def _start_gpu_early(folder: Folder, options: dict[str, Any], stack: contextlib.ExitStack) -> None:
    """Opens a shard while transformers builds the model. The load itself reports any fault."""
    shard = next((name for name in folder.files() if name.suffix == ".safetensors"), None)
    with contextlib.suppress(ValueError, RuntimeError):
        if shard is not None and (gpu := Torch(_first_device(options)).gpu) is not None:
            helper = stack.enter_context(ThreadPoolExecutor(1, "gpucrypt"))
            helper.submit(lambda: folder.reader(shard, gpu).close())


def _first_device(options: dict[str, Any]) -> Device:
    """Where to decrypt a file's header, which shares its segment with weights."""
    placing = importlib.import_module("transformers.integrations.accelerate")
    torch = importlib.import_module("torch")
    device_map = placing.check_and_set_device_map(options.get("device_map"))
    if isinstance(device_map, dict):
        return next((d for d in device_map.values() if str(d) not in ("cpu", "disk")), "cpu")
    wants_gpu = device_map is not None or any(options.get(name) for name in _GPU_OPTIONS)
    return "cuda" if wants_gpu and torch.cuda.is_available() else "cpu"


def _refuse_disk(*_: object, **__: object) -> NoReturn:
    raise ValueError("the device map puts weights on disk, where they would lie unencrypted")


def _met_an_empty_file(error: BaseException | None) -> bool:
    """Whether safetensors itself was given one of the view's stand-ins for weights."""
    while error is not None and type(error).__name__ != "SafetensorError":
        error = error.__context__
    return error is not None


def _explain(message: object, view: Path, source: Path) -> object:
    """Makes a message from transformers speak of the caller's folder."""
    if not isinstance(message, str) or str(view) not in message:
        return message
    if "pytorch_model" in message and any(source.glob("pytorch_model*")):
        return f"{str(source)!r} has pickled weights: save them as safetensors, and encrypt those"
    return message.replace(str(view), str(source))


def _adopt(loaded: Any, name: str, view: View) -> None:
    """Gives what was loaded the caller's name for its folder, and keeps the view for as long."""
    transformers = importlib.import_module("transformers")
    config: Any = getattr(loaded, "config", None)
    parts: tuple[Any, ...] = loaded, config, getattr(loaded, "tokenizer", None)
    for part in parts:
        if hasattr(part, "name_or_path"):
            part.name_or_path = name
        # Some read their files again when they are copied or saved, and so do their copies.
        if isinstance(part, transformers.PreTrainedTokenizerBase):
            part._gpucrypt_view = view
    with contextlib.suppress(TypeError):  # a plain value, which reads no files
        weakref.finalize(loaded, id, view)
    if isinstance(config, transformers.PreTrainedConfig) and getattr(
        config.get_text_config(), "num_mtp_layers", None
    ):
        _folders_with_mtp().add(name)


@functools.cache
def _folders_with_mtp() -> set[str]:
    """generate(use_mtp=True) goes back to a model's folder, where it would find ciphertext."""
    folders: set[str] = set()
    model_class = getattr(importlib.import_module("transformers.modeling_layers"), "MtpModel", None)
    if model_class is not None:
        theirs = model_class.from_pretrained.__func__

        def refuse_ours(cls: Any, main_model: Any, *arguments: Any, **options: Any) -> Any:
            if main_model.config.name_or_path in folders:
                raise Error(f"use_mtp {_USE_UNLOCK}")
            return theirs(cls, main_model, *arguments, **options)

        model_class.from_pretrained = classmethod(refuse_ours)
    return folders
