"""The plug-in, under the loader code of vLLM's own wheel. No model runs: that wheel needs a GPU."""

import json
import sys

import pytest
from models.helpers import KEY, encrypt_folder, needs

import gpucrypt
from gpucrypt.vllm import __main__ as command
from gpucrypt.vllm import _weights, engine_arguments
from support import paths, process

torch, safetensors = needs("torch"), needs("safetensors.torch")
tomllib = needs("tomllib")
VLLM = paths.ROOT / ".tools" / "vllm"
SHARDS = {"model-1.safetensors": ["a", "b"], "model-2.safetensors": ["c"]}


def weight(name):
    return torch.arange(100_000) * ord(name)


@pytest.fixture
def folder(tmp_path, provider, monkeypatch):
    monkeypatch.setenv("OPENSSL_MODULES", str(paths.BUILD))
    (plain := tmp_path / "plain").mkdir()
    for file, names in {**SHARDS, "stale.safetensors": ["z"]}.items():
        safetensors.save_file({name: weight(name) for name in names}, plain / file)
    index = {"weight_map": {name: file for file, names in SHARDS.items() for name in names}}
    (plain / "model.safetensors.index.json").write_text(json.dumps(index))
    return encrypt_folder(plain, tmp_path / "sealed", "tenant")


@pytest.mark.parametrize("where", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_the_stream_gives_what_the_view_leaves_out(folder, where, monkeypatch):
    monkeypatch.setattr(_weights, "LARGEST_PASS", 1 << 20)
    counters = gpucrypt.default_provider().counters
    before = counters()["gpu_bytes"]
    with engine_arguments(folder, KEY, associated_data=b"tenant") as arguments:
        assert KEY.hex() not in str(arguments)
        shown = [f"{arguments['model']}/{file}" for file in SHARDS]
        with pytest.raises(needs("safetensors").SafetensorError):
            safetensors.load_file(shown[0])
        source = _weights.Source.read(arguments["model_loader_extra_config"]["source"])
        found = dict(source.stream(shown, where, lambda name: name != "b"))
    assert list(found) == ["a", "c"]
    assert all(torch.equal(tensor, weight(name).to(where)) for name, tensor in found.items())
    assert (counters()["gpu_bytes"] > before) == (where == "cuda")


def test_without_a_manifest_the_index_shows_a_swapped_shard(folder):
    (folder / "model-1.safetensors").write_bytes((folder / "model-2.safetensors").read_bytes())
    with engine_arguments(folder, KEY, associated_data=b"tenant", manifest=False) as arguments:
        source = _weights.Source.read(arguments["model_loader_extra_config"]["source"])
        with pytest.raises(gpucrypt.AuthenticationError, match=r"model-1\.safetensors' lacks 'a'"):
            next(source.stream([f"{arguments['model']}/{file}" for file in SHARDS], "cpu"))


@pytest.mark.skipif(not VLLM.exists(), reason="needs vLLM: `scripts/test --full` installs it")
def test_a_worker_finds_the_plug_in_and_loads_the_weights(folder, tmp_path):
    project = tomllib.loads((paths.ROOT / "pyproject.toml").read_text())["project"]
    (installed := tmp_path / "site/gpucrypt-0.dist-info").mkdir(parents=True)
    (installed / "METADATA").write_text("Name: gpucrypt\nVersion: 0\n")
    ((group, points),) = project["entry-points"].items()
    (installed / "entry_points.txt").write_text(f"[{group}]\ngpucrypt = {points['gpucrypt']}\n")
    env = process.environment("cpu") | {"VLLM_NO_USAGE_STATS": "1", "HF_HUB_OFFLINE": "1"}
    for place in (installed.parent, VLLM, paths.ROOT / "python"):
        process.prepend_path(env, "PYTHONPATH", place)
    with engine_arguments(folder, KEY, associated_data=b"tenant") as arguments:
        worker = [sys.executable, paths.TESTS / "models/programs/vllm_worker.py"]
        said = process.run([*worker, json.dumps(arguments)], env, timeout=600).stdout
    assert json.loads(said.splitlines()[-1]) == {
        "sums": {name: int(weight(name).sum()) for name in "abc"},
        "headers": ["a", "b", "c"],
    }


@pytest.mark.parametrize(
    ("key", "message"),
    [
        (None, "can't read the file of --key: No such file"),
        (b"short", "5 bytes"),
        (bytes(32), "it is the wrong key"),
    ],
)
def test_the_command_names_what_is_wrong_with_a_key(folder, tmp_path, monkeypatch, key, message):
    monkeypatch.setattr(command.importlib.util, "find_spec", bool)
    monkeypatch.setattr(sys, "argv", ["", "--key", str(tmp_path / "k"), str(folder)])
    if key is not None:
        (tmp_path / "k").write_bytes(key)
    with pytest.raises(SystemExit, match=f"^gpucrypt: .*{message}"):
        command.main()
