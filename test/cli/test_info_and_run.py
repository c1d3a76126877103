"""`gpucrypt info`, `gpucrypt run`, and how the command finds its module and options."""

import re
import shutil
import signal

import pytest
from cli.helpers import RAW_CTR, enc, environment, gpucrypt, read_until, refusal, start, stock_enc

from support import paths, process

START = "openssl_conf = init\n[init]\nproviders = providers\nalg_section = algorithms\n"
ACTIVE = (
    f"[providers]\ndefault = d\ngpucrypt = g\n[d]\nactivate = 1\n[g]\nmodule = {paths.MODULE}\n"
)
PREFER = "[algorithms]\ndefault_properties = ?provider=gpucrypt\n"
FAULTY_CONFIGS = {
    "is not used: there is no such file": None,
    "doesn't list gpucrypt": "[req]\ndefault_bits = 2048\n",
    "lacks 'activate = 1'": START + ACTIVE + PREFER,
    "doesn't hold '?provider=gpucrypt'": START + ACTIVE + "activate = 1\n[algorithms]\n",
    "'/absent.so', doesn't exist": START + ACTIVE + "activate = 1\nmodule = /absent.so\n" + PREFER,
    "lacks its '?'": START + ACTIVE + "activate = 1\n" + PREFER.replace("?", ""),
    "default provider isn't activated": (
        START + ACTIVE.replace("activate = 1\n", "") + "activate = 1\n" + PREFER
    ),
}


@pytest.fixture
def config(tmp_path):
    return tmp_path / "odd $name #1 'x'.cnf"


def machine(config, backend="cpu", **options):
    """An environment where only the config can lead a program to the module."""
    env = environment(backend, config=config, **options)
    del env["OPENSSL_MODULES"]
    return {**env, "XDG_RUNTIME_DIR": str(config.parent)}


def bytes_through_us(command, env, stats):
    stats.unlink(missing_ok=True)
    env = {**env, "GPUCRYPT_STATS": str(stats)}
    words = [*command, paths.OPENSSL, "enc", "-aes128", "-pbkdf2", "-k", "x", "-nopad"]
    process.run(words, env, stdin=bytes(4096))
    return sum(line["cpu_bytes"] for line in process.read_stats(stats))


def test_info_says_what_was_found(config):
    process.write_config(config, pinned_memory="64M")
    text = gpucrypt("info", "--check", env=machine(config, "auto")).stdout.decode()
    for expected in (str(paths.MODULE), str(config), "backend=auto", "threads=4", "AES-256-GCM"):
        assert expected in text
    for line in (r"OpenSSL +OpenSSL \d", r"Driver +CUDA \d", "GPUs +0: ", "pinned_memory=6[47]"):
        assert re.search(line, text), line
    assert "Ordinary programs get gpucrypt's ciphers:" in text


def test_info_says_why_there_is_no_gpu(config):
    text = gpucrypt("info", env=machine(config, "auto", device="none")).stdout.decode()
    assert re.search(r"GPUs +none: \w", text)


@pytest.mark.parametrize("reason", FAULTY_CONFIGS)
def test_info_finds_the_fault_and_its_lines_fix_it(config, reason):
    if FAULTY_CONFIGS[reason] is not None:
        config.write_text(FAULTY_CONFIGS[reason])
    result = gpucrypt("info", "--check", env=machine(config), check=False)
    text = result.stdout.decode()
    assert result.returncode == 1
    assert reason in text
    with config.open("a") as file:
        file.write(text.split("add these lines")[1].split("\n\n")[1] + "\n")
    gpucrypt("info", "--check", env=machine(config))
    assert bytes_through_us([], machine(config), config.parent / "stats") >= 4096


def test_a_bad_option_is_named(config):
    process.write_config(config, cpu_width="wide")
    result = gpucrypt("info", env=machine(config), check=False)
    assert result.returncode == 1
    assert b"cpu_width" in result.stdout
    assert "cpu_width" in refusal("run", "true", env=machine(config))
    assert "cpu_width" in refusal("enc", *RAW_CTR, env=machine(config))
    enc(*RAW_CTR, env=machine(config, cpu_width="portable"))  # the variable wins


@pytest.mark.parametrize(
    ("text", "words"),
    [(START + "[algorithms]\ndefault_properties = fips=yes\n", "fips=yes"), ("[\n", "can't read")],
)
def test_a_config_that_we_must_not_override(config, text, words):
    config.write_text(text)
    assert words in refusal("run", "true", env=machine(config))
    advice = gpucrypt("info", env=machine(config)).stdout.decode()
    assert words in advice
    assert "add these lines" not in advice


def test_enc_has_every_cipher_whatever_programs_are_given(config):
    process.write_config(config, ciphers="DES-EDE3-CBC")
    assert enc(*RAW_CTR, stdin=b"text", env=machine(config)) == stock_enc(*RAW_CTR, stdin=b"text")


def test_a_command_away_from_its_module_follows_openssl_modules(tmp_path):
    command = shutil.copy(paths.COMMAND, tmp_path)
    assert str(paths.MODULE) in process.run([command, "info"], environment()).stdout.decode()


@pytest.mark.parametrize("reason", FAULTY_CONFIGS)
def test_run_works_under_any_config(config, reason):
    if FAULTY_CONFIGS[reason] is not None:
        config.write_text(FAULTY_CONFIGS[reason])
    run = [paths.COMMAND, "run", "--"]
    assert bytes_through_us(run, machine(config), config.parent / "stats") >= 4096
    assert bytes_through_us(run + run, machine(config), config.parent / "stats") >= 4096


def test_run_keeps_the_rest_of_the_config(config):
    config.write_text(
        "openssl_conf = init\n[init]\nproviders = p\nssl_conf = ssl\nalg_section = a\n"
        "[a]\ndefault_properties = ?provider=default, ?fips=no\n"
        "[p]\ndefault = on\nbase = also\n[on]\nactivate = 1\n[also]\nactivate = 1\n"
        "[ssl]\nsystem_default = tls\n[tls]\nCipherString = AES128-SHA\nCiphersuites =\n"
    )
    env = machine(config)
    listed = gpucrypt("run", paths.OPENSSL, "list", "-providers", env=env).stdout.decode()
    assert sorted(re.findall(r"^  (\w+)$", listed, re.M)) == ["base", "default", "gpucrypt"]
    assert gpucrypt("run", paths.OPENSSL, "ciphers", env=env).stdout == b"AES128-SHA\n"
    assert bytes_through_us([paths.COMMAND, "run"], env, config.parent / "stats") >= 4096


@pytest.mark.parametrize(
    ("backend", "cipher", "lines"),
    [
        ("gpu", "-aes-128-ctr", ["2 processes", "GPU: 131072 bytes (128.0 KiB)"]),
        ("gpu", "-aes-128-cbc", ["GPU: 0 bytes", "128.0 KiB in CBC encryption"]),
        ("auto", "-aes-128-ctr", ["GPU: 0 bytes", "128.0 KiB in updates too small"]),
    ],
)
def test_run_reports_for_all_processes(config, backend, cipher, lines):
    script = 'for i in 1 2; do head -c 65536 /dev/zero | "$@" >/dev/null; done'
    program = ["sh", "-c", script, "sh", paths.OPENSSL, "enc", cipher, *RAW_CTR[1:], "-nopad"]
    report = gpucrypt("run", "--report", *program, env=machine(config, backend)).stderr.decode()
    for line in lines:
        assert line in report
    assert not list(config.parent.rglob("*.part"))


def test_the_report_gives_the_reason_for_having_no_gpu(config):
    program = (paths.OPENSSL, "enc", *RAW_CTR)
    env = machine(config, "gpu", device="none")
    assert re.search(
        r"  GPU unavailable: \w", refusal("run", "--report", *program, stdin=bytes(4096), env=env)
    )


@pytest.mark.parametrize("flags", [(), ("--report",)])
def test_run_is_transparent(config, flags):
    env = machine(config)
    program = ("sh", "-c", 'cat; printf "[%s]" "$@"; exit 7', "sh", "--help", "a b", "")
    result = gpucrypt("run", *flags, *program, stdin=b"input", env=env, check=False)
    assert (result.returncode, result.stdout) == (7, b"input[--help][a b][]")
    assert (b"no process reported" in result.stderr) if flags else result.stderr == b""
    assert "can't run 'no such'" in refusal("run", *flags, "no such", status=127, env=env)

    child = start("run", *flags, "sh", "-c", "echo ready; exec sleep 60", env=env)
    read_until(child.stdout.fileno(), lambda seen: b"ready" in seen)
    child.terminate()
    child.communicate(timeout=30)
    assert child.returncode == (128 + signal.SIGTERM if flags else -signal.SIGTERM)


def test_run_avoids_a_folder_that_others_can_write_to(config, tmp_path):
    env = {**machine(config), "TMPDIR": str(tmp_path / "second")}
    (tmp_path / "second").mkdir()
    gpucrypt("run", "true", env=env)
    (folder,) = tmp_path.glob("gpucrypt-*")
    folder.chmod(0o777)
    used = gpucrypt("run", "printenv", "OPENSSL_CONF", env=env).stdout.decode()
    assert used.startswith(f"{tmp_path}/second/")
