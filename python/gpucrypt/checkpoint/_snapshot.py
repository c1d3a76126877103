"""The copy of a state that `async_save` takes before training goes on.

PyTorch's own copy is plaintext in host memory, and a copy on the GPU would double its memory. So a
GPU's tensors are encrypted there into files in host memory, and a SealedTensor stands in for each.
The save later brings them back to the GPU, a few at a time.
"""

import contextlib
import copy
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

import torch
from torch.distributed._shard.sharded_tensor import Shard, ShardedTensor
from torch.distributed.tensor import DTensor
from torch.utils._pytree import tree_map_only

from gpucrypt._files import Settings, gpu_location, memory_file
from gpucrypt._libfiles import CLOSE_WHEN_IDLE
from gpucrypt._reader import EncryptedReader
from gpucrypt._writer import EncryptedWriter
from gpucrypt.checkpoint._stripes import MOST_SCRATCH, Stripe, StripeReader, StripeWriter, is_dense


def take_snapshot(state: dict[str, Any], settings: Settings) -> dict[str, Any]:
    files = _MemoryFiles(settings)
    with contextlib.closing(StripeWriter("snapshot", files.create)) as writer:

        def snapshot(value: Any) -> Any:
            if isinstance(value, DTensor):
                return DTensor(snapshot(value._local_tensor), value._spec, requires_grad=False)
            if isinstance(value, ShardedTensor):
                shards = [Shard(snapshot(s.tensor), s.metadata) for s in value.local_shards()]
                return ShardedTensor._init_from_local_shards_and_global_metadata(
                    shards, value.metadata(), process_group=value._process_group
                )
            if is_dense(value) and _needs_sealing(value):
                return SealedTensor(value, files, writer.add(value))
            if is_dense(value):
                return value.detach().clone().requires_grad_(value.requires_grad)
            if isinstance(value, dict):
                copied = copy.copy(value)
                for name, item in value.items():
                    copied[name] = snapshot(item)
                return copied
            if type(value) in (list, tuple):
                return type(value)(map(snapshot, value))
            return copy.deepcopy(value)

        taken = {name: snapshot(value) for name, value in state.items()}
        writer.commit()
    return taken


def _needs_sealing(tensor: Any) -> bool:
    return bool(tensor.is_cuda)


class _MemoryFiles:
    """A snapshot's ciphertext."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._files: dict[str, BinaryIO] = {}
        self._readers: dict[str, EncryptedReader] = {}

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()
        for file in self._files.values():
            file.close()

    __del__ = close

    def create(self, name: str) -> EncryptedWriter:
        self._files[name] = memory_file()
        return EncryptedWriter._with(self._files[name], self._settings)

    def open(self, name: str, gpu: int | None) -> EncryptedReader:
        if name not in self._readers:
            path = os.fsencode(f"/proc/self/fd/{self._files[name].fileno()}")
            location = gpu_location(gpu)
            # The flag also stops each reader from keeping a buffer on the GPU.
            self._readers[name] = EncryptedReader._with(
                self._settings, path=path, location=location, flags=CLOSE_WHEN_IDLE
            )
        return self._readers[name]


class SealedTensor(torch.Tensor):  # type: ignore[misc]
    """Has a tensor's shape, type and device. Any use of its values decrypts a copy of them."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, like: Any, files: _MemoryFiles, stripes: Sequence[Stripe]) -> Any:
        return torch.Tensor._make_wrapper_subclass(
            cls, like.shape, dtype=like.dtype, device=like.device, requires_grad=like.requires_grad
        )

    def __init__(self, like: Any, files: _MemoryFiles, stripes: Sequence[Stripe]) -> None:
        self.files, self._stripes = files, stripes

    @classmethod
    def __torch_dispatch__(cls, operator: Any, _: Any, arguments: Any, options: Any = None) -> Any:
        first, aten = arguments[0], torch.ops.aten
        if operator is aten.view.default and tuple(arguments[1]) == first.shape:
            return cls(first, first.files, first._stripes)  # as DTensor.to_local() asks
        if operator._schema.is_mutable and isinstance(first, cls):
            raise TypeError("a planner can't change async_save's snapshot of a tensor in place")
        arguments, options = tree_map_only(cls, cls.unseal, (arguments, options or {}))
        return operator(*arguments, **options)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.unseal().__reduce_ex__(protocol)

    def is_pinned(self) -> bool:
        return False

    def unseal(self) -> Any:
        return self._read(self.shape, self.dtype, 0)

    def write_to(self, writer: StripeWriter) -> list[Stripe]:
        """However large it is, this needs little of its device's memory."""
        total, step, stripes = self.numel() * self.element_size(), MOST_SCRATCH // 2, []
        for start in range(0, total, step):
            stripes += writer.add(self._read([min(step, total - start)], torch.uint8, start), True)
        return stripes

    def _read(self, shape: Sequence[int], dtype: Any, start: int) -> Any:
        tensor = torch.empty(shape, dtype=dtype, device=self.device)
        reader = StripeReader(self.files.open)
        reader.add(tensor, self._stripes, start)
        reader.read()
        return tensor
