"""Large pillars that many hosts share."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..controller import Controller, controller
from ..figures import Figure, at_most, duration, size
from ..generated import inline_states
from ..hosts import Host, fleet
from ..measure import Ran, check, in_turn
from ..settings import Settings

USERS = 2000
KEYS = 20_000
PING = "`test.ping`"
SHARED_TOP = "base:\n  '*': [large]\n"


def entries(machines: list[Host], count: int) -> list[Host]:
    return [
        replace(machines[at % len(machines)], name=f"web{at}") for at in range(count)
    ]


def user(number: int) -> str:
    key = hashlib.sha256(str(number).encode()).hexdigest()
    return (
        f"  user{number}:\n    uid: {10_000 + number}\n    fullname: User {number}\n"
        f"    shell: /bin/bash\n    groups: [staff, team{number % 20}]\n"
        f"    ssh_auth: [ssh-ed25519 {key}]\n"
    )


def password(number: int) -> str:
    return f"    password: $6${hashlib.sha512(str(number).encode()).hexdigest()}\n"


def get(control: Controller, top: str, key: str, expected: dict[str, object]) -> Ran:
    control.write("pillar/top.sls", top)
    ran = control.call("rsalt-ssh", "pillar.get", key)
    check(ran.json() == expected, f"each host's {key}", ran.stdout)
    return ran


def shared_users(settings: Settings) -> Iterator[Figure]:
    """100 hosts that share a pillar of 2,000 users"""
    count = settings.size(100)
    with (
        fleet(settings, max(1, count // 10)) as machines,
        controller(settings, entries(list(machines), count)) as control,
    ):
        names = [host.name for host in control.hosts]
        control.write("pillar/large.sls", "users:\n" + "".join(map(user, range(USERS))))
        for name in names:
            own = f"site: {name}\nusers:\n  user7:\n    shell: /bin/{name}\n"
            control.write(f"pillar/hosts/{name}.sls", own)
        secret = "".join(user(it) + password(it) for it in range(USERS))
        control.write("pillar/secret.sls", "users:\n" + secret)
        with_secrets = SHARED_TOP.replace("large", "secret")
        usual: dict[str, object] = dict.fromkeys(names, "/bin/bash")
        with_own = SHARED_TOP + "".join(f"  {it}: [hosts.{it}]\n" for it in names)
        shell = "users:user7:shell"
        control.ping()
        ping, shared, changed, masked = in_turn(
            settings.times(5),
            [
                control.ping,
                partial(get, control, SHARED_TOP, shell, usual),
                partial(
                    get, control, with_own, shell, {it: f"/bin/{it}" for it in names}
                ),
                partial(get, control, with_secrets, shell, usual),
            ],
        )
    work = f"`pillar.get`, {count} hosts that share {USERS:,} users: controller CPU"
    yield at_most(work, shared.cpu_seconds, PING, ping.cpu_seconds, 2)
    work = "The same, and a file for each host that changes one user"
    yield at_most(work, changed.cpu_seconds, PING, ping.cpu_seconds, 2)
    work = "The shared users, each with a password to mask"
    yield at_most(work, masked.cpu_seconds, PING, ping.cpu_seconds, 2)


def many_keys(settings: Settings) -> Iterator[Figure]:
    """A pillar of 20,000 keys, on 1, 25 and 100 hosts"""
    most = max(4, settings.size(100))
    counts, last = [1, max(2, most // 4), most], KEYS - 1
    text = (
        f"{{% for n in range({KEYS}) %}}\n"
        "key{{ n }}:\n  name: value {{ n }}\n  port: {{ n }}\n{% endfor %}\n"
    )
    runs = []
    with fleet(settings, max(1, most // 10)) as machines:
        for count in counts:
            with controller(settings, entries(list(machines), count)) as control:
                control.write("pillar/large.sls", text)
                control.ping()
                ports: dict[str, object] = {it.name: last for it in control.hosts}
                work = partial(get, control, SHARED_TOP, f"key{last}:port", ports)
                runs += in_turn(settings.times(3), [work])
    one, some, many = runs
    each = (many.cpu_seconds - one.cpu_seconds) / (most - 1)
    name = f"A pillar of {KEYS:,} keys: controller CPU for each further host"
    yield at_most(name, each, "the first", one.cpu_seconds, 0.1, duration)
    name, fewer = f"Controller memory, {most} hosts", f"{counts[1]} hosts"
    yield at_most(name, many.peak_bytes, fewer, some.peak_bytes, 1.25, size)


def plan_with_secrets(settings: Settings) -> Iterator[Figure]:
    """A plan of 1,000 new files with 2,000 passwords in the pillar, beside a tenth"""
    with (
        fleet(settings) as hosts,
        controller(settings, hosts) as whole,
        controller(settings, hosts) as tenth,
    ):
        whole.ping()
        plans = []
        for control, share in [(whole, 1), (tenth, 10)]:
            files = inline_states(control, settings.size(1000) // share)
            users = (user(it) + password(it) for it in range(USERS // share))
            control.write("pillar/top.sls", SHARED_TOP)
            control.write("pillar/large.sls", "users:\n" + "".join(users))
            plans.append(partial(plan, control, files))
        large, small = in_turn(settings.times(3), plans)
    work = f"A plan of {settings.size(1000):,} new files, with {USERS:,} passwords"
    yield at_most(work, large.seconds, "a tenth of each", small.seconds, 12)


def plan(control: Controller, files: int) -> Ran:
    ran = control.call("rsalt-ssh", "state.apply", "many", "--plan")
    check(f"number = {files - 1}" in ran.stdout, "the last file's text", ran.stdout)
    return ran
