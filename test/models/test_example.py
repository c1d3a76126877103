"""examples/encrypted_safetensors.py."""

import runpy

import pytest
from models.helpers import needs
from python.helpers import run_python

import gpucrypt
from support import paths

EXAMPLE = paths.ROOT / "examples" / "encrypted_safetensors.py"
example = runpy.run_path(str(EXAMPLE))


def encrypt(folder):
    run_python(EXAMPLE, "encrypt", folder / "key", folder / "plain", folder / "sealed")


def test_the_header_locates_each_tensor(provider, tmp_path):
    numpy, library = pytest.importorskip("numpy"), pytest.importorskip("safetensors.numpy")
    tensors = {"größe": numpy.arange(300_000.0), "flags": numpy.ones((3, 5), numpy.int8)}
    library.save_file(tensors, tmp_path / "plain", metadata={"a": "b"})
    encrypt(tmp_path)
    key, sealed = (tmp_path / "key").read_bytes(), tmp_path / "sealed"
    with gpucrypt.EncryptedReader(sealed, key, b"safetensors", provider=provider) as file:
        entries, data = example["read_header"](file), file.read()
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


def test_loads_tensors(provider, device, tmp_path, monkeypatch):
    torch, library = needs("torch"), needs("safetensors.torch")
    tensors = {"weight": torch.randn(300, 2000), "mask": torch.rand(13) > 0.5}
    library.save_file(tensors, str(tmp_path / "plain"))
    encrypt(tmp_path)
    monkeypatch.setattr("gpucrypt._reader.default_provider", lambda: provider)
    loaded = example["load"](tmp_path / "sealed", (tmp_path / "key").read_bytes(), device)
    assert loaded.keys() == tensors.keys()
    assert all(torch.equal(loaded[name], tensor.to(device)) for name, tensor in tensors.items())
    listed = run_python(EXAMPLE, "load", tmp_path / "key", tmp_path / "sealed", "--device", device)
    assert f"weight: torch.float32 [300, 2000] on {device}" in listed.stdout.decode()
