"""A web server from public formulas, with the top file and pillar of benches/formulas."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .. import commands
from ..controller import Controller, Tool, controller
from ..figures import Cost, Figure, Measured, duration, faster
from ..hosts import fleet
from ..measure import LeftOut, Ran, check, in_turn, run
from ..settings import BENCHES, FORMULAS_LAYER, Settings

SITE = BENCHES / "formulas"
UNCHANGED = "Site of formulas, unchanged"
LEAST_STATES = 300
# Each is github.com/saltstack-formulas/NAME-formula, at the commit that was measured.
COMMITS = {
    "cron": "64260e85b056",
    "locale": "1c5493e89c8d",
    "logrotate": "b2ad10667a79",
    "nginx": "67871d08efe7",
    "openssh": "49520e699a23",
    "php": "9c69a4e906d2",
    "postfix": "998e6ada2d4e",
    "rsyslog": "4c63da1f9832",
    "sudoers": "ee93b6928d84",
    "timezone": "e07e121fc5d5",
    "users": "ed4c1f0aaa4c",
}


def checkouts(folder: Path) -> list[str]:
    found = []
    for name, commit in COMMITS.items():
        checkout = folder / f"{name}-formula"
        check(checkout.is_dir(), f"saltstack-formulas/{name}-formula in {checkout}")
        git = ["git", "-c", f"safe.directory={checkout}", "-C", str(checkout)]
        edits = run([*git, "status", "--porcelain"]).stdout
        check(not edits, f"{checkout} to be unedited", edits)
        head = run([*git, "rev-parse", "HEAD"]).stdout
        if not head.startswith(commit):
            print(f"{checkout} is at {head[:12]}, not {commit}", file=sys.stderr)
        found.append(str(checkout))
    return found


@dataclass
class Site:
    control: Controller
    # The states of the first unchanged run, which every other must have too.
    states: set[str] = field(default_factory=set)

    def apply(self, tool: Tool) -> tuple[Ran, dict[str, object]]:
        """The run, and each state's changes."""
        ran = self.control.call(tool, "state.apply")
        results = ran.json()[self.control.hosts[0].name]
        check(isinstance(results, dict), f"state results from {tool}", results)
        failed = [key for key, state in results.items() if state["result"] is not True]
        check(not failed, f"every state to pass under {tool}", failed)
        check(len(results) >= LEAST_STATES, f"{LEAST_STATES} states", len(results))
        return ran, {key: state["changes"] for key, state in results.items()}

    def apply_again(self, tool: Tool) -> Ran:
        ran, changes = self.apply(tool)
        changed = {key: change for key, change in changes.items() if change}
        check(not changed, f"{tool} to change nothing", changed)
        self.states = self.states or set(changes)
        odd = self.states ^ set(changes)
        check(not odd, f"the same states from {tool}", odd)
        return ran


def beside_salt(settings: Settings) -> Iterator[Measured]:
    """a site of public formulas, beside salt-ssh; needs --formulas"""
    if settings.formulas is None:
        names = ", ".join(f"{name}-formula" for name in COMMITS)
        raise LeftOut(f"give --formulas a folder with saltstack-formulas' {names}")
    roots = {
        "file_roots": {"base": [str(SITE / "salt"), *checkouts(settings.formulas)]},
        "pillar_roots": {"base": [str(SITE / "pillar")]},
    }
    with (
        fleet(settings, kind=f"systemd+{FORMULAS_LAYER}") as (host,),
        controller(settings, [host], roots) as control,
    ):
        site = Site(control)
        site.apply("rsalt-ssh")
        run_ours = partial(site.apply_again, "rsalt-ssh")
        run_salt = partial(site.apply_again, "salt-ssh")
        shared = commands.started_by_salt_call(host, run_ours)
        # This also installs Salt's thin, and has Python compile the modules.
        shared &= commands.started_by_salt_call(host, run_salt)
        ours, alone, salt = in_turn(
            settings.times(2),
            quick=[run_ours, partial(commands.replay, host, shared)],
            slow=[run_salt],
            repeats=settings.times(7),
        )
    whole = f"{len(site.states)} states from {len(COMMITS)} formulas, unchanged"
    ratio = f"{salt.seconds / ours.seconds:.1f}× faster"
    beside = f"salt-ssh: {duration(salt.seconds)}"
    yield Figure(whole, duration(ours.seconds), beside, ratio)
    yield Figure(
        f"The {shared.total()} commands that both run", duration(alone.seconds)
    )
    check(alone.seconds < ours.seconds, "the commands to take less than the run")
    yield faster(
        "Apart from those commands",
        ours.seconds - alone.seconds,
        "salt-ssh",
        salt.seconds - alone.seconds,
        100,
    )
    yield Cost(UNCHANGED, "rsalt-ssh", ours)
    yield Cost(UNCHANGED, "salt-ssh", salt)
