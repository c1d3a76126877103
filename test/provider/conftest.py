import pytest

from support import paths, process


class Openssl:
    """Runs the `openssl` command with gpucrypt, and keeps the counters of its last run."""

    def __init__(self, folder, backend):
        self.folder, self.backend = folder, backend
        self.stats = {}

    def with_flag(self, command, *arguments, **how):
        """No config: only `-provider gpucrypt`."""
        return self._run([command, "-provider", "gpucrypt", *arguments], None, **how)

    def with_config(self, *arguments, **how):
        return self._run(arguments, process.write_config(self.folder / "openssl.cnf"), **how)

    def stock(self, *arguments, **how):
        return process.run([paths.OPENSSL, *arguments], cwd=self.folder, **how)

    def _run(self, arguments, config, stdin=b"", check=True, **options):
        stats = self.folder / "stats.jsonl"
        stats.write_text("")
        env = process.environment(self.backend, config=config, stats=stats, **options)
        command = [paths.OPENSSL, *arguments]
        result = process.run(command, env, stdin=stdin, check=check, cwd=self.folder)
        self.stats = next(iter(process.read_stats(stats)), {})
        return result

    def assert_worked(self, size, parallel=True):
        """The last run put at least `size` bytes through us, on the right processor."""
        on_gpu = self.backend == "gpu" and parallel
        assert self.stats["gpu_failures"] == 0, self.stats
        if self.backend == "auto":
            assert self.stats["gpu_bytes"] + self.stats["cpu_bytes"] >= size, self.stats
        else:
            assert self.stats["gpu_bytes" if on_gpu else "cpu_bytes"] >= size, self.stats


@pytest.fixture
def openssl(tmp_path, backend):
    return Openssl(tmp_path, backend)


@pytest.fixture
def auto_openssl(tmp_path):
    return Openssl(tmp_path, "auto")
