import os
import sys
from pathlib import Path

import pytest

from support import paths

sys.path.insert(0, str(paths.ROOT / "python"))

import gpucrypt


@pytest.fixture(scope="session")
def provider():
    return gpucrypt.Provider(module_dir=paths.BUILD)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request, provider):
    """Also checks that a GPU did the work for its own tensors."""
    before = provider.counters()["gpu_bytes"]
    yield request.param
    assert request.param == "cpu" or provider.counters()["gpu_bytes"] > before


@pytest.fixture(scope="session")
def distilgpt2():
    """The folder of a real model, from Hugging Face or its local cache."""
    from models.helpers import needs

    needs("torch")
    wanted = {"allow_patterns": ["*.safetensors", "*.txt", "*.json"], "ignore_patterns": ["*/*"]}
    try:
        return Path(needs("huggingface_hub").snapshot_download("distilbert/distilgpt2", **wanted))
    except OSError as error:
        if "CI" in os.environ:
            raise
        pytest.skip(f"needs distilbert/distilgpt2 from Hugging Face: {error}")
