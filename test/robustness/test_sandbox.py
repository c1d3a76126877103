"""A little work asks nothing of the system. Each test has a larger twin that must be caught."""

import os
import resource
import signal
import subprocess

import pytest

from robustness.running import attempt, command, environment, not_sanitized, records_of, run
from support import paths, process
from support.ciphers import KIB, MIB

pytestmark = not_sanitized("makes system calls and threads of its own")


@pytest.mark.parametrize(
    ("awake", "memory"), [(False, "ordinary"), (True, "ordinary"), (True, "pinned")]
)
def test_small_aes_updates_make_no_system_call(awake, memory):
    env = environment(threads=4, min_gpu_bytes=0)
    (record,) = run("without_system_calls", env, size=64 * KIB, awake=awake, memory=memory)
    assert record["counted"] == record["bytes"] > 24 * 128 * KIB


def test_a_large_update_is_caught_making_one():
    words = command("without_system_calls", size=8 * MIB, awake=False)
    assert attempt(words, environment(threads=4)).returncode == -signal.SIGSYS


@pytest.mark.parametrize("forked", [False, True], ids=["new", "forked"])
@pytest.mark.parametrize(
    "work",
    [
        {"cipher": "DES-EDE3-CBC", "size": 64 * KIB, "times": 8},
        {"cipher": "AES-256-GCM", "size": MIB, "times": 4},
        {"cipher": "AES-128-ECB", "size": 16, "list": 20000},
    ],
    ids=["des", "aes", "list"],
)
def test_the_first_4_mib_and_the_stats_make_no_system_call(work, forked):
    result = attempt(
        command("sandboxed_from_the_start", forked=forked, **work), environment(stats=1)
    )
    assert records_of(result)[0]["cpu_bytes"] > 0
    assert b'"cpu_bytes"' in result.stderr


@pytest.mark.parametrize("obstacle", ["closed pipe", "size limit"])
def test_stats_that_cant_be_written_leave_the_exit_clean(obstacle, tmp_path):
    reader, pipe = os.pipe()
    os.close(reader)
    with (tmp_path / "errors").open("wb") as file, os.fdopen(pipe, "wb"):
        result = subprocess.run(
            command("sandboxed_from_the_start", cipher="AES-128-CTR", size=KIB),
            env=environment(stats=1),
            stdout=subprocess.DEVNULL,
            stderr=pipe if obstacle == "closed pipe" else file,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
            check=False,
        )
    assert result.returncode == 0


def test_more_than_4_mib_is_caught_making_one():
    words = command("sandboxed_from_the_start", cipher="AES-256-GCM", size=MIB + 16, times=4)
    assert attempt(words, environment(min_gpu_bytes=0)).returncode == -signal.SIGSYS


@pytest.mark.parametrize("cipher", ["AES-256-GCM", "DES-EDE3-CBC"])
def test_the_documented_options_avoid_system_calls_for_good(cipher):
    env = environment("cpu", threads=1)
    (record,) = run("sandboxed_from_the_start", env, cipher=cipher, size=MIB, times=8)
    assert record["cpu_bytes"] == 8 * MIB


@pytest.mark.standin
def test_small_aes_in_a_forked_child_makes_no_system_call_even_under_backend_gpu():
    work = {"cipher": "AES-256-CTR", "size": 64 * KIB, "times": 100}
    (record,) = run("sandboxed_from_the_start", environment("gpu"), forked=True, **work)
    assert record["cpu_bytes"] == 100 * 64 * KIB


@pytest.fixture
def encrypt(tmp_path):
    """Gives the result of `openssl enc` on 1 KiB, with the dynamic loader's log on stderr."""

    def encrypt_with(backend, cipher):
        (tmp_path / "in").write_bytes(bytes(KIB))
        config = process.write_config(tmp_path / "openssl.cnf")
        env = environment(
            backend, variables={"LD_DEBUG": "libs,files"}, config=config, stats=tmp_path / "stats"
        )
        words = [paths.OPENSSL, "enc", cipher, "-pbkdf2", "-k", "secret", "-in", tmp_path / "in"]
        return attempt(command("without_threads", command="\t".join(map(str, words))), env)

    return encrypt_with


@pytest.mark.parametrize("cipher", ["-des-ede3", "-aes-128-ctr", "-aes-256-cbc"])
def test_encrypting_1_kib_starts_no_thread_and_never_looks_for_the_driver(
    encrypt, cipher, tmp_path
):
    result = encrypt("auto", cipher)
    assert result.returncode == 0
    assert process.read_stats(tmp_path / "stats")[0]["cpu_bytes"] >= KIB
    assert b"libcuda" not in result.stderr


def test_using_the_gpu_is_caught_doing_both(encrypt):
    result = encrypt("gpu", "-des-ede3")
    assert result.returncode == -signal.SIGSYS
    assert b"libcuda" in result.stderr
