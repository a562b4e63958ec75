"""Disposable hosts, from the test kit's `fleet`."""

import os
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from .measure import Command, Ran, check, run
from .settings import BENCHES, Settings

# `fleet` ends its hosts with this command, which ends when we close its input or die.
HOLD = "env | grep -E '^(PORT|PID)_'; echo; read -r _"
JOIN_CGROUP = 'echo 0 > "$0/cgroup.procs"; exec "$@"'
NOT_A_TOOL = ("sshd", "sleep")
SAMPLE_SECONDS = 0.02


@dataclass(frozen=True)
class Host:
    name: str
    port: int
    init: int
    # Shared by all the hosts of a fleet.
    cgroup: Path

    def path(self, inside: str) -> Path:
        """One of the host's files, as this machine reaches it."""
        return Path(f"/proc/{self.init}/root{inside}")

    def run(self, command: Command) -> Ran:
        return run(["nsenter", "--all", "--target", str(self.init), *command])

    def sh(self, script: str) -> str:
        return self.run(["sh", "-ec", script]).stdout

    def copy_in(self, source: Path, inside: str) -> None:
        run(["cp", "-RT", "--preserve=mode,timestamps", source, self.path(inside)])

    def salt_call(self) -> str:
        """Where rsalt-ssh has put its runtime."""
        return self.sh("ls /tmp/.salt/rsalt-*/salt-call").strip()

    def fleet_cpu_seconds(self) -> float:
        return cpu_seconds(self.cgroup)

    @contextmanager
    def watching_memory(self) -> Iterator[list[int]]:
        """Samples of what all processes but sshd's have resident."""
        sums, done = [0], threading.Event()

        def watch() -> None:
            while not done.wait(SAMPLE_SECONDS):
                pids = filter(str.isdigit, os.listdir(self.path("/proc")))
                sums.append(sum(self._resident(pid) for pid in pids if pid != "1"))

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield sums
        finally:
            done.set()
            watcher.join()

    def _resident(self, pid: str) -> int:
        with suppress(OSError):
            status = self.path(f"/proc/{pid}/status").read_text()
            resident = re.search(r"VmRSS:\s*(\d+)", status)
            if resident and not status.split()[1].startswith(NOT_A_TOOL):
                return int(resident[1]) * 1024
        return 0

    @contextmanager
    def forcing_command(self, command: str) -> Iterator[None]:
        """Each of root's SSH sessions runs this in place of its own."""
        keys = self.path("/root/.ssh/authorized_keys")
        plain = keys.read_text()
        keys.write_text(f'command="{command}" {plain}')
        try:
            yield
        finally:
            keys.write_text(plain)

    def peak_bytes(self, work: Callable[[], object]) -> int:
        """The most memory that one SSH session of `work` takes here."""
        self.copy_in(BENCHES / "session_peak.py", "/run/session_peak.py")
        with self.forcing_command("exec python3 /run/session_peak.py"):
            work()
        peaks = self.sh("flock /run/peaks cat /run/peaks; rm /run/peaks").split()
        check(bool(peaks), "a session on the host")
        return max(map(int, peaks))


def cpu_seconds(cgroup: Path) -> float:
    return int((cgroup / "cpu.stat").read_text().split()[1]) / 1e6


@contextmanager
def new_cgroup() -> Iterator[Path]:
    mount = run(["findmnt", "-fn", "-t", "cgroup2", "-o", "TARGET"]).stdout.strip()
    own = Path("/proc/self/cgroup").read_text().split("0::")[-1].strip()
    cgroup = Path(tempfile.mkdtemp(prefix="rsalt-bench-", dir=mount + own))
    try:
        yield cgroup
    finally:
        while (cgroup / "cgroup.procs").read_text():
            time.sleep(0.05)
        cgroup.rmdir()


@contextmanager
def fleet(
    settings: Settings, count: int = 1, kind: str = "debian"
) -> Iterator[list[Host]]:
    names = [f"web{number}" for number in range(1, count + 1)]
    specs = [f"{name}:{kind}" for name in names]
    command = [str(settings.kit_program("fleet")), *specs, "--", "sh", "-c", HOLD]
    with (
        new_cgroup() as cgroup,
        subprocess.Popen(
            ["sh", "-ec", JOIN_CGROUP, cgroup, *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        found = {}
        for line in process.stdout or []:
            if not line.strip():
                break
            name, _, value = line.strip().partition("=")
            found[name] = value
        check(f"PID_{names[-1]}" in found, "the hosts to start")
        yield [
            Host(name, int(found[f"PORT_{name}"]), int(found[f"PID_{name}"]), cgroup)
            for name in names
        ]
