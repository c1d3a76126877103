"""Measures the package and the file store, each beside its baseline, with the output checked.

PYTHONPATH=python:examples/filestore python -m benchmark [files] [calls] [store] [memory]
"""

import argparse
import os
import tempfile
from pathlib import Path

from benchmark import calls, files, store
from filestore.text import parse_size

STEPS = {"files": files.run, "calls": calls.run, "store": store.run, "memory": store.run_memory}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("steps", nargs="*", help="default: all")
    add("--file-size", type=parse_size, default="4G")
    add("--call-size", type=parse_size, default="256M")
    add("--store-size", type=parse_size, default="1G")
    add("--memory-size", type=parse_size, default="10G", help="the largest upload in `memory`")
    add("--repeats", type=int, default=5)
    add("--sweep", action="store_true", help="also load files with other threads and batches")
    add("--folder", type=Path, help="where files go; /dev/shm keeps the disk out of the figures")
    add("--c-baseline", type=Path, help="c_baseline.c as a shared library; default: compile it")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - STEPS.keys():
        parser.error(f"unknown step {unknown.pop()!r}")
    print(f"{len(os.sched_getaffinity(0))} cores. Wall-clock medians (min-max), after a warm-up.")
    for name in arguments.steps or STEPS:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            STEPS[name](arguments, Path(folder))


if __name__ == "__main__":
    main()
