"""A thousand states from one loop, with nothing to change."""

from collections.abc import Iterator
from functools import partial

from ..controller import controller
from ..figures import Cost, Measured, at_most
from ..generated import inline_states, many_states
from ..hosts import fleet
from ..measure import in_turn
from ..settings import Settings


def beside_ssh(settings: Settings) -> Iterator[Measured]:
    """1,000 unchanged file.managed states, inline and templated, beside ssh"""
    count = settings.size(1000)
    for kind, write in [("inline", inline_states), ("templated", many_states)]:
        with fleet(settings) as (host,), controller(settings, [host]) as control:
            states = write(control, count)
            apply = partial(control.apply, "rsalt-ssh", "many", states=states)
            apply(changed=states)
            again = partial(apply, changed=0)
            # The host notes once that the states have stopped changing.
            again()
            ours, ssh = in_turn(settings.times(15), [again, control.ssh_true])
        work = f"{count:,} {kind} `file.managed` states, unchanged"
        yield at_most(work, ours.seconds, "ssh", ssh.seconds, 0.8)
        yield Cost(work, "rsalt-ssh", ours)
