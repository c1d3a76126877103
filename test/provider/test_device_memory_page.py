"""The programs and commands of docs/device-memory.md, as written."""

import re
import shutil

import pytest

from robustness.running import not_sanitized
from support import paths, process

PAGE = (paths.ROOT / "docs/device-memory.md").read_text()
GRAPH_EXAMPLE = (paths.ROOT / "examples/batch_graph.cu").read_text()

needs_a_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
pytestmark = [
    pytest.mark.skipif(bool(paths.OPENSSL_PREFIX), reason="the page links the system's OpenSSL"),
    not_sanitized("must be linked into the program, and the page's commands don't"),
]


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


@pytest.fixture
def shell(tmp_path):
    """Runs a script in a stand-in for the source tree, and gives its output and its counters."""
    for folder in ("provider", "examples"):
        (tmp_path / folder).symlink_to(paths.ROOT / folder)
    (tmp_path / "build").mkdir()
    for built in (paths.MODULE, paths.STANDIN.parent):
        (tmp_path / "build" / built.name).symlink_to(built)

    def run(script, backend=None, device="best"):
        env = process.environment(backend, device=device, stats=tmp_path / "stats")
        del env["OPENSSL_MODULES"]
        result = process.run(["bash", "-ec", script], env, cwd=tmp_path)
        return result.stdout.decode(), process.read_stats(tmp_path / "stats")[0]

    return run


@needs_a_compiler
@pytest.mark.parametrize(
    ("index", "output", "size"),
    [(0, "4096 bytes are on the device\n", 4096), (1, "the statuses are 1 and 1\n", 4196)],
)
def test_the_programs(shell, tmp_path, index, output, size):
    assert len(blocks("c")) == 2
    (tmp_path / "program.c").write_text(blocks("c")[index])
    printed, stats = shell(blocks("sh")[0].replace("examples/device_memory.c", "program.c"), "gpu")
    assert (printed, stats["gpu_bytes"]) == (output, size)


@needs_a_compiler
def test_the_commands_that_build_an_example(shell):
    printed, _ = shell(blocks("sh")[0])
    assert printed.endswith("decrypted 1048579 bytes into device memory\n")


@needs_a_compiler
@pytest.mark.standin
def test_the_recipe_for_the_stand_in(shell):
    printed, stats = shell(blocks("sh")[1], device="none")
    assert (printed, stats["gpu_launches"]) == (
        "page 7 of 256 failed authentication and was zeroed\n",
        2,
    )


def test_the_excerpts_are_from_the_graph_example():
    assert [excerpt in GRAPH_EXAMPLE for excerpt in blocks("cuda")] == [True, True]


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc on the PATH")
def test_the_graph_example(shell):
    (build,) = re.findall(r"^// +(nvcc .*)", GRAPH_EXAMPLE, re.M)
    printed, _ = shell(f"{build}\nOPENSSL_MODULES=build build/batch_graph")
    assert printed == 'opened "the first page", sealed in round 3\n'
