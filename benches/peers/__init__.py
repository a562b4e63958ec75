"""The bench tree's work, done by Ansible and by pyinfra."""

import re
from collections.abc import Callable
from functools import partial

from ..controller import Controller
from ..measure import Ran, check, run
from ..settings import BENCHES, KEY, PEERS, site_packages

ANSIBLE_TASKS = 7


def ansible(control: Controller, changes: bool, mitogen: bool = False) -> Ran:
    config = control.folder / "ssh_config"
    variables = {
        "ANSIBLE_PIPELINING": "True",
        "ANSIBLE_PYTHON_INTERPRETER": "/usr/bin/python3",
        "ANSIBLE_SSH_ARGS": f"-F {config} -o ControlMaster=auto -o ControlPersist=60s",
    }
    if mitogen:
        plugins = site_packages(PEERS) / "ansible_mitogen/plugins/strategy"
        variables["ANSIBLE_STRATEGY_PLUGINS"] = str(plugins)
        variables["ANSIBLE_STRATEGY"] = "mitogen_linear"
    name = control.hosts[0].name
    command = [PEERS / "bin/ansible-playbook", BENCHES / "peers/site.yml"]
    try:
        ran = control.run([*command, "-i", f"{name},"], variables)
    finally:
        for master in control.folder.glob(".ansible/cp/*"):
            run(["ssh", "-F", config, "-S", master, "-O", "exit", name])
    recap = rf"ok={ANSIBLE_TASKS} +changed={ANSIBLE_TASKS - 1 if changes else 0} "
    check(bool(re.search(recap, ran.stdout)), f"{recap}from Ansible", ran.stdout)
    return ran


def pyinfra(control: Controller, changes: bool) -> Ran:
    data = {
        "ssh_port": control.hosts[0].port,
        "ssh_user": "root",
        "ssh_key": str(KEY),
        "ssh_known_hosts_file": str(control.folder / ".ssh/known_hosts"),
    }
    inventory = control.write("inventory.py", f"hosts = [('127.0.0.1', {data!r})]\n")
    # With -y it goes straight to work, and does not first look for what would change.
    command = [PEERS / "bin/pyinfra", inventory, BENCHES / "peers/deploy.py"]
    ran = control.run([*command, "-y"])
    # Operations: all, changed, failed, unchanged. Commands count only when they run.
    total = r"86 +85 +- +1" if changes else r"66 +- +- +66"
    said = ran.stdout + ran.stderr
    check(bool(re.search(f"Grand total +{total}", said)), f"{total} of pyinfra", said)
    return ran


# Each takes whether the run is expected to change the host.
BY_NAME: dict[str, Callable[[Controller, bool], Ran]] = {
    "Ansible with Mitogen": partial(ansible, mitogen=True),
    "pyinfra": pyinfra,
    "Ansible": ansible,
}
