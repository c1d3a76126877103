"""The module as the dynamic loader sees it."""

import os
import re
import shutil

import pytest

from support import paths, process


def readelf(option):
    return process.run(["readelf", "--wide", option, paths.MODULE]).stdout.decode()


def test_exports_one_symbol():
    rows = [line.split() for line in readelf("--dyn-syms").splitlines()]
    symbols = [row for row in rows if row and re.fullmatch(r"\d+:", row[0])]
    assert [row[7] for row in symbols if "UND" not in row] == ["OSSL_provider_init"]


def test_needs_only_libcrypto_and_the_language_runtimes():
    needed = set(re.findall(r"\(NEEDED\).*\[(.*?)\.so", readelf("--dynamic")))
    runtimes = {"libc", "libm", "libstdc++", "libgcc_s", "ld-linux-x86-64", "ld-linux-aarch64"}
    assert needed - runtimes == {"libcrypto"}


def test_stays_mapped_when_unloaded():
    assert re.search(r"\(FLAGS_1\).*NODELETE", readelf("--dynamic"))


def test_leaves_the_hosts_stack_unexecutable():
    assert re.search(r"GNU_STACK.* RW +0x", readelf("--segments"))


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to make a setuid program")
@pytest.mark.parametrize("mode", [0o4755, 0o2755], ids=["setuid", "setgid"])
def test_privileged_programs_ignore_variables(tmp_path, mode):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    # The folder's parent keeps other users out, so the program names its files relatively.
    tmp_path.chmod(0o777)
    shutil.copy(paths.MODULE, tmp_path)
    program = tmp_path / "openssl"
    shutil.copy(paths.OPENSSL, program)
    os.chown(program, 65534, 65534)
    load = ["-provider-path", ".", "-provider", "gpucrypt"]

    def ciphers_offered():
        env = process.environment(ciphers="aes-128-ecb", stats="stats")
        listing = process.run([program, "list", "-cipher-algorithms", *load], env, cwd=tmp_path)
        return listing.stdout.count(b"@ gpucrypt")

    assert ciphers_offered() == 1
    (tmp_path / "stats").unlink()
    program.chmod(mode)
    assert ciphers_offered() == 21
    assert not (tmp_path / "stats").exists()
