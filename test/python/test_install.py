"""The package as users get it, and the manual's examples as written."""

import re
import shutil
import sys

import pytest
from python.helpers import run_python

from support import paths, process

USE = """
import gpucrypt, importlib.resources
gcm = gpucrypt.AesGcm(bytes(32))
print(gcm.encrypt(bytes(16), bytes(12)).hex(), gpucrypt.default_provider().gpu_state().state)
assert (importlib.resources.files("gpucrypt") / "py.typed").is_file()
"""
# Test case 14 of the GCM specification.
EXPECTED = "cea7403d4d606b6e074ec5d3baf39d18d0d1c8a799996bf0265b98b5d48ab919"


@pytest.mark.full
def test_pip_installs_from_a_git_url(tmp_path):
    if not (paths.ROOT / ".git").exists() or not shutil.which("git"):
        pytest.skip("needs a git checkout")
    env = process.stock_environment()
    del env["PYTHONPATH"]
    env["SKBUILD_CMAKE_DEFINE"] = f"GPUCRYPT_FATBIN={paths.BUILD / 'kernels.fatbin'}"
    process.run([sys.executable, "-m", "venv", tmp_path / "venv"], env)
    python = tmp_path / "venv/bin/python"
    pip = [python, "-m", "pip"]
    process.run([*pip, "wheel", f"git+{paths.ROOT.as_uri()}"], env, cwd=tmp_path, timeout=900)
    (wheel,) = tmp_path.glob("gpucrypt-*-py3-none-linux_*.whl")
    process.run([*pip, "install", "--no-index", wheel], env)
    for device, backend, state in (("none", "auto", "asleep"), ("best", "gpu", "ready")):
        env = process.environment(backend, device=device)
        del env["OPENSSL_MODULES"], env["PYTHONPATH"]
        result = process.run([python, "-c", USE], env, cwd=tmp_path)
        assert result.stdout.decode().split() == [EXPECTED, state]


@pytest.mark.parametrize("with_torch", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_the_manuals_examples_run(tmp_path, monkeypatch, with_torch):
    if with_torch:
        pytest.importorskip("torch")
    blocks = re.findall(r"```python\n(.*?)```", (paths.ROOT / "docs/python.md").read_text(), re.S)
    chosen = [block for block in blocks if with_torch or "torch" not in block]
    assert len(chosen) >= 3
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.key").write_bytes(bytes(32))
    run_python("-c", "\n".join(chosen))
