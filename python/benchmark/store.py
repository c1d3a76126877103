"""The file store over loopback: its speed, and its workers' memory and CPU time."""

import argparse
import contextlib
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmark import measure
from benchmark.measure import MIB
from filestore.client import Client

PASSWORD = "benchmark only"
SERVE = "from filestore.command import main; main()"
# The store's segments are encrypted in place, so without these two it streams plaintext.
WITHOUT_CIPHER = """
from gpucrypt._segments import SegmentCipher
SegmentCipher.encrypt = SegmentCipher.decrypt = lambda *_: None
"""


class RunningStore:
    """One worker, so that its memory and CPU time are the store's."""

    def __init__(self, url: str) -> None:
        self._client = Client(url).sign_in(PASSWORD)
        self._process = Path(f"/proc/{self.worker()['pid']}")
        (self._process / "clear_refs").write_text("5")  # forgets the peak that Argon2 made

    def worker(self) -> Any:
        return self._client.get_json("/status")["workers"][0]

    def peak_mib(self) -> float:
        return int(re.findall(r"VmHWM:\s*(\d+)", (self._process / "status").read_text())[0]) / 1024

    def cpu_seconds(self) -> float:
        user, system = (self._process / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def round_trip(self, size: int) -> tuple[float, float]:
        """Returns the seconds that the upload and the checked download took."""
        started = time.perf_counter()
        path = self._client.upload("benchmark", measure.pieces(size), size)
        uploaded = time.perf_counter()
        buffer, done = memoryview(bytearray(MIB)), 0
        with self._client.stream("GET", path) as response:
            while count := response.readinto(buffer):
                measure.check_piece(buffer[:count], done)
                done += count
        downloaded = time.perf_counter()
        if done != size:
            raise SystemExit(f"downloaded {done} bytes of {size}")
        self._client.delete(path)
        return uploaded - started, downloaded - uploaded


@contextlib.contextmanager
def serve(folder: Path, code: str = SERVE, **variables: str) -> Iterator[RunningStore]:
    folder.mkdir()
    log = folder / "log"
    options = f"--data={folder}/data", f"--key={folder}/key", "--bind=127.0.0.1:0", "--workers=1"
    command, env = [sys.executable, "-c", code, *options, "--max-upload=1T"], os.environ | variables
    (folder / "password").write_text(PASSWORD)
    with log.open("wb") as stderr, (folder / "password").open("rb") as stdin:
        server = subprocess.Popen(command, stdin=stdin, stderr=stderr, env=env)
    try:
        while not (found := re.search(r"Listening at: (\S+) ", log.read_text())):
            if server.poll() is not None:
                raise SystemExit(log.read_text())
            time.sleep(0.05)
        yield RunningStore(found[1])
    finally:
        server.terminate()
        server.wait()


def run(arguments: argparse.Namespace, folder: Path) -> None:
    size, repeats = arguments.store_size, arguments.repeats
    with (
        serve(folder / "ours") as ours,
        serve(folder / "plain", WITHOUT_CIPHER + SERVE) as plain,
        serve(folder / "cpu", GPUCRYPT_BACKEND="cpu") as on_cpu,
    ):
        stores = {"the store": ours, "without the cipher": plain, "with backend=cpu": on_cpu}
        for store in stores.values():
            store.round_trip(min(size, 64 * MIB))
        before = ours.worker()["counters"]
        samples: dict[str, list[tuple[float, ...]]] = {name: [] for name in stores}
        for _ in range(repeats):
            for name, store in stores.items():
                used = store.cpu_seconds()
                samples[name].append((*store.round_trip(size), store.cpu_seconds() - used))
        for column, title in enumerate(("Store upload", "Store download")):
            times = {name: [row[column] for row in rows] for name, rows in samples.items()}
            measure.report(f"{title} over loopback, files in {folder.parent}", size, times)
        measure.report_share(before, ours.worker()["counters"])
    for name, rows in samples.items():
        used = statistics.median(row[2] for row in rows)
        print(f"  worker CPU for an upload and a download, {name}: {used:.2f} s")


def run_memory(arguments: argparse.Namespace, folder: Path) -> None:
    print("\nThe worker's peak resident memory, after a checked upload and download")
    small = min(100 * MIB, arguments.memory_size)
    with serve(folder / "ours") as store:
        for size in (small, arguments.memory_size):
            store.round_trip(size)
            print(f"  {size // MIB:6} MiB: {store.peak_mib():.0f} MiB", flush=True)
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(store.round_trip, [small] * 16))
        print(
            f"  16 clients at once, {small // MIB} MiB each: {store.peak_mib():.0f} MiB, no error"
        )
        measure.report_share({"gpu_bytes": 0, "cpu_bytes": 0}, store.worker()["counters"])
