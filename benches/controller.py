"""A controller's folder, and the tools that run from it."""

import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from .hosts import Host
from .measure import Command, Ran, check, run
from .settings import BENCHES, KEY, SALT, Settings

Tool = Literal["rsalt-ssh", "salt-ssh"]
# OpenSSH's fastest. Its default takes twice as long.
KEY_EXCHANGE = "KexAlgorithms=curve25519-sha256"
SALT_THIN = "/var/tmp/salt-thin"


@dataclass(frozen=True)
class Controller:
    settings: Settings
    folder: Path
    hosts: Sequence[Host]
    key: Path

    def write(self, relative: str, text: str) -> Path:
        path = self.folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def run(self, command: Command, variables: Mapping[str, str] | None = None) -> Ran:
        """Measures a tool, here and on the hosts."""

        def host_cpu() -> float:
            return self.hosts[0].fleet_cpu_seconds() if self.hosts else 0

        before = host_cpu()
        ran = run(command, self.folder, variables, memory=True)
        return replace(ran, host_cpu_seconds=host_cpu() - before)

    def call(self, tool: Tool, *words: str) -> Ran:
        """Runs a function on every host. The tools differ only in their roster."""
        folder = SALT / "bin" if tool == "salt-ssh" else self.settings.programs
        files = ["-c", str(self.folder), f"--roster-file={self.folder}/{tool}.roster"]
        command = [str(folder / tool), *files, "--out=json", "--static", "*", *words]
        return self.run(command)

    def ping(self, tool: Tool = "rsalt-ssh") -> Ran:
        ran = self.call(tool, "test.ping")
        expected = {host.name: True for host in self.hosts}
        check(ran.json() == expected, f"true for each host from {tool}", ran.stdout)
        return ran

    def apply(self, tool: Tool, *sls: str, states: int, changed: int) -> Ran:
        ran = self.call(tool, "state.apply", *sls)
        results = ran.json()[self.hosts[0].name]
        check(isinstance(results, dict), f"state results from {tool}", results)
        found = (
            len(results),
            sum(state["result"] is True for state in results.values()),
            sum(bool(state["changes"]) for state in results.values()),
        )
        expected = (states, states, changed)
        check(found == expected, f"{tool} to run, pass and change {expected}", found)
        return ran

    def ssh_true(self, *options: str) -> Ran:
        config = self.folder / "ssh_config"
        return self.run(["ssh", "-F", config, *options, self.hosts[0].name, "true"])

    def write_rosters(self) -> None:
        def roster(**more: object) -> str:
            login = {"host": "127.0.0.1", "user": "root", "priv": str(self.key), **more}
            return json.dumps({h.name: {**login, "port": h.port} for h in self.hosts})

        self.write("rsalt-ssh.roster", roster())
        self.write(
            "salt-ssh.roster", roster(ssh_options=[KEY_EXCHANGE], thin_dir=SALT_THIN)
        )

    def write_ssh_files(self) -> None:
        trusted = config = ""
        for host in self.hosts:
            key = host.path("/etc/fleet/ssh_host_ed25519_key.pub").read_text().split()
            trusted += f"[127.0.0.1]:{host.port} {key[0]} {key[1]}\n"
            config += f"Host {host.name}\nPort {host.port}\n"
        known_hosts = self.write(".ssh/known_hosts", trusted)
        self.write(
            "ssh_config",
            f"{config}Host *\nHostName 127.0.0.1\nUser root\n"
            f"IdentityFile {self.key}\n"
            f"UserKnownHostsFile {known_hosts}\nBatchMode yes\n{KEY_EXCHANGE}\n",
        )


@contextmanager
def controller(
    settings: Settings,
    hosts: Sequence[Host] = (),
    master: Mapping[str, Any] | None = None,
    key: Path = KEY,
) -> Iterator[Controller]:
    """It starts with the bench tree and its pillar."""
    with tempfile.TemporaryDirectory(prefix="rsalt-bench-") as top:
        made = Controller(settings, Path(top), hosts, key)
        shutil.copytree(BENCHES / "site", top, dirs_exist_ok=True)
        config = {
            "root_dir": top,
            "cachedir": f"{top}/cache",
            "pki_dir": f"{top}/pki",
            "known_hosts_file": f"{top}/.ssh/known_hosts",
            "file_roots": {"base": [f"{top}/salt"]},
            "pillar_roots": {"base": [f"{top}/pillar"]},
        }
        made.write("master", json.dumps({**config, **(master or {})}))
        made.write_rosters()
        made.write_ssh_files()
        (made.folder / "pki").mkdir()
        (made.folder / "cache").mkdir(mode=0o700)
        # Salt packs its thin once for all controllers, and is never timed for that.
        (SALT / "thin-archive").mkdir(exist_ok=True)
        (made.folder / "cache/thin").symlink_to(SALT / "thin-archive")
        yield made
