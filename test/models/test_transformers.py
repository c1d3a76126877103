"""Model folders, against what transformers makes of the plain ones."""

import contextlib
import copy
import itertools
import json
import os
import resource
import tempfile
import threading
import weakref

import pytest
from models.helpers import KEY, MIB, decrypt, encrypt_folder, flip_bit, needs, raw

import gpucrypt
import gpucrypt.transformers
from gpucrypt import _libfiles
from gpucrypt.safetensors import save_file
from gpucrypt.transformers import _read_ahead, _saving
from support import paths, process

torch, transformers = needs("torch"), needs("transformers")
needs("accelerate")
CausalLM = transformers.AutoModelForCausalLM
MANIFEST = "gpucrypt.manifest"
SIZES = {
    "vocab_size": 9000,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
}
CONFIGS = {
    "tied": lambda: transformers.LlamaConfig(**SIZES, tie_word_embeddings=True),
    "untied": lambda: transformers.LlamaConfig(**SIZES),
    # transformers fuses the experts as it loads them, and parts them again as it saves.
    "experts": lambda: transformers.MixtralConfig(**SIZES, num_local_experts=3),
}


def random_model(kind="tied", seed=1):
    torch.manual_seed(seed)
    model = CausalLM.from_config(CONFIGS[kind]())
    model.generation_config.max_new_tokens = 7
    return model


def tiny_model(seed):
    torch.manual_seed(seed)
    sizes = {"vocab_size": 99, "hidden_size": 16, "intermediate_size": 32}
    return CausalLM.from_config(transformers.LlamaConfig(**SIZES | sizes))


def logits(model):
    with torch.no_grad():
        return model(torch.arange(3, 20, device=model.device)[None]).logits


def state(model):
    return {name: (t.dtype, t.device, raw(t)) for name, t in model.state_dict().items()}


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def load(provider, tmp_path):
    def load(cls=CausalLM, key=KEY, **options):
        folder = tmp_path / "encrypted"
        return gpucrypt.transformers.from_pretrained(cls, folder, key, provider=provider, **options)

    return load


@pytest.fixture
def save(provider, tmp_path):
    def save(model, **options):
        folder = tmp_path / "encrypted"
        gpucrypt.transformers.save_pretrained(model, folder, KEY, provider=provider, **options)
        return folder

    return save


@pytest.mark.parametrize("shard", ["1GB", "1MB"])
@pytest.mark.parametrize("kind", CONFIGS)
def test_a_model_loads_as_the_plain_one_does(provider, load, device, tmp_path, kind, shard):
    random_model(kind).save_pretrained(tmp_path / "plain", max_shard_size=shard)
    folder = encrypt_folder(tmp_path / "plain", tmp_path / "encrypted")
    plain = CausalLM.from_pretrained(tmp_path / "plain", device_map=device)
    model, info = load(device_map=device, output_loading_info=True)
    assert not any(info.values())
    assert state(model) == state(plain) and torch.equal(logits(model), logits(plain))
    assert (model.lm_head.weight is model.model.embed_tokens.weight) == (kind == "tied")
    assert model.generation_config.max_new_tokens == 7
    assert model.name_or_path == model.config.name_or_path == str(folder)


@pytest.mark.parametrize("shard", ["1GB", "1MB"])
@pytest.mark.parametrize("kind", CONFIGS)
def test_a_saved_folder_is_the_plain_one_encrypted(provider, save, device, tmp_path, kind, shard):
    model = random_model(kind).to(device)
    model.save_pretrained(tmp_path / "plain", max_shard_size=shard)
    folder = save(model, max_shard_size=shard)
    decrypted = {
        path.name: decrypt(provider, path) for path in folder.iterdir() if path.name != MANIFEST
    }
    assert decrypted == files(tmp_path / "plain")


@pytest.mark.full
def test_distilgpt2_says_what_the_plain_one_says(provider, load, tmp_path, distilgpt2):
    encrypt_folder(distilgpt2, tmp_path / "encrypted")
    plain, model = CausalLM.from_pretrained(distilgpt2), load()
    assert torch.equal(logits(model), logits(plain))
    assert model.lm_head.weight is model.transformer.wte.weight
    tokenizer = load(transformers.AutoTokenizer)
    prompt = tokenizer("The capital of France is", return_tensors="pt")
    assert prompt.input_ids.tolist() == [[464, 3139, 286, 4881, 318]]
    ours, theirs = (m.generate(**prompt, max_new_tokens=8, do_sample=False) for m in (model, plain))
    assert torch.equal(ours, theirs)


def test_options_reach_transformers(provider, load, device, tmp_path):
    random_model().half().save_pretrained(tmp_path / "plain" / "part", variant="fp16")
    config = tmp_path / "plain" / "part" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"dtype": None}))
    encrypt_folder(tmp_path / "plain", tmp_path / "encrypted", "v2")
    common = {"subfolder": "part", "variant": "fp16", "device_map": device}
    for options in ({}, {"dtype": torch.bfloat16}, {"num_hidden_layers": 1, "disable_mmap": True}):
        plain = transformers.LlamaModel.from_pretrained(tmp_path / "plain", **common, **options)
        model = load(transformers.LlamaModel, associated_data=b"v2", **common, **options)
        assert state(model) == state(plain)


@pytest.fixture
def passes(monkeypatch):
    """The sizes of the tensors that each pass has read for conversion, by name."""
    passes, read = [], _read_ahead.read_tensors

    def watch(framework, wanted):
        files = read(framework, wanted)
        passes.append({name: t.nbytes for file in files.values() for name, t in file.items()})
        return files

    monkeypatch.setattr(_read_ahead, "read_tensors", watch)
    return passes


@pytest.fixture
def queued(monkeypatch):
    """The names of the tensors that have been read in the background."""
    queued, allocate = [], _read_ahead.allocate

    def watch(framework, wanted, tensors):
        queued.extend(name for names in wanted.values() for name in names)
        return allocate(framework, wanted, tensors)

    monkeypatch.setattr(_read_ahead, "allocate", watch)
    return queued


def test_the_wanted_weights_of_all_shards_are_read_ahead_and_no_others(load, save, device, queued):
    save(random_model("untied"), max_shard_size="200KB")
    model = load(device_map=device, num_hidden_layers=1)
    assert sorted(queued) == sorted(model.state_dict())
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("gpucrypt")]


def test_more_shards_than_descriptors_are_saved_and_loaded(load, save):
    model, limits = random_model("experts"), resource.getrlimit(resource.RLIMIT_NOFILE)
    model.model.layers.extend(copy.deepcopy(model.model.layers[0]) for _ in range(18))
    model.config.num_hidden_layers = 20
    highest = max(map(int, os.listdir("/proc/self/fd")))
    resource.setrlimit(resource.RLIMIT_NOFILE, (highest + 110, limits[1]))
    try:
        assert len(files(save(model, max_shard_size="50KB"))) > 130
        assert state(load()) == state(model)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_a_large_model_is_sharded_by_default_and_written_in_one_call(load, save, monkeypatch):
    calls, write = [], _saving.write_contents
    monkeypatch.setattr(_saving, "write_contents", lambda each: (calls.append(each), write(each)))
    monkeypatch.setattr(_saving, "_SMALLEST_SHARD", 1)
    model = random_model()
    shards = list(save(model).glob("*.safetensors"))
    assert len(shards) > 4 and list(map(len, calls)) == [len(shards)]
    assert state(load()) == state(model)


def test_a_pass_converts_no_more_than_its_limit(load, save, device, passes, monkeypatch):
    monkeypatch.setattr(_read_ahead, "_CONVERTED_BYTES_IN_A_PASS", MIB // 2)
    model = random_model("experts")
    save(model)
    assert state(load(device_map=device, dtype="bfloat16")) == state(
        model.to(device, torch.bfloat16)
    )
    assert max(map(len, passes)) > 1
    assert all(len(sizes) == 1 or sum(sizes.values()) <= MIB // 2 for sizes in passes)
    assert sum(sum(sizes.values()) for sizes in passes) == 4 * model.num_parameters()


def test_no_weight_outlives_its_pass_in_the_wrong_dtype(load, save, device, monkeypatch):
    earlier, read = [], _read_ahead.read_tensors

    def watch(framework, wanted):
        assert all(tensor() is None for tensor in earlier)
        files = read(framework, wanted)
        earlier.extend(weakref.ref(t) for file in files.values() for t in file.values())
        return files

    monkeypatch.setattr(_read_ahead, "read_tensors", watch)
    monkeypatch.setattr(_read_ahead, "_CONVERTED_BYTES_IN_A_PASS", MIB // 2)
    save(random_model("experts"))
    load(device_map=device, dtype="bfloat16")
    assert earlier


def test_weights_are_read_singly_when_transformers_asks_for_that(load, save, queued, monkeypatch):
    monkeypatch.setenv("HF_DEACTIVATE_ASYNC_LOAD", "1")
    model = random_model()
    save(model)
    assert state(load()) == state(model) and not queued


@pytest.mark.gpu
def test_each_weight_is_decrypted_where_the_device_map_puts_it(provider, load, save):
    model = random_model("untied")
    save(model)
    before = provider.counters()
    loaded = load(device_map={"model": 0, "lm_head": "cpu"})
    work = {name: count - before[name] for name, count in provider.counters().items()}
    assert work["gpu_bytes"] >= model.model.num_parameters() * 4
    # The segment at each end of the head holds other bytes too, so the GPU decrypts it.
    assert model.lm_head.weight.nbytes - 2 * MIB < work["cpu_bytes"] < model.lm_head.weight.nbytes
    assert torch.allclose(logits(loaded).cpu(), logits(model), atol=1e-3)
    assert all(parameter.is_cuda for parameter in load(device_map="auto").parameters())


def test_code_in_the_folder_runs_when_it_is_trusted(provider, load, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "hf"))
    model = random_model()
    model.config.auto_map = {"AutoModelForCausalLM": "own.Own"}
    model.save_pretrained(tmp_path / "plain")
    code = "from .base import Base\nclass Own(Base): pass\n"
    (tmp_path / "plain" / "base.py").write_text("from transformers import LlamaForCausalLM as Base")
    (tmp_path / "plain" / "own.py").write_text(code)
    encrypt_folder(tmp_path / "plain", tmp_path / "encrypted")
    monkeypatch.setattr(CausalLM, "register", lambda *_, **__: None)  # it would outlast the test
    loaded = load(trust_remote_code=True)
    assert type(loaded).__name__ == "Own" and state(loaded) == state(model)
    assert type(load(trust_remote_code=True)) is type(loaded)
    assert not (tmp_path / "hf").exists()


def test_a_tokenizer_and_a_configuration_share_the_folder(load, save):
    vocabulary = {word: n for n, word in enumerate(["[UNK]", "[CLS]", "[SEP]", "secret"])}
    tokenizer = transformers.BertTokenizer(vocab=vocabulary)
    tokenizer.chat_template = {"default": "a", "tools": "b"}
    save(tokenizer)
    save(random_model())
    loaded = load(transformers.BertTokenizer)
    assert loaded("secret").input_ids == [1, 3, 2]
    assert loaded.chat_template == tokenizer.chat_template
    assert load(transformers.AutoConfig).vocab_size == 9000


def test_a_new_save_leaves_no_old_shard(load, save):
    for seed, shard in enumerate(["1GB", "1MB", "2MB", "1GB"]):
        model = random_model(seed=seed)
        folder = save(model, max_shard_size=shard)
        assert state(load()) == state(model)
    assert files(folder).keys() == {
        "config.json",
        "generation_config.json",
        MANIFEST,
        "model.safetensors",
    }


def test_a_save_that_fails_in_its_last_shard_changes_nothing(save):
    folder = save(random_model(), max_shard_size="1MB")
    before, model = files(folder), random_model(seed=2)
    model.model.norm.weight = torch.nn.Parameter(torch.zeros(128, device="meta"))
    with pytest.raises(TypeError, match="is on meta"):
        save(model, max_shard_size="1MB")
    assert files(folder) == before


@pytest.mark.parametrize("change", ["removed", "swapped", "older"])
def test_a_changed_folder_is_refused_and_the_file_named(load, save, change):
    name = sorted(save(random_model(seed=2), max_shard_size="1MB").glob("model-*"))[1]
    older = name.read_bytes()
    other = sorted(save(random_model(), max_shard_size="1MB").glob("model-*"))[2].read_bytes()
    name.unlink()
    if change != "removed":
        name.write_bytes(older if change == "older" else other)
    with pytest.raises(gpucrypt.AuthenticationError, match=name.name):
        load()


def test_a_file_that_is_not_listed_is_ignored(provider, load, save):
    model = random_model()
    folder = save(model, max_shard_size="1MB")
    (folder / "LICENSE.txt").write_text("plain")
    save_file(
        random_model(seed=2).state_dict(), folder / "model.safetensors", KEY, provider=provider
    )
    assert state(load()) == state(model)


def test_a_plain_model_is_not_saved_over(save, tmp_path):
    folder, model = tmp_path / "encrypted", tiny_model(1)
    model.save_pretrained(folder, max_shard_size="9KB")
    before = files(folder)
    for saved in (model, model.config):
        with pytest.raises(ValueError, match="is in the way"):
            save(saved)
        assert files(folder) == before


def test_a_listed_file_is_not_replaced_alone(provider, save):
    folder = save(random_model())
    before = files(folder)
    with pytest.raises((gpucrypt.Error, ValueError), match="manifest"):
        save_file({}, folder / "model.safetensors", KEY, provider=provider)
    with pytest.raises((gpucrypt.Error, ValueError), match="manifest"):
        gpucrypt.open(folder / "config.json", "w", KEY, provider=provider)
    assert files(folder) == before


def test_an_interrupt_at_each_call_leaves_the_old_model_or_the_new(load, save, monkeypatch):
    old, new, call = tiny_model(1), tiny_model(2), _libfiles.call
    folder, left = save(old, max_shard_size="9KB"), 0
    before = files(folder)

    def interrupt(*arguments, **options):
        nonlocal left
        if (left := left - 1) == -1:
            raise KeyboardInterrupt
        call(*arguments, **options)

    monkeypatch.setattr(_libfiles, "call", interrupt)
    for step in itertools.count():
        left = step
        with contextlib.suppress(KeyboardInterrupt):
            save(new, max_shard_size="20KB")
            break
        assert files(folder) == before
    left = -1
    assert step > 10 and state(load()) == state(new)


@pytest.mark.skipif(not paths.RELEASED.exists(), reason="needs the released samples")
def test_a_released_folder_loads_without_a_manifest_or_once_it_is_sealed(load, tmp_path):
    process.run(["tar", "-xzf", paths.RELEASED / "folders.tar.gz", "-C", tmp_path])
    folder, key = (tmp_path / "model").rename(tmp_path / "encrypted"), tmp_path / "keyset.json"
    with pytest.raises(gpucrypt.AuthenticationError, match=r"seal.*manifest=False"):
        load(key=gpucrypt.load_key(key))
    unsealed = load(key=gpucrypt.load_key(key), manifest=False)
    process.run([paths.COMMAND, "seal", "--key", key, folder], process.environment("cpu"))
    assert state(load(key=gpucrypt.load_key(key))) == state(unsealed)
    assert len(unsealed.state_dict()) == 12
    for tensor in unsealed.state_dict().values():
        assert tensor.flatten().tolist() == [index % 251 for index in range(tensor.numel())]


def test_what_would_leave_plaintext_is_refused(load, save, tmp_path):
    model = random_model()
    for option in ("push_to_hub", "distributed_checkpoint"):
        with pytest.raises(ValueError, match="unencrypted"):
            save(model, **{option: True})
    with pytest.raises(ValueError, match="URL"):
        gpucrypt.transformers.save_pretrained(model, "s3://bucket/model", KEY)
    with pytest.raises(TypeError, match="unwrap it"):
        save(torch.nn.Sequential(model))
    save(model)
    with pytest.raises(ValueError, match="unencrypted"):
        load(device_map={"model": "disk", "lm_head": "disk"}, offload_folder=tmp_path / "offload")
    assert not (tmp_path / "offload").exists()


def test_an_error_names_the_file_and_leaves_nothing_behind(load, save, tmp_path, monkeypatch):
    with pytest.raises(OSError, match="no such model folder"):
        load()
    folder = save(random_model("experts"))
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    descriptors, theirs = len(os.listdir("/proc/self/fd")), transformers.modeling_utils.safe_open
    with pytest.raises(gpucrypt.AuthenticationError, match=r"manifest.*wrong key"):
        load(key=bytes(32))
    for offset in (2 * MIB, -MIB - 5):  # in a weight that is loaded as it is, and in an expert
        flip_bit(folder / "model.safetensors", offset)
        with pytest.raises(gpucrypt.AuthenticationError, match=r"safetensors' is damaged"):
            load()
        flip_bit(folder / "model.safetensors", offset)
    (folder / "model.safetensors").rename(folder / "other")
    with pytest.raises(OSError, match=f"no file named .* {folder}"):
        load(manifest=False)
    (folder / "other").rename(folder / "pytorch_model.bin")
    with pytest.raises(OSError, match="pickled weights"):
        load(manifest=False)
    (folder / "config.json").write_text("{}" + " " * 99)
    with pytest.raises(gpucrypt.AuthenticationError, match=r"config\.json' is not a file of"):
        load(manifest=False)
    assert len(os.listdir("/proc/self/fd")) == descriptors
    assert transformers.modeling_utils.safe_open is theirs
    assert not any((tmp_path / "temporary").iterdir())


def test_plain_files_still_load_meanwhile(load, save, tmp_path):
    class Both:
        def from_pretrained(folder):
            return [CausalLM.from_pretrained(path) for path in (folder, tmp_path / "plain")]

    models = [random_model(seed=seed) for seed in range(2)]
    save(models[0])
    models[1].save_pretrained(tmp_path / "plain")
    assert list(map(state, load(Both))) == list(map(state, models))
