"""The first release's files, from the project's history."""

import shutil

import pytest

from support import paths, process

FIRST_RELEASE = "3c80775"


def released_text(path: str) -> str:
    show = ["git", "-C", paths.ROOT, "show", f"{FIRST_RELEASE}:{path}"]
    if not shutil.which("git") or (shown := process.run(show, check=False)).returncode:
        pytest.skip("needs the project's git history")
    return shown.stdout.decode()
