"""A private sshd and PostgreSQL on loopback. Both fork, and sshd's child is sandboxed."""

import contextlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support import paths, process
from support.ciphers import MIB, assert_same, pattern
from system import hosts

pytestmark = pytest.mark.full
SSHD = paths.ROOT / ".tools/sshd/usr/sbin/sshd"
POSTGRESQL = paths.ROOT / ".tools/postgresql/usr"
NOBODY = 65534
# sshd insists on its own user and on an empty folder, which only its own mounts then have.
WITH_SSHDS_USER = (
    "mount --bind passwd /etc/passwd && mount -t tmpfs -o mode=755 none /run && "
    'mkdir /run/sshd && exec "$@"'
)


@pytest.fixture
def folder():
    """Holds copies of the module and the stand-in, which any user can read."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        shutil.copy(paths.MODULE, name)
        shutil.copy(paths.STANDIN, name)
        yield Path(name)


def server_environment(folder, backend, stats):
    env = hosts.preferring_us(folder / "stats", backend)
    config = Path(env["OPENSSL_CONF"])
    config.write_text(config.read_text().replace(str(paths.BUILD), str(folder)))
    config.chmod(0o644)
    if env["GPUCRYPT_TEST_DEVICE"] == "standin":
        process.prepend_path(env, "LD_LIBRARY_PATH", folder)
    return env | {"GPUCRYPT_STATS": str(stats), "GPUCRYPT_LOG": "on"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(command, folder, is_up, **how):
    with (folder / "log").open("wb") as log:
        words = list(map(str, command))
        server = subprocess.Popen(words, cwd=folder, stdout=log, stderr=log, **how)
    try:
        deadline = time.monotonic() + 60
        while not is_up():
            assert server.poll() is None, "the server ended"
            assert time.monotonic() < deadline, "the server did not start"
            time.sleep(0.02)
        yield
    finally:
        server.terminate()
        server.wait(60)
        print((folder / "log").read_text())


@pytest.mark.skipif(not (SSHD.exists() and shutil.which("ssh")), reason="needs sshd and ssh")
@pytest.mark.parametrize("stats", ["1", "file"])
def test_logging_in_over_ssh(folder, backend, stats):
    if os.geteuid() != 0 or process.run(["unshare", "--mount", "true"], check=False).returncode:
        pytest.skip("needs root, and a private mount namespace")
    for key in ("host", "user"):
        process.run(["ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", folder / key])
    (folder / "passwd").write_text(
        f"root:*:0:0::{folder}:/bin/sh\nsshd:*:{NOBODY}:{NOBODY}::/run/sshd:/bin/false\n"
    )
    port = free_port()
    settings = (
        *(f"ListenAddress 127.0.0.1:{port}", f"HostKey {folder}/host", "PidFile none"),
        *(f"AuthorizedKeysFile {folder}/user.pub", "StrictModes no", "PasswordAuthentication no"),
    )
    (folder / "sshd_config").write_text("\n".join(settings) + "\n")
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    sshd = [SSHD, "-D", "-e", "-f", folder / "sshd_config"]
    ssh = ["ssh", "-F", "none", "-i", folder / "user", "-p", port, "-oBatchMode=yes"]
    ssh += ["-oIdentityAgent=none", f"-oUserKnownHostsFile={folder}/known"]
    env = server_environment(folder, backend, folder / "stats" if stats == "file" else stats)

    command = ["unshare", "--mount", "sh", "-c", WITH_SSHDS_USER, "sh", *sshd]
    with serving(command, folder, lambda: "listening" in (folder / "log").read_text(), env=env):
        # Enough for the session's process to start threads.
        data = pattern(5 * MIB)
        for cipher in ("aes256-gcm@openssh.com", "aes128-ctr"):
            echoed = process.run([*ssh, "-c", cipher, "root@127.0.0.1", "cat"], stdin=data)
            assert_same(echoed.stdout, data, cipher)
        # A session ends with _exit(), so it writes no counters of its own.
        maps = process.run([*ssh, "root@127.0.0.1", "cat /proc/$PPID/maps"]).stdout.decode()
        assert str(folder / paths.MODULE.name) in maps
    if stats == "file":
        assert hosts.total(process.read_stats(folder / "stats"), "bytes") > 0


@pytest.mark.skipif(not POSTGRESQL.exists(), reason="needs PostgreSQL")
def test_postgresql_over_tls_and_pgcrypto(folder, backend, stock):
    unneeded = shutil.ignore_patterns("bitcode", "locale", "doc", "man")
    shutil.copytree(POSTGRESQL, folder / "usr", ignore=unneeded)
    (programs,) = folder.glob("usr/lib/postgresql/*/bin")
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}

    def run_as_owner(*words):
        env = process.stock_environment()
        subprocess.run(list(map(str, words)), cwd=folder, env=env, check=True, **user)

    run_as_owner(programs / "initdb", "--no-sync", "--no-locale", "-Utest", "-Atrust", "data")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test"
    run_as_owner("openssl", *f"{request} -keyout data/server.key -out data/server.crt".split())
    port = free_port()
    server = [programs / "postgres", "-Ddata", "-h127.0.0.1", f"-p{port}", "-k", folder, "-l"]
    address = f"host=127.0.0.1 port={port} user=test dbname=postgres sslmode=require"

    def query(text, check=True):
        words = [programs / "psql", "-XqAt", "-vON_ERROR_STOP=1", address, "-c", text]
        return process.run(words, check=check)

    env = server_environment(folder, backend, folder / "stats")
    with serving(server, folder, lambda: query("", check=False).returncode == 0, env=env, **user):
        query("create extension pgcrypto")
        assert len({query("select gen_random_bytes(16)").stdout for _ in range(3)}) == 3
        # A child of a process that has started CUDA can't use it, so `gpu` takes only small calls.
        size = 4096 if backend == "gpu" else 6 * MIB
        call = f"encrypt(repeat('a', {size})::bytea, repeat('k', 16)::bytea, 'aes-ecb/pad:none')"
        answer = bytes.fromhex(query(f"select encode({call}, 'hex')").stdout.decode())
    assert_same(answer, stock.crypt("AES-128-ECB", b"k" * 16, None, b"a" * size))
    assert hosts.total(process.read_stats(folder / "stats"), "bytes") >= 3 * size
