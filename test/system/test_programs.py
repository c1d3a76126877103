"""Debian's programs, unmodified, with nothing changed but OpenSSL's config."""

import signal
import time

import pytest

from support import process
from support.ciphers import MIB, assert_same, pattern
from system import hosts

pytestmark = pytest.mark.full
needs_nginx = pytest.mark.skipif(not hosts.has_nginx(), reason="needs nginx and curl")

PAGE = pattern(3 * MIB + 5)


@pytest.fixture
def site():
    with hosts.site({"page": PAGE, "small": b"hello\n"}) as folder:
        yield folder


@needs_nginx
@pytest.mark.parametrize("suite", hosts.TLS_SUITES)
def test_nginx_workers_serve_a_stock_client(site, suite):
    with hosts.Nginx(site, hosts.preferring_us(site / "stats"), workers=2) as nginx:
        page = nginx.curl(process.stock_environment(), "page", *hosts.TLS_SUITES[suite])
    assert_same(page, PAGE)
    lines = process.read_stats(site / "stats")
    workers = [line for line in lines if line["pid"] != nginx.master.pid]
    assert len(workers) == 2
    assert hosts.total(workers, "bytes") >= len(PAGE)
    assert {line["gpu_state"] for line in lines} == {"asleep"}


@needs_nginx
@pytest.mark.parametrize("suite", hosts.TLS_SUITES)
def test_curl_reads_from_a_stock_server(site, suite):
    with hosts.Nginx(site, process.stock_environment(), workers=1) as nginx:
        page = nginx.curl(hosts.preferring_us(site / "stats"), "page", *hosts.TLS_SUITES[suite])
    assert_same(page, PAGE)
    assert hosts.total(process.read_stats(site / "stats"), "bytes") >= len(PAGE)


@needs_nginx
def test_nginx_reloads_with_a_new_generation_of_workers(site):
    def serve():
        pages = nginx.curl(process.stock_environment(), "small?[1-40]", *hosts.RECONNECT)
        assert pages == 40 * b"hello\n"
        return nginx.workers()

    with hosts.Nginx(site, hosts.preferring_us(site / "stats"), workers=2) as nginx:
        old = serve()
        nginx.master.send_signal(signal.SIGHUP)
        deadline = time.monotonic() + 30
        while nginx.workers() & old and time.monotonic() < deadline:
            time.sleep(0.02)
        new = serve()
    busy = {line["pid"] for line in process.read_stats(site / "stats") if line["cpu_bytes"]}
    assert len(old | new) == 4
    assert old | new <= busy


@pytest.mark.parametrize("program", [hosts.CRYPTOGRAPHY, hosts.PHP], ids=lambda p: p.name)
@pytest.mark.parametrize("backend", ["auto", "gpu"])
@pytest.mark.parametrize(
    "work", ["des-ede3-cbc decrypt", "aes-128-cbc decrypt", "aes-256-gcm encrypt"]
)
def test_libraries_give_stock_output(tmp_path, program, backend, work):
    if not program.is_installed:
        pytest.skip(f"needs {program.name}")
    data, stats = tmp_path / "data", tmp_path / "stats"
    data.write_bytes(pattern(2 * MIB))
    _, expected = program.run(process.stock_environment(), *work.split(), data, 1)
    _, digest = program.run(hosts.preferring_us(stats, backend), *work.split(), data, 1)
    assert digest == expected
    lines = process.read_stats(stats)
    assert hosts.total(lines, "bytes") >= 2 * MIB
    assert backend == "auto" or lines[0]["gpu_bytes"] >= 2 * MIB


def test_php_sees_our_errors(tmp_path):
    if not hosts.PHP.is_installed:
        pytest.skip("needs php")
    (tmp_path / "data").write_bytes(pattern(MIB))
    env = hosts.preferring_us(tmp_path / "stats", "gpu", device="none")
    command = [*hosts.PHP.command, "aes-256-ctr", "encrypt", tmp_path / "data", 1]
    result = process.run(command, env, check=False)
    assert result.returncode == 1
    assert b"Provider routines::cipher operation failed" in result.stderr
