"""With gpucrypt as the only provider named, all that stock does works, from the first fetch."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import evp
from support.libcrypto import check, crypto, declare, take_errors

# A type, and an algorithm of it that only the default provider has
OTHERS = {
    "EVP_MD": "SHA2-256",
    "EVP_CIPHER": "ChaCha20",
    "EVP_MAC": "HMAC",
    "EVP_KDF": "HKDF",
    "EVP_RAND": "CTR-DRBG",
    "EVP_KEYMGMT": "RSA",
    "EVP_KEYEXCH": "X25519",
    "EVP_SIGNATURE": "ED25519",
    "EVP_ASYM_CIPHER": "RSA",
    "EVP_KEM": "RSA",
    "OSSL_ENCODER": "RSA",
    "OSSL_DECODER": "RSA",
    "OSSL_STORE_LOADER": "file",
}
for kind in OTHERS:
    declare(crypto, **{f"{kind}_fetch": "p:ppp", f"{kind}_get0_provider": "p:p"})
    declare(crypto, **{f"{kind}_free": "p:p"})


@pytest.fixture
def library():
    with contextlib.closing(evp.load(alone=True)) as loaded:
        yield loaded


def provider_of(library, kind, name):
    found = getattr(crypto, f"{kind}_fetch")(library.handle, name.encode(), None)
    if not found:
        take_errors()
        return None
    provider = getattr(crypto, f"{kind}_get0_provider")(found)
    getattr(crypto, f"{kind}_free")(found)
    return crypto.OSSL_PROVIDER_get0_name(provider).decode()


@pytest.mark.parametrize("kind", OTHERS)
def test_the_first_fetch_finds_what_we_lack_and_our_ciphers_still_win(library, kind):
    assert provider_of(library, kind, OTHERS[kind]) == "default"
    assert not take_errors()
    assert provider_of(library, "EVP_CIPHER", "AES-128-CBC") == "gpucrypt"


def test_the_first_fetch_finds_our_cipher(library):
    assert provider_of(library, "EVP_CIPHER", "AES-128-CBC") == "gpucrypt"
    assert {provider_of(library, *other) for other in OTHERS.items()} == {"default"}


def test_first_fetches_on_many_threads_all_succeed():
    kinds = ("EVP_MD", "EVP_CIPHER", "EVP_MAC", "EVP_MD", "EVP_KDF", "EVP_CIPHER")
    with ThreadPoolExecutor(len(kinds)) as pool:
        for _ in range(10):
            with contextlib.closing(evp.load(alone=True)) as library:
                found = [pool.submit(provider_of, library, kind, OTHERS[kind]) for kind in kinds]
                assert [each.result() for each in found] == ["default"] * len(kinds)


def test_fips_yes_is_left_alone(library):
    check(crypto.EVP_set_default_properties(library.handle, b"fips=yes"))
    assert provider_of(library, "EVP_MD", "SHA2-256") is None
    assert crypto.OSSL_PROVIDER_available(library.handle, b"default") == 0


def test_a_program_that_names_another_provider_gets_only_those(library):
    library.add_provider("base")
    assert provider_of(library, "EVP_MD", "SHA2-256") is None


@pytest.mark.parametrize("cipher", ["-aes-256-ofb", "-chacha20", "-camellia-128-cbc"])
def test_enc_with_one_flag_runs_a_cipher_that_we_lack(auto_openssl, cipher):
    words = ("enc", cipher, "-pbkdf2", "-k", "secret")
    ciphertext = auto_openssl.with_flag(*words, stdin=b"abc").stdout
    assert auto_openssl.stock(*words, "-d", stdin=ciphertext).stdout == b"abc"


def test_dgst_with_one_flag(auto_openssl):
    ours, theirs = (
        run("dgst", "-sha256", stdin=b"abc").stdout
        for run in (auto_openssl.with_flag, auto_openssl.stock)
    )
    assert ours == theirs


def test_listing_ciphers_with_one_flag(auto_openssl):
    listing = auto_openssl.with_flag("list", "-cipher-algorithms", ciphers="aes-128-ecb").stdout
    assert listing.count(b"@ gpucrypt") == 1
    assert b"ChaCha20 @ default" in listing
