"""Every parameter that stock's ciphers get and set, and the provider's own."""

import ctypes
import random
import re

import pytest

from provider.outcomes import outcome
from provider.subjects import ONE_OF_EACH_KIND, both_directions, each_cipher, each_subject
from support import ciphers, evp, paths
from support.ciphers import KIB, pattern
from support.libcrypto import (
    INTEGER,
    OCTET_PTR,
    OCTET_STRING,
    UNSIGNED,
    VERSION,
    check,
    crypto,
    declare,
    describe_params,
    param,
    params,
    read_param,
)

CIPHER_FACTS = ("block_size", "key_length", "iv_length", "flags", "mode", "nid", "type")
CONTEXT_FACTS = ("block_size", "key_length", "iv_length", "tag_length", "num", "nid")
LISTS = ("gettable_params", "gettable_ctx_params", "settable_ctx_params")
declare(crypto, EVP_CIPHER_get_params="i:pp")
declare(crypto, **{f"EVP_CIPHER_get_{fact}": "i:p" for fact in CIPHER_FACTS})
declare(crypto, **{f"EVP_CIPHER_CTX_get_{fact}": "i:p" for fact in CONTEXT_FACTS})
declare(crypto, **{f"EVP_CIPHER_{name}": "p:p" for name in LISTS})


def listed(library, cipher, which):
    return describe_params(getattr(crypto, f"EVP_CIPHER_{which}")(library.fetch(cipher.name)))


def read_everything(context, names):
    """The context's readable state, with too little room for each string as well."""
    state = {
        fact: outcome(getattr(crypto, f"EVP_CIPHER_CTX_get_{fact}"), context.handle)
        for fact in CONTEXT_FACTS
    }
    for name, data_type in names.items():
        if data_type in (INTEGER, UNSIGNED):
            state[name] = outcome(context.get, name, int)
            state[name, "as bytes"] = outcome(context.get, name, bytes)
        elif data_type == OCTET_STRING and name not in ("randkey", "tlsivgen", "tls-mac"):
            for room in (4, 16, 17):
                state[name, room] = outcome(context.get, name, bytes, room)
    return state


@each_cipher()
def test_facts_of_the_cipher_equal_stock(cipher, stock):
    def facts(library):
        handle = library.fetch(cipher.name)
        found = {fact: getattr(crypto, f"EVP_CIPHER_get_{fact}")(handle) for fact in CIPHER_FACTS}
        for name in listed(stock, cipher, "gettable_params"):
            found["param", name] = read_param(crypto.EVP_CIPHER_get_params, handle, name, int)
        return found

    ours = facts(evp.ours())
    assert ours == facts(stock)
    assert (ours["key_length"], ours["iv_length"]) == (cipher.key_length, cipher.iv_length)


@each_cipher()
@pytest.mark.parametrize("which", LISTS)
def test_lists_hold_stocks_parameters_and_ours(cipher, which, stock):
    ours, theirs = listed(evp.ours(), cipher, which), listed(stock, cipher, which)
    assert {name: kind for name, kind in ours.items() if "gpucrypt" not in name} == theirs
    if which == "settable_ctx_params":
        assert {evp.INPUT_MEMORY, evp.OUTPUT_MEMORY, evp.STREAM, evp.MESSAGES} <= set(ours)
    if which == "gettable_ctx_params":
        assert {evp.INPUT_MEMORY, evp.OUTPUT_MEMORY} <= set(ours)


@each_subject()
@both_directions
def test_context_state_equals_stock_at_every_stage(subject, encrypt, stock):
    key, iv = subject.cipher.key_and_iv(random.Random(5))
    names = listed(stock, subject.cipher, "gettable_ctx_params")
    stages = {
        "new": lambda context: None,
        "key and IV": lambda context: context.init(key, iv),
        "a partial block": lambda context: context.update(pattern(21)),
        "a large update": lambda context: len(context.update(pattern(260 * KIB + 2))),
        "whole blocks": lambda context: context.update(pattern(9)),
        "padding off": lambda context: context.set_padding(False),
        "final": lambda context: context.final(),
        "a new IV": lambda context: context.init(iv=iv and iv[::-1]),
    }
    ours = subject.context(encrypt=encrypt, padding=True)
    theirs = stock.context(subject.cipher, encrypt=encrypt)
    for stage, step in stages.items():
        assert outcome(step, ours) == outcome(step, theirs), stage
        # From OpenSSL 4.0, reading a GCM IV that was never set makes up a random one.
        random_iv = stage == "new" and subject.cipher.mode == "GCM" and VERSION >= (4, 0)
        asked = {name: names[name] for name in names if not (random_iv and name.endswith("iv"))}
        assert read_everything(ours, asked) == read_everything(theirs, asked), stage


SETTINGS = [
    *({"padding": value} for value in (0, 1, 2, "on")),
    *({"keylen": value} for value in (8, 16, 24, 32, 0, b"x")),
    *({"ivlen": value} for value in (0, 1, 12, 16, 128, 129, -1, b"x")),
    *({"num": value} for value in (0, "x")),
    *({"use-bits": value} for value in (0, 1, "x")),
    *({"tls-version": value} for value in (0, 0x303, "x")),
    *({"tls-mac-size": value} for value in (0, 20, "x")),
    *({"tag": value} for value in (b"", b"x", bytes(16), bytes(17), 16)),
    *({"tlsaad": value} for value in (bytes(12), bytes(13), bytes(11) + b"\1\0", 13)),
    *({"tlsivfixed": value} for value in (bytes(3), bytes(5))),
    {"tlsivinv": bytes(8)},
    {"no-such-parameter": 1},
]


@each_cipher()
@both_directions
@pytest.mark.parametrize("by_init", [False, True], ids=["set_params", "init"])
def test_setting_equals_stock(cipher, encrypt, by_init, stock):
    key, iv = cipher.key_and_iv(random.Random(6))
    names = listed(stock, cipher, "gettable_ctx_params")

    def observe(library, values):
        context = library.context(cipher, key, iv, encrypt)
        if by_init:
            result = outcome(context.init, None, None, None, None, values)
        else:
            result = outcome(context.set, values)
        return {"result": result, **read_everything(context, names)}

    for values in SETTINGS:
        assert observe(evp.ours(), values) == observe(stock, values), values


@each_cipher([cipher for cipher in ONE_OF_EACH_KIND if cipher.iv_length])
@pytest.mark.parametrize("name", ["iv", "updated-iv"])
def test_ivs_can_be_read_by_pointer(cipher, name, backend, stock):
    def read(library):
        context = library.context(cipher, *cipher.key_and_iv(random.Random(7)), encrypt=False)
        context.update(pattern(260 * KIB))
        pointer = ctypes.c_void_p()
        array = params({name: param(name, OCTET_PTR, pointer, cipher.iv_length)})
        check(crypto.EVP_CIPHER_CTX_get_params(context.handle, array))
        return ctypes.string_at(pointer, array[0].return_size)

    assert read(evp.ours(backend)) == read(stock)


@each_cipher(ciphers.DES)
def test_random_des_keys_differ_and_have_odd_parity(cipher, stock):
    if outcome(stock.context(cipher).get, "randkey", bytes)[0] == "failed":
        pytest.skip("stock makes the keys, and this release fails at two-key 3DES")
    context = evp.ours().context(cipher)
    keys = set()
    for _ in range(4):
        key = ctypes.create_string_buffer(cipher.key_length)
        check(crypto.EVP_CIPHER_CTX_get_params(context.handle, params({"randkey": key})))
        assert all(byte.bit_count() % 2 for byte in key.raw)
        keys.add(key.raw)
    assert len(keys) == 4


def test_the_provider_answers_every_parameter_in_the_header():
    header = (paths.ROOT / "provider/include/gpucrypt.h").read_text()
    documented = set(re.findall(r'#define GPUCRYPT_PARAM_\w+ "(\w+)"', header))
    library = evp.ours("gpu")
    gettable = describe_params(crypto.OSSL_PROVIDER_gettable_params(library.provider))
    assert set(evp.COUNTERS) < documented <= set(gettable)
    for name in (name for name in documented if gettable[name] != OCTET_PTR):
        assert library.get(name, int if gettable[name] == UNSIGNED else str) is not None, name
    assert re.fullmatch(r"(\d+: .+\n?)+", library.get("devices"))
    assert re.fullmatch(r"\d+\.\d+", library.get("driver"))
    assert library.get("gpu_state") == "ready"
