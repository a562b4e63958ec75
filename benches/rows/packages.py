"""Package states that share one transaction."""

import json
from collections.abc import Iterator

from ..controller import controller
from ..figures import Figure, at_most
from ..hosts import fleet
from ..measure import Ran, check, in_turn
from ..settings import Settings

# They are tiny and on the host's own disk, so no download hides our cost.
PACKAGES = (
    "alpha bravo charlie delta echo foxtrot golf hotel india juliet kilo lima mike "
    "november oscar papa libneed extra spare epochal"
)
NAMES = PACKAGES.split()
KIND = "debian+apt-repo"


def on_a_fresh_host(settings: Settings, by_states: bool) -> Ran:
    master = {"state_aggregate": True}
    with (
        fleet(settings, kind=KIND) as hosts,
        controller(settings, hosts, master) as control,
    ):
        states = dict.fromkeys(NAMES, "pkg.installed")
        control.write("salt/packages.sls", json.dumps(states))
        control.ping()
        if by_states:
            count = len(NAMES)
            ran = control.apply("rsalt-ssh", "packages", states=count, changed=count)
        else:
            ssh = ["ssh", "-F", str(control.folder / "ssh_config"), hosts[0].name]
            ran = control.run([*ssh, f"apt-get -qy install {PACKAGES}"])
        found = hosts[0].sh(f"dpkg -s {PACKAGES}").count("install ok installed")
        check(found == len(NAMES), "all the packages", found)
        return ran


def aggregated(settings: Settings) -> Iterator[Figure]:
    """20 `pkg.installed` states with `state_aggregate`, beside one `apt-get install`"""
    ours, apt = in_turn(
        settings.times(5),
        [
            lambda: on_a_fresh_host(settings, by_states=True),
            lambda: on_a_fresh_host(settings, by_states=False),
        ],
    )
    work = f"{len(NAMES)} `pkg.installed` states, aggregated"
    yield at_most(work, ours.seconds, "`ssh host apt-get install`", apt.seconds, 1.3)
