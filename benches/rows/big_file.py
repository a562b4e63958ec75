"""Memory while a large file is sent."""

import hashlib
import random
from collections.abc import Iterator

from ..controller import controller
from ..figures import MB, Figure, at_most, duration, size, under
from ..hosts import fleet
from ..measure import Ran, check
from ..settings import Settings

SLS = "/srv/big:\n  file.managed:\n    - source: salt://big\n"
# How far the peak may rise for ten times the size, and still count as constant.
CONSTANT = 1.25


def streaming(settings: Settings) -> Iterator[Figure]:
    """memory at both ends for a managed file of 1 GB"""
    megabytes = settings.size(1000)
    small, small_host = send(settings, megabytes // 10)
    large, large_host = send(settings, megabytes)
    work, tenth = f"A file of {megabytes:,} MB", f"{megabytes // 10} MB file"
    yield Figure(work, duration(large.seconds), f"{tenth}: {duration(small.seconds)}")
    yield at_most(
        "Controller memory", large.peak_bytes, tenth, small.peak_bytes, CONSTANT, size
    )
    yield at_most("`salt-call`'s memory", large_host, tenth, small_host, CONSTANT, size)
    yield under("`salt-call`'s memory", large_host, 40 * MB, size)


def send(settings: Settings, megabytes: int) -> tuple[Ran, int]:
    """Returns the controller's run, and the peak on the host."""
    with fleet(settings) as (host,), controller(settings, [host]) as control:
        control.write("salt/big.sls", SLS)
        noise, digest = random.Random(0).randbytes(MB), hashlib.sha256()
        with open(control.folder / "salt/big", "wb") as source:
            for number in range(megabytes):
                piece = noise[number:] + noise[:number]
                source.write(piece)
                digest.update(piece)
        control.ping()
        runs = []
        host_peak = host.peak_bytes(
            lambda: runs.append(control.apply("rsalt-ssh", "big", states=1, changed=1))
        )
        with open(host.path("/srv/big"), "rb") as copy:
            arrived = hashlib.file_digest(copy, "sha256")
        check(arrived.digest() == digest.digest(), "the same file on the host")
    return runs[0], host_peak
