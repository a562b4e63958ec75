"""What a search of history costs."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from ..controller import Controller, controller
from ..figures import Figure, duration, under
from ..hosts import fleet
from ..measure import Ran, check, in_turn, run
from ..settings import BENCHES, Settings
from .job_store import STORE

CHANGES_IN_A_JOB = 200
PAGE = 100
WEEK = "id > (unixepoch() - 7 * 86400) * 1000000"
# Each search, and the same in SQL. The last three have two wide filters that never meet.
SEARCHES = {
    "db2 since=7d": f"host = 2 AND {WEEK}",
    "web* path=/etc/web/514.conf": "host >= 1000 AND subject = 514",
    "* user=op3 state=app5*": "job % 7 = 3 AND job % 100 >= 10 AND subject IN"
    " (SELECT id FROM change_subjects WHERE sls GLOB 'app5*')",
    "web* path=/etc/db": "host >= 1000 AND subject < 500",
    "web* user=dba": "host >= 1000 AND job % 100 < 10",
    "* user=dba path=/etc/web": "subject >= 500 AND job % 100 < 10",
}


class IdSet:
    """An aggregate of SQL: one bit for each id."""

    def __init__(self) -> None:
        self.bits = 0

    def step(self, member: int) -> None:
        self.bits |= 1 << member

    def finalize(self) -> bytes:
        return self.bits.to_bytes((self.bits.bit_length() + 7) // 8, "little")


def searches(settings: Settings) -> Iterator[Figure]:
    """jobs.changes among ten million changes"""
    jobs = settings.size(50_000)
    changes = jobs * CHANGES_IN_A_JOB
    with fleet(settings) as hosts, controller(settings, hosts) as control:
        control.call("rsalt-ssh", "cmd.run", "echo")
        path = control.folder / STORE
        fill(path, jobs)
        work = f"The store for each of {changes:,} changes"
        yield Figure(work, f"{path.stat().st_size / changes:.0f} bytes")
        for words, condition in SEARCHES.items():
            query = f"SELECT id FROM changes WHERE {condition} ORDER BY id DESC LIMIT ?"
            with closing(sqlite3.connect(path)) as store:
                expected = [row[0] for row in store.execute(query, [PAGE])]
            once = partial(search, control, words, expected)
            (found,) = in_turn(settings.times(11), [once])
            work = f"`jobs.changes {words}` among {changes:,}"
            yield under(work, found.seconds, 0.1, duration)


def fill(path: Path, jobs: int) -> None:
    with closing(sqlite3.connect(path)) as store:
        store.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -400000")
        store.execute("CREATE TEMP TABLE size (jobs, now)")
        store.execute("INSERT INTO size VALUES (?, ?)", (jobs, time.time_ns() // 1000))
        store.create_aggregate("id_set", 1, IdSet)  # type: ignore[arg-type]  # it gives bytes
        store.executescript((BENCHES / "rows/fill_history.sql").read_text())
        store.executescript("PRAGMA journal_mode = WAL")
        (changes,) = store.execute("SELECT count(*) FROM changes").fetchone()
        check(changes == jobs * CHANGES_IN_A_JOB, "a full history", changes)


def search(control: Controller, words: str, expected: list[int]) -> Ran:
    program = control.settings.programs / "rsalt-run"
    asked = ["jobs.changes", *words.split(), "--out=json"]
    ran = run([program, "-c", control.folder, *asked], control.folder)
    found = [change["id"] for change in ran.json()["changes"]]
    check(found == expected, "the changes that SQL finds", ran.stdout)
    return ran
