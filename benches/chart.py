"""A bar chart of times, as SVG."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from .figures import parse_duration

WIDTH, LABELS, LONGEST_BAR, STEP = 720, 180, 460, 22
OURS, THEIRS = "#d9480f", "#868e96"


@dataclass(frozen=True)
class Bar:
    work: str
    tool: str
    time: str


def draw(bars: Sequence[Bar]) -> str:
    """Each work has its own linear scale, with the fastest tool first."""
    shapes: list[str] = []
    y = 0
    for work in dict.fromkeys(bar.work for bar in bars):
        times = {bar.tool: bar.time for bar in bars if bar.work == work}
        slowest = max(map(parse_duration, times.values()))
        y += STEP + 8
        shapes.append(text(12, y, work.replace("`", ""), 'font-weight="bold"'))
        for tool in sorted(times, key=lambda tool: parse_duration(times[tool])):
            y += STEP
            length = max(1, round(parse_duration(times[tool]) / slowest * LONGEST_BAR))
            colour = OURS if tool.startswith("rsalt") else THEIRS
            place = f'x="{LABELS}" y="{y - 13}" width="{length}" height="16"'
            shapes.append(text(LABELS - 8, y, tool, 'text-anchor="end"'))
            shapes.append(f'<rect {place} fill="{colour}"/>')
            shapes.append(text(LABELS + length + 6, y, times[tool]))
    size = f'width="{WIDTH}" height="{y + STEP}"'
    font = 'font-family="sans-serif" font-size="13"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


def text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{escape(words)}</text>'
