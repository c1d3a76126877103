"""Runs the scenarios of the test programs, and says where they can't run."""

import json
import os
from pathlib import Path

import pytest

from support import paths, process

SANITIZER = os.environ.get("GPUCRYPT_TEST_SANITIZER")
SKIPPED = 77
SANITIZER_OPTIONS = {
    # GCC 12's leak checker misjudges, now and then, where a module's thread-local data lies.
    "ASAN_OPTIONS": "detect_leaks=1:intercept_tls_get_addr=0",
    # By default each of a sweep's hundreds of processes would sleep for a second at exit.
    "TSAN_OPTIONS": f"atexit_sleep_ms=0:suppressions='{paths.TESTS / 'tsan.supp'}'",
}

# For tests that work on either device. Only the second needs a GPU.
on_both_devices = pytest.mark.parametrize(
    "device",
    [
        pytest.param("standin", marks=pytest.mark.standin),
        pytest.param("gpu", marks=pytest.mark.gpu),
    ],
)


def not_sanitized(reason):
    return pytest.mark.skipif(bool(SANITIZER), reason=f"a sanitizer {reason}")


forks_among_threads = not_sanitized("can't follow a fork from a process with threads")


def environment(backend=None, device="standin", variables=None, **options):
    if device == "standin" and not paths.STANDIN.exists():
        pytest.skip("needs the stand-in device: build with -DGPUCRYPT_TESTS=ON")
    env = process.environment(backend, device=device, **options)
    for name, extra in SANITIZER_OPTIONS.items():
        env[name] = f"{env.get(name, '')}:{extra}"
    return env | {name: str(value) for name, value in (variables or {}).items()}


def command(scenario, /, program="robustness", **arguments):
    path = paths.BUILD / program
    if not path.exists():
        pytest.skip(f"needs {program}: build with -DGPUCRYPT_TESTS=ON")
    words = (
        f"{name}={+value if isinstance(value, bool) else value}"
        for name, value in arguments.items()
    )
    return [path, scenario, *words]


def attempt(words, env):
    result = process.run(words, env, check=False)
    if result.returncode == SKIPPED:
        pytest.skip(result.stderr.decode().strip())
    return result


def records_of(result):
    output = result.stdout.decode()
    assert result.returncode == 0, f"{result.stderr.decode(errors='replace')}\n{output[-2000:]}"
    records = [json.loads(line) for line in output.splitlines()]
    assert records, "the scenario reported nothing"
    return records


def run(scenario, env, **arguments):
    """The records of a scenario that must succeed."""
    return records_of(attempt(command(scenario, **arguments), env))


def assert_right_on_gpu(record):
    assert record.get("verdict", "right") == "right", record
    assert record["gpu_bytes"] > 0, record
    assert record["gpu_failures"] == 0, record


def available_memory():
    fields = dict(line.split(":") for line in Path("/proc/meminfo").read_text().splitlines())
    available = int(fields["MemAvailable"].split()[0]) * 1024
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        limit = Path("/sys/fs/cgroup", name)
        if limit.exists() and limit.read_text().strip().isdigit():
            available = min(available, int(limit.read_text()))
    return available
