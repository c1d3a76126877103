"""Uploads, downloads, ranges and names."""

import contextlib
import html
import os
import random
import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import unquote

import pytest

from support import paths, process
from support.ciphers import MIB, assert_same, pattern

NAMES = [
    "отчёт 2024.pdf",
    "報告書.tar.gz",
    "تقرير.txt",
    "🙂 100%25+a&b.bin",
    '"><img src=x onerror=alert(1)>{{ 7*7 }}',
    "'; DROP TABLE files; --",
    "../../outside",
    "C:\\a\\b",
    "長" * 255,
]


def total(client, counter):
    return sum(worker["counters"][counter] for worker in client.get_json("/status")["workers"])


@pytest.mark.parametrize("size", [0, 1, MIB - 56, 9 * MIB + 3])
def test_upload_list_download_delete(shared, owner, size):
    data, before = pattern(size), shared.stored()
    path = owner.upload("a.bin", data, size)
    newest = owner.get_json("/")[0]
    assert (f"/files/{newest['id']}", newest["name"], newest["size"]) == (path, "a.bin", size)
    assert abs(newest["uploaded"] - time.time()) < 600
    assert_same(owner.request("GET", path).expect(200).body, data)
    assert owner.request("HEAD", path).headers["Content-Length"] == str(size)
    owner.delete(path)
    assert (
        owner.request("GET", path).status == owner.request("POST", f"{path}/delete").status == 404
    )
    assert (shared.stored(), shared.stored("pending")) == (before, [])


def test_a_form_is_not_taken_for_the_file_in_it(owner):
    body = b'--x\r\nContent-Disposition: form-data; name="f"\r\n\r\nfile\r\n--x--\r\n'
    listing = owner.get_json("/")

    def upload(content_type):
        headers = {"X-File-Name": "f", "Content-Type": f"{content_type}; boundary=x"}
        return owner.request("POST", "/files", body, headers)

    for content_type in ("multipart/form-data", "Multipart/Form-Data"):
        assert b"--data-binary" in upload(content_type).expect(415).body
    assert owner.get_json("/") == listing
    for content_type in ("application/octet-stream", "multipart/related"):
        path = upload(content_type).expect(201).headers["Location"]
        assert owner.request("GET", path).body == body


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
@pytest.mark.parametrize("upload", ["--data-binary @", "-X POST -T "])
def test_the_manuals_script(shared, tmp_path, upload):
    manual = (paths.ROOT / "docs/filestore.md").read_text()
    script = re.search(r"```bash\n(.*?)```", manual, re.S)[1].replace("--data-binary @", upload)
    (tmp_path / "password").write_text(shared.password + "\n")
    (tmp_path / "report.pdf").write_bytes(pattern(5000))
    script = script.replace("http://127.0.0.1:8000", shared.url)
    env = process.stock_environment() | {"no_proxy": "127.0.0.1"}
    process.run(["bash", "-ec", script], env, cwd=tmp_path)
    assert (tmp_path / "copy.pdf").read_bytes() == pattern(5000)


def test_ranges(owner):
    size = 2 * MIB + 10
    data = pattern(size)
    path = owner.upload("ranges", data, size)
    parts = {
        "0-0": (0, 1),
        f"{MIB - 60}-{MIB}": (MIB - 60, MIB + 1),
        f"{2 * MIB}-": (2 * MIB, size),
        f"{size - 1}-{10**30}": (size - 1, size),
        "-5": (size - 5, size),
        f"-{size + 1}": (0, size),
    }
    for spec, (start, stop) in parts.items():
        reply = owner.request("GET", path, None, {"Range": f"bytes={spec}"}).expect(206)
        assert reply.headers["Content-Range"] == f"bytes {start}-{stop - 1}/{size}"
        assert_same(reply.body, data[start:stop], spec)
    for spec in (f"{size}-", "-0"):
        reply = owner.request("GET", path, None, {"Range": f"bytes={spec}"}).expect(416)
        assert reply.headers["Content-Range"] == f"bytes */{size}"
    etag = owner.request("HEAD", path).headers["ETag"]
    for validator, status in ((etag, 206), ('"another"', 200)):
        owner.request("HEAD", path, None, {"Range": "bytes=1-2", "If-Range": validator}).expect(
            status
        )


def test_fuzzed_ranges_stay_inside_the_file():
    from werkzeug.exceptions import RequestedRangeNotSatisfiable

    from filestore.text import byte_range

    rng, found = random.Random(1), 0
    pieces = [*"--019, =+_x\0٣²", "10", "9" * 5000]
    for _ in range(20000):
        spec = "".join(rng.choices(pieces, k=rng.randrange(6)))
        size = rng.choice([0, 1, 10, 1000])
        with contextlib.suppress(RequestedRangeNotSatisfiable):
            if wanted := byte_range(rng.choice(["bytes=", "bytes=", "items=", ""]) + spec, size):
                first, last = spec.split("-")
                start = int(first) if first.strip() else max(0, size - int(last))
                stop = min(int(last) + 1, size) if first.strip() and last.strip() else size
                assert wanted == (start, stop) and start < stop, spec
                found += 1
    assert found > 50


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_names_stay_text(shared, owner, name):
    path = owner.upload(name, b"<script>", 8)
    page = owner.request("GET", "/").body.decode()
    assert html.unescape(re.search(r"<bdi>([^<]+)</bdi>", page)[1]) == name
    headers = owner.request("GET", path).headers
    form = r"""attachment; filename="[\w. -]+"; filename\*=UTF-8''([\w.~%-]+)"""
    spelled = re.fullmatch(form, headers["Content-Disposition"], re.ASCII)[1]
    assert unquote(spelled) == name.replace("/", "_").replace("\\", "_")
    assert headers["Content-Type"] == "application/octet-stream"
    assert all(re.fullmatch("[0-9a-f]{32}", file.name) for file in shared.stored())


@pytest.mark.parametrize("name", ["", "a%0D%0ASet-Cookie:x", "%00", "%FF", "%ED%A0%80", "a" * 256])
def test_bad_names_are_refused(owner, name):
    assert b"name" in owner.request("POST", "/files", b"x", {"X-File-Name": name}).expect(400).body


def test_an_upload_past_the_limit_is_refused_before_its_body(owner):
    headers = {"X-File-Name": "big", "Content-Length": str(40 * MIB + 1)}
    assert b"limit of 40.0 MiB" in owner.request("POST", "/files", None, headers).expect(413).body
    owner.request("POST", "/files", iter([b"chunked"]), {"X-File-Name": "big"}).expect(411)


@pytest.mark.parametrize(
    "kind", ["multipart/mixed; boundary=b", "application/x-www-form-urlencoded"]
)
def test_no_plaintext_reaches_the_disk(shared, owner, kind):
    """Looks, in the middle of an upload and after it, at the store and at every open file."""
    secret = b"--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\n"
    secret += b"TOP SECRET " * (MIB + 1)

    def check():
        opened = [
            f"/proc/{pid}/fd/{fd}"
            for pid in shared.workers()
            for fd in os.listdir(f"/proc/{pid}/fd")
        ]
        for path in filter(os.path.isfile, [*shared.data.parent.rglob("*"), *opened]):
            with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
                assert b"SECRET" not in file.read(64 * MIB), path

    def body():
        yield secret[:-1]
        shared.wait_until(lambda: any(file.stat().st_size for file in shared.stored("pending")))
        check()
        yield secret[-1:]

    headers = {"X-File-Name": "SECRET", "Content-Length": str(len(secret)), "Content-Type": kind}
    path = owner.request("POST", "/files", body(), headers).expect(201).headers["Location"]
    assert_same(owner.request("GET", path).body, secret)
    check()


def test_sixteen_clients_at_once(shared, owner):
    def round_trip(seed):
        data = pattern(2 * MIB + seed, seed)
        path = owner.upload(f"file {seed}", data, len(data))
        assert_same(owner.request("GET", path).expect(200).body, data, seed)
        owner.delete(path)

    before = total(owner, "gpu_bytes") + total(owner, "cpu_bytes")
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(round_trip, range(16)))
    # Which processor takes a transfer depends on how many others it meets.
    expected = before + 16 * 2 * 2 * MIB
    shared.wait_until(lambda: total(owner, "gpu_bytes") + total(owner, "cpu_bytes") >= expected, 10)
    workers = owner.get_json("/status")["workers"]
    assert {worker["pid"] for worker in workers} == set(shared.workers())
    assert [worker["state"] for worker in workers] == ["ready", "ready"]
    assert total(owner, "gpu_failures") == 0


@pytest.mark.parametrize(
    ("backend", "device"), [("auto", "best"), ("auto", "none"), ("gpu", "best")]
)
def test_the_gpu_takes_a_transfer_wherever_there_is_one(server, backend, device):
    owner, data = server.start(backend=backend, device=device).owner(), pattern(5 * MIB)
    assert_same(owner.request("GET", owner.upload("a", data, len(data))).body, data)
    (worker,) = owner.get_json("/status")["workers"]
    assert (worker["counters"]["gpu_bytes"] >= 2 * len(data)) == (device == "best")
    assert bool(worker["reason"]) == (device == "none")
