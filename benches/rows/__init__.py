"""The rows of the tables. Each starts its own hosts and yields its figures."""

from collections.abc import Callable, Iterator

from ..figures import Measured
from ..settings import Settings
from . import (
    api,
    big_file,
    bridge,
    cluster,
    compiler,
    crowd,
    editors,
    formulas,
    growth,
    history,
    job_store,
    latency,
    limits,
    login,
    persist,
    roster,
    scale,
    thousand,
    tree,
)

# The slowest come last.
ROWS: dict[str, Callable[[Settings], Iterator[Measured]]] = {
    "ping": login.ping,
    "rsa": login.with_rsa,
    "persist": persist.repeated_ping,
    "contact": login.first_contact,
    "tree": tree.beside_salt,
    "thousand": thousand.beside_ssh,
    "latency": latency.round_trips,
    "crowd": crowd.hundred_hosts,
    "sessions": scale.real_sessions,
    "simulated": scale.simulated_hosts,
    "dead": scale.dead_hosts,
    "roster": roster.loading,
    "growth": growth.tenfold,
    "globs": growth.glob_requisites,
    "targets": roster.listed_targets,
    "limits": limits.refusals,
    "editors": editors.tenfold,
    "compile": compiler.show_sls,
    "big-file": big_file.streaming,
    "recording": job_store.recording,
    "store-size": job_store.growth,
    "lookup": job_store.lookup,
    "history": history.searches,
    "bridge": bridge.twenty_states,
    "api": api.many_jobs,
    "api-memory": api.memory,
    "cluster": cluster.four_workers,
    "formulas": formulas.beside_salt,
    "mitogen": tree.beside_mitogen,
    "pyinfra": tree.beside_pyinfra,
    "ansible": tree.beside_ansible,
    "far": latency.peers_from_afar,
}
