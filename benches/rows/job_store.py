"""What the job store costs to write and to read."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from ..bench_tree import apply_again, apply_first
from ..controller import Controller, controller
from ..database import database
from ..figures import Figure, at_most, duration, kilobytes, under
from ..generated import many_states
from ..hosts import fleet
from ..measure import Ran, check, in_turn, run
from ..settings import BENCHES, Settings

STORE = "cache/jobs.sqlite"
HOSTS_IN_A_JOB = 100


def recording(settings: Settings) -> Iterator[Figure]:
    """a run with the job store, beside one without"""
    rounds = settings.times(51)
    with (
        fleet(settings) as hosts,
        controller(settings, hosts) as on,
        controller(settings, hosts, {"job_cache": False}) as off,
    ):
        apply_first(on)
        apply_again(off)
        pings = in_turn(rounds, [on.ping, off.ping])
        trees = in_turn(rounds, [partial(apply_again, on), partial(apply_again, off)])
        with closing(sqlite3.connect(on.folder / STORE)) as store:
            query = "SELECT count(*) FROM hosts WHERE outcome = 'ok'"
            (stored,) = store.execute(query).fetchone()
        check(stored == 1 + 2 * rounds, "a stored result for each run", stored)
        check(not (off.folder / STORE).exists(), "no store with job_cache: False")
    for work, (kept, lost) in [("`test.ping`", pings), ("bench tree", trees)]:
        work = f"Recorded {work}"
        yield at_most(work, kept.seconds, "not recorded", lost.seconds, 1.05)


def growth(settings: Settings) -> Iterator[Figure]:
    """what the store keeps of an unchanged run of 1,000 states"""
    with fleet(settings) as hosts, database() as shared:
        with controller(settings, hosts) as control:
            states = many_states(control, settings.size(1000))
            control.apply("rsalt-ssh", "many", states=states, changed=states)
            file_bytes = partial(bytes_in, control.folder / STORE)
            yield growth_of("SQLite", control, states, file_bytes)
        with controller(settings, hosts, {"job_store": shared.url()}) as control:
            many_states(control, states)
            yield growth_of("PostgreSQL", control, states, shared.table_bytes)


def growth_of(
    kind: str, control: Controller, states: int, kept_bytes: Callable[[], int]
) -> Figure:
    runs = control.settings.times(10)
    control.apply("rsalt-ssh", "many", states=states, changed=0)
    before = kept_bytes()
    for _ in range(runs):
        ran = control.apply("rsalt-ssh", "many", states=states, changed=0)
    each = (kept_bytes() - before) / runs
    program = control.settings.programs / "rsalt-run"
    words = ["jobs.lookup_jid", "last", "--out=json"]
    stored = run([program, "-c", control.folder, *words], control.folder)
    check(stored.json() == ran.json(), "the last run's result", stored.stdout)
    work = f"The store on {kind}, for an unchanged run of {states:,} states"
    return under(work, each, 30_000, kilobytes)


def bytes_in(path: Path) -> int:
    """Of the file, once its log has been written to it."""
    with closing(sqlite3.connect(path)) as store:
        store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return path.stat().st_size


def lookup(settings: Settings) -> Iterator[Figure]:
    """jobs.lookup_jid among a million stored results"""
    jobs = settings.size(10_000)
    with fleet(settings) as hosts, controller(settings, hosts) as control:
        control.ping()
        jid = fill(control.folder / STORE, jobs)
        (found,) = in_turn(settings.times(11), [partial(look_up, control, jid)])
    work = f"`jobs.lookup_jid` among {jobs * HOSTS_IN_A_JOB:,} results"
    yield under(work, found.seconds, 0.1, duration)


def fill(path: Path, jobs: int) -> str:
    """Returns the jid of the job in the middle."""
    with closing(sqlite3.connect(path)) as store:
        store.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000")
        store.execute("CREATE TEMP TABLE size (jobs, hosts, now)")
        size = (jobs, HOSTS_IN_A_JOB, time.time_ns() // 1000)
        store.execute("INSERT INTO size VALUES (?, ?, ?)", size)
        store.executescript((BENCHES / "rows/fill_store.sql").read_text())
        store.executescript("PRAGMA journal_mode = WAL")
        (results,) = store.execute("SELECT count(*) FROM events").fetchone()
        check(results == jobs * HOSTS_IN_A_JOB, "a full store", results)
        middle = store.execute("SELECT jid FROM jobs LIMIT 1 OFFSET ?", [jobs // 2])
        return str(middle.fetchone()[0])


def look_up(control: Controller, jid: str) -> Ran:
    program = control.settings.programs / "rsalt-run"
    words = ["jobs.lookup_jid", jid, "--out=json"]
    ran = run([program, "-c", control.folder, *words], control.folder)
    expected = {f"web{place}": f"{jid} {place}" for place in range(HOSTS_IN_A_JOB)}
    check(ran.json() == expected, "that job's results", ran.stdout)
    return ran
