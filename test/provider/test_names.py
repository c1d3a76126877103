"""Which ciphers the provider offers, and under which names."""

import pytest

from provider import dispatch
from provider.subjects import each_cipher
from support import ciphers, evp
from support.libcrypto import OpenSSLError, crypto, declare

declare(crypto, EVP_MD_fetch="p:pss", EVP_MD_free="v:p")
SINGLE_DES = {"DES-ECB", "DES-CBC", "DES-CFB"}


def offered(**options):
    library = evp.load(**options)
    names = set(dispatch.algorithms(library.provider))
    library.close()
    return names


def provider_of(library, name):
    """Who serves a fetch that only the library's preference guides."""
    cipher = crypto.EVP_CIPHER_fetch(library.handle, name.encode(), None)
    assert cipher, name
    provider = crypto.OSSL_PROVIDER_get0_name(crypto.EVP_CIPHER_get0_provider(cipher))
    crypto.EVP_CIPHER_free(cipher)
    return provider.decode()


@each_cipher()
def test_names_aliases_and_oids_equal_stock(cipher, stock):
    source = stock.add_provider("legacy" if cipher in ciphers.LEGACY else "default")
    names = dispatch.algorithms(source)[cipher.name].names.decode().split(":")
    row = dispatch.algorithms(evp.ours().provider)[cipher.name]
    assert set(row.names.decode().upper().split(":")) == {name.upper() for name in names}
    assert row.properties == b"provider=gpucrypt"
    for name in names:
        assert provider_of(evp.ours(), name) == "gpucrypt"
        assert provider_of(evp.ours(), name.lower()) == "gpucrypt"


def test_single_des_is_offered_only_with_legacy():
    everything = set(ciphers.BY_NAME)
    assert offered(legacy="on") == everything
    assert offered() == offered(legacy="off") == everything - SINGLE_DES


@pytest.mark.parametrize("name", ["RC4", "BF-CBC", "DES-OFB"])
def test_legacy_brings_back_nothing_else(name):
    library = evp.load(legacy="on")
    library.query = None
    with pytest.raises(OpenSSLError, match="unsupported"):
        library.fetch(name)
    library.close()


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("DES-EDE3-ECB", {"DES-EDE3-ECB"}),
        ("des3,aes128", {"DES-EDE3-CBC", "AES-128-CBC"}),
        (" aes-256-gcm , des-ede3 ", {"AES-256-GCM", "DES-EDE3-ECB"}),
        ("id-aes128-GCM,2.16.840.1.101.3.4.1.1", {"AES-128-GCM", "AES-128-ECB"}),
        ("aes-128-ctr,AES-128-CTR", {"AES-128-CTR"}),
        ("ALL", set(ciphers.BY_NAME) - SINGLE_DES),
    ],
)
def test_ciphers_option_chooses_by_any_name(value, expected):
    assert offered(ciphers=value) == expected


def test_naming_single_des_without_legacy_says_so():
    with pytest.raises(OpenSSLError, match="legacy"):
        evp.load(ciphers="des-cbc")
    assert offered(ciphers="des-cbc", legacy="on") == {"DES-CBC"}


def test_what_we_leave_out_comes_from_default():
    library = evp.load(ciphers="des3")
    assert provider_of(library, "DES3") == "gpucrypt"
    for name in ("AES-128-CBC", "AES-128-OFB", "AES-256-XTS", "ChaCha20-Poly1305"):
        assert provider_of(library, name) == "default"
    digest = crypto.EVP_MD_fetch(library.handle, b"SHA256", None)
    assert digest
    crypto.EVP_MD_free(digest)
    library.close()
