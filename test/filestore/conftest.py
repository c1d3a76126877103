"""Starts the real server, as its owner does, on a free loopback port."""

import contextlib
import importlib.util
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import paths, process

EXAMPLE = paths.ROOT / "examples" / "filestore"
sys.path[:0] = [str(paths.ROOT / "python"), str(EXAMPLE)]

from filestore.client import Client  # noqa: E402


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return result


class Server:
    password = "correct hørse battery"
    wait_until = staticmethod(wait_until)

    def __init__(self, folder):
        self.data, self.key = folder / "data", folder / "master.key"
        self.log, self.temporary = folder / "log", folder / "tmp"
        self.temporary.mkdir()
        self.process = None

    def _invocation(self, arguments, options):
        env = process.environment(**options) | {"TMPDIR": str(self.temporary)}
        process.prepend_path(env, "PYTHONPATH", paths.ROOT / "python")
        command = [sys.executable, EXAMPLE / "serve.py", "--data", self.data, "--key", self.key]
        return [*command, "--bind", "127.0.0.1:0", *arguments], env

    def run(self, *arguments, password=password, **options):
        """For a command that ends by itself. Gives its status and its messages."""
        command, env = self._invocation(arguments, options)
        result = process.run(command, env, stdin=password.encode(), check=False, timeout=60)
        return result.returncode, result.stderr.decode()

    def start(self, *arguments, workers=1, prefix=(), backend="cpu", **options):
        arguments = ["--workers", str(workers), *arguments]
        command, env = self._invocation(arguments, options | {"backend": backend})
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*prefix, *command],
                env=env,
                stdin=subprocess.PIPE,
                stderr=log,
                start_new_session=True,
            )
        with self.process.stdin as stdin, contextlib.suppress(BrokenPipeError):
            stdin.write(self.password.encode() + b"\n")
        wait_until(lambda: len(self.workers()) >= workers or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()
        self.url = re.search(r"Listening at: (\S+)", self.log.read_text())[1]
        return self

    def workers(self):
        return [int(pid) for pid in re.findall(r"Worker (\d+) encrypts", self.log.read_text())]

    def kill(self):
        if self.process is None:
            return
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.process = None
        wait_until(lambda: not any(map(holds_files, self.workers())))

    def stranger(self):
        return Client(self.url)

    def owner(self):
        return Client(self.url).sign_in(self.password)

    def stored(self, folder="files"):
        return sorted((self.data / folder).iterdir())


def holds_files(pid):
    """A dying worker keeps the data folder's lock until its last thread has gone."""
    try:
        return any(Path(f"/proc/{pid}/task").glob("*/fd/*"))
    except OSError:
        return False


@pytest.fixture(scope="session", autouse=True)
def requirements():
    for name in ("argon2", "flask", "gunicorn"):
        if not importlib.util.find_spec(name):
            pytest.skip(f"needs {name}: pip install -r examples/filestore/requirements.txt")


@pytest.fixture
def server(tmp_path):
    """A new store, not yet started."""
    server = Server(tmp_path)
    yield server
    server.kill()


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A running store with two workers and default options, for tests that break nothing."""
    server = Server(tmp_path_factory.mktemp("store"))
    try:
        yield server.start("--max-upload", "40M", workers=2, backend="auto")
    finally:
        server.kill()


@pytest.fixture(scope="module")
def owner(shared):
    return shared.owner()
