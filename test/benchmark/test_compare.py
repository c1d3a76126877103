"""The default comparison: its rows, who did the work, and what it does without a GPU."""

import itertools
import statistics

import pytest
from benchmark.running import figures, ratios, report, run, suite

ONE_ROW = ("--cipher", "aes-128-ecb", "--direction", "encrypt", "--size", "4K")


def test_rows_cover_the_lists_and_every_output_is_checked():
    ciphers = ["DES-EDE3-CBC", "AES-128-ECB", "AES-192-CTR", "AES-256-GCM"]
    memories = ["ordinary", "pinned", "device", "pinned-to-device"]
    rows = suite(
        *("--cipher", ",".join(ciphers), "--memory", ",".join(memories)),
        *("--size", "16,8208", "--callers", "1,3", "--direction", "decrypt"),
    )["rows"]
    found = [(row["cipher"], row["memory"], row["size"], row["callers"]) for row in rows]
    assert sorted(found) == sorted(itertools.product(ciphers, memories, [16, 8208], [1, 3]))
    for row in rows:
        stock, *ours = row["figures"]
        assert stock["contender"] == "stock"
        assert len(ours) == (3 if row["memory"] == "ordinary" else 2)
        for figure in ours:
            assert figure["checked"]
            assert figure["cuda_started"]
            assert figure["samples"] >= 6
            assert 0 < figure["low"] <= figure["median"] <= figure["high"]
            assert figure["ratio"] == pytest.approx(statistics.median(ratios(figure, stock)))


def test_the_gpu_is_credited_only_with_its_own_bytes():
    rows = suite("--cipher", "aes-128-cbc", "--size", "16K", "--memory", "ordinary")["rows"]
    shares = {
        row["direction"]: {name: figure["gpu_share"] for name, figure in figures(row).items()}
        for row in rows
    }
    assert shares == {
        "encrypt": {"stock": None, "cpu": 0, "gpu": 0, "auto": 0},  # one stream is serial
        "decrypt": {"stock": None, "cpu": 0, "gpu": 1, "auto": 0},
    }


def test_output_past_the_period_of_the_data_matches_while_stock_gets_a_part():
    words = ("--cipher", "des3", "--direction", "decrypt", "--memory", "ordinary")
    (row,) = suite(*words, "--size", "3M", "--backend", "cpu")["rows"]
    assert figures(row)["stock"]["call_bytes"] == 64 << 10
    assert figures(row)["cpu"]["call_bytes"] == 3 << 20
    assert figures(row)["cpu"]["checked"]


def test_without_a_gpu_it_runs_and_says_so():
    results = report(*ONE_ROW, device="none")
    (section,) = results["suites"]
    assert [list(figures(row)) for row in section["rows"]] == [["stock", "cpu", "auto"]]
    assert results["machine"]["gpu"].startswith("no GPU: ")
    assert any("needs a GPU" in reason for reason in section["skipped"])


def test_the_cpu_back_end_alone_never_starts_cuda():
    (row,) = suite(*ONE_ROW, "--backend", "cpu")["rows"]
    assert list(figures(row)) == ["stock", "cpu"]
    assert not figures(row)["cpu"]["cuda_started"]


def test_the_table_has_a_line_for_each_row():
    lines = run(*ONE_ROW, "--time", "0.001").stdout.decode().splitlines()
    titles = [line.split("  ")[0] for line in lines if line.startswith("AES-")]
    assert titles == [f"AES-128-ECB encrypt, 4 KiB{end}" for end in ("", ", pinned", ", device")]


@pytest.mark.parametrize("lengths", [[1], [5000, 0, 77], [100_000]])
def test_files_of_any_length_serve_as_data(tmp_path, lengths):
    words = ["--cipher", "aes-128-cbc,aes-128-gcm", "--size", "32K", "--backend", "cpu"]
    for index, length in enumerate(lengths):
        path = tmp_path / f"data {index}"
        path.write_bytes(bytes(position % 251 for position in range(length)))
        words += ["--in", path]
    results = report(*words)
    assert "data 0" in results["machine"]["data"]
    assert [figures(row)["cpu"]["checked"] for row in results["suites"][0]["rows"]] == [True] * 4
