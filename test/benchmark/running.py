"""Runs `gpucrypt bench` briefly and reads its JSON. No test here asserts a speed."""

import json
import os

from support import paths, process


def run(*words, device="best", check=True, env=None, **options):
    environment = process.environment(device=device, **options) | (env or {})
    environment["PATH"] = f"{paths.OPENSSL.parent}{os.pathsep}{environment['PATH']}"
    return process.run([paths.COMMAND, "bench", *words], environment, check=check)


def report(*words, status=0, time=0.001, **arguments):
    result = run("--time", time, "--json", "-", *words, check=False, **arguments)
    allowed = (0, 1) if status is None else (status,)
    assert result.returncode in allowed, result.stderr.decode(errors="replace")
    return json.loads(result.stdout)


def suite(*words, **arguments):
    (only,) = report(*words, **arguments)["suites"]
    return only


def figures(row):
    return {figure["contender"]: figure for figure in row["figures"]}


def findings(section):
    return {finding["name"]: finding for finding in section["findings"]}


def ratios(figure, baseline):
    """One for each round."""
    return [ours / other for ours, other in zip(figure["rates"], baseline["rates"], strict=True)]
