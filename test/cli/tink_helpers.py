"""Keys and files for the tests of keygen, encrypt, decrypt and verify."""

import io
import json
import random

import pytest
from cli.helpers import gpucrypt

from support.ciphers import MIB

TAG = 16
# The sizes of the header and of a segment.
TEMPLATES = {
    "AES256_GCM_HKDF_1MB": (40, MIB),
    "AES256_GCM_HKDF_4KB": (40, 4096),
    "AES128_GCM_HKDF_1MB": (24, MIB),
    "AES128_GCM_HKDF_4KB": (24, 4096),
}
LARGE, SMALL = "AES256_GCM_HKDF_1MB", "AES256_GCM_HKDF_4KB"


def data_of(size):
    return random.Random(size).randbytes(size)


def plaintext_start(template, index):
    header, segment = TEMPLATES[template]
    return max(0, index * (segment - TAG) - header)


def keygen(path, template=LARGE):
    gpucrypt("keygen", "-o", path, "--template", template)
    return path


def encrypt(key, data, *words, **arguments):
    return gpucrypt("encrypt", "--key", key, *words, stdin=data, **arguments).stdout


def decrypt(key, data, *words, **arguments):
    return gpucrypt("decrypt", "--key", key, *words, stdin=data, **arguments).stdout


def verdicts(key, *words, **arguments):
    result = gpucrypt("verify", "--json", "--key", key, *words, check=False, **arguments)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    assert report["ok"] == all(file["status"] == "ok" for file in report["files"])
    return report["files"]


def flipped(data, *places):
    changed = bytearray(data)
    for place in places:
        changed[place] ^= 1
    return bytes(changed)


class _Sink(io.BytesIO):
    def close(self):
        """Tink closes what it writes to."""


class Tink:
    """Google's own implementation."""

    def __init__(self):
        self.library = pytest.importorskip("tink", reason="needs tink")
        from tink import secret_key_access, streaming_aead

        streaming_aead.register()
        self.streaming = streaming_aead
        self.token = secret_key_access.TOKEN

    def write_keyset(self, path, template):
        if isinstance(template, str):
            template = getattr(self.streaming.streaming_aead_key_templates, template)
        handle = self.library.new_keyset_handle(template)
        path.write_text(self.library.json_proto_keyset_format.serialize(handle, self.token))
        return path

    def read_keyset(self, path):
        return self.library.json_proto_keyset_format.parse(path.read_text(), self.token)

    def encrypt(self, key, data, associated=b""):
        cipher, sink = self.read_keyset(key).primitive(self.streaming.StreamingAead), _Sink()
        with cipher.new_encrypting_stream(sink, associated) as stream:
            stream.write(data)
        return sink.getvalue()

    def decrypt(self, key, data, associated=b""):
        cipher = self.read_keyset(key).primitive(self.streaming.StreamingAead)
        with cipher.new_decrypting_stream(io.BytesIO(data), associated) as stream:
            return stream.read()
