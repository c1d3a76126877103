#!/usr/bin/env python3
"""Encrypts a safetensors file, and loads the result straight into GPU tensors.

python encrypted_safetensors.py encrypt model.key model.safetensors model.enc
python encrypted_safetensors.py load model.key model.enc
"""

import argparse
import os
import shutil
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gpucrypt
import gpucrypt.safetensors

if TYPE_CHECKING:
    import torch

ASSOCIATED_DATA = b"safetensors"


def load(path: Path, key: bytes, device: str = "cuda") -> "dict[str, torch.Tensor]":
    return gpucrypt.safetensors.load_file(path, key, device)


def read_header(reader: gpucrypt.EncryptedReader) -> dict[str, Any]:
    """Returns each tensor's entry, and leaves `reader` at the start of the data."""
    entries = gpucrypt.safetensors.read_header(reader).entries
    return {
        name: {"dtype": dtype, "shape": list(shape), "data_offsets": [start, start + size]}
        for name, (dtype, shape, start, size) in entries.items()
    }


def obtain_key(path: Path) -> bytes:
    if not path.exists():
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", 0) as file:
            file.write(os.urandom(32))
            os.fsync(file.fileno())
        print(f"Made the key {path}")
    return path.read_bytes()


def encrypt(arguments: argparse.Namespace) -> None:
    with arguments.plain.open("rb") as plain, arguments.encrypted.open("xb") as file:
        try:
            key = obtain_key(arguments.key)
            with gpucrypt.EncryptedWriter(file, key, ASSOCIATED_DATA) as writer:
                shutil.copyfileobj(plain, writer, 1 << 20)
        except BaseException:
            arguments.encrypted.unlink()  # it would stand in the way of the next try
            raise


def describe(arguments: argparse.Namespace) -> None:
    import torch

    torch.empty(1, device=arguments.device)  # PyTorch's own start is no part of the load
    started = time.perf_counter()
    tensors = load(arguments.encrypted, arguments.key.read_bytes(), arguments.device)
    seconds = time.perf_counter() - started
    for name, tensor in tensors.items():
        print(f"{name}: {tensor.dtype} {list(tensor.shape)} on {tensor.device}")
    size = sum(tensor.nbytes for tensor in tensors.values())
    gpu_bytes = gpucrypt.default_provider().counters()["gpu_bytes"]
    print(f"Loaded {size} bytes in {seconds:.3f} s; the GPU decrypted {gpu_bytes} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    encrypting = commands.add_parser("encrypt", help="encrypt a file, making the key if needed")
    for name in ("key", "plain", "encrypted"):
        encrypting.add_argument(name, type=Path)
    encrypting.set_defaults(run=encrypt)
    loading = commands.add_parser("load", help="load an encrypted file and list its tensors")
    for name in ("key", "encrypted"):
        loading.add_argument(name, type=Path)
    loading.add_argument("--device", default="cuda")
    loading.set_defaults(run=describe)
    arguments = parser.parse_args()
    try:
        arguments.run(arguments)
    except (gpucrypt.Error, OSError, RuntimeError, ValueError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
