"""What a row measures: figures set against their targets, and each tool's costs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from .measure import Medians

MB = 1_000_000

Unit = Callable[[float], str]


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.{2 if seconds < 0.01 else 1}f} ms"


def parse_duration(text: str) -> float:
    number, unit = text.split()
    return float(number) / (1000 if unit == "ms" else 1)


def kilobytes(count: float) -> str:
    return f"{count / 1000:,.0f} kB"


def size(count: float) -> str:
    return f"{count / MB:.2f} MB"


@dataclass(frozen=True)
class Figure:
    HEAD: ClassVar = ["Work", "rsalt-ssh", "Beside", "Ratio", "Target", "Verdict"]

    work: str
    ours: str
    beside: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None

    def cells(self) -> list[str]:
        verdict = {True: "met", False: "**missed**", None: ""}[self.met]
        return [self.work, self.ours, self.beside, self.ratio, self.target, verdict]


@dataclass(frozen=True)
class Cost:
    """On loopback."""

    HEAD: ClassVar = ["Work", "Tool", "Time", "CPU", "Memory", "Host CPU"]

    work: str
    tool: str
    ran: Medians

    def cells(self) -> list[str]:
        ran = self.ran
        controller = [duration(ran.cpu_seconds), size(ran.peak_bytes)]
        host = duration(ran.host_cpu_seconds)
        return [self.work, self.tool, duration(ran.seconds), *controller, host]


@dataclass(frozen=True)
class FarCost:
    """Over a slow link."""

    HEAD: ClassVar = ["Work", "Tool", "Time", "Round trips", "Sent", "Host memory"]

    work: str
    tool: str
    seconds: float
    round_trips: int
    bytes_sent: int
    host_bytes: int

    def cells(self) -> list[str]:
        traffic = [str(self.round_trips), kilobytes(self.bytes_sent)]
        host = size(self.host_bytes) if self.host_bytes else ""
        return [self.work, self.tool, duration(self.seconds), *traffic, host]


Measured = Figure | Cost | FarCost


def under(work: str, ours: float, limit: float, unit: Unit, beside: str = "") -> Figure:
    target = f"under {unit(limit)}".replace(".00 ", " ").replace(".0 ", " ")
    return Figure(work, unit(ours), beside, "", target, ours < limit)


def at_most(
    work: str, ours: float, name: str, other: float, limit: float, unit: Unit = duration
) -> Figure:
    ratio = ours / other
    return Figure(
        work,
        unit(ours),
        f"{name}: {unit(other)}",
        f"{ratio:.2f}×",
        f"at most {limit:g}×",
        ratio <= limit,
    )


def faster(work: str, ours: float, name: str, other: float, least: float) -> Figure:
    ratio = other / ours
    return Figure(
        work,
        duration(ours),
        f"{name}: {duration(other)}",
        f"{ratio:.1f}× faster",
        f"{least:g}× faster",
        ratio >= least,
    )
