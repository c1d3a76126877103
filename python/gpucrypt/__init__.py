"""AES and 3DES on NVIDIA GPUs, through libcrypto and the gpucrypt OpenSSL provider."""

from gpucrypt._buffers import DeviceBuffer
from gpucrypt._cipher import Cipher
from gpucrypt._errors import AuthenticationError, Error
from gpucrypt._gcm import AesGcm
from gpucrypt._provider import Provider, default_provider
from gpucrypt._reader import EncryptedReader
from gpucrypt._writer import EncryptedWriter

__all__ = [
    "AesGcm",
    "AuthenticationError",
    "Cipher",
    "DeviceBuffer",
    "EncryptedReader",
    "EncryptedWriter",
    "Error",
    "Provider",
    "default_provider",
]
