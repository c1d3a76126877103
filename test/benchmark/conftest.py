import shutil

import pytest

from support import paths, process


@pytest.fixture(scope="session")
def saboteur(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    library = tmp_path_factory.mktemp("saboteur") / "saboteur.so"
    process.run(["cc", "-shared", "-fPIC", paths.TESTS / "benchmark" / "saboteur.c", "-o", library])
    return {"LD_PRELOAD": str(library)}
