"""Simulated hosts over a cluster's workers, beside a lone controller."""

import json
import os
import re
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..controller import Controller, controller
from ..database import database
from ..figures import Figure, at_most, duration, size
from ..measure import Ran, check, clean_environment, wait_for
from ..settings import Settings
from .scale import FLAT, Addresses, light_hosts, roster

ZONES = ["north", "east", "south", "west"]
# Together the most that a controller opens by itself, since they share one machine.
OPEN_ON_A_WORKER = 1024
MOST_OVER_LONE = 1.25


@dataclass(frozen=True)
class Spent:
    """On one job. All but the first three are for each host."""

    submitter: Ran
    count: int
    worker_peaks: list[int]
    worker_cpu: float
    database_cpu: float
    transactions: float
    log_bytes: float
    kept_bytes: float

    @property
    def seconds(self) -> float:
        return self.submitter.seconds / self.count

    @property
    def submitter_cpu(self) -> float:
        return self.submitter.cpu_seconds / self.count


def four_workers(settings: Settings) -> Iterator[Figure]:
    """100,000 simulated hosts over four workers, and 10,000"""
    count = settings.size(100_000)
    runs = []
    for each in (count // 10, count):
        lone, spent = ping_alone(settings, each), ping_on_cluster(settings, each)
        runs.append(spent)
        yield Figure(
            f"`test.ping`, {each:,} simulated hosts, four workers",
            duration(spent.submitter.seconds),
            f"lone: {duration(lone.seconds)}",
        )
        lone_cpu = lone.cpu_seconds / each
        work = f"Workers' CPU per host, {each:,} hosts"
        yield at_most(work, spent.worker_cpu, "lone", lone_cpu, MOST_OVER_LONE)
    few, many = runs
    tenth = f"{few.count:,} hosts"
    for work, large, small in [
        ("Time per host", many.seconds, few.seconds),
        ("Workers' CPU per host", many.worker_cpu, few.worker_cpu),
        ("PostgreSQL's CPU per host", many.database_cpu, few.database_cpu),
        ("The submitter's CPU per host", many.submitter_cpu, few.submitter_cpu),
    ]:
        yield at_most(work, large, tenth, small, FLAT)
    for work, large, small in [
        ("The lead's memory", many.worker_peaks[-1], few.worker_peaks[-1]),
        ("Another worker's memory", many.worker_peaks[-2], few.worker_peaks[-2]),
        ("The submitter's memory", many.submitter.peak_bytes, few.submitter.peak_bytes),
    ]:
        yield Figure(work, size(large), f"{tenth}: {size(small)}")
    for work, shape, large, small in [
        ("Transactions per host", "{:.2f}", many.transactions, few.transactions),
        ("Write-ahead log per host", "{:,.0f} bytes", many.log_bytes, few.log_bytes),
        ("The store per host", "{:,.0f} bytes", many.kept_bytes, few.kept_bytes),
    ]:
        yield Figure(work, shape.format(large), f"{tenth}: {shape.format(small)}")


def ping(control: Controller, hosts: Addresses, *flags: str) -> Ran:
    ran = control.call("rsalt-ssh", "test.ping", *flags)
    check(ran.json() == dict.fromkeys(hosts, True), "true for each host", ran.stdout)
    return ran


def ping_alone(settings: Settings, count: int) -> Ran:
    with (
        controller(settings) as control,
        light_hosts(control, count, together=False) as hosts,
    ):
        control.write("rsalt-ssh.roster", roster(hosts))
        return ping(control, hosts, f"--max-procs={len(ZONES) * OPEN_ON_A_WORKER}")


def ping_on_cluster(settings: Settings, count: int) -> Spent:
    with (
        database() as store,
        controller(settings) as control,
        light_hosts(control, count, together=False) as hosts,
    ):
        join_cluster(control, store.url(), hosts)
        # It makes the store.
        control.run(runner(control, "jobs.active"))
        empty = store.kept_bytes()
        with ExitStack() as stack:
            workers = [stack.enter_context(worker(control, zone)) for zone in ZONES]
            alive = "SELECT count(*) FROM rsalt.cluster_workers"
            wait_for(lambda: int(store.ask(alive)) == len(ZONES), "the workers")
            transactions, log = store.transactions(), store.log_bytes()
            idle, server = sum(map(cpu_seconds, workers)), store.cpu_seconds()
            ran = ping(control, hosts, "--cluster")
            busy = sum(map(cpu_seconds, workers))
            server = store.cpu_seconds() - server
            peaks = sorted(map(peak_bytes, workers))
        return Spent(
            submitter=ran,
            count=count,
            worker_peaks=peaks,
            worker_cpu=(busy - idle) / count,
            database_cpu=server / count,
            transactions=(store.transactions() - transactions) / count,
            log_bytes=(store.log_bytes() - log) / count,
            kept_bytes=(store.kept_bytes() - empty) / count,
        )


def join_cluster(control: Controller, url: str, hosts: Addresses) -> None:
    key = control.write("cluster.key", secrets.token_hex(32))
    key.chmod(0o600)
    master = json.loads((control.folder / "master").read_text())
    master |= {"job_store": url, "cluster_key_file": str(key)}
    control.write("master", json.dumps(master))
    entries = json.loads(roster(hosts))
    for at, entry in enumerate(entries.values()):
        entry["zone"] = ZONES[at % len(ZONES)]
    control.write("rsalt-ssh.roster", json.dumps(entries))


def runner(control: Controller, *words: str) -> list[str | Path]:
    return [control.settings.programs / "rsalt-run", "-c", control.folder, *words]


@contextmanager
def worker(control: Controller, zone: str) -> Iterator[Path]:
    """Gives its folder in /proc."""
    command = runner(
        control, "cluster.worker", f"zone={zone}", f"max_hosts={OPEN_ON_A_WORKER}"
    )
    environment = clean_environment(control.folder)
    with subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL
    ) as process:
        try:
            yield Path(f"/proc/{process.pid}")
            check(process.poll() is None, f"the worker of {zone} to last")
        finally:
            process.terminate()


def cpu_seconds(process: Path) -> float:
    """Its own, and that of the children that it has waited for."""
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def peak_bytes(process: Path) -> int:
    return (
        int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) * 1024
    )
