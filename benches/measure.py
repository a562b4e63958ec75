"""Timing a command, and timing several in turn."""

import json
import os
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from signal import SIGKILL
from typing import Any

from .settings import SYSTEM_PATH

PATIENCE_SECONDS = 900
START_SECONDS = 60
# A child of Python starts with Python's peak memory, so a small program must measure it.
GNU_TIME = Path("/usr/bin/time")
PRINT_PEAK = ["-f", "\n%M"]

Command = Sequence[str | Path]


class CheckFailed(Exception):
    """A tool did not do the work that it was timed for."""


class LeftOut(Exception):
    """A row lacks something that only the user can give it."""


def check(holds: bool, what: str, found: object = "") -> None:
    if not holds:
        raise CheckFailed(f"expected {what}\n{str(found)[-2000:]}")


def wait_for(holds: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not holds():
        check(time.monotonic() < deadline, what)
        time.sleep(0.1)


@dataclass(frozen=True)
class Ran:
    seconds: float
    cpu_seconds: float
    stdout: str
    stderr: str
    peak_bytes: int = 0
    host_cpu_seconds: float = 0

    def json(self) -> Any:
        try:
            return json.loads(self.stdout)
        except ValueError:
            raise CheckFailed(f"expected JSON\n{self.stdout[:2000]}") from None

    def with_peak(self) -> "Ran":
        """For a command that ran under GNU time with PRINT_PEAK."""
        return replace(self, peak_bytes=int(self.stderr.split()[-1]) * 1024)


def clean_environment(home: Path) -> dict[str, str]:
    return {"PATH": SYSTEM_PATH, "LANG": "C.UTF-8", "HOME": str(home)}


def run(
    command: Command,
    home: Path = Path("/"),
    variables: Mapping[str, str] | None = None,
    memory: bool = False,
) -> Ran:
    """Runs a command that must succeed, cut off from the user's agent and settings."""
    if memory:
        return run([GNU_TIME, *PRINT_PEAK, *command], home, variables).with_peak()
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            cwd=home,
            env={**clean_environment(home), **(variables or {})},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        watchdog = threading.Timer(PATIENCE_SECONDS, os.killpg, [process.pid, SIGKILL])
        watchdog.daemon = True
        watchdog.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        watchdog.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        out, err = (file.read().decode(errors="replace") for file in (stdout, stderr))
    words = " ".join(map(str, command))
    check(process.returncode == 0, f"exit code 0 from: {words}", out + err)
    return Ran(seconds, usage.ru_utime + usage.ru_stime, out, err)


@dataclass(frozen=True)
class Medians:
    seconds: float
    cpu_seconds: float
    peak_bytes: float
    host_cpu_seconds: float

    @staticmethod
    def of(runs: Sequence[Ran]) -> "Medians":
        return Medians(
            statistics.median(ran.seconds for ran in runs),
            statistics.median(ran.cpu_seconds for ran in runs),
            statistics.median(ran.peak_bytes for ran in runs),
            statistics.median(ran.host_cpu_seconds for ran in runs),
        )


Work = Callable[[], Ran]


def in_turn(
    rounds: int, quick: Sequence[Work], slow: Sequence[Work] = (), repeats: int = 1
) -> list[Medians]:
    """Interleaves the works, so that a busy spell falls on all of them alike.

    A round has each quick work `repeats` times, then each slow one once. Returns their
    medians in that order.
    """
    works = [*quick, *slow]
    runs: list[list[Ran]] = [[] for _ in works]
    order = [*range(len(quick))] * repeats + [*range(len(quick), len(works))]
    for index in order * rounds:
        runs[index].append(works[index]())
    return [Medians.of(each) for each in runs]
