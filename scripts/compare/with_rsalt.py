"""Answers the units on stdin through rsalt-ssh, which logs in to this same disposable host."""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import layout

PORT = 2222
START_SSHD = f"""
mkdir -p /run/sshd
ssh-keygen -q -t ed25519 -N '' -f /root/key
cat /root/key.pub >> /root/.ssh/authorized_keys
/usr/sbin/sshd -f /dev/null -o ListenAddress=127.0.0.1:{PORT} -h /etc/fleet/ssh_host_ed25519_key
"""


def call(host: str, *words: str) -> tuple[bool, Any]:
    options = ["-c", str(layout.CONFIG), "-i", "--out", "json", "--static"]
    command = ["/opt/rsalt/rsalt-ssh", *options, "--show-secrets", host, *words]
    ran = subprocess.run(
        command, capture_output=True, text=True, stdin=subprocess.DEVNULL, check=False
    )
    try:
        return ran.returncode == 0, json.loads(ran.stdout)[host]
    except (ValueError, KeyError):
        return False, ran.stdout + ran.stderr


def failure(value: Any) -> dict[str, Any]:
    return {
        "error": "\n".join(map(str, value)) if isinstance(value, list) else str(value)
    }


def compiled(unit: dict[str, Any]) -> dict[str, Any]:
    calls = {
        "pillar": {"pillar": ["pillar.items"]},
        "highstate": {"high": ["state.show_highstate"], "low": ["state.show_lowstate"]},
        "sls": {
            "high": ["state.show_sls", unit["name"]],
            "low": ["state.show_low_sls", unit["name"]],
        },
    }
    values = {}
    for key, words in calls[unit["kind"]].items():
        succeeded, values[key] = call(unit["host"], *words)
        if not succeeded and key != "low":
            return failure(values[key])
        if not succeeded:
            values[key] = None
    return {"value": values}


def rendered(host: str, units: list[dict[str, Any]]) -> list[dict[str, Any]]:
    states = [unit["state"] for unit in units]
    text = "#!json\n" + json.dumps(layout.high_data(states))
    (layout.GENERATED / "compared_templates.sls").write_text(text)
    _, results = call(host, "state.apply", "compared_templates")
    (layout.GENERATED / "compared_templates.sls").unlink()
    if not isinstance(results, dict) or "retcode" in results:
        return [failure(results)] * len(units)
    by_id = {result["__id__"]: result for result in results.values()}
    return [layout.written(state, by_id[state["name"]]) for state in states]


def main() -> None:
    units = json.load(sys.stdin)
    os.environ["RSALT_THIN_PATH"] = "/opt/rsalt/salt-call"
    master, hosts = layout.prepare()
    Path(master["root_dir"], "var/cache/salt").mkdir(parents=True)
    Path("/srv/cache").rename(Path(master["root_dir"], "var/cache/salt/master"))
    (layout.CONFIG / "master").write_text(json.dumps(master))
    subprocess.run(["sh", "-ec", START_SSHD], check=True)
    entry = {"host": "127.0.0.1", "port": PORT, "user": "root", "priv": "/root/key"}
    (layout.CONFIG / "roster").write_text(json.dumps(dict.fromkeys(hosts, entry)))
    answers: list[dict[str, Any]] = []
    for (host, kind), group in itertools.groupby(
        units, lambda unit: (unit["host"], unit["kind"])
    ):
        batch = list(group)
        answers += rendered(host, batch) if kind == "template" else map(compiled, batch)
    json.dump(answers, sys.stdout)


main()
