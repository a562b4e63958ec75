"""The bench tree: a first run, and a run with nothing to change."""

from collections.abc import Iterator
from functools import partial

from .. import peers
from ..bench_tree import FIRST, UNCHANGED, apply_again, apply_first, first_run
from ..controller import controller
from ..figures import MB, Cost, Measured, at_most, faster, size, under
from ..hosts import fleet
from ..measure import in_turn
from ..settings import Settings


def beside_salt(settings: Settings) -> Iterator[Measured]:
    """the bench tree, beside ssh and salt-ssh"""
    with fleet(settings) as (host,), controller(settings, [host]) as control:
        control.ping()
        ours_first = partial(apply_first, control)
        ours_again = partial(apply_again, control)
        peak = max(host.peak_bytes(ours_first), host.peak_bytes(ours_again))
        # This also installs Salt's thin, and has Python compile the modules.
        apply_again(control, "salt-ssh")
        first, salt_first = in_turn(
            settings.times(2),
            quick=[ours_first],
            slow=[partial(apply_first, control, "salt-ssh")],
            repeats=settings.times(4),
        )
        # The last undoing emptied our file cache.
        ours_again()
        again, ssh, salt_again = in_turn(
            settings.times(3),
            quick=[ours_again, control.ssh_true],
            slow=[partial(apply_again, control, "salt-ssh")],
            repeats=settings.times(7),
        )
    yield at_most(UNCHANGED, again.seconds, "ssh", ssh.seconds, 0.45)
    yield faster(UNCHANGED, again.seconds, "salt-ssh", salt_again.seconds, 50)
    yield faster(FIRST, first.seconds, "salt-ssh", salt_first.seconds, 10)
    yield under("`salt-call`'s memory", peak, 40 * MB, size)
    yield Cost(UNCHANGED, "rsalt-ssh", again)
    yield Cost(UNCHANGED, "salt-ssh", salt_again)
    yield Cost(FIRST, "rsalt-ssh", first)
    yield Cost(FIRST, "salt-ssh", salt_first)


def beside_ansible(settings: Settings) -> Iterator[Measured]:
    """the bench tree, beside Ansible"""
    return beside(settings, "Ansible")


def beside_mitogen(settings: Settings) -> Iterator[Measured]:
    """the bench tree, beside Ansible with Mitogen"""
    return beside(settings, "Ansible with Mitogen")


def beside_pyinfra(settings: Settings) -> Iterator[Measured]:
    """the bench tree, beside pyinfra"""
    return beside(settings, "pyinfra")


def beside(settings: Settings, name: str) -> Iterator[Measured]:
    with fleet(settings) as (host,), controller(settings, [host]) as control:
        control.ping()
        peer = partial(peers.BY_NAME[name], control)
        ours, theirs = in_turn(
            1,
            quick=[partial(apply_first, control)],
            slow=[partial(first_run, host, partial(peer, True))],
            repeats=settings.times(7),
        )
        yield faster(FIRST, ours.seconds, name, theirs.seconds, 10)
        yield Cost(FIRST, name, theirs)
        apply_again(control)
        ours, theirs = in_turn(
            1,
            quick=[partial(apply_again, control)],
            slow=[partial(peer, False)],
            repeats=settings.times(15),
        )
        yield faster(UNCHANGED, ours.seconds, name, theirs.seconds, 50)
        yield Cost(UNCHANGED, name, theirs)
