"""The libcrypto under test through ctypes: prototypes, the error queue and OSSL_PARAMs."""

import ctypes
from collections.abc import Mapping
from typing import Any

from support import paths

_TYPES = {
    "v": None,
    "i": ctypes.c_int,
    "l": ctypes.c_long,
    "z": ctypes.c_size_t,
    "p": ctypes.c_void_p,
    "s": ctypes.c_char_p,
}


def declare(library: ctypes.CDLL, **prototypes: str) -> None:
    """A prototype is "result:arguments", in the letters of _TYPES."""
    for name, prototype in prototypes.items():
        result, arguments = prototype.split(":")
        function = getattr(library, name)
        function.restype = _TYPES[result]
        function.argtypes = [_TYPES[letter] for letter in arguments]


crypto = ctypes.CDLL(paths.openssl_library("libcrypto"))
declare(
    crypto,
    ERR_get_error_all="z:ppppp",
    ERR_reason_error_string="s:z",
    OSSL_LIB_CTX_new="p:",
    OSSL_LIB_CTX_free="v:p",
    OSSL_LIB_CTX_load_config="i:ps",
    OSSL_PROVIDER_set_default_search_path="i:ps",
    OSSL_PROVIDER_load="p:ps",
    OSSL_PROVIDER_unload="i:p",
    OSSL_PROVIDER_available="i:ps",
    OSSL_PROVIDER_get_params="i:pp",
    OSSL_PROVIDER_gettable_params="p:p",
    OSSL_PROVIDER_get0_name="s:p",
    EVP_set_default_properties="i:ps",
    EVP_CIPHER_fetch="p:pss",
    EVP_CIPHER_free="v:p",
    EVP_CIPHER_get0_provider="p:p",
    EVP_CIPHER_CTX_new="p:",
    EVP_CIPHER_CTX_free="v:p",
    EVP_CIPHER_CTX_copy="i:pp",
    EVP_CIPHER_CTX_ctrl="i:piip",
    EVP_CIPHER_CTX_set_padding="i:pi",
    EVP_CIPHER_CTX_get_params="i:pp",
    EVP_CIPHER_CTX_set_params="i:pp",
    EVP_CipherInit_ex2="i:ppppip",
    EVP_CipherUpdate="i:ppppi",
    EVP_CipherFinal_ex="i:ppp",
    EVP_Cipher="i:pppi",
)
VERSION = (crypto.OPENSSL_version_major(), crypto.OPENSSL_version_minor())


def take_errors() -> list[tuple[str, str]]:
    """Empties this thread's error queue into (reason, detail) pairs, oldest first."""
    errors = []
    detail, flags = ctypes.c_char_p(), ctypes.c_int()
    outputs = (None, None, None, ctypes.byref(detail), ctypes.byref(flags))
    while code := crypto.ERR_get_error_all(*outputs):
        reason = crypto.ERR_reason_error_string(code) or b"reason %d" % (code & 0x7FFFFF)
        errors.append((reason.decode(), (detail.value or b"").decode(errors="replace")))
    return errors


class OpenSSLError(Exception):
    """A failed call: its return code, and what it left on the error queue."""

    def __init__(self, code: int | None) -> None:
        errors = take_errors()
        self.code = code
        self.reasons = [reason for reason, _ in errors]
        super().__init__("; ".join(f"{reason}: {detail}" for reason, detail in errors))


def check(result: int | None) -> int:
    """Passes a positive return code or a pointer, and raises for anything else."""
    if result is None or result <= 0:
        raise OpenSSLError(result)
    return result


INTEGER, UNSIGNED, UTF8_STRING, OCTET_STRING, UTF8_PTR, OCTET_PTR = 1, 2, 4, 5, 6, 7
UNMODIFIED = ctypes.c_size_t(-1).value


class Param(ctypes.Structure):
    _fields_ = (
        ("key", ctypes.c_char_p),
        ("data_type", ctypes.c_uint),
        ("data", ctypes.c_void_p),
        ("data_size", ctypes.c_size_t),
        ("return_size", ctypes.c_size_t),
    )


def param(name: str, data_type: int, data: Any, size: int | None = None) -> Param:
    """A parameter over a ctypes object, or over NULL, which it keeps alive."""
    address = None if data is None else ctypes.addressof(data)
    size = ctypes.sizeof(data) if size is None else size
    result = Param(name.encode(), data_type, address, size, UNMODIFIED)
    result.owner = data
    return result


def _param_of(name: str, value: Any) -> Param:
    if isinstance(value, Param):
        return value
    if isinstance(value, int):
        if value < 0:
            return param(name, INTEGER, ctypes.c_int64(value))
        return param(name, UNSIGNED, ctypes.c_uint64(value))
    if isinstance(value, str):
        text = value.encode()
        return param(name, UTF8_STRING, ctypes.create_string_buffer(text), len(text))
    if isinstance(value, bytes):
        return param(name, OCTET_STRING, ctypes.create_string_buffer(value), len(value))
    if isinstance(value, ctypes.c_int):
        return param(name, INTEGER, value)
    return param(name, OCTET_STRING, value)


def params(values: Mapping[str, Any]) -> Any:
    """An OSSL_PARAM array of numbers, texts, bytes, ctypes structures or ready Params."""
    items = [_param_of(name, value) for name, value in values.items()]
    array: Any = (Param * (len(items) + 1))(*items)
    array.owner = items
    return array


def read_param(getter: Any, handle: int, name: str, kind: type, size: int = 4096) -> Any:
    """Reads one int, str or bytes parameter. Gives None if the getter ignored it."""
    data: Any = ctypes.c_uint64() if kind is int else ctypes.create_string_buffer(size)
    data_type = {int: UNSIGNED, str: UTF8_STRING, bytes: OCTET_STRING}[kind]
    array = params({name: param(name, data_type, data)})
    check(getter(handle, array))
    if array[0].return_size == UNMODIFIED:
        return None
    if kind is int:
        return data.value
    value = data.raw[: array[0].return_size]
    return value.decode() if kind is str else value


def describe_params(address: int | None) -> dict[str, int]:
    """The names and types in a gettable or settable list."""
    described: dict[str, int] = {}
    array = ctypes.cast(address or 0, ctypes.POINTER(Param))
    index = 0
    while address and array[index].key:
        described[array[index].key.decode()] = array[index].data_type
        index += 1
    return described
