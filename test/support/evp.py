"""Stock OpenSSL and gpucrypt side by side in one process, each in a library context of its own."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from unittest import mock

from support import paths
from support.libcrypto import (
    OCTET_PTR,
    UNSIGNED,
    check,
    crypto,
    param,
    params,
    read_param,
    take_errors,
)
from support.memory import Allocator, Buffer
from support.process import OPTIONS, variable

COUNTERS = (
    *("gpu_bytes", "gpu_updates", "gpu_launches", "gpu_failures", "staged_bytes", "cpu_bytes"),
    *("cpu_updates", "cpu_small_bytes", "cpu_serial_bytes", "cpu_faster_bytes", "cpu_no_gpu_bytes"),
    "cpu_stock_bytes",
)
CHUNK_SIZE = 128 * 1024  # in the test process; small, so that modest inputs span several chunks
INPUT_MEMORY = "gpucrypt-input-memory"
OUTPUT_MEMORY = "gpucrypt-output-memory"
STREAM = "gpucrypt-stream"
MESSAGES = "gpucrypt-messages"


class Library:
    """An OSSL_LIB_CTX. Make one with stock() or load()."""

    def __init__(self) -> None:
        self.handle: int = check(crypto.OSSL_LIB_CTX_new())
        self.provider = 0
        self.query: bytes | None = None
        self._loaded: list[int] = []
        self._ciphers: dict[str, int] = {}

    def add_provider(self, name: str) -> int:
        self._loaded.append(check(crypto.OSSL_PROVIDER_load(self.handle, name.encode())))
        return self._loaded[-1]

    def close(self) -> None:
        for cipher in self._ciphers.values():
            crypto.EVP_CIPHER_free(cipher)
        for provider in reversed(self._loaded):
            crypto.OSSL_PROVIDER_unload(provider)
        crypto.OSSL_LIB_CTX_free(self.handle)

    def fetch(self, name: str) -> int:
        """An EVP_CIPHER. After load(), it is gpucrypt's or the call raises."""
        if name not in self._ciphers:
            cipher = crypto.EVP_CIPHER_fetch(self.handle, name.encode(), self.query)
            self._ciphers[name] = check(cipher)
        return self._ciphers[name]

    def context(
        self,
        cipher: object,
        key: bytes | None = None,
        iv: bytes | None = None,
        encrypt: bool = True,
        padding: bool = True,
    ) -> Context:
        context = Context()
        context.init(encrypt=encrypt, cipher=self.fetch(str(cipher)))
        if iv and str(cipher).upper().endswith("GCM") and len(iv) != 12:
            context.set({"ivlen": len(iv)})
        if key or iv:
            context.init(key, iv)
        if not padding:
            context.set_padding(False)
        return context

    def crypt(
        self, cipher: object, key: bytes, iv: bytes | None, data: bytes, encrypt: bool = True
    ) -> bytes:
        """One update without padding. In GCM it neither makes nor checks a tag."""
        return self.context(cipher, key, iv, encrypt, padding=False).update(data)

    def get(self, name: str, kind: type = str) -> Any:
        """A provider parameter, as str or int."""
        return read_param(crypto.OSSL_PROVIDER_get_params, self.provider, name, kind)

    def options(self) -> dict[str, str]:
        return dict(line.split("=", 1) for line in self.get("options").splitlines())

    def counters(self) -> dict[str, int]:
        values = {name: ctypes.c_uint64() for name in COUNTERS}
        array = params({name: param(name, UNSIGNED, value) for name, value in values.items()})
        check(crypto.OSSL_PROVIDER_get_params(self.provider, array))
        return {name: value.value for name, value in values.items()}

    @contextlib.contextmanager
    def counting(self) -> Iterator[dict[str, int]]:
        """Gives a dictionary that, after the block, holds how much each counter grew."""
        before = self.counters()
        grown: dict[str, int] = {}
        yield grown
        grown.update({name: value - before[name] for name, value in self.counters().items()})

    @functools.cached_property
    def allocator(self) -> Allocator:
        pointer = ctypes.c_void_p()
        array = params({"allocator": param("allocator", OCTET_PTR, pointer)})
        check(crypto.OSSL_PROVIDER_get_params(self.provider, array))
        return Allocator.from_address(check(pointer.value))

    def buffer(self, kind: str, content: bytes | int, offset: int = 0) -> Buffer:
        return Buffer(content, offset, kind, None if kind == "host" else self.allocator)


class Context:
    """An EVP_CIPHER_CTX. Every call that fails raises OpenSSLError."""

    def __init__(self) -> None:
        self.handle: int = check(crypto.EVP_CIPHER_CTX_new())
        self._free = crypto.EVP_CIPHER_CTX_free

    def close(self) -> None:
        self._free(self.handle)
        self.handle = 0

    def __del__(self) -> None:
        self.close()

    def init(
        self,
        key: bytes | None = None,
        iv: bytes | None = None,
        encrypt: bool | None = None,
        cipher: int | None = None,
        values: Mapping[str, Any] | None = None,
    ) -> None:
        """Whatever is None stays as it was."""
        direction = -1 if encrypt is None else int(encrypt)
        array = params(values) if values else None
        check(crypto.EVP_CipherInit_ex2(self.handle, cipher, key, iv, direction, array))

    def update_at(self, out: int | None, source: int | bytes | None, size: int) -> int:
        """EVP_CipherUpdate on addresses. Gives the length written."""
        written = ctypes.c_int()
        check(crypto.EVP_CipherUpdate(self.handle, out, ctypes.byref(written), source, size))
        return written.value

    def update(self, data: bytes) -> bytes:
        out = Buffer(len(data) + 16)
        return out.read(self.update_at(out.address, data, len(data)))

    def aad(self, data: bytes) -> int:
        return self.update_at(None, data, len(data))

    def final(self) -> bytes:
        out, written = Buffer(16), ctypes.c_int()
        check(crypto.EVP_CipherFinal_ex(self.handle, out.address, ctypes.byref(written)))
        return out.read(written.value)

    def copy(self) -> Context:
        twin = Context()
        check(crypto.EVP_CIPHER_CTX_copy(twin.handle, self.handle))
        return twin

    def set_padding(self, on: bool) -> None:
        check(crypto.EVP_CIPHER_CTX_set_padding(self.handle, on))

    def set(self, values: Mapping[str, Any]) -> None:
        check(crypto.EVP_CIPHER_CTX_set_params(self.handle, params(values)))

    def get(self, name: str, kind: type = int, size: int = 128) -> Any:
        return read_param(crypto.EVP_CIPHER_CTX_get_params, self.handle, name, kind, size)

    def tag(self, length: int = 16) -> bytes:
        return bytes(self.get("tag", bytes, length))

    def set_memory(self, source: str, target: str) -> None:
        """Says which kinds of Buffer later calls get."""
        sides = {INPUT_MEMORY: source, OUTPUT_MEMORY: target}
        self.set({name: ctypes.c_int(kind == "device") for name, kind in sides.items()})


@functools.cache
def stock() -> Library:
    """OpenSSL's own providers, `legacy` included."""
    library = Library()
    library.provider = library.add_provider("default")
    with mock.patch.dict(os.environ):
        os.environ.pop("OPENSSL_MODULES", None)  # in a child it names the build, which lacks legacy
        library.add_provider("legacy")
    return library


def load(config: Path | None = None, *, alone: bool = False, **options: object) -> Library:
    """A new load of gpucrypt, with the options as variables.

    It is preferred over `default`, or if `alone`, it is the only provider named.
    """
    library = Library()
    library.query = b"provider=gpucrypt"
    try:
        with mock.patch.dict(os.environ):
            _set_variables(options)
            _activate(library, config, alone)
    except Exception:
        library.close()
        raise
    assert not take_errors(), "loading left errors on the queue"
    return library


def _set_variables(options: Mapping[str, object]) -> None:
    for name, value in options.items():
        assert name in OPTIONS, name
        os.environ[variable(name)] = str(value)


def _activate(library: Library, config: Path | None, alone: bool) -> None:
    check(crypto.OSSL_PROVIDER_set_default_search_path(library.handle, bytes(paths.BUILD)))
    if config:
        check(crypto.OSSL_LIB_CTX_load_config(library.handle, bytes(config)))
        check(crypto.OSSL_PROVIDER_available(library.handle, b"gpucrypt"))
    if not alone:
        library.add_provider("default")
        check(crypto.EVP_set_default_properties(library.handle, b"?provider=gpucrypt"))
    library.provider = library.add_provider("gpucrypt")


@functools.cache
def ours(backend: str = "auto", **options: object) -> Library:
    """A shared load with single DES on. Don't close it.

    Under `auto` no other provider is named, so that every test runs both ways.
    """
    return load(None, alone=backend == "auto", backend=backend, legacy="on", **options)
