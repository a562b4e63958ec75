"""Loading and matching a large roster. No host is reached."""

import shutil
from collections.abc import Iterator
from functools import partial
from ipaddress import IPv4Address

from ..controller import Controller, controller
from ..figures import Figure, at_most, duration, faster, under
from ..measure import Ran, check, in_turn, run
from ..settings import Settings

ENTRY = "{}:\n  host: {}\n  user: deploy\n  port: 22\n  sudo: True\n"


def loading(settings: Settings) -> Iterator[Figure]:
    """loading a roster of 100,000 hosts"""
    names = [f"web{number}" for number in range(settings.size(100_000))]
    first = IPv4Address("127.0.0.1")
    with controller(settings) as control:
        entries = (ENTRY.format(name, first + at) for at, name in enumerate(names))
        control.write("roster", "".join(entries))

        def without_index() -> Ran:
            shutil.rmtree(control.folder / "cache/rosters-1", ignore_errors=True)
            return preview(control, "web5", ["web5"])

        one, again, every = in_turn(
            settings.times(5),
            [
                without_index,
                partial(preview, control, "web5", ["web5"]),
                partial(preview, control, "*", names),
            ],
        )
    work = f"A roster of {len(names):,} hosts"
    yield under(f"{work}, one matched", one.seconds, 1, duration)
    repeat = f"{work}, one matched again"
    yield faster(repeat, again.seconds, "the first time", one.seconds, 10)
    yield under(f"{work}, all matched", every.seconds, 1, duration)


def preview(control: Controller, target: str, expected: list[str], *flags: str) -> Ran:
    program = control.settings.programs / "rsalt-ssh"
    words = [*flags, target, "--preview-target", "--out=json"]
    ran = run([program, "-c", control.folder, *words], control.folder)
    check(sorted(ran.json()) == sorted(expected), f"{target} to match", ran.stdout)
    return ran


def listed_targets(settings: Settings) -> Iterator[Figure]:
    """`-C L@...` with 10,000 ids, beside a tenth"""
    names = [f"web{number}" for number in range(settings.size(10_000))]
    first = IPv4Address("127.0.0.1")
    with controller(settings) as whole, controller(settings) as tenth:
        previews = []
        for control, ids in [(whole, names), (tenth, names[: len(names) // 10])]:
            entries = (ENTRY.format(name, first + at) for at, name in enumerate(ids))
            control.write("roster", "".join(entries))
            previews.append(partial(preview, control, "L@" + ",".join(ids), ids, "-C"))
        large, small = in_turn(settings.times(5), previews)
    work = f"`-C L@…`, {len(names):,} ids"
    yield at_most(work, large.seconds, "a tenth", small.seconds, 12)
