"""The command, the Python package and Tink read each other's keys and files."""

import sys

import pytest
from cli.helpers import environment, gpucrypt
from cli.tink_helpers import (
    SMALL,
    TEMPLATES,
    Tink,
    data_of,
    decrypt,
    encrypt,
    keygen,
    plaintext_start,
    verdicts,
)

from support import paths, process

ASSOCIATED = b"\0any\xffbytes"
FLAGS = ("--associated-data-hex", ASSOCIATED.hex())

# Decrypts each file that is named, and encrypts it anew in its place.
THROUGH_THE_PACKAGE = f"""
import pathlib, sys, gpucrypt
key = gpucrypt.load_key(sys.argv[1])
for name in sys.argv[2:]:
    with gpucrypt.open(name, "rb", key, {ASSOCIATED!r}) as file:
        data = file.read()
    with gpucrypt.open(name, "wb", key, {ASSOCIATED!r}) as file:
        file.write(data)
"""


def samples(template):
    first, second = (plaintext_start(template, index) for index in (1, 2))
    return [data_of(size) for size in (0, first, first + 1, second + 77)]


def through_the_package(key, files):
    names = [key.with_name(f"file{index}") for index in range(len(files))]
    for name, file in zip(names, files, strict=True):
        name.write_bytes(file)
    env = environment()
    process.prepend_path(env, "PYTHONPATH", paths.ROOT / "python")
    process.run([sys.executable, "-c", THROUGH_THE_PACKAGE, key, *names], env)
    results = [name.read_bytes() for name in names]
    assert not set(results) & set(files)
    return results


@pytest.mark.parametrize("template", TEMPLATES)
def test_the_command_and_the_package(tmp_path, template):
    key, plain = keygen(tmp_path / "key", template), samples(template)
    sealed = [encrypt(key, data, *FLAGS) for data in plain]
    gpucrypt("keygen", "--rotate", "-o", key)
    assert [decrypt(key, file, *FLAGS) for file in through_the_package(key, sealed)] == plain


def test_a_raw_key_in_the_command_and_the_package(tmp_path):
    key, data = tmp_path / "key", data_of(1100000)
    key.write_bytes(data_of(32))
    (sealed,) = through_the_package(key, [encrypt(key, data, *FLAGS)])
    assert decrypt(key, sealed, *FLAGS) == data


@pytest.mark.parametrize("maker", ["tink", "keygen"])
@pytest.mark.parametrize("template", TEMPLATES)
def test_tink_and_both(tmp_path, template, maker):
    tink, plain = Tink(), samples(template)
    key = (tink.write_keyset if maker == "tink" else keygen)(tmp_path / "key", template)
    theirs = [tink.encrypt(key, data, ASSOCIATED) for data in plain]
    gpucrypt("keygen", "--rotate", "-o", key)
    assert [decrypt(key, file, *FLAGS) for file in theirs] == plain
    ours = [encrypt(key, data, *FLAGS) for data in plain]
    assert [len(file) for file in ours] == [len(file) for file in theirs]
    for files in (ours, through_the_package(key, theirs)):
        assert [tink.decrypt(key, file, ASSOCIATED) for file in files] == plain


@pytest.mark.parametrize(
    ("material", "digest", "aes", "segment"),
    [(32, "SHA512", 16, 41), (48, "SHA1", 32, 57), (32, "SHA256", 32, 700001)],
)
def test_keys_of_no_template(tmp_path, material, digest, aes, segment):
    tink = Tink()
    from tink.proto import aes_gcm_hkdf_streaming_pb2

    layout = aes_gcm_hkdf_streaming_pb2.AesGcmHkdfStreamingKeyFormat(
        key_size=material,
        params={
            "hkdf_hash_type": digest,
            "derived_key_size": aes,
            "ciphertext_segment_size": segment,
        },
    )
    model = getattr(tink.streaming.streaming_aead_key_templates, SMALL)
    template = type(model)(
        type_url=model.type_url,
        output_prefix_type=model.output_prefix_type,
        value=layout.SerializeToString(),
    )
    key, data = tink.write_keyset(tmp_path / "key", template), data_of(3 * segment + 500)
    assert decrypt(key, tink.encrypt(key, data)) == data
    assert tink.decrypt(key, encrypt(key, data)) == data


def test_a_raw_key_opens_small_segments_too(tmp_path):
    tink, key, data = Tink(), keygen(tmp_path / "key", SMALL), data_of(10000)
    raw = tmp_path / "raw"
    raw.write_bytes(tink.read_keyset(key)._keyset.key[0].key_data.value[-32:])
    assert decrypt(raw, tink.encrypt(key, data)) == data


@pytest.mark.skipif(not paths.RELEASED.is_dir(), reason="needs the files that releases wrote")
def test_files_of_the_first_release(tmp_path):
    key = tmp_path / "key"
    key.write_bytes(bytes(range(32)))
    file = decrypt(key, b"", "--associated-data", "released", paths.RELEASED / "file.enc")
    assert file == bytes(index % 251 for index in range(1100000))
    model = ("--associated-data", "safetensors", paths.RELEASED / "model.enc")
    assert b'"shape":[2,3]' in decrypt(key, b"", *model).replace(b" ", b"")
    assert verdicts(key, *model)[0]["status"] == "ok"
