"""How the cost of a run grows with its tree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from ..controller import Controller, controller
from ..figures import Figure, at_most
from ..generated import many_files, many_states
from ..hosts import fleet
from ..measure import Ran, check, in_turn
from ..settings import Settings

GLOBS = """\
{%- for number in range(COUNT) %}
site-{{ number }}-config: test.nop
check-{{ number }}: {test.nop: [require: [test: 'site-{{ number }}-*']]}
{%- endfor %}
"""


@dataclass(frozen=True)
class Tree:
    control: Controller
    files: int
    states: int

    def apply_first(self) -> Ran:
        host = self.control.hosts[0]
        host.sh("rm -rf /srv/many /var/lib/rsalt/files-*")
        ran = self.apply(changed=self.states)
        found = host.sh("grep -rh . /srv/many").splitlines()
        expected = [f"number = {number}" for number in range(self.files)]
        check(sorted(found) == sorted(expected), "every file on the host", len(found))
        return ran

    def apply(self, changed: int = 0) -> Ran:
        return self.control.apply(
            "rsalt-ssh", "many", states=self.states, changed=changed
        )


def tenfold(settings: Settings) -> Iterator[Figure]:
    """5,000 states and 10,000 files, beside a tenth of each"""
    states, files = settings.size(5000), settings.size(10_000)
    yield from compare(settings, f"{states:,} states", states, many_states)
    yield from compare(settings, f"`file.recurse`, {files:,} files", files, many_files)


def glob_requisites(settings: Settings) -> Iterator[Figure]:
    """5,000 requisites with wildcards, beside a tenth"""
    count = settings.size(5000)
    with fleet(settings) as hosts, controller(settings, hosts) as control:
        runs = []
        for size in [count, count // 10]:
            control.write(f"salt/globs{size}.sls", GLOBS.replace("COUNT", str(size)))
            apply = partial(control.apply, "rsalt-ssh", f"globs{size}")
            runs.append(partial(apply, states=2 * size, changed=0))
        control.ping()
        large, small = in_turn(settings.times(3), runs)
    work = f"{count:,} requisites with wildcards"
    yield at_most(work, large.seconds, "a tenth", small.seconds, 12)


def compare(
    settings: Settings, work: str, count: int, write: Callable[[Controller, int], int]
) -> Iterator[Figure]:
    with (
        fleet(settings, 2) as hosts,
        controller(settings, hosts[:1]) as whole,
        controller(settings, hosts[1:]) as tenth,
    ):
        trees = []
        for control, files in [(whole, count), (tenth, count // 10)]:
            trees.append(Tree(control, files, states=write(control, files)))
            control.ping()
        large, small, large_again, small_again = in_turn(
            settings.times(3),
            [tree.apply_first for tree in trees] + [tree.apply for tree in trees],
        )
    yield at_most(f"{work}, first run", large.seconds, "a tenth", small.seconds, 12)
    yield at_most(
        f"{work}, unchanged", large_again.seconds, "a tenth", small_again.seconds, 12
    )
