"""What a small change in a large file costs."""

import hashlib
import random
from collections.abc import Iterator
from contextlib import closing

from ..controller import controller
from ..figures import MB, Figure, duration, kilobytes, size, under
from ..hosts import fleet
from ..measure import check
from ..proxy import Proxy, Traffic
from ..settings import Settings
from .big_file import SLS

# The bytes that each edit removes, and those that it adds.
EDITS = {"overwritten": (1000, 1000), "inserted": (0, 1000), "deleted": (1000, 0)}
MOST_SENT = 0.02
MOST_KEPT = 1 * MB


def one_kilobyte(settings: Settings) -> Iterator[Figure]:
    """bytes sent and kept for 1 kB changed in a managed file of 200 MB"""
    # A smaller file would be within the journal's limit, and the login over 2% of it.
    megabytes, noise = max(settings.size(200), 60), random.Random(0)
    content = bytearray().join(noise.randbytes(MB) for _ in range(megabytes))
    with (
        fleet(settings) as (host,),
        closing(Proxy(host)) as proxy,
        controller(settings, [host]) as direct,
        controller(settings, [proxy.host]) as counted,
    ):

        def check_copy() -> None:
            with open(host.path("/srv/big"), "rb") as copy:
                arrived = hashlib.file_digest(copy, "sha256").digest()
            check(arrived == hashlib.sha256(content).digest(), "the same file there")

        def timed() -> float:
            (direct.folder / "salt/big").write_bytes(content)
            seconds = direct.apply("rsalt-ssh", "big", states=1, changed=1).seconds
            check_copy()
            return seconds

        def traffic(changed: int) -> Traffic:
            (counted.folder / "salt/big").write_bytes(content)
            with proxy.delaying(0) as passed:
                counted.apply("rsalt-ssh", "big", states=1, changed=changed)
            check_copy()
            return passed

        def edit(removed: int, added: int) -> None:
            at = noise.randrange(len(content) - removed)
            content[at : at + removed] = noise.randbytes(added)

        for control in (direct, counted):
            control.write("salt/big.sls", SLS)
            control.ping()
        first = timed()
        edit(*EDITS["overwritten"])
        again = timed()
        work = f"A file of {megabytes} MB"
        beside = f"the first copy: {duration(first)}"
        yield Figure(
            f"{work}, 1 kB changed", duration(again), beside, f"{again / first:.2f}×"
        )
        yield sent(f"{work}, unchanged", traffic(changed=0), len(content))
        for name, lengths in EDITS.items():
            edit(*lengths)
            yield sent(f"{work}, 1 kB {name}", traffic(changed=1), len(content))
        kept = int(host.sh("du -sb /var/lib/rsalt").split()[0])
        yield under("The host's state folder afterwards", kept, MOST_KEPT, size)


def sent(work: str, traffic: Traffic, whole: int) -> Figure:
    out, back = traffic.bytes_to_host, traffic.bytes_from_host
    share = (out + back) / whole
    return Figure(
        work,
        f"{kilobytes(out)} sent",
        f"{kilobytes(back)} back",
        f"{share:.2%}",
        f"at most {MOST_SENT:.0%}",
        share <= MOST_SENT,
    )
