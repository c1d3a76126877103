"""The command line, as people type it and mistype it."""

import random
import re

import pytest
from benchmark.running import run, suite

from support import paths

QUICK = ("--backend", "cpu", "--direction", "encrypt")


def test_spellings_of_sizes_and_ciphers():
    rows = suite(
        *QUICK,
        *("--size", "1k, 2 KiB,3072B", "--size=1024", "-cipher", "AES128, aes-128-cbc"),
    )["rows"]
    assert [(row["cipher"], row["size"]) for row in rows] == [
        ("AES-128-CBC", size) for size in (1024, 2048, 3072)
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--size", "100"], "multiples of 16"),
        (["--size", "2G"], "up to 1G"),
        (["--size", "17179869185G"], "up to 1G"),
        (["--size", "4KB"], "'4KB'"),
        (["--size", "4K,"], "--size takes"),
        (["--max-size", "0"], "--max-size takes"),
        (["--cipher", "chacha20"], "AES-256-GCM"),
        (["--memory", "vram"], "ordinary, pinned, device"),
        (["--backend", "stock"], "cpu, gpu, auto"),
        (["--callers", "0"], "1 to 1024"),
        (["--time", "nan"], "--time takes"),
        (["--time", "0,5"], "--time takes"),
        (["--html"], "needs a value"),
        (["--json", "-", "--html", "-"], "two reports"),
        (["floor", "--svg", "-"], "compare"),
        (["archive.db"], "use --in"),
        (["--fast"], "unknown option"),
    ],
)
def test_a_mistake_is_refused_by_name(words, cause):
    result = run(*words, check=False)
    assert (result.returncode, result.stdout) == (2, b"")
    assert cause in result.stderr.decode()


def test_bad_files_are_refused_before_measuring(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "earlier.json").write_text("earlier")
    for words, cause in [
        (["--in", tmp_path / "absent"], "No such file"),
        (["--in", tmp_path / "empty"], "empty"),
        (["--control", tmp_path / "absent.so"], "absent.so"),
        (["--html", tmp_path / "absent" / "page.html"], "No such file"),
    ]:
        result = run("--json", tmp_path / "earlier.json", *words, check=False)
        assert (result.returncode, result.stdout) == (1, b"")
        assert cause in result.stderr.decode()
    assert (tmp_path / "earlier.json").read_text() == "earlier"


def test_a_report_never_replaces_the_data(tmp_path):
    (tmp_path / "data").write_text("data")
    result = run(*QUICK, "--in", tmp_path / "data", "--html", f"{tmp_path}/./data", check=False)
    assert (result.returncode, (tmp_path / "data").read_text()) == (2, "data")


def test_random_values_are_taken_or_refused_but_never_crash():
    source = random.Random(1)
    pieces = [*"0169kKMG,.-e ", "iB", "16", "9" * 20, "all", "aes128", "é", "\n"]
    flags = ["--size", "--max-size", "--callers", "--time", "--cipher", "--memory"]
    statuses = set()
    for _ in range(150):
        value = "".join(source.choices(pieces, k=source.randint(0, 3)))
        statuses.add(run(source.choice(flags), value, "--help", check=False).returncode)
    assert statuses == {0, 2}


def test_the_manual_has_every_suite_and_option():
    names = re.findall(r"^  (-*[a-z-]+)", run("--help").stdout.decode(), re.MULTILINE)
    manual = (paths.ROOT / "docs" / "benchmark.md").read_text()
    assert len(names) == 24
    assert [name for name in names if f"| `{name}" not in manual] == []
