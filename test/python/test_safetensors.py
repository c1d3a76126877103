"""examples/encrypted_safetensors.py."""

import json
import random
import runpy

import pytest
from python.helpers import reader, run_python, seal

import gpucrypt
from support import paths

EXAMPLE = paths.ROOT / "examples" / "encrypted_safetensors.py"
read_header = runpy.run_path(str(EXAMPLE))["read_header"]


def encrypt(folder):
    run_python(EXAMPLE, "encrypt", folder / "key", folder / "plain", folder / "sealed")


def test_the_header_locates_each_tensor(cpu, tmp_path):
    numpy, library = pytest.importorskip("numpy"), pytest.importorskip("safetensors.numpy")
    tensors = {"größe": numpy.arange(300_000.0), "flags": numpy.ones((3, 5), numpy.int8)}
    library.save_file(tensors, tmp_path / "plain", metadata={"a": "b"})
    encrypt(tmp_path)
    key, sealed = (tmp_path / "key").read_bytes(), tmp_path / "sealed"
    with gpucrypt.EncryptedReader(sealed, key, b"safetensors", provider=cpu) as file:
        entries, data = read_header(file), file.read()
    found = {name: data[slice(*entry["data_offsets"])] for name, entry in entries.items()}
    assert found == {name: tensor.tobytes() for name, tensor in tensors.items()}


def test_a_failed_encryption_leaves_nothing_and_replaces_nothing(tmp_path):
    def names_after_failure():
        with pytest.raises(AssertionError, match="error: "):
            encrypt(tmp_path)
        return {path.name for path in tmp_path.iterdir()}

    assert names_after_failure() == set()
    (tmp_path / "plain").write_text("model")
    (tmp_path / "key").write_text("too short")
    assert names_after_failure() == {"key", "plain"}
    (tmp_path / "key").unlink()
    (tmp_path / "sealed").write_text("earlier")
    assert names_after_failure() == {"plain", "sealed"}
    assert (tmp_path / "sealed").read_text() == "earlier"


def test_fuzzed_headers_are_refused_or_stay_inside_the_file(cpu):
    rng, refused = random.Random(1), 0
    odd = [None, -1, 9, 2**70, "F9", [], [5, 1], [-1, 4], [0, 9], [0, "8"], {}, 1.5]
    for _ in range(400):
        entry = {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}
        entry[rng.choice([*entry, "extra"])] = rng.choice(odd)
        header = json.dumps(rng.choice([{"t": entry}] * 8 + [[entry], {"t": rng.choice(odd)}]))
        plain = bytearray(len(header).to_bytes(8, "little") + header.encode() + bytes(8))
        if rng.random() < 0.3:
            plain[rng.randrange(len(plain))] = rng.randrange(256)
        try:
            entries = read_header(reader(cpu, seal(cpu, plain)))
        except ValueError:
            refused += 1
            continue
        assert all(0 <= e["data_offsets"][0] <= e["data_offsets"][1] <= 8 for e in entries.values())
    assert 0 < refused < 400


@pytest.mark.gpu
def test_loads_gpu_tensors(auto, tmp_path, monkeypatch):
    torch, library = pytest.importorskip("torch"), pytest.importorskip("safetensors.torch")
    tensors = {
        "weight": torch.randn(3000, 2000),
        "half": torch.randn(7, 11).bfloat16(),
        "mask": torch.rand(13) > 0.5,
        "step": torch.tensor(5),
        "empty": torch.empty(0, 4),
    }
    library.save_file(tensors, str(tmp_path / "plain"))
    encrypt(tmp_path)
    monkeypatch.setattr("gpucrypt._reader.default_provider", lambda: auto)
    before = auto.counters()["gpu_bytes"]
    load = runpy.run_path(str(EXAMPLE))["load"]
    loaded = load(tmp_path / "sealed", (tmp_path / "key").read_bytes())
    assert auto.counters()["gpu_bytes"] - before > 0.9 * tensors["weight"].nbytes
    assert loaded.keys() == tensors.keys()
    for name, tensor in tensors.items():
        assert loaded[name].is_cuda and loaded[name].dtype == tensor.dtype, name
        assert torch.equal(loaded[name].cpu(), tensor), name
