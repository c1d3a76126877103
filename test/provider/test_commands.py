"""`openssl enc` and `openssl speed`, with no set-up but `-provider gpucrypt`."""

import random
import re

import pytest

from provider.subjects import ONE_OF_EACH_KIND, each_cipher, named
from support import paths
from support.ciphers import KIB, assert_same, pattern
from support.process import environment, run

DATA = pattern(40 * KIB + 11)
WHOLE_BLOCKS = 40 * KIB - 16
SINGLE_DES = named("DES-CBC")
RAW_KEY = ("-K", "0123456789abcdef" * 3)


@each_cipher([cipher for cipher in ONE_OF_EACH_KIND + SINGLE_DES if cipher.mode != "GCM"])
def test_enc_with_a_raw_key(openssl, cipher, stock):
    key, iv = cipher.key_and_iv(random.Random(10))
    context = stock.context(cipher, key, iv)
    ciphertext = context.update(DATA) + context.final()
    words = ["enc", f"-{cipher.name.lower()}", "-K", key.hex(), *(["-iv", iv.hex()] if iv else [])]
    legacy = "on" if cipher in SINGLE_DES else None
    assert_same(openssl.with_flag(*words, stdin=DATA, legacy=legacy).stdout, ciphertext)
    openssl.assert_worked(WHOLE_BLOCKS, parallel=not cipher.is_serial(encrypt=True))
    assert_same(openssl.with_flag(*words, "-d", stdin=ciphertext, legacy=legacy).stdout, DATA)
    openssl.assert_worked(WHOLE_BLOCKS)


@pytest.mark.parametrize(
    "words", ["-aes-128-cbc -pbkdf2", "-des3 -md md5", "-aes256 -iter 1 -a", "-des-ede3"]
)
def test_enc_with_a_password(openssl, words):
    (openssl.folder / "password").write_text("correct horse\n")
    words = ["enc", *words.split(), "-pass", "file:password"]
    theirs = openssl.stock(*words, stdin=DATA).stdout
    assert_same(openssl.with_flag(*words, "-d", stdin=theirs).stdout, DATA)
    openssl.assert_worked(WHOLE_BLOCKS)
    ours = openssl.with_flag(*words, stdin=DATA).stdout
    assert_same(openssl.stock(*words, "-d", stdin=ours).stdout, DATA)


@pytest.mark.parametrize(
    ("size", "reason"), [(32, b"bad decrypt"), (31, b"wrong final block length")]
)
def test_enc_fails_with_stocks_reason(openssl, size, reason):
    words = ("enc", "-d", "-des-ede3", *RAW_KEY)
    for command in (openssl.stock, openssl.with_flag):
        result = command(*words, stdin=bytes(size), check=False)
        assert result.returncode == 1
        assert re.search(b":error:.*:" + reason, result.stderr)


def test_provider_path_serves_as_well_as_the_variable(auto_openssl):
    env = environment(stats=1)
    del env["OPENSSL_MODULES"]
    words = ("-des-ede3", *RAW_KEY)
    flags = ("-provider-path", paths.BUILD, "-provider", "gpucrypt")
    result = run([paths.OPENSSL, "enc", *flags, *words], env, stdin=DATA)
    assert_same(result.stdout, auto_openssl.stock("enc", *words, stdin=DATA).stdout)
    assert int(re.search(rb'"cpu_bytes": ?(\d+)', result.stderr)[1]) >= WHOLE_BLOCKS


def test_enc_refuses_single_des_without_legacy(auto_openssl):
    result = auto_openssl.with_flag("enc", "-des-ecb", "-K", "01" * 8, stdin=DATA, check=False)
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"unsupported" in result.stderr


def test_we_print_nothing_unasked(openssl):
    assert openssl.with_flag("enc", "-des-ede3", *RAW_KEY, stdin=DATA).stderr == b""


def test_the_log_holds_no_key_or_plaintext(openssl):
    key, text = b"a key of 24 visible byte", b"attack at dawn. "
    words = ("enc", "-des-ede3", "-K", key.hex())
    log = openssl.with_flag(*words, stdin=text * 1000, log="on").stderr
    assert log or openssl.backend != "gpu"
    for secret in (key[:8], text[:8]):
        assert secret not in log
        assert secret.hex().encode() not in log.lower()


@pytest.mark.parametrize(
    "cipher",
    [
        "aes-128-ecb",
        pytest.param("des-ede3", marks=pytest.mark.full),
        pytest.param("aes-256-gcm", marks=pytest.mark.full),
    ],
)
def test_speed(openssl, cipher):
    size = 512 * KIB
    for seconds in (1, 10):  # on a busy machine, starting CUDA can use up the first
        words = ("-elapsed", "-seconds", seconds, "-bytes", size, "-evp", cipher)
        result = openssl.with_flag("speed", *words)
        if count := int(re.search(rb"blocks: (\d+) ", result.stderr)[1]):
            break
    assert count > 0
    openssl.assert_worked(count * size)
