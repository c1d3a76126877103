"""What the parts that call the Python package share."""

from collections.abc import Callable, Mapping

import gpucrypt


def gpu_share_from_now(counters: Callable[[], Mapping[str, int]]) -> Callable[[], float]:
    before = counters()

    def share() -> float:
        after = counters()
        gpu, cpu = (after[name] - before[name] for name in ("gpu_bytes", "cpu_bytes"))
        return gpu / (gpu + cpu)

    return share


def why_no_gpu() -> str | None:
    """Starts the GPUs."""
    provider = gpucrypt.default_provider()
    return None if provider.devices() else f"no GPU: {provider.gpu_state().reason}"
