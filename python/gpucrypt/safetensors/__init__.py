"""Encrypted safetensors files, with the interface of the safetensors package.

A file is a safetensors file passed through `gpucrypt encrypt`. Tensors that are bound for a GPU,
or come from one, are decrypted and encrypted there: the host sees only their ciphertext.
"""

from gpucrypt.safetensors._header import FormatError, read_header
from gpucrypt.safetensors._loading import load_file, safe_open
from gpucrypt.safetensors._saving import save_file

__all__ = ["FormatError", "load_file", "read_header", "safe_open", "save_file"]
