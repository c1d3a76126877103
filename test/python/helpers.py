"""Device arrays without an array library, child interpreters, and Tink as the reference."""

import io
import sys

import pytest

import gpucrypt
from support import paths, process
from support.ciphers import MIB

KEY = bytes(range(32))
NONCE = bytes(range(12))
FIRST = MIB - 56  # plaintext bytes in a file's first segment
LATER = MIB - 16


class Array:
    """Part of a device buffer, known only through the CUDA array interface."""

    def __init__(self, buffer, offset, size, **overrides):
        self.buffer, self.size = buffer, size
        address = buffer.__cuda_array_interface__["data"][0] + offset
        interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 3}
        self.__cuda_array_interface__ = interface | overrides


def to_device(provider, data, offset=0, /, **overrides):
    buffer = provider.device_buffer(offset + len(data))
    provider.copy(data, Array(buffer, offset, len(data)))
    return Array(buffer, offset, len(data), **overrides)


def to_host(provider, array):
    out = bytearray(array.size)
    provider.copy(array, out)
    return bytes(out)


def seal(provider, data, associated=b"", **options):
    file = io.BytesIO()
    with gpucrypt.EncryptedWriter(file, KEY, associated, provider=provider, **options) as writer:
        writer.write(data)
    return file.getvalue()


def reader(provider, sealed, associated=b"", **options):
    file = io.BytesIO(sealed)
    return gpucrypt.EncryptedReader(file, KEY, associated, provider=provider, **options)


def run_python(*arguments, check=True, **options):
    env = process.environment(**options)
    process.prepend_path(env, "PYTHONPATH", paths.ROOT / "python")
    return process.run([sys.executable, *arguments], env, check=check)


def tink_handle(template="AES256_GCM_HKDF_1MB"):
    tink = pytest.importorskip("tink")
    from tink import streaming_aead

    streaming_aead.register()
    return tink.new_keyset_handle(getattr(streaming_aead.streaming_aead_key_templates, template))


def tink_primitive(template="AES256_GCM_HKDF_1MB"):
    """A new key of one of Tink's templates, as raw bytes and as Tink's primitive."""
    handle = tink_handle(template)
    import tink
    from tink import secret_key_access, streaming_aead
    from tink.proto import aes_gcm_hkdf_streaming_pb2, tink_pb2

    serialized = tink.proto_keyset_format.serialize(handle, secret_key_access.TOKEN)
    value = tink_pb2.Keyset.FromString(serialized).key[0].key_data.value
    key = aes_gcm_hkdf_streaming_pb2.AesGcmHkdfStreamingKey.FromString(value).key_value
    return key, handle.primitive(streaming_aead.StreamingAead)


def flip(sealed, at):
    return sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :]


class Pipe(io.RawIOBase):
    """Can't seek, and gives its data in pieces that fit no boundary."""

    def __init__(self, data):
        self.source = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, out):
        return self.source.readinto(memoryview(out)[:65521])
