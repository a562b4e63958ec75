"""`rsalt-api` under load."""

import json
import re
import socket
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from ..controller import Controller, controller
from ..figures import Figure, at_most, duration, size
from ..hosts import fleet
from ..measure import check, clean_environment, run
from ..settings import Settings
from .scale import light_hosts, roster

MASTER = {
    "rest_cherrypy": {"port": 0},
    "netapi_enable_clients": ["local", "local_async"],
    "roster_file": "rsalt-ssh.roster",
    "external_auth": {
        "file": {"^filename": "htpasswd", "^filetype": "htpasswd", "bench": [".*"]}
    },
}
RETURN_TAG = re.compile(
    rb'^tag: salt/job/(\w+)/ret/.*\n.*"success": true', re.MULTILINE
)


@dataclass
class Api:
    pid: int
    connection: HTTPConnection
    token: str = ""

    def post(self, path: str, body: object) -> Any:
        headers = {"Content-Type": "application/json", "X-Auth-Token": self.token}
        self.connection.request("POST", path, json.dumps(body).encode(), headers)
        reply = self.connection.getresponse()
        text = reply.read()
        check(reply.status < 300, f"success from {path}", text)
        return json.loads(text)

    def listen(self) -> socket.socket:
        """HTTP/1.0, so that the stream is not cut into chunks."""
        reader = socket.create_connection(("127.0.0.1", self.connection.port), 120)
        reader.sendall(f"GET /events?token={self.token} HTTP/1.0\r\n\r\n".encode())
        check(b" 200 " in reader.recv(4096), "an open stream")
        return reader

    def resident_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) * 1024


@contextmanager
def serving(control: Controller) -> Iterator[Api]:
    control.write("htpasswd", "bench:" + run(["openssl", "passwd", "-6", "x"]).stdout)
    with subprocess.Popen(
        [control.settings.programs / "rsalt-api", "-c", control.folder],
        cwd=control.folder,
        env=clean_environment(control.folder),
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            said = server.stderr.readline() if server.stderr else ""
            check("listens on" in said, "the server to start", said)
            port = int(said.rpartition(":")[2])
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                api = Api(server.pid, connection)
                login = {"username": "bench", "password": "x", "eauth": "file"}
                api.token = api.post("/login", login)["return"][0]["token"]
                yield api
        finally:
            server.kill()


def returned_jids(reader: socket.socket, count: int) -> list[str]:
    stream = b""
    while len(found := RETURN_TAG.findall(stream)) < count:
        piece = reader.recv(1 << 20)
        check(bool(piece), "the stream to stay open", stream)
        stream += piece
    return sorted(jid.decode() for jid in found)


def many_jobs(settings: Settings) -> Iterator[Figure]:
    """200 jobs at once through rsalt-api, with 100 event readers"""
    jobs, readers = settings.size(200), settings.size(100)
    with (
        controller(settings, master=MASTER) as control,
        serving(control) as api,
        ExitStack() as streams,
    ):
        with light_hosts(control, 1) as hosts, api.listen() as listener:
            control.write("rsalt-ssh.roster", roster(hosts))
            idle = []
            for _ in range(jobs // 2):
                jid, seconds = submit(api)
                idle.append(seconds)
                check(returned_jids(listener, 1) == [jid], "the job's result")
        # The host answers only once all the jobs have reached it.
        hosts = streams.enter_context(light_hosts(control, jobs))
        control.write("rsalt-ssh.roster", roster({"light0": hosts["light0"]}))
        listeners = [streams.enter_context(api.listen()) for _ in range(readers)]
        jids, busy = zip(*(submit(api) for _ in range(jobs)), strict=True)
        for listener in listeners:
            seen = returned_jids(listener, jobs)
            check(seen == sorted(jids), "each result once for each reader", seen)
    work = f"Submit at the 99th percentile, {jobs} jobs, {readers} readers"
    slow = sorted(busy)[jobs * 99 // 100 - 1]
    yield at_most(work, slow, "the idle median", statistics.median(idle), 4)
    yield Figure("Its median", duration(statistics.median(busy)))


def submit(api: Api) -> tuple[str, float]:
    started = time.perf_counter()
    jid = api.post("/jobs", {"tgt": "light0", "fun": "test.ping"})["jid"]
    return jid, time.perf_counter() - started


def memory(settings: Settings) -> Iterator[Figure]:
    """rsalt-api's memory over 10,000 jobs"""
    jobs = settings.size(10_000)
    with (
        fleet(settings) as (host,),
        controller(settings, [host], {**MASTER, "ssh_persist": 60}) as control,
        serving(control) as api,
    ):
        resident = []
        for _ in range(10):
            for _ in range(jobs // 10):
                reply = api.post(
                    "/", {"client": "local", "tgt": "*", "fun": "test.ping"}
                )
                check(reply["return"] == [{host.name: True}], "an answer", reply)
            resident.append(api.resident_bytes())
    work = f"`rsalt-api`'s memory after {jobs:,} jobs"
    yield at_most(work, resident[-1], f"after {jobs // 10:,}", resident[0], 1.2, size)
