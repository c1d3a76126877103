"""`encrypt`, `decrypt` and `verify` on folders."""

import os
import signal

import pytest
from cli.archives import hidden_names, with_signal
from cli.helpers import files_in, gpucrypt, refusal
from cli.tink_helpers import data_of, decrypt, encrypt, flipped, keygen, verdicts

from support.ciphers import MIB

FILES = {
    "large": data_of(3 * MIB),
    "empty": b"",
    ".hidden": b"h",
    "a/b/résumé 文件": data_of(5000),
    "a/line\nbreak \udcff": b"odd",
    **{f"many/{number}": data_of(number) for number in range(40)},
}


@pytest.fixture
def run(tmp_path):
    """Runs a command with a key, in a folder that holds `plain`."""
    for name, data in FILES.items():
        (tmp_path / "plain" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "plain" / name).write_bytes(data)
    keygen(tmp_path / "key")

    def run(line, status=0):
        result = gpucrypt(*line.split(), "--key", "key", cwd=tmp_path, check=False)
        assert result.returncode == status, result.stderr
        return (result.stdout + result.stderr).decode()

    return run


def test_a_folder_comes_back_with_its_names_modes_and_times(run, tmp_path):
    (tmp_path / "plain/bare").mkdir(0o750)
    (tmp_path / "plain/large").chmod(0o440)
    os.utime(tmp_path / "plain/large", ns=(1, 1234567890123456789))
    assert run("encrypt -o deep/sealed/ plain/") == ""
    sealed = files_in(tmp_path / "deep/sealed")
    assert sealed.keys() == FILES.keys()
    assert decrypt(tmp_path / "key", sealed["large"]) == FILES["large"]
    assert run("verify deep/sealed") == "45 of 45 files sound\n"
    assert "'deep/sealed/a/line\\x0abreak \\xff': 3 bytes, key " in run("verify -v deep/sealed")

    run("decrypt -o opened deep/sealed")
    assert files_in(tmp_path / "opened") == FILES
    large = (tmp_path / "opened/large").stat()
    assert (large.st_mode & 0o777, large.st_mtime_ns) == (0o440, 1234567890123456789)
    assert (tmp_path / "opened/bare").stat().st_mode & 0o777 == 0o750


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_folders_keep_their_modes_even_across_an_interruption(run, tmp_path, number):
    modes = {"": 0o751, "a": 0o2775, "a/b": 0o555}
    for name, mode in modes.items():
        (tmp_path / "plain" / name).chmod(mode)
    words = ("encrypt", "--key", "key", "-o", "sealed", "plain")
    refusal(*words, cwd=tmp_path, env=with_signal("fchown", 2, number), status=-number)
    run("encrypt -o sealed plain")
    run("decrypt -o opened sealed")
    assert {name: (tmp_path / "opened" / name).stat().st_mode & 0o7777 for name in modes} == modes
    assert not hidden_names(tmp_path)


def test_a_second_run_replaces_the_outputs_and_passes_over_its_own_folder(run, tmp_path):
    run("encrypt -o plain/sealed plain")
    (tmp_path / "plain/empty").write_bytes(b"newer")
    run("encrypt -o plain/sealed plain")
    run("decrypt -o opened plain/sealed")
    assert files_in(tmp_path / "opened") == {**FILES, "empty": b"newer"}


def test_links_to_files_are_followed_and_the_rest_is_named(run, tmp_path):
    (tmp_path / "blob").write_bytes(b"weights")
    for name, target in {"model": "../blob", "loop": ".", "dead": "absent"}.items():
        (tmp_path / "plain" / name).symlink_to(target)
    os.mkfifo(tmp_path / "plain/fifo")
    warnings = run("encrypt -o sealed plain")
    assert all(f"skipping 'plain/{name}'" in warnings for name in ("loop", "dead", "fifo"))
    run("decrypt -o opened sealed")
    assert files_in(tmp_path / "opened") == {**FILES, "model": b"weights"}


def test_a_bad_file_is_named_and_the_rest_go_on(run, tmp_path):
    run("encrypt -o sealed plain")
    sealed = tmp_path / "sealed"
    (sealed / "large").write_bytes(flipped((sealed / "large").read_bytes(), MIB + 1))
    (sealed / "empty").write_bytes(encrypt(keygen(tmp_path / "other"), b""))
    (sealed / ".hidden").write_bytes(b"never encrypted")
    bad = {"large": "damaged", "empty": "wrong_key", ".hidden": "not_encrypted"}

    messages = run("decrypt -o opened sealed", status=1)
    assert all(f"'sealed/{name}'" in messages for name in bad)
    assert "3 of 45 files failed" in messages
    assert files_in(tmp_path / "opened") == {n: data for n, data in FILES.items() if n not in bad}
    found = verdicts("key", "sealed", cwd=tmp_path)
    assert len(found) == len(FILES)
    assert {file["path"][7:]: file["status"] for file in found if file["message"]} == bad
    assert verdicts("key", "absent", cwd=tmp_path)[0]["status"] == "unreadable"


def test_no_output_can_replace_an_input_or_the_key(run, tmp_path):
    (tmp_path / "alias").symlink_to("plain")
    for output in ("plain", "alias/", ".", "plain/a/..", "new/../plain"):
        assert "is or holds the input folder" in run(f"encrypt -o {output} plain", status=2)
    (tmp_path / "sealed").mkdir()
    (tmp_path / "sealed/a").symlink_to("../plain/a")
    assert "'sealed/a' is in the way" in run("encrypt -o sealed plain", status=1)
    (tmp_path / "sealed/a").unlink()
    (tmp_path / "sealed/large").symlink_to("../plain/large")
    assert "'sealed/large' is in the way" in run("encrypt -o sealed plain", status=1)
    assert files_in(tmp_path / "plain") == FILES

    (tmp_path / "store").mkdir()
    (tmp_path / "store/blob").write_bytes(b"the only copy")
    (tmp_path / "plain/blob").symlink_to("../store/blob")
    (tmp_path / "plain/other").symlink_to("../store/empty")
    (tmp_path / "store/empty").write_bytes(b"another input")
    assert "is one of the inputs" in run("encrypt -o store plain", status=1)
    assert (tmp_path / "store/blob").read_bytes() == b"the only copy"
    assert (tmp_path / "store/empty").read_bytes() == b"another input"

    key = keygen(tmp_path / "store/.key")
    (tmp_path / "plain/.key").write_bytes(b"an older key")
    words = ("encrypt", "--key", key, "-o", "store", "plain")
    assert "is the key file" in refusal(*words, cwd=tmp_path)
    assert b"primaryKeyId" in key.read_bytes()


def test_what_a_folder_needs(run, tmp_path):
    assert "name one with -o" in run("encrypt plain", status=2)
    assert "'key' is not one" in run("encrypt -o key plain", status=2)
    assert "for one file" in run("decrypt --offset 1 -o opened plain", status=2)
    (tmp_path / "unmounted").mkdir()
    assert "there are no files" in run("verify unmounted", status=1)


def test_a_very_deep_tree(run, tmp_path):
    folder = tmp_path / "deep"
    for _ in range(300):
        folder.mkdir()
        folder /= "d"
    folder.write_bytes(b"bottom")
    run("encrypt -o sealed deep")
    assert decrypt(tmp_path / "key", b"", tmp_path / "sealed" / ("d/" * 300)) == b"bottom"
