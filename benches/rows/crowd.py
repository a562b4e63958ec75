"""Many hosts at once."""

from collections.abc import Iterator
from functools import partial

from ..controller import Controller, controller
from ..figures import Cost, Measured, at_most
from ..hosts import fleet
from ..measure import Ran, check, in_turn
from ..settings import Settings

PSSH = "parallel-ssh"


def hundred_hosts(settings: Settings) -> Iterator[Measured]:
    """100 hosts, beside parallel-ssh"""
    count = settings.size(100)
    with fleet(settings, count) as hosts, controller(settings, hosts) as control:
        control.ping()
        raw, ping, theirs = in_turn(
            settings.times(3),
            [partial(raw_true, control), control.ping, partial(parallel_ssh, control)],
        )
    for work, ours in [("`-r true`", raw), ("`test.ping`", ping)]:
        yield at_most(f"{work}, {count} hosts", ours.seconds, PSSH, theirs.seconds, 1)
        yield at_most("Controller CPU", ours.cpu_seconds, PSSH, theirs.cpu_seconds, 0.1)
    for tool, ran in [("rsalt-ssh", raw), (PSSH, theirs)]:
        yield Cost(f"`true` on {count} hosts", tool, ran)


def raw_true(control: Controller) -> Ran:
    ran = control.call("rsalt-ssh", "-r", "true")
    codes = {name: result["retcode"] for name, result in ran.json().items()}
    check(codes == {host.name: 0 for host in control.hosts}, "0 from each", codes)
    return ran


def parallel_ssh(control: Controller) -> Ran:
    count = len(control.hosts)
    names = " ".join(host.name for host in control.hosts)
    options = ["-p", str(count), "-x", f"-F {control.folder}/ssh_config"]
    ran = control.run([PSSH, *options, "-H", names, "true"])
    check(ran.stdout.count("[SUCCESS]") == count, "success on each host", ran.stdout)
    return ran
