"""Runs over a slow link."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from .. import peers
from ..bench_tree import UNCHANGED, apply_again, apply_first
from ..controller import controller
from ..figures import FarCost, Figure, Measured
from ..generated import many_files, many_states
from ..hosts import fleet
from ..measure import Work
from ..proxy import Proxy
from ..settings import Settings

ROUND_TRIP_SECONDS = 0.1
MOST_BEYOND_SSH = 3


def round_trips(settings: Settings) -> Iterator[Measured]:
    """round trips beyond ssh's, at 100 ms each"""
    with (
        fleet(settings) as (host,),
        closing(Proxy(host)) as proxy,
        controller(settings, [proxy.host]) as control,
    ):
        far = partial(from_afar, proxy, ROUND_TRIP_SECONDS)
        ssh = far("`true`", "ssh", control.ssh_true)
        yield ssh
        apply_first(control)
        yield far("`test.ping`", "rsalt-ssh", control.ping)
        tree = far(UNCHANGED, "rsalt-ssh", partial(apply_again, control))
        yield from beyond(ssh, tree)
        count = settings.size(1000)
        for kind, write in [("states", many_states), ("files", many_files)]:
            states = write(control, count)
            host.sh("rm -rf /srv/many")
            apply = partial(control.apply, "rsalt-ssh", "many", states=states)
            apply(changed=states)
            work = f"{count:,} {kind}, unchanged"
            yield from beyond(ssh, far(work, "rsalt-ssh", partial(apply, changed=0)))


def beyond(ssh: FarCost, ours: FarCost) -> Iterator[Measured]:
    more = ours.round_trips - ssh.round_trips
    yield ours
    yield Figure(
        f"{ours.work}, at 100 ms",
        f"{ours.round_trips} round trips",
        f"ssh: {ssh.round_trips}",
        f"{more:+}",
        f"at most +{MOST_BEYOND_SSH}",
        more <= MOST_BEYOND_SSH,
    )


def peers_from_afar(settings: Settings) -> Iterator[Measured]:
    """each peer on the unchanged bench tree, at 100 ms"""
    with (
        fleet(settings) as (host,),
        closing(Proxy(host)) as proxy,
        controller(settings, [proxy.host]) as control,
    ):
        delay = ROUND_TRIP_SECONDS / (10 if settings.quick else 1)
        far = partial(from_afar, proxy, delay, UNCHANGED)
        apply_first(control)
        apply_again(control, "salt-ssh")
        yield far("salt-ssh", partial(apply_again, control, "salt-ssh"))
        for name, peer in peers.BY_NAME.items():
            yield far(name, partial(peer, control, False))


def from_afar(proxy: Proxy, delay: float, work: str, tool: str, run: Work) -> FarCost:
    with proxy.host.watching_memory() as sums, proxy.delaying(delay) as traffic:
        seconds = run().seconds
    return FarCost(
        work, tool, seconds, traffic.round_trips, traffic.bytes_to_host, max(sums)
    )
