"""Thousands of hosts: real sessions, simulated hosts, and dead ones."""

import fcntl
import json
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from ipaddress import IPv4Address

from ..controller import Controller, controller
from ..figures import Figure, at_most, duration, kilobytes, size, under
from ..hosts import Host, fleet
from ..measure import Ran, check, clean_environment
from ..settings import KEY, Settings

MEMORY_PER_HOST = 250_000
# How far the time per host may rise for ten times the hosts, and still count as flat.
FLAT = 1.25
AT_THE_GATE = "echo >> /run/arrived; exec flock -s /run/gate echo passed"
GATHERING_SECONDS = 300


def real_sessions(settings: Settings) -> Iterator[Figure]:
    """1,000 sshd sessions, all open at once"""
    count = settings.size(1000)
    with fleet(settings, max(1, count // 100)) as machines:

        def entries(count: int) -> list[Host]:
            return [
                replace(machines[at % len(machines)], name=f"web{at}")
                for at in range(count)
            ]

        with controller(settings, machines) as control:
            control.ping()
            alone = gather(control, machines)
        with controller(settings, entries(count // 10)) as control:
            few = control.ping()
        with controller(settings, entries(count)) as control:
            yield from per_host(f"{count:,} sshd sessions", count, control.ping(), few)
            crowd = gather(control, machines)
    yield memory_per_host(count, crowd, len(machines), alone)


def gather(control: Controller, machines: Sequence[Host]) -> Ran:
    """Runs a command that ends only once every session has started it."""
    count = len(control.hosts)
    arrivals = [machine.path("/run/arrived") for machine in machines]
    gates = [machine.path("/run/gate").open("w") for machine in machines]
    for gate, arrived in zip(gates, arrivals, strict=True):
        fcntl.flock(gate, fcntl.LOCK_EX)
        arrived.write_text("")
    with ThreadPoolExecutor() as pool:
        words = ["cmd.run", AT_THE_GATE, f"--max-procs={count}"]
        running = pool.submit(control.call, "rsalt-ssh", *words)
        deadline, there = time.monotonic() + GATHERING_SECONDS, 0
        while there < count and not running.done() and time.monotonic() < deadline:
            time.sleep(0.2)
            there = sum(arrived.stat().st_size for arrived in arrivals)
        for gate in gates:
            gate.close()
    ran = running.result()
    check(there == count, f"{count} sessions open at once", there)
    expected = {host.name: "passed" for host in control.hosts}
    check(ran.json() == expected, "each session's answer", ran.stdout)
    return ran


def simulated_hosts(settings: Settings) -> Iterator[Figure]:
    """10,000 simulated hosts, all open at once"""
    count = settings.size(10_000)
    alone, few, crowd = (ping_light(settings, n) for n in (1, count // 10, count))
    yield from per_host(f"{count:,} simulated hosts", count, crowd, few)
    yield memory_per_host(count, crowd, 1, alone)


def ping_light(settings: Settings, count: int) -> Ran:
    with controller(settings) as control, light_hosts(control, count) as hosts:
        control.write("rsalt-ssh.roster", roster(hosts))
        ran = control.call("rsalt-ssh", "test.ping", f"--max-procs={count}")
    check(ran.json() == dict.fromkeys(hosts, True), "true for each host", ran.stdout)
    return ran


def dead_hosts(settings: Settings) -> Iterator[Figure]:
    """100 hosts behind 1,000 that never answer"""
    count = settings.size(1000)
    with (
        controller(settings) as control,
        light_hosts(control, count // 10) as live,
        # It accepts nobody, so the kernel soon drops each SYN, as a firewall does.
        socket.create_server(("", 0), backlog=0) as silent,
    ):
        dead = addresses("dead", "127.2.0.1", count, silent.getsockname()[1])
        alone = min(time_to_answers(control, live, live) for _ in range(3))
        behind = min(time_to_answers(control, dead | live, live) for _ in range(3))
    work = f"{len(live)} simulated hosts behind {count:,} dead ones"
    yield under(f"{work}: the delay", max(0, behind - alone), 0.5, duration)


Addresses = dict[str, tuple[IPv4Address, int]]


def time_to_answers(control: Controller, hosts: Addresses, live: Addresses) -> float:
    control.write("roster", roster(hosts))
    program = control.settings.programs / "rsalt-ssh"
    words = ["*", "test.ping", "--out=txt", "--retries=0", "--log-level=quiet"]
    waiting = {f"{name}: True\n" for name in live}
    started = time.perf_counter()
    with subprocess.Popen(
        [program, "-c", control.folder, *words],
        env=clean_environment(control.folder),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        for line in process.stdout or []:
            waiting.discard(line)
            if not waiting:
                break
        seconds = time.perf_counter() - started
        process.kill()
    check(not waiting, "an answer from each live host", waiting)
    return seconds


@contextmanager
def light_hosts(
    control: Controller, count: int, together: bool = True
) -> Iterator[Addresses]:
    """With `together`, they answer only when all of them have been asked."""
    program = control.settings.kit_program("light-hosts")
    command = [str(program), str(count if together else 1)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        port, key = next(iter(process.stdout or [])).split(" ", 1)
        hosts = addresses("light", "127.1.0.1", count, int(port))
        lines = (f"[{address}]:{port} {key}" for address, _ in hosts.values())
        control.write(".ssh/known_hosts", "".join(lines))
        yield hosts


def addresses(name: str, first: str, count: int, port: int) -> Addresses:
    return {f"{name}{at}": (IPv4Address(first) + at, port) for at in range(count)}


def roster(hosts: Addresses) -> str:
    entries = {
        name: {"host": str(address), "port": port, "priv": str(KEY)}
        for name, (address, port) in hosts.items()
    }
    return json.dumps(entries)


def per_host(work: str, count: int, many: Ran, few: Ran) -> Iterator[Figure]:
    tenth = f"{count // 10:,} hosts"
    yield Figure(f"`test.ping`, {work}", duration(many.seconds))
    for name, large, small in [
        ("Time per host", many.seconds, few.seconds),
        ("Controller CPU per host", many.cpu_seconds, few.cpu_seconds),
    ]:
        yield at_most(name, large / count, tenth, small / (count // 10), FLAT)


def memory_per_host(count: int, crowd: Ran, fewer: int, alone: Ran) -> Figure:
    each = (crowd.peak_bytes - alone.peak_bytes) / (count - fewer)
    whole = f"in all: {size(crowd.peak_bytes)}"
    work = "Controller memory per open host"
    return under(work, each, MEMORY_PER_HOST, kilobytes, whole)
