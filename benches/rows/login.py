"""The cost of reaching one host."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

from ..controller import SALT_THIN, Controller, Tool, controller
from ..figures import MB, Cost, Figure, Measured, at_most, faster, size, under
from ..hosts import Host, fleet
from ..measure import Ran, in_turn, run
from ..proxy import Proxy
from ..settings import Settings

THINS = {"rsalt-ssh": "/tmp/.salt", "salt-ssh": SALT_THIN}
LIMIT = 3.5 * MB
WARM = "Warm `test.ping`"


def ping(settings: Settings) -> Iterator[Measured]:
    """a warm test.ping, beside ssh and salt-ssh"""
    with fleet(settings) as hosts, controller(settings, hosts) as control:
        control.ping()
        control.ping("salt-ssh")
        ours, ssh, salt = in_turn(
            settings.times(5),
            quick=[control.ping, control.ssh_true],
            slow=[partial(control.ping, "salt-ssh")],
            repeats=settings.times(5),
        )
    yield at_most(WARM, ours.seconds, "ssh", ssh.seconds, 0.5)
    yield faster(WARM, ours.seconds, "salt-ssh", salt.seconds, 30)
    yield under("Controller memory", ours.peak_bytes, 30 * MB, size)
    yield Cost(WARM, "rsalt-ssh", ours)
    yield Cost(WARM, "ssh", ssh)
    yield Cost(WARM, "salt-ssh", salt)


def with_rsa(settings: Settings) -> Iterator[Figure]:
    """a warm test.ping with a 3,072-bit RSA key"""
    with fleet(settings) as (host,), controller(settings) as keeper:
        key = keeper.folder / "id_rsa"
        run(["ssh-keygen", "-q", "-t", "rsa", "-b", "3072", "-N", "", "-f", key])
        public = key.with_suffix(".pub").read_text()
        host.path("/root/.ssh/authorized_keys").write_text(public)
        with controller(settings, [host], key=key) as control:
            control.ping()
            ours, ssh = in_turn(settings.times(15), [control.ping, control.ssh_true])
    yield at_most(f"{WARM}, RSA key", ours.seconds, "ssh", ssh.seconds, 0.5)


def first_contact(settings: Settings) -> Iterator[Figure]:
    """the thin's size, and test.ping of a host that has none, beside salt-ssh"""
    with fleet(settings) as (host,), controller(settings, [host]) as control:
        sent, warm = (bytes_sent(settings, host, "rsalt-ssh") for _ in range(2))
        unpacked = f"unpacked: {size(host.path(host.salt_call()).stat().st_size)}"
        yield under("The thin, as xz", sent - warm, LIMIT, size, unpacked)
        salt_sent = bytes_sent(settings, host, "salt-ssh")
        ours, salt = in_turn(
            settings.times(3),
            quick=[partial(cold_ping, control, "rsalt-ssh")],
            slow=[partial(cold_ping, control, "salt-ssh")],
            repeats=settings.times(3),
        )
    yield faster("First contact", ours.seconds, "salt-ssh", salt.seconds, 10)
    yield under("Bytes sent", sent, LIMIT, size, f"salt-ssh: {size(salt_sent)}")


def cold_ping(control: Controller, tool: Tool) -> Ran:
    # `rm` fails unless the last run left a thin to remove.
    control.hosts[0].sh(f"rm -r {THINS[tool]}")
    return control.ping(tool)


def bytes_sent(settings: Settings, host: Host, tool: Tool) -> int:
    with (
        closing(Proxy(host)) as proxy,
        controller(settings, [proxy.host]) as control,
        proxy.delaying(0) as traffic,
    ):
        control.ping(tool)
    return traffic.bytes_to_host
