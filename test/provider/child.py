"""Runs a function in a fresh process, for what a process settles only once."""

import json
import sys

from support import process

_CALL = """
import importlib, json, sys
function = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])
print(json.dumps(function(*json.loads(sys.argv[3]))))
"""


def in_child(function, *arguments, **environment):
    """`function` is from provider/scenarios.py. Its arguments and result travel as JSON."""
    command = [sys.executable, "-c", _CALL, "provider.scenarios", function, json.dumps(arguments)]
    return json.loads(process.run(command, process.environment(**environment)).stdout)
