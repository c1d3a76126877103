"""The parts of libcrypto that pick our ciphers up once a config prefers them."""

import pytest

from support import evp, paths
from support.ciphers import KIB, assert_same, pattern
from support.libcrypto import VERSION, check, crypto, declare, params
from support.memory import Buffer
from support.process import run

DATA = pattern(20 * KIB + 3)
declare(
    crypto,
    EVP_Q_mac="p:psssppzpzpzp",
    EVP_RAND_fetch="p:pss",
    EVP_RAND_free="v:p",
    EVP_RAND_CTX_new="p:pp",
    EVP_RAND_CTX_free="v:p",
    EVP_RAND_instantiate="i:piipzp",
    EVP_RAND_generate="i:ppziipz",
    EVP_KDF_fetch="p:pss",
    EVP_KDF_free="v:p",
    EVP_KDF_CTX_new="p:p",
    EVP_KDF_CTX_free="v:p",
    EVP_KDF_derive="i:ppzp",
)


def assert_equals_stock_and_uses_us(backend, compute):
    library = evp.ours(backend)
    with library.counting() as grown:
        ours = compute(library)
    assert_same(ours, compute(evp.stock()))
    assert grown["gpu_bytes"] + grown["cpu_bytes"] > 0
    assert grown["gpu_failures"] == 0


def mac(library, name, cipher, key, values):
    out, array = Buffer(16), params(values)
    head = (library.handle, name.encode(), None, cipher.encode(), array)
    check(crypto.EVP_Q_mac(*head, key, len(key), DATA, len(DATA), out.address, 16, None))
    return out.read()


@pytest.mark.parametrize(
    ("cipher", "key_length"), [("AES-128-CBC", 16), ("AES-256-CBC", 32), ("DES-EDE3-CBC", 24)]
)
def test_cmac(backend, cipher, key_length):
    key = pattern(key_length)
    assert_equals_stock_and_uses_us(backend, lambda library: mac(library, "CMAC", cipher, key, {}))


@pytest.mark.parametrize("iv_length", [12, 20])
def test_gmac(backend, iv_length, stock):
    """AAD isn't counted, so the library's preference stands for proof that GMAC used us."""
    arguments = ("GMAC", "AES-256-GCM", pattern(32), {"iv": pattern(iv_length)})
    assert mac(evp.ours(backend), *arguments) == mac(stock, *arguments)


@pytest.mark.parametrize("cipher", ["AES-128-CTR", "AES-256-CTR"])
def test_ctr_drbg(backend, cipher):
    def generate(library):
        kinds = [
            check(crypto.EVP_RAND_fetch(library.handle, name, None))
            for name in (b"TEST-RAND", b"CTR-DRBG")
        ]
        source = check(crypto.EVP_RAND_CTX_new(kinds[0], None))
        seed = params({"strength": 256, "test_entropy": pattern(64), "test_nonce": pattern(16)})
        check(crypto.EVP_RAND_instantiate(source, 256, 0, None, 0, seed))
        drbg = check(crypto.EVP_RAND_CTX_new(kinds[1], source))
        # OpenSSL 3.6 keeps to the generator's own provider unless told otherwise.
        choice = params({"cipher": cipher, "properties": "?provider=gpucrypt"})
        check(crypto.EVP_RAND_instantiate(drbg, 128, 0, b"test", 4, choice))
        outputs = [Buffer(size) for size in (1, 32, 100, 100 * KIB + 1)]
        for out in outputs:
            check(crypto.EVP_RAND_generate(drbg, out.address, out.size, 128, 0, None, 0))
        for context, kind in zip((drbg, source), kinds, strict=True):
            crypto.EVP_RAND_CTX_free(context)
            crypto.EVP_RAND_free(kind)
        return b"".join(out.read() for out in outputs)

    if VERSION >= (4, 0):  # whose generator takes no cipher of ours, even when told to
        assert_same(generate(evp.ours(backend)), generate(evp.stock()))
    else:
        assert_equals_stock_and_uses_us(backend, generate)


def test_kbkdf_which_copies_contexts(backend):
    def derive(library):
        kind = check(crypto.EVP_KDF_fetch(library.handle, b"KBKDF", None))
        context, out = check(crypto.EVP_KDF_CTX_new(kind)), Buffer(100)
        values = {"mac": "CMAC", "cipher": "AES-128-CBC", "key": pattern(16), "salt": b"label"}
        check(crypto.EVP_KDF_derive(context, out.address, out.size, params(values)))
        crypto.EVP_KDF_CTX_free(context)
        crypto.EVP_KDF_free(kind)
        return out.read()

    assert_equals_stock_and_uses_us(backend, derive)


def test_siv(backend):
    def seal(library):
        context = library.context("AES-128-SIV", pattern(32))
        context.aad(b"header")
        return context.update(DATA) + context.final() + context.tag()

    library = evp.load(backend=backend)
    library.query = None
    with library.counting() as grown:
        assert_same(seal(library), seal(evp.stock()))
    assert grown["gpu_bytes"] + grown["cpu_bytes"] >= len(DATA)
    library.close()


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    """An RSA key and its certificate in one file."""
    path = tmp_path_factory.mktemp("identity") / "identity.pem"
    key = ["-newkey", "rsa:2048", "-noenc", "-keyout", "-"]
    path.write_bytes(run([paths.OPENSSL, "req", "-x509", *key, "-subj", "/CN=test"]).stdout)
    return path


def check_both_ways(openssl, write, read, expected, size):
    """What either side writes, the other reads."""
    ours = openssl.with_config(*write, stdin=DATA).stdout
    openssl.assert_worked(size, parallel=any("gcm" in str(word) for word in write))
    assert expected in openssl.stock(*read, stdin=ours).stdout
    theirs = openssl.stock(*write, stdin=DATA).stdout
    assert expected in openssl.with_config(*read, stdin=theirs).stdout
    openssl.assert_worked(size)


@pytest.mark.parametrize("how", ["-aes-256-cbc", "-des3 -traditional"], ids=["pkcs8", "pem"])
def test_encrypted_keys(openssl, how, identity):
    key = openssl.stock("pkey", "-in", identity).stdout
    write = ["pkey", "-in", identity, *how.split(), "-passout", "pass:secret"]
    check_both_ways(openssl, write, ["pkey", "-passin", "pass:secret"], key, 1100)


@pytest.mark.parametrize("scheme", ["AES-256-CBC", "PBE-SHA1-3DES"])
def test_pkcs12(openssl, scheme, identity):
    key = openssl.stock("pkey", "-in", identity).stdout
    write = ["pkcs12", "-export", "-in", identity, "-passout", "pass:secret"]
    write += ["-keypbe", scheme, "-certpbe", scheme]
    check_both_ways(openssl, write, ["pkcs12", "-noenc", "-passin", "pass:secret"], key, 1800)


@pytest.mark.parametrize("cipher", ["-aes-128-cbc", "-des3", "-aes-256-gcm"])
def test_cms(openssl, cipher, identity):
    write = ["cms", "-encrypt", "-binary", cipher, "-outform", "DER", identity]
    read = ["cms", "-decrypt", "-binary", "-inform", "DER", "-recip", identity]
    check_both_ways(openssl, write, read, DATA, 20 * KIB - 16)


@pytest.mark.parametrize("words", ["rand 1000000", "genrsa 2048"])
def test_the_random_generator_never_opens_the_driver(auto_openssl, words):
    assert len(auto_openssl.with_config(*words.split()).stdout) > 1500
    assert auto_openssl.stats["gpu_state"] == "asleep"
    assert auto_openssl.stats["gpu_bytes"] == 0


def test_the_rest_of_openssl_still_works_with_no_gpu(auto_openssl, identity):
    for words in (
        ["dgst", "-sha256"],
        ["dgst", "-sha256", "-sign", identity],
        ["enc", "-aes-128-ofb", "-K", "11" * 16, "-iv", "22" * 16],
        ["enc", "-aes-128-cbc", "-K", "11" * 16, "-iv", "22" * 16],
    ):
        ours = auto_openssl.with_config(*words, stdin=DATA, device="none").stdout
        assert_same(ours, auto_openssl.stock(*words, stdin=DATA).stdout, words)
    auto_openssl.assert_worked(20 * KIB)
