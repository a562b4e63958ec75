"""Rendering and compiling, on a host and with no SSH."""

from collections.abc import Iterator
from functools import partial

from ..bench_tree import STATES
from ..controller import controller
from ..figures import Figure, at_most, faster, size
from ..generated import many_states
from ..hosts import Host, fleet
from ..measure import GNU_TIME, PRINT_PEAK, Command, Ran, check, in_turn
from ..settings import SALT, Settings, site_packages

SALTS_CALL = [
    *["env", "PYTHONPATH=/opt/salt", "python3", "-c"],
    "from salt.scripts import salt_call; salt_call()",
]


def show_sls(settings: Settings) -> Iterator[Figure]:
    """state.show_sls beside Salt's salt-call, and for ten times the states"""
    few = settings.size(1000)
    with fleet(settings) as (host,), controller(settings, [host]) as control:
        control.ping()
        host.copy_in(GNU_TIME, "/opt/time")
        host.copy_in(site_packages(SALT), "/opt/salt")
        host.copy_in(control.folder / "pillar", "/srv/pillar")
        host.copy_in(control.folder / "salt", "/srv/salt")
        for name, count in [("few", few), ("many", few * 10)]:
            many_states(control, count)
            host.copy_in(control.folder / "salt/many.sls", f"/srv/salt/{name}.sls")
        ours = partial(compile_sls, host, [host.salt_call()])
        salts = partial(compile_sls, host, SALTS_CALL)

        same = ours("site", STATES).json() == salts("site", STATES).json()
        check(same, "the same high data as Salt's")
        site, small, large, salt_site, salt_small = in_turn(
            settings.times(2),
            quick=[
                partial(ours, "site", STATES),
                partial(ours, "few", few),
                partial(ours, "many", few * 10),
            ],
            slow=[partial(salts, "site", STATES), partial(salts, "few", few)],
            repeats=settings.times(3),
        )
    salt, tenth, work = "Salt", f"{few:,} states", f"Compile {few * 10:,} states"
    yield faster("Compile the bench tree", site.seconds, salt, salt_site.seconds, 20)
    yield faster(f"Compile {tenth}", small.seconds, salt, salt_small.seconds, 20)
    yield at_most(work, large.seconds, tenth, small.seconds, 11)
    yield at_most("Its memory", large.peak_bytes, tenth, small.peak_bytes, 11, size)


def compile_sls(host: Host, salt_call: Command, sls: str, states: int) -> Ran:
    words = ["--local", "--out=json", "state.show_sls", sls]
    ran = host.run(["/opt/time", *PRINT_PEAK, *salt_call, *words]).with_peak()
    high = ran.json()["local"]
    check(isinstance(high, dict) and len(high) == states, f"{states} states", high)
    return ran
