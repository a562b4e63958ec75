"""Measures rsalt-ssh beside its peers on disposable hosts, and prints tables."""

import argparse
import sys
import time
import traceback
from pathlib import Path

from . import machine
from .measure import CheckFailed, LeftOut
from .report import Report
from .rows import ROWS
from .settings import FORMULAS_LAYER, PAGE, Settings


def parse_arguments() -> argparse.Namespace:
    rows = (f"  {name:11}{row.__doc__}" for name, row in ROWS.items())
    parser = argparse.ArgumentParser(
        prog="scripts/bench",
        description=__doc__,
        epilog="rows:\n" + "\n".join(rows),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help="what to measure; by default, all")
    add("--bin", type=Path, metavar="DIR", help="take ready programs from here")
    add("--kit", type=Path, metavar="DIR", help="likewise `fleet` and `light-hosts`")
    add(
        "--formulas", type=Path, metavar="DIR", help="checkouts, for the row `formulas`"
    )
    add("--page", type=Path, default=PAGE, metavar="FILE", help="where --write writes")
    add("--write", action="store_true", help="put the figures in docs/performance.md")
    add("--quick", action="store_true", help="one small round, to test the benchmark")
    arguments = parser.parse_args()
    for name in arguments.rows:
        if name not in ROWS:
            parser.error(f"there is no row {name}; choose from: {', '.join(ROWS)}")
    if arguments.quick and arguments.write and arguments.page == PAGE:
        parser.error("the figures of --quick do not belong in the docs")
    return arguments


def measure(name: str, settings: Settings, report: Report) -> bool:
    """A row that fails keeps the figures that it gave until then."""
    started = time.monotonic()
    try:
        for figure in ROWS[name](settings):
            print(report.add(name, figure), file=sys.stderr)
    except LeftOut as reason:
        report.leave_out(name, str(reason))
        return True
    except CheckFailed as failure:
        print(f"{name}: FAILED: {failure}", file=sys.stderr)
    except Exception:  # noqa: BLE001  # the other rows are still worth having
        print(f"{name}: FAILED: {traceback.format_exc()}", file=sys.stderr)
    else:
        print(f"{name}: took {time.monotonic() - started:.0f} s", file=sys.stderr)
        return True
    return False


def main() -> int:
    arguments = parse_arguments()
    machine.install_peers()
    settings = Settings(
        programs=(arguments.bin or machine.build_programs()).resolve(),
        kit=(arguments.kit or machine.build_kit()).resolve(),
        quick=arguments.quick,
        formulas=arguments.formulas and arguments.formulas.resolve(),
    )
    machine.make_bundle(settings.programs)
    if settings.formulas:
        machine.build_layer(FORMULAS_LAYER)
    machine.leave_network()
    machine.allow_many_files()

    page = arguments.page if arguments.write else None
    report = Report(machine.describe(), list(ROWS), page)
    names = arguments.rows or ROWS
    failed = [name for name in names if not measure(name, settings, report)]
    print(report)
    if settings.quick:
        print("\nA quick run: these figures and verdicts mean nothing.")
    if failed:
        print(f"\nFailed: {' '.join(failed)}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
