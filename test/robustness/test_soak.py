"""A short soak. For a long one:  build/robustness soak seconds=180"""

import json

from robustness.running import (
    SANITIZER,
    assert_right_on_gpu,
    attempt,
    command,
    environment,
    not_sanitized,
    on_both_devices,
    run,
)
from support.ciphers import KIB, MIB


@on_both_devices
def test_no_mismatch_and_no_growth(device):
    size, pinned = (MIB, "2M") if device == "standin" else (8 * MIB, "32M")
    env = environment(device=device, threads=4, pinned_memory=pinned)
    *_, summary = run("soak", env, seconds=1.5, threads=4, size=size, forks=not SANITIZER)
    assert_right_on_gpu(summary)
    assert (summary["mismatches"], summary["grown"]) == (0, "")
    assert summary["messages"] >= 40
    assert summary["cpu_bytes"] > 0
    assert SANITIZER or summary["forks"] >= 10


@not_sanitized("hides the heap's size")
def test_growth_is_noticed():
    words = command("soak", seconds=0, threads=1, size=4 * KIB, forks=False, leak=4 * MIB)
    result = attempt(words, environment(pinned_memory="1M"))
    assert result.returncode == 1
    assert json.loads(result.stdout.splitlines()[-1])["grown"].split() == ["resident", "heap"]
