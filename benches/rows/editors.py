"""How the cost of editing a file grows with the edit, and with the file."""

import base64
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ..controller import Controller, controller
from ..figures import Figure, at_most
from ..hosts import fleet
from ..measure import Ran, check, in_turn
from ..settings import Settings

FILE = "/srv/edited"

States = dict[str, dict[str, list[dict[str, Any]]]]


@dataclass(frozen=True)
class Edit:
    """`wanted` of the file's lines must have the word `new` afterwards."""

    before: list[str]
    states: States
    wanted: int
    path: str = FILE


def one_state(function: str, **arguments: object) -> States:
    return {FILE: {function: [{key: value} for key, value in arguments.items()]}}


def ini_keys(count: int) -> Edit:
    before = ["[main]", *(f"key{n} = old" for n in range(0, count, 2))]
    sections = {"main": {f"key{n}": "new" for n in range(count)}}
    return Edit(before, one_state("ini.options_present", sections=sections), count)


def pruned_keys(count: int) -> Edit:
    before = [f"key{n}=old" for n in range(2 * count)]
    values = {f"key{n}": "new" for n in range(count)}
    states = one_state("file.keyvalue", key_values=values, prune=True)
    return Edit(before, states, count)


def appended_texts(count: int) -> Edit:
    before = [f"line {n} is old" for n in range(count)]
    texts = [f"line {n} is new" for n in range(count)]
    return Edit(before, one_state("file.append", text=texts), count)


def appended_line(count: int) -> Edit:
    before = [f"line {n}" for n in range(count)]
    return Edit(before, one_state("file.append", text="a new line"), 1)


def ssh_keys(count: int) -> Edit:
    def keys(age: str) -> list[str]:
        blobs = (base64.b64encode(f"{age} {n:47}".encode()) for n in range(count))
        return [f"ssh-ed25519 {blob.decode()} {age}" for blob in blobs]

    states = one_state(
        "ssh_auth.manage", user="root", config=FILE, ssh_keys=keys("new")
    )
    return Edit(keys("old"), states, count)


def host_states(count: int) -> Edit:
    states: States = {
        f"new-{n}": {"host.present": [{"ip": f"10.0.{n // 250}.{n % 250 + 1}"}]}
        for n in range(count)
    }
    return Edit(["127.0.0.1 localhost"], states, count, path="/etc/hosts")


WORKS: list[tuple[str, int, Callable[[int], Edit]]] = [
    ("`ini.options_present`, {:,} keys", 5000, ini_keys),
    ("`file.keyvalue` with `prune`, {:,} keys", 5000, pruned_keys),
    ("`file.append`, {:,} texts", 5000, appended_texts),
    ("`file.append`, one line after {:,}", 2_000_000, appended_line),
    ("`ssh_auth.manage`, {:,} keys", 5000, ssh_keys),
    ("{:,} `host.present` states", 5000, host_states),
]


def prepared(control: Controller, name: str, edit: Edit) -> Callable[[], Ran]:
    """A run that starts from the unedited file, and checks the edited one."""
    control.write(f"salt/{name}.sls", "#!yaml\n" + json.dumps(edit.states, indent=1))
    host, count = control.hosts[0], len(edit.states)
    before = "".join(f"{line}\n" for line in edit.before)

    def run() -> Ran:
        host.sh(f"touch {edit.path}")
        host.path(edit.path).write_text(before)
        ran = control.apply("rsalt-ssh", name, states=count, changed=count)
        found = int(host.sh(f"grep -cw new {edit.path}"))
        check(found == edit.wanted, f"{edit.wanted} new lines", found)
        return ran

    return run


def tenfold(settings: Settings) -> Iterator[Figure]:
    """Large edits of one file, beside a tenth of each"""
    with fleet(settings, 1) as hosts, controller(settings, hosts) as control:
        control.ping()
        for work, full, make in WORKS:
            count = settings.size(full)
            whole = prepared(control, "whole", make(count))
            tenth = prepared(control, "tenth", make(count // 10))
            large, small = in_turn(settings.times(3), [whole, tenth])
            yield at_most(
                work.format(count), large.seconds, "a tenth", small.seconds, 12
            )
