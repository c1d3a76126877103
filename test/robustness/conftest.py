"""Keeps the tests that fill the real GPU's memory apart from all that need some of it."""

import fcntl
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent


@pytest.fixture
def whole_gpu(request, device):
    in_parallel = hasattr(request.config, "workerinput")
    has_others = any(item.path.parent != FOLDER for item in request.session.items)
    if device == "gpu" and in_parallel and has_others:
        pytest.skip("would starve other folders' tests of GPU memory: run test/robustness alone")


@pytest.fixture(autouse=True)
def turn_on_the_gpu(request):
    if not request.node.get_closest_marker("gpu"):
        yield
        return
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if "whole_gpu" in request.fixturenames else fcntl.LOCK_SH)
        yield
