"""The README's Python examples, as written. test/system/test_install.py runs its commands."""

import re
import sys

import pytest
from models.helpers import needs

from support import paths, process

MODEL, STREAM = re.findall(r"```python\n(.*?)```", (paths.ROOT / "README.md").read_text(), re.S)


def run_example(code, folder):
    env = process.environment()
    process.prepend_path(env, "PYTHONPATH", paths.ROOT / "python")
    return process.run([sys.executable, "-c", code], env, cwd=folder, timeout=300).stdout.decode()


@pytest.mark.full
def test_an_encrypted_model(tmp_path):
    transformers = needs("transformers")
    needs("accelerate")
    config = transformers.GPT2Config(n_layer=1, n_embd=24, n_head=2)
    plain = transformers.AutoModelForCausalLM.from_config(config)
    plain.save_pretrained(tmp_path / "plain")
    for words in ("keygen -o my.key", "encrypt --key my.key -o protected plain"):
        process.run([paths.COMMAND, *words.split()], process.environment(), cwd=tmp_path)
    printed = run_example(MODEL + "print(model.lm_head.weight[-1].tolist())", tmp_path)
    assert printed == f"{plain.lm_head.weight[-1].tolist()}\n"


@pytest.mark.gpu
def test_on_a_cuda_stream(tmp_path):
    needs("torch")
    seeded = "import torch; torch.manual_seed(1)\n"
    compare = "print(torch.equal(pages, torch.randn_like(pages)), bool(tags.any()))"
    assert run_example(seeded + STREAM + seeded + compare, tmp_path) == "True True\n"
