"""An original goes only on evidence that its output is right, and still there."""

import base64
import os
import signal
from pathlib import Path

import pytest
from cli.archives import (
    NEW,
    OLD,
    failed,
    make_archive,
    plaintexts,
    put,
    rekey,
    seal,
    texts,
    with_signal,
    write_sums,
)
from cli.helpers import OLD_FILE, environment, files_in, start

pytestmark = pytest.mark.usefixtures("in_tmp_path")
REMOVE = ("-o", "new", "--remove-originals", "old")
PROVEN = (*REMOVE, "--checksums", "sums")
PLAIN = texts(*"abcd")
KEY = ("-K", "11" * 16)
CTR = ("-aes-128-ctr", "-k", "test")


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def assert_kept(result, originals, reason):
    assert files_in(Path("old")) == originals
    (warning,) = [line for line in result.stderr.decode().splitlines() if "no original" in line]
    assert reason in warning
    assert "--checksums" in warning


@pytest.mark.parametrize("flags", [OLD, (*OLD, "-nosalt"), (*OLD, "-a"), ("-aes-128-ecb", *KEY)])
def test_four_last_blocks_are_evidence(flags):
    plain = {name: data + name.encode() for name, data in PLAIN.items()}
    write_sums(plain)
    sealed = {name: seal(data, [f for f in flags if f != "-a"]) for name, data in plain.items()}
    if "-a" in flags:
        sealed = {name: base64.encodebytes(data) for name, data in sealed.items()}
    put("old", sealed)
    assert b"warning" not in rekey(*REMOVE, old=flags).stderr
    assert files_in(Path("old")) == {}
    assert plaintexts("new") == plain


def test_three_are_not():
    originals = make_archive(texts(*"abc"))
    assert_kept(rekey(*REMOVE), originals, "this run saw 3")
    assert plaintexts("new") == texts(*"abc")
    rekey(*PROVEN)
    assert files_in(Path("old")) == {}


def test_copies_count_once():
    originals = put("old", dict.fromkeys("abcde", OLD_FILE))
    assert_kept(rekey(*REMOVE, old=(*OLD, "-k", "w48")), originals, "this run saw 1")


def test_different_files_that_end_alike_count_once():
    ecb = ("-aes-128-ecb", *KEY)
    originals = make_archive({name: name.encode() * 16 for name in "abcde"}, ecb)
    assert_kept(rekey(*REMOVE, old=ecb), originals, "this run saw 1")


@pytest.mark.parametrize(
    ("made_with", "typed"),
    [
        ((*KEY, "-iv", "22" * 16), (*KEY, "-iv", "33" * 16)),
        (("-k", "test"), ("-k", "test", "-iv", "33" * 16)),
        ((*KEY, "-k", "test", "-nosalt"), (*KEY, "-k", "mistyped", "-nosalt")),
        ((*KEY, "-iv", "22" * 16), (*KEY, "-iv-prefix")),
    ],
)
def test_padding_says_nothing_of_an_iv(made_with, typed):
    originals = make_archive(PLAIN, ("-aes128", *made_with))
    assert_kept(rekey(*REMOVE, old=("-aes128", *typed)), originals, "first block")
    assert plaintexts("new") != PLAIN


@pytest.mark.parametrize("flags", [("-k", ""), ("-pass", "pass:"), ("-pass", "env:NEW")])
def test_an_empty_new_password(flags):
    originals = make_archive(PLAIN)
    result = rekey(*REMOVE, new=("-aes128", "-iter", "2", *flags), env={**environment(), "NEW": ""})
    assert b"anyone can decrypt" in result.stderr
    assert_kept(result, originals, "the new password is empty")


def swap(path):
    """For another file of the same size and time."""
    status = path.stat()
    Path("other").write_bytes(bytes(status.st_size))
    os.utime("other", ns=(status.st_atime_ns, status.st_mtime_ns))
    os.replace("other", path)


@pytest.mark.parametrize("harm", [Path.unlink, swap, lambda path: path.write_bytes(b"")])
@pytest.mark.parametrize(("call", "count", "gone"), [("linkat", 5, 0), ("unlink", 1, 4)])
def test_an_output_that_has_gone_keeps_its_original(harm, call, count, gone):
    """The run stops before its last output, or before its first removal."""
    make_archive(texts(*"abcde"))
    words = ("rekey", "--from", *OLD, "--to", *NEW, "-j", "1", *REMOVE)
    child = start(*words, env=with_signal(call, count, signal.SIGSTOP))
    assert os.WIFSTOPPED(os.waitpid(child.pid, os.WUNTRACED)[1])
    harm(Path("new/c"))
    child.send_signal(signal.SIGCONT)
    listed, messages = child.communicate()
    assert (child.returncode, listed) == (1, b"old/c\n")
    assert b"'new/c' was removed or changed" in messages
    assert "c" in os.listdir("old")
    assert len(os.listdir("old")) == 5 - gone


@pytest.mark.parametrize("folder", ["2023", "2023/sub"])
@pytest.mark.parametrize("target", ["exists", "is made by the run"])
@pytest.mark.parametrize("link", ["latest", "0-latest"])
def test_a_link_cannot_merge_two_outputs(folder, target, link):
    names = [f"{folder}/f", f"{folder}/f".replace("2023", link)]
    originals = make_archive(texts(*names, f"{link}/alone"))
    os.makedirs("new/2023" if target == "exists" else "new")
    os.symlink("2023", f"new/{link}")
    for _ in range(2):
        result = rekey(*PROVEN, "--overwrite", status=1)
        assert b"would be the same file as that of" in result.stderr
        assert len(failed(result)) == 1
        assert files_in(Path("old")) == {name: originals[name] for name in names}


@pytest.mark.parametrize("order", [1, -1])
def test_nor_can_it_across_shares(order):
    plain = texts("2023/f", "latest/f")
    make_archive(plain)
    os.makedirs("new/2023")
    os.symlink("2023", "new/latest")
    for name in list(plain)[::order] * 2:
        words = ("rekey", "--from", *OLD, "--to", *NEW, *PROVEN, "--overwrite", "--files-from", "-")
        start(*words).communicate(f"old/{name}\n".encode())
    assert {*plaintexts("old", OLD).values(), *plaintexts("new").values()} == set(plain.values())


def test_a_share_does_not_overwrite_an_original_that_it_does_not_list():
    plain = texts("2023/f", "latest/f")
    make_archive(plain)
    os.mkdir("new")
    os.symlink("../old/latest", "new/2023")
    words = ("rekey", "--from", *OLD, "--to", *NEW, *PROVEN, "--overwrite", "--files-from", "-")
    share = start(*words)
    share.communicate(b"old/2023/f\n")
    assert (share.returncode, plaintexts("old", OLD)) == (1, plain)


def test_an_earlier_runs_output_is_not_overwritten_through_a_link():
    plain = texts("2023/f", "latest/f")
    make_archive(plain)
    os.makedirs("new/2023")
    os.symlink("2023", "new/latest")
    share = start("rekey", "--from", *OLD, "--to", *NEW, *PROVEN, "--files-from", "-")
    share.communicate(b"old/2023/f\n")
    assert failed(rekey(*PROVEN, "--overwrite", status=1)) == ["old/latest/f"]
    assert plaintexts("new")["2023/f"] == plain["2023/f"]


def test_two_folders_cannot_take_turns_at_one_output():
    plain = texts("old/f", "older/f")
    write_sums(plain)
    put(".", {name: seal(data) for name, data in plain.items()})
    for _ in range(2):
        assert failed(rekey(*PROVEN, "older", "--overwrite", status=1)) == ["older/f"]
    assert (plaintexts("old", OLD), plaintexts("new")) == ({"f": plain["old/f"]},) * 2


def test_an_output_of_this_run_is_not_overwritten():
    """A hard link stands in for a file system that ignores letter case."""
    make_archive(texts("a", "b"))
    rekey("-o", "new", "old/a")
    os.link("new/a", "new/b")
    result = rekey("-o", "new", "--overwrite", "-j1", "old", status=1)
    assert b"'new/b' may be another file's output" in result.stderr


@pytest.mark.parametrize("flags", [CTR, (*OLD, "-nopad"), (*OLD, "-padding", "zero")])
def test_a_warning_whenever_nothing_checks_the_password(flags):
    make_archive({"a": b"x" * 64}, CTR if flags == CTR else (*OLD, "-nopad"))
    assert (
        b"nothing checks" not in rekey("-o", "new", "--checksums", "sums", "old", old=flags).stderr
    )
    assert b"nothing checks the old password" in rekey("-o", "new", "old", old=flags).stderr
    assert b"overwrite good outputs" in rekey("-o", "new", "--overwrite", "old", old=flags).stderr


@pytest.mark.parametrize("words", [PROVEN, ("--replace", "--checksums", "sums", "old")])
@pytest.mark.parametrize("prefix", ["", "old/"])
def test_a_listed_file_that_is_absent(words, prefix):
    make_archive({f"{name}.enc": data for name, data in texts("a", "sub/b").items()})
    write_sums({prefix + name: data for name, data in texts("a", "sub/b", "sub/lost").items()})
    for _ in range(2):  # the second finds outputs where the first found originals
        assert f"lists 1 file that the archive lacks: '{prefix}sub/lost'\n".encode() in (
            rekey(*words).stderr
        )


def test_a_part_of_an_archive_misses_nothing():
    make_archive(PLAIN)
    words = ("-o", "new", "--checksums", "sums")
    assert b"lacks" not in rekey(*words, "old/a").stderr
    assert b"lacks" not in rekey(*words, "--files-from", "-", "old", stdin=b"old/b\n").stderr
