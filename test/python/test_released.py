"""What the first release wrote still opens, and its manual's code still runs."""

import re

import pytest
from python.helpers import KEY, Pipe, run_python

import gpucrypt
from support import paths
from support.ciphers import assert_same
from support.released import released_text


@pytest.mark.skipif(not paths.RELEASED.exists(), reason="needs the released samples")
def test_a_released_file_opens_whole(provider):
    path, expected = paths.RELEASED / "file.enc", (bytes(range(251)) * 4400)[:1_100_000]
    with gpucrypt.EncryptedReader(path, KEY, b"released", provider=provider) as file:
        assert_same(file.read(), expected)
    with gpucrypt.open(Pipe(path.read_bytes()), "rb", KEY, b"released", provider=provider) as file:
        assert_same(file.read(), expected)


@pytest.mark.parametrize("with_torch", [False, pytest.param(True, marks=pytest.mark.gpu)])
def test_the_released_manuals_code_runs_unchanged(tmp_path, monkeypatch, with_torch):
    if with_torch:
        pytest.importorskip("torch")
    blocks = re.findall(r"```python\n(.*?)```", released_text("docs/python.md"), re.S)
    assert len(blocks) == 5
    monkeypatch.chdir(tmp_path)
    run_python("-c", "\n".join(block for block in blocks if with_torch or "torch" not in block))
