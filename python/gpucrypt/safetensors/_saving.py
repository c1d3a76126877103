"""Saves PyTorch tensors and NumPy arrays."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from gpucrypt._files import File
from gpucrypt._keys import Key
from gpucrypt._memory import _is_instance
from gpucrypt._provider import Provider
from gpucrypt._writer import EncryptedWriter
from gpucrypt.safetensors._frameworks import Tensor
from gpucrypt.safetensors._header import DTYPES, METADATA, make_header

if TYPE_CHECKING:
    from typing_extensions import Buffer

_LARGEST_BATCH = 32  # MiB
# What doesn't fill a batch waits on the first GPU, and from another may get there through the host.
_LARGEST_BATCH_FROM_SEVERAL_GPUS = 2
_DTYPE_BY_NAME = {dtype.name: code for code, dtype in DTYPES.items()}


def save_file(
    tensors: Mapping[str, Tensor],
    path: File,
    key: Key,
    metadata: Mapping[str, str] | None = None,
    *,
    packed: Mapping[str, str] | None = None,
    associated_data: "Buffer" = b"",
    provider: Provider | None = None,
) -> None:
    """Writes an encrypted safetensors file. A path keeps its old contents until all is written.

    Tensors on a GPU are encrypted there. `packed` names the uint8 tensors that hold packed values,
    each with its dtype: "F4", "F6_E2M3" or "F6_E3M2".
    """
    if not isinstance(tensors, Mapping):
        raise TypeError(f"the tensors must be in a dict, not {type(tensors).__name__}")
    packed = packed or {}
    if unknown := packed.keys() - tensors.keys():
        raise ValueError(f"`packed` names {min(unknown)!r}, which is not among the tensors")
    header, order = make_header(
        [_describe(name, tensor, packed.get(name)) for name, tensor in tensors.items()], metadata
    )
    gpus = [tensor.get_device() for tensor in tensors.values() if getattr(tensor, "is_cuda", False)]
    device = gpus[0] if gpus else None
    size = len(header) + sum(tensor.nbytes for tensor in tensors.values())
    largest = _LARGEST_BATCH_FROM_SEVERAL_GPUS if len(set(gpus)) > 1 else _LARGEST_BATCH
    batch = min((size >> 20) + 1, largest)
    with EncryptedWriter(
        path, key, associated_data, device=device, batch=batch, provider=provider
    ) as writer:
        writer.write(header)
        for name in order:
            writer.write(_in_stored_order(tensors[name]))


def _describe(name: str, tensor: Tensor, packed: str | None) -> tuple[str, str, tuple[int, ...]]:
    """Returns the name, dtype and shape for the header, or refuses the tensor."""
    if not isinstance(name, str) or name == METADATA:
        raise ValueError(f"{name!r} can't be the name of a tensor")
    if _is_instance(tensor, "torch", "Tensor"):
        if not (tensor.is_cpu or tensor.is_cuda):
            raise TypeError(f"tensor {name!r} is on {tensor.device}, not on the CPU or a CUDA GPU")
        if str(tensor.layout) != "torch.strided" or tensor.is_nested:
            raise TypeError(f"tensor {name!r} is sparse or nested, which the format can't hold")
        if _is_instance(tensor, "torch.distributed.tensor", "DTensor"):
            raise TypeError(f"tensor {name!r} is distributed: pass its .full_tensor()")
        type_name = str(tensor.dtype).removeprefix("torch.")
    elif _is_instance(tensor, "numpy", "ndarray") or _is_instance(tensor, "numpy", "generic"):
        type_name = tensor.dtype.name
    else:
        raise TypeError(f"{name!r} is {type(tensor).__name__}, not a PyTorch or NumPy tensor")
    if type_name not in _DTYPE_BY_NAME:
        raise TypeError(f"tensor {name!r} holds {type_name}, for which the format has no dtype")
    dtype, shape = _DTYPE_BY_NAME[type_name], tuple(tensor.shape)
    if packed is not None:
        if dtype != "U8" or packed not in DTYPES or DTYPES[packed].bits >= 8:
            raise TypeError(f"tensor {name!r}, of {type_name}, can't hold packed {packed!r}")
        dtype = packed
    bits = DTYPES[dtype].bits
    if bits >= 8:
        return name, dtype, shape
    if not shape or 8 * shape[-1] % bits:
        raise ValueError(f"tensor {name!r} needs rows that hold a whole number of {dtype} values")
    return name, dtype, (*shape[:-1], 8 * shape[-1] // bits)


def _in_stored_order(tensor: Tensor) -> Tensor:
    """The tensor itself, or if need be a copy on its device: contiguous and little-endian."""
    if _is_instance(tensor, "torch", "Tensor"):
        return tensor.detach().resolve_conj().resolve_neg().contiguous()
    dtype = tensor.dtype.newbyteorder("<") if tensor.dtype.byteorder == ">" else tensor.dtype
    return tensor.reshape(-1).astype(dtype, order="C", copy=False)
