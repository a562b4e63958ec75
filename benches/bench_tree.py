"""What the bench tree must leave on a host, whichever tool applied it."""

from .controller import Controller, Tool
from .hosts import Host
from .measure import Ran, Work, check

FIRST = "Bench tree, first run"
UNCHANGED = "Bench tree, unchanged"
STATES = 86
APPS = 20
USERS = ["ada", "bo", "cy", "di"]

UNDO = f"""
for user in {" ".join(USERS)}; do ! id "$user" || userdel -r "$user"; done
! getent group operators || groupdel operators
rm -rf /srv/site /var/lib/rsalt/files-*
"""
DESCRIBE = f"""
for user in {" ".join(USERS)}; do
  echo "$(id -Gn "$user") $(getent passwd "$user" | cut -d: -f7)"
done
for number in $(seq 0 {APPS - 1}); do
  cd "/srv/site/app$number"
  stat -c '%a %G' . app.conf
  readlink current.conf
  ls .ready
  grep . app.conf
done
"""


def expected_description() -> list[str]:
    lines = [f"{user} operators /bin/sh" for user in USERS]
    for number in range(APPS):
        port = 8000 + number
        lines += ["750 operators", "640 root", f"/srv/site/app{number}/app.conf"]
        lines += [".ready", f"[app{number}]", f"listen = 127.0.0.1:{port}"]
        lines += [f"worker_{each} = {port + 100 * (each + 1)}" for each in range(4)]
    return lines


def first_run(host: Host, work: Work) -> Ran:
    host.sh(UNDO)
    ran = work()
    found = host.sh(DESCRIBE)
    check(found.splitlines() == expected_description(), "the site on the host", found)
    return ran


def apply_first(control: Controller, tool: Tool = "rsalt-ssh") -> Ran:
    # The packages are there already.
    return first_run(
        control.hosts[0],
        lambda: control.apply(tool, states=STATES, changed=STATES - 1),
    )


def apply_again(control: Controller, tool: Tool = "rsalt-ssh") -> Ran:
    return control.apply(tool, states=STATES, changed=0)
