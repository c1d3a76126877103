"""The first release's C examples, compiled as they were and with its header, run on this one."""

import pytest

from support import paths
from support.process import environment, read_stats, run
from support.released import released_text


@pytest.mark.parametrize("header", ["released", "current"])
@pytest.mark.parametrize(
    ("name", "last_line"),
    [
        ("device_memory", b"decrypted 1048579 bytes into device memory"),
        ("message_list", b"page 7 failed authentication and was zeroed"),
    ],
)
def test_released_example(name, last_line, header, tmp_path):
    (tmp_path / "gpucrypt.h").write_text(released_text("provider/include/gpucrypt.h"))
    source, program, stats = tmp_path / "source" / "main.c", tmp_path / name, tmp_path / "stats"
    source.parent.mkdir()
    source.write_text(released_text(f"examples/{name}.c"))
    include = tmp_path if header == "released" else paths.ROOT / "provider/include"
    libcrypto = paths.openssl_library("libcrypto") if paths.OPENSSL_PREFIX else "-lcrypto"
    run(["gcc", "-Wall", "-Werror", "-I", include, source, libcrypto, "-o", program])
    result = run([program], environment("gpu", stats=stats))
    assert result.stdout.splitlines()[-1] == last_line
    assert read_stats(stats)[0]["gpu_bytes"] >= 1024 * 1024
