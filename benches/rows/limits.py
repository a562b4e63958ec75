"""Input past each limit of a tree, under a cap on memory. It must be refused, and soon."""

import subprocess
import time
from collections.abc import Iterator

from ..controller import controller
from ..figures import Figure, duration, under
from ..hosts import fleet
from ..measure import check
from ..settings import Settings

CAP_BYTES = 1_500_000_000
SECONDS = 10

DOUBLED = (
    "{% set it = namespace(a=[1], d={'k': 1}) %}{% for _ in range(40) %}"
    "{% set it.a = [it.a, it.a] %}{% set it.d = {'l': it.d, 'r': it.d} %}{% endfor %}"
)
ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)
PAIRS = (
    "{% for n in range(2500) %}\na{{ n }}: test.nop\n"
    "b{{ n }}: {test.nop: [require: [test: 'a*']]}\n{% endfor %}"
)
HOARD = "{% set all = [] %}{% for n in range(99) %}{% do all.append('x' * 30000000 ~ n) %}{% endfor %}"
SPIN = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}"

# What is tried, the text of `case.sls`, and a word of the refusal.
CASES = [
    ("A 60 MB YAML list", "{{ '[' ~ '1,' * 30000000 ~ ']' }}", "4000000 values"),
    (
        "A 60 MB YAML list of mappings",
        "{{ '[' ~ '{},' * 20000000 ~ ']' }}",
        "4000000 values",
    ),
    (
        "A 60 MB JSON list",
        "{{ ('[' ~ '{},' * 20000000 ~ '1]') | load_json }}",
        "4000000 values",
    ),
    ("Nested YAML", "[" * 100_000, "deeper than 128"),
    ("YAML aliases", ALIASES, "aliases expand"),
    ("A large template", "#" * (17 << 20), "16 MiB"),
    ("A long string", "{{ 'x' * 10000000000 }}", "64 MiB"),
    ("Memory of a render", HOARD, "512 MiB"),
    ("A long range", "{{ range(10000000000) | list }}", "100000"),
    ("A long list", "{{ [1] * 10000000000 }}", "2000000"),
    ("The hosts of a network", "{{ '10.0.0.0/8' | network_hosts }}", "1048576"),
    ("Loop passes", SPIN, "5000000"),
    ("Macro calls", "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "200 levels"),
    ("Nested brackets", "{{ " + "(" * 100_000 + " }}", "100"),
    ("Chained operators", "{{ 1" + " + 1" * 100_000 + " }}", "300"),
    (
        "Steps back",
        "{{ ('a' * 99) | regex_match('(a|aa)+(?=b)\\\\1') }}",
        "backtracking",
    ),
    ("Shared lists as JSON", DOUBLED + "{{ it.a | tojson }}", "MiB"),
    ("Shared lists, flattened", DOUBLED + "{{ it.a | flatten }}", "flatten"),
    ("Shared lists as a grain", DOUBLED + "{{ salt.grains.setval('a', it.a) }}", "MiB"),
    (
        "Renders in renders",
        "{{ salt.slsutil.renderer('salt://case.sls') }}",
        "more than 8",
    ),
    ("Runs in runs", "again: {module.run: [state.apply: [case]]}", "16 deep"),
    ("Requisite pairs", PAIRS, "5000000 pairs"),
]


def refusals(settings: Settings) -> Iterator[Figure]:
    """input past each limit, with 1.5 GB of memory"""
    with fleet(settings) as [host], controller(settings, [host]) as control:
        control.ping()
        host.sh("mkdir -p /srv/salt")
        enter = [
            "nsenter",
            "-a",
            "-t",
            str(host.init),
            "prlimit",
            f"--data={CAP_BYTES}",
        ]
        apply = [*enter, host.salt_call(), "--local", "state.apply", "case"]
        times = {}
        for name, text, word in CASES:
            host.path("/srv/salt/case.sls").write_text(text)
            started = time.perf_counter()
            ran = subprocess.run(
                apply, capture_output=True, text=True, timeout=120, check=False
            )
            times[name] = time.perf_counter() - started
            said = ran.stdout[:5000] + ran.stdout[-5000:] + ran.stderr
            check(ran.returncode > 0 and word in said, f"a refusal: {name}", said)
    slowest = max(times, key=lambda name: times[name])
    work = f"The slowest of {len(times)} refusals ({slowest})"
    yield under(work, times[slowest], SECONDS, duration)
