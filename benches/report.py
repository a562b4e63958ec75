"""The Markdown tables, and their place in the docs."""

import re
from collections.abc import Sequence
from pathlib import Path

from . import chart
from .figures import Cost, FarCost, Figure, Measured

TABLES: dict[str, type[Measured]] = {"targets": Figure, "costs": Cost, "far": FarCost}


class Report:
    """With a page, each figure is saved as it comes. Other rows keep their lines."""

    def __init__(self, machine: str, rows: Sequence[str], page: Path | None) -> None:
        self._machine, self._rows, self._page = machine, rows, page
        self._measured: dict[str, list[Measured]] = {}
        self._left_out: list[str] = []

    def add(self, row: str, figure: Measured) -> str:
        self._measured.setdefault(row, []).append(figure)
        if self._page:
            self._save(self._page)
        return line(row, figure)

    def leave_out(self, row: str, reason: str) -> None:
        self._left_out.append(f"The row `{row}` was left out: {reason}.")

    def __str__(self) -> str:
        tables = (self._table(kind, old="") for kind in TABLES.values())
        return "\n\n".join([self._machine, *filter(None, tables), *self._left_out])

    def _table(self, kind: type[Measured], old: str) -> str:
        lines: list[str] = []
        for row in self._rows:
            if row in self._measured:
                figures = self._measured[row]
                lines += [line(row, each) for each in figures if type(each) is kind]
            else:
                lines += re.findall(rf"^\| `{row}` \|.*", old, re.MULTILINE)
        head = [f"| Row | {' | '.join(kind.HEAD)} |", "|---" * len(kind.HEAD) + "|---|"]
        return "\n".join(head + lines) if lines else ""

    def _save(self, page: Path) -> None:
        text = fill(page.read_text(), "machine", self._machine)
        for name, kind in TABLES.items():
            text = fill(text, name, self._table(kind, old=parts(text, name)[1]))
        costs = [each.split(" | ") for each in parts(text, "costs")[1].splitlines()[2:]]
        if costs:
            picture = page.with_suffix(".svg")
            picture.write_text(chart.draw([chart.Bar(*cells[1:4]) for cells in costs]))
            text = fill(text, "chart", f"![Each tool's time]({picture.name})")
        page.write_text(text)


def line(row: str, figure: Measured) -> str:
    return f"| `{row}` | {' | '.join(figure.cells())} |"


def parts(text: str, name: str) -> tuple[str, str, str]:
    """What comes before, in and after the part of the page with this name."""
    before, start, rest = text.partition(f"<!-- bench: {name} -->\n")
    inside, end, after = rest.partition("<!-- end -->")
    if not end:
        raise ValueError(f"the page has no `bench: {name}` part")
    return before + start, inside.strip(), end + after


def fill(text: str, name: str, content: str) -> str:
    before, _, after = parts(text, name)
    return f"{before}\n{content}\n\n{after}"
