"""A provider's own cipher table, for what EVP hides: the names that it lists and size_t lengths."""

import ctypes

from support.libcrypto import crypto, declare

declare(crypto, OSSL_PROVIDER_query_operation="p:pip", OSSL_PROVIDER_get0_provider_ctx="p:p")
OSSL_OP_CIPHER = 2
NEWCTX, ENCRYPT_INIT, DECRYPT_INIT, UPDATE, FREECTX = 1, 2, 3, 4, 7


class Function(ctypes.Structure):
    _fields_ = (("id", ctypes.c_int), ("address", ctypes.c_void_p))


class Algorithm(ctypes.Structure):
    _fields_ = (
        ("names", ctypes.c_char_p),
        ("properties", ctypes.c_char_p),
        ("functions", ctypes.POINTER(Function)),
        ("description", ctypes.c_char_p),
    )


def algorithms(provider):
    """The provider's ciphers by their first name."""
    no_cache = ctypes.c_int()
    table = crypto.OSSL_PROVIDER_query_operation(provider, OSSL_OP_CIPHER, ctypes.byref(no_cache))
    found = {}
    for row in ctypes.cast(table, ctypes.POINTER(Algorithm)):
        if not row.names:
            break
        found[row.names.decode().split(":")[0]] = row
    return found


def function(algorithm, function_id, result, *arguments):
    for entry in algorithm.functions:
        assert entry.id != 0, f"no function {function_id}"
        if entry.id == function_id:
            return ctypes.CFUNCTYPE(result, *arguments)(entry.address)
