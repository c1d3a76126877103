"""nginx to curl over loopback. Both ends are on stock, or both are on the shipped config."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from bench import data
from bench.commands import STOCK, Counters
from bench.data import MIB, size_text
from bench.harness import Session, Unavailable, WrongOutput
from system import hosts

HANDSHAKES = 30
TARGETS = {"TLS 1.3, AES-256-GCM": {"stock": 1.2}}  # for a CPU with VAES, on Debian 12


def fetch(
    nginx: hosts.Nginx, env: Mapping[str, str], path: str, options: Sequence[str], amount: int
) -> float:
    """By curl's own clock, which leaves out its start."""
    clock = ["--output", "/dev/null", "--write-out", "%{time_total}\n"]
    return amount / sum(map(float, nginx.curl(env, path, *options, *clock).split()))


def measure_suite(session: Session, site: Path, suite: str) -> None:
    size = session.size(16 * MIB if suite.endswith("CBC") else 64 * MIB)
    page = data.write_file(site / "page", size).read_bytes()
    options, counters = hosts.TLS_SUITES[suite], Counters(site)
    sides = {"gpucrypt": hosts.preferring_us(counters.path, device="gpu"), "stock": STOCK}
    with contextlib.ExitStack() as servers:
        fetchers = {}
        for name, env in sides.items():
            nginx = servers.enter_context(hosts.Nginx(site, env, workers=1))
            if nginx.curl(env, "page", *options) != page:
                raise WrongOutput(f"the page that {name} served")
            fetchers[name] = functools.partial(fetch, nginx, env)
        session.compare(
            f"nginx to curl, {suite}: download of {size_text(size)}",
            {name: functools.partial(get, "page", options, size) for name, get in fetchers.items()},
            targets=TARGETS.get(suite),
            finish=counters.gpu_share,
        )
        if suite.endswith("GCM"):
            count = max(round(HANDSHAKES * session.scale), 1)
            request = f"small?[1-{count}]", [*options, *hosts.RECONNECT], count
            session.compare(
                f"nginx to curl, {suite}: full handshakes",
                {name: functools.partial(get, *request) for name, get in fetchers.items()},
                unit="a second",
                finish=counters.gpu_share,
            )


def measure(session: Session) -> None:
    if not hosts.has_nginx():
        raise Unavailable("nginx or curl is not on the PATH")
    with hosts.site({"page": b"", "small": b"hello\n"}) as site:
        for suite in hosts.TLS_SUITES:
            measure_suite(session, site, suite)
