"""A wrong or failed measurement gives no figure, is named, and doesn't stop the others."""

import pytest
from benchmark.running import figures, report

ECB = ("--cipher", "aes-128-ecb", "--direction", "encrypt", "--memory", "ordinary")


@pytest.mark.parametrize(("sabotage", "first_wrong"), [("flip", [4095, 8191]), ("idle", [0, 0])])
def test_wrong_output_is_caught(saboteur, sabotage, first_wrong):
    # An idle update leaves stock's right bytes in the buffer, unless the benchmark erases them.
    results = report(*ECB, "--size", "4K,8K", env=saboteur | {"SABOTAGE": sabotage}, status=1)
    assert results["failures"] == 6
    for row, offset in zip(results["suites"][0]["rows"], first_wrong, strict=True):
        error = f"wrong output: byte {offset} differs from stock's"
        stock, *ours = row["figures"]
        assert stock["median"] > 0
        assert ours == [{"contender": name, "error": error} for name in ("cpu", "gpu", "auto")]


def test_wrong_output_of_a_whole_process_is_caught(saboteur):
    words = ("process", "--max-size", "4K", "--cipher", "des-ede3")
    (section,) = report(*words, env=saboteur | {"SABOTAGE": "flip"}, status=1)["suites"]
    assert "wrong output" in figures(section["rows"][0])["auto"]["error"]
    assert "wrong output" in section["findings"][0]["text"]


@pytest.mark.standin
def test_a_lost_device_fails_only_the_gpus_figures():
    # The self-test takes about 100 launches. However slow the machine, each size takes three more.
    words = (*ECB, "--size", ",".join(str(16 * blocks) for blocks in range(1, 121)))
    results = report(*words, device="standin", env={"STANDIN_LOSE_AT_LAUNCH": "300"}, status=1)
    last = figures(results["suites"][0]["rows"][-1])
    assert [name for name, figure in last.items() if "error" in figure] == ["gpu"]
    assert last["auto"]["checked"]
