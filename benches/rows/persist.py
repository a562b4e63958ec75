"""Held connections."""

from collections.abc import Iterator
from functools import partial

from ..controller import controller
from ..figures import Figure, at_most, faster
from ..hosts import fleet
from ..measure import in_turn, run
from ..settings import Settings

WORK = "Repeated `test.ping`, `--persist`"


def repeated_ping(settings: Settings) -> Iterator[Figure]:
    """test.ping with --persist, beside ssh with and without ControlMaster"""
    with (
        fleet(settings) as hosts,
        controller(settings, hosts, {"ssh_persist": 60}) as control,
    ):
        socket = f"-oControlPath={control.folder}/master.socket"
        shared = partial(control.ssh_true, socket)
        control.ping()
        control.ssh_true(socket, "-oControlMaster=yes", "-oControlPersist=60")
        try:
            ours, ssh, master = in_turn(
                settings.times(25), [control.ping, control.ssh_true, shared]
            )
        finally:
            run([settings.programs / "rsalt-run", "-c", control.folder, "persist.stop"])
            run(["ssh", "-F/dev/null", socket, "-Oexit", hosts[0].name])
    yield faster(WORK, ours.seconds, "ssh", ssh.seconds, 10)
    yield at_most(WORK, ours.seconds, "ssh with ControlMaster", master.seconds, 1)
