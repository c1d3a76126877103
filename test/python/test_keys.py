"""Key files, Tink's handles and templates, and rotation."""

import base64
import io
import json
import pickle
import random

import pytest
from python.helpers import KEY, Pipe, reader, seal, tink_handle, tink_primitive

import gpucrypt
from support.ciphers import MIB, assert_same, pattern

TYPE = "type.googleapis.com/google.crypto.tink.AesGcmHkdfStreamingKey"
TEMPLATES = [f"AES{bits}_GCM_HKDF_{size}" for bits in (128, 256) for size in ("4KB", "1MB")]
OTHER = b"\xff" * 32  # its base64 differs between the two alphabets


def entry(key_id, material=KEY, status="ENABLED", segment=b"\x80\x80\x40", size=32, digest=3):
    parameters = b"\x08" + segment + bytes([0x10, size, 0x18, digest])
    value = bytes([0x12, len(parameters)]) + parameters + bytes([0x1A, len(material)]) + material
    data = {"typeUrl": TYPE, "value": base64.b64encode(value).decode()}
    data["keyMaterialType"] = "SYMMETRIC"
    return {"keyData": data, "status": status, "keyId": key_id, "outputPrefixType": "RAW"}


def keyset(*entries, primary=1):
    return json.dumps({"primaryKeyId": primary, "key": entries}, indent=2)


@pytest.fixture
def load(tmp_path):
    def load(contents):
        (tmp_path / "key").unlink(missing_ok=True)
        (tmp_path / "key").write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return gpucrypt.load_key(tmp_path / "key")

    return load


def write(provider, key, data, associated=b""):
    file = io.BytesIO()
    with gpucrypt.EncryptedWriter(file, key, associated, batch=1, provider=provider) as writer:
        writer.write(data)
    return file.getvalue()


def read(provider, key, sealed, associated=b""):
    """Both from a file and from a pipe."""
    sources = io.BytesIO(sealed), Pipe(sealed)
    data, piped = (
        gpucrypt.open(source, "rb", key, associated, provider=provider).read() for source in sources
    )
    assert_same(piped, data)
    return data


def exchange_with_tink(provider, key, handle, sizes, path):
    from tink.streaming_aead import StreamingAead

    tink = handle.primitive(StreamingAead)
    for size in sizes:
        data, associated = pattern(size), b"name" * (size % 2)
        with tink.new_decrypting_stream(
            io.BytesIO(write(provider, key, data, associated)), associated
        ) as file:
            assert_same(file.read(), data)
        with tink.new_encrypting_stream(path.open("wb"), associated) as file:
            file.write(data)
        assert_same(read(provider, key, path.read_bytes(), associated), data)


@pytest.mark.parametrize("template", TEMPLATES)
def test_each_template_against_tink(cpu, load, tmp_path, template):
    handle = tink_handle(template)
    from tink import json_proto_keyset_format, secret_key_access

    key = load(json_proto_keyset_format.serialize(handle, secret_key_access.TOKEN))
    segment = 4096 if "4KB" in template else MIB
    first = segment - 16 - (24 if "128" in template else 40)
    sizes = (0, first - 1, first, first + 1, first + segment - 16, 2 * MIB + 1)
    exchange_with_tink(cpu, key, handle, sizes, tmp_path / "file")
    exchange_with_tink(cpu, handle, handle, [5000], tmp_path / "file")


@pytest.mark.parametrize("digest", [1, 4])
def test_other_hashes_and_tiny_segments_against_tink(cpu, load, tmp_path, digest):
    tink_handle()
    from tink import json_proto_keyset_format, secret_key_access

    text = keyset(entry(1, segment=bytes([41]), size=16, digest=digest))
    handle = json_proto_keyset_format.parse(text, secret_key_access.TOKEN)
    exchange_with_tink(cpu, load(text), handle, range(60), tmp_path / "file")


def test_small_segments_reach_the_gpu(gpu, cpu, load):
    key, data = load(keyset(entry(1, segment=b"\x80\x20", size=16))), pattern(50_000)
    before = gpu.counters()["gpu_bytes"]
    assert read(cpu, key, write(gpu, key, data)) == read(gpu, key, write(cpu, key, data)) == data
    assert gpu.counters()["gpu_bytes"] - before >= 3 * len(data)


def test_raw_bytes_open_both_of_tinks_aes_256_templates(cpu, load, tmp_path):
    material, tink = tink_primitive("AES256_GCM_HKDF_4KB")
    with tink.new_encrypting_stream((tmp_path / "file").open("wb"), b"") as file:
        file.write(pattern(2 * MIB))
    assert_same(read(cpu, material, (tmp_path / "file").read_bytes()), pattern(2 * MIB))
    assert read(cpu, load(KEY), seal(cpu, b"raw")) == b"raw"


def test_writers_use_the_primary_and_readers_every_enabled_key(cpu, load):
    data, small = pattern(MIB + 9), entry(3, bytes(16), segment=b"\x80\x20", size=16)
    foreign = {"status": "ENABLED", "keyId": 4, "keyData": {"typeUrl": "another"}}
    rotated = load(keyset(entry(2, OTHER), entry(1), small, foreign, {"status": "DESTROYED"}))
    assert_same(reader(cpu, write(cpu, rotated, data)).read(), data)
    for old in (OTHER, load(keyset(small, primary=3))):
        assert_same(read(cpu, rotated, write(cpu, old, data)), data)
    retired = load(keyset(entry(2, OTHER), entry(1, status="DISABLED")))
    with pytest.raises(gpucrypt.AuthenticationError, match="key"):
        read(cpu, retired, seal(cpu, data))
    with pytest.raises(ValueError, match="primary"):
        write(cpu, retired, data)


def test_a_keyset_as_people_and_programs_save_it(load):
    text = keyset(entry(4_000_000_000, OTHER), primary=4_000_000_000)
    snake = text.replace("primaryKeyId", "primary_key_id").replace("keyId", "key_id")
    for variant in (
        text.replace("\n", "\r\n") + "\r\n\r\n",
        text.encode("utf-8-sig"),
        text.encode("utf-16"),
        snake.replace("keyData", "key_data").replace("typeUrl", "type_url"),
        text.replace("4000000000", '"4000000000"', 1),
        text.replace("4000000000", "-294967296", 1),
        text.replace('"ENABLED"', "1"),
        text.replace("/", "_").replace("com_", "com/").replace("=", ""),
    ):
        assert load(variant) == load(text)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "0 bytes are neither"),
        (KEY + b"\r\n", "line end"),
        (KEY.hex(), "64 bytes are neither"),
        ("[" * 100_000, "neither"),
        (keyset(entry(1))[:-9], "malformed at line"),
        ('{"encryptedKeyset": "AAAA", "keysetInfo": {}}', "is encrypted"),
        (keyset(), "no enabled key"),
        (keyset(entry(1), entry(1, OTHER)), "several keys"),
        (keyset(entry(1), entry(2, status="enabled")), "key 2 .*status"),
        (keyset(entry(1, KEY[:16])), "shorter"),
        (keyset(entry(1, size=24)), "neither AES"),
        (keyset(entry(1, digest=9)), "hash"),
        (keyset(entry(1, segment=bytes([56]))), "segments"),
        (keyset(entry(1, segment=b"\xff\xff\xff\x7f")), "segments"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_bad_key_file_is_explained(load, contents, cause):
    with pytest.raises(ValueError, match=f"/key' as a key: .*{cause}"):
        load(contents)


def test_what_is_no_key_is_refused(cpu):
    with pytest.raises(ValueError, match="larger than 1 MiB"):
        gpucrypt.load_key("/dev/zero")
    with pytest.raises(TypeError, match="load_key"):
        write(cpu, "my.key", b"")
    with pytest.raises(ValueError, match="load_key"):
        write(cpu, keyset(entry(1)).encode(), b"")


def test_a_keyset_pickles_and_never_shows_its_keys(load):
    key = load(b"secret!!" * 4)
    assert pickle.loads(pickle.dumps(key)) == key
    assert "secret" not in repr(key) + repr(vars(key))


def test_fuzzed_keysets_load_or_are_refused_without_being_quoted(cpu, load):
    rng, loaded = random.Random(1), 0
    junk = [None, True, -1, 1.5, 1e400, "", "é", [], [[]], {}, {"a": 1}]

    def mutate(data):
        start = rng.randrange(len(data))
        return data[:start] + rng.randbytes(rng.randrange(3)) + data[start + rng.randrange(3) :]

    for _ in range(1500):
        key = entry(1, b"secret!!" * 4)
        document, kind = {"primaryKeyId": 1, "key": [key]}, rng.randrange(3)
        if kind == 0:
            value = mutate(base64.b64decode(key["keyData"]["value"]))
            key["keyData"]["value"] = base64.b64encode(value).decode()
        elif kind == 1:
            part = rng.choice([document, key, key["keyData"]])
            part[rng.choice(list(part))] = rng.choice(junk)
        text = json.dumps(document).encode()
        try:
            result = load(mutate(text) if kind == 2 else text)
        except ValueError as error:
            assert "secret" not in str(error) and "ZWNyZXQ" not in str(error)
            continue
        loaded += 1
        if result._primary is not None and loaded % 8 == 0:
            assert read(cpu, result, write(cpu, result, b"data")) == b"data"
    assert 100 < loaded < 1000
