"""The commands that a tool starts on a host, and what they take by themselves."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath

from .hosts import Host
from .measure import Ran, Work, check, wait_for

Commands = Counter[tuple[str, ...]]

# One file for each process, with the calls that succeeded and every string in hex.
TRACED_SESSION = """
[ "$SSH_ORIGINAL_COMMAND" != internal-sftp ] || exec /usr/lib/openssh/sftp-server
exec strace -ff -z -xx -s 4096 --seccomp-bpf -e trace=execve,clone,clone3,fork,vfork \\
  -o /run/traces/pid sh -c "$SSH_ORIGINAL_COMMAND"
"""
EXEC = re.compile(r'execve\("[^"]*", \[([^]]*)\]')
FORK = re.compile(r"(?:clone3?|v?fork)\(.* = (\d+)$")


def started_by_salt_call(host: Host, work: Work) -> Commands:
    """Both tools do their work in a program of that name. Tracing slows it."""
    traces = host.path("/run/traces")
    traces.mkdir()
    host.path("/run/traced").write_text(TRACED_SESSION)
    with host.forcing_command("exec sh /run/traced"):
        work()
    wait_for(lambda: not host.sh("pgrep -x strace || true"), "the traces to end")
    calls = {
        file.suffix[1:]: file.read_text().splitlines() for file in traces.iterdir()
    }
    host.sh("rm -r /run/traces")
    forks = (FORK.match(line) for lines in calls.values() for line in lines)
    children = {fork[1] for fork in forks if fork}

    def started(pid: str, in_tool: bool) -> Iterator[tuple[str, ...]]:
        for line in calls.get(pid, []):
            if fork := FORK.match(line):
                yield from started(fork[1], in_tool)
            elif call := EXEC.match(line):
                command = words(call[1])
                if in_tool:
                    # What it starts in turn is part of its time.
                    yield command
                    return
                in_tool = any(
                    PurePath(word).name == "salt-call" for word in command[:2]
                )

    sessions = calls.keys() - children
    found = Counter(command for pid in sessions for command in started(pid, False))
    check(bool(found), "salt-call to start commands")
    return found


def words(traced: str) -> tuple[str, ...]:
    """Without the program's folder and `--`, which make it no other command."""
    program, *arguments = (
        bytes.fromhex(word.replace("\\x", "")).decode(errors="replace")
        for word in re.findall(r'"([^"]*)"', traced)
    )
    return (PurePath(program).name, *(word for word in arguments if word != "--"))


def replay(host: Host, commands: Commands) -> Ran:
    """Timed on the host, so that getting there does not count."""
    lines = "".join(f"{shlex.join(each)}\n" for each in commands.elements())
    script = f"began=$EPOCHREALTIME\n{{ :\n{lines}}} >/dev/null\n"
    ran = host.run(["bash", "-c", script + "echo $began $EPOCHREALTIME"])
    check(not ran.stderr, "the commands to run without complaint", ran.stderr)
    began, ended = map(float, ran.stdout.split())
    return replace(ran, seconds=ended - began)
