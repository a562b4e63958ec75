"""States that run in Python."""

import shutil
from collections.abc import Iterator
from functools import partial

from ..controller import controller
from ..figures import Figure, faster
from ..hosts import fleet
from ..measure import in_turn
from ..settings import BUNDLE, Settings

STATES = 20
SLS = f"""
{{% for number in range({STATES}) %}}
list{{{{ number }}}}:
  alias.present: [target: root]
{{% endfor %}}
"""


def twenty_states(settings: Settings) -> Iterator[Figure]:
    """twenty unchanged states that need the Python bridge, beside salt-ssh"""
    with fleet(settings) as (host,), controller(settings, [host]) as control:
        shutil.copytree(BUNDLE / "bundle-1", control.folder / "cache/bundle-1")
        control.write("salt/aliases.sls", SLS)
        host.sh("touch /etc/aliases")
        control.apply("rsalt-ssh", "aliases", states=STATES, changed=STATES)
        ours_again, salt_again = (
            partial(control.apply, tool, "aliases", states=STATES, changed=0)
            for tool in ("rsalt-ssh", "salt-ssh")
        )
        salt_again()
        ours, salt = in_turn(settings.times(3), [ours_again, salt_again])
    yield faster(f"{STATES} bridged states", ours.seconds, "salt-ssh", salt.seconds, 2)
