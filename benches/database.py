"""A PostgreSQL server of the benchmark's own, and what it spends."""

import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from .hosts import JOIN_CGROUP, cpu_seconds, new_cgroup
from .measure import run, wait_for
from .settings import REPOSITORY, TEST_HOME

SERVER = REPOSITORY / "tests/support/shell/postgres"
PROGRAMS = TEST_HOME / "postgresql/bin"


@dataclass(frozen=True)
class Database:
    port: int
    cgroup: Path

    def url(self, role: str = "rsalt") -> str:
        return f"postgres://{role}@127.0.0.1:{self.port}/rsalt"

    def ask(self, sql: str) -> str:
        return run([PROGRAMS / "psql", "-XAtc", sql, self.url("postgres")]).stdout

    def is_ready(self) -> bool:
        command = [str(PROGRAMS / "pg_isready"), "-qd", self.url()]
        return subprocess.run(command, check=False).returncode == 0

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.cgroup)

    def log_bytes(self) -> int:
        return int(self.ask("SELECT pg_current_wal_lsn() - '0/0'"))

    def transactions(self) -> int:
        """A session's count may lag until it ends."""
        count = "SELECT sum(xact_commit + xact_rollback) FROM pg_stat_database"
        return int(self.ask(count))

    def table_bytes(self) -> int:
        """Of the store's tables and their indexes, as they are."""
        tables = "pg_class WHERE relnamespace = 'rsalt'::regnamespace AND relkind = 'r'"
        return int(self.ask(f"SELECT sum(pg_total_relation_size(oid)) FROM {tables}"))

    def kept_bytes(self) -> int:
        """Without the rows that were deleted."""
        self.ask("VACUUM FULL")
        return int(self.ask("SELECT pg_database_size('rsalt')"))


@contextmanager
def database() -> Iterator[Database]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with (
        tempfile.TemporaryDirectory(prefix="rsalt-bench-") as top,
        new_cgroup() as cgroup,
    ):
        # The server does not run as root.
        Path(top).chmod(0o755)
        command = [str(SERVER), f"{top}/data", str(port), "--log_min_messages=panic"]
        with subprocess.Popen(["sh", "-ec", JOIN_CGROUP, cgroup, *command]) as server:
            try:
                made = Database(port, cgroup)
                wait_for(made.is_ready, "PostgreSQL to start")
                yield made
            finally:
                server.send_signal(signal.SIGINT)
