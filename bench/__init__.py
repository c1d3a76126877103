"""Measures whole programs, each beside its baseline. See docs/benchmark.md."""

import sys
from pathlib import Path

# What is measured is this checkout. The tests know how to start its programs.
_ROOT = Path(__file__).resolve().parents[1]
sys.path[1:1] = [str(_ROOT / folder) for folder in ("python", "examples/filestore", "test")]
