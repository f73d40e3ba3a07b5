"""Draws the chart that the README shows."""

from collections.abc import Callable
from dataclasses import dataclass
from html import escape

from .model import Results
from .units import rounded, si

PANEL_WIDTH, PANEL_HEIGHT = 440, 190
LABEL_WIDTH, LONGEST_BAR, ROW_HEIGHT = 130, 220, 23
SHOWN = {"Baton, same host": "#0b5cad", "Baton, TCP": "#3d95e8",
         "gRPC": "#9aa4ae", "Cap'n Proto": "#9aa4ae", "CAF": "#9aa4ae", "Spark": "#9aa4ae"}


@dataclass(frozen=True)
class Panel:
    title: str
    workload: str
    figure: str
    label: Callable[[float], str]


PANELS = [
    Panel("One call at a time: median round trip (less is better)", "w1", "p50_us", lambda us: f"{rounded(us)} µs"),
    Panel("128 calls outstanding: calls per second", "w2", "rate", si),
    Panel("Fetching 1 MiB blocks", "w4", "bytes_per_second", lambda rate: f"{rounded(rate / 1e9)} GB/s"),
    Panel("Fetching 16 KiB blocks: blocks per second", "w5", "rate", si),
]


def draw_panel(panel: Panel, results: Results) -> list[str]:
    rows = results.medians(panel.workload)
    # A contender's first row is its plainest.
    values = {name: next(rows[row][panel.figure] for row in rows if row.startswith(name)) for name in SHOWN}
    shapes = [f'<text x="16" y="26" font-weight="bold">{escape(panel.title)}</text>']
    for index, (name, value) in enumerate(values.items()):
        top, length = 40 + index * ROW_HEIGHT, value / max(values.values()) * LONGEST_BAR
        shapes += [f'<text x="{LABEL_WIDTH}" y="{top + 13}" text-anchor="end">{escape(name)}</text>',
                   f'<rect x="{LABEL_WIDTH + 8}" y="{top}" width="{length:.1f}" height="17" fill="{SHOWN[name]}"/>',
                   f'<text x="{LABEL_WIDTH + 14 + length:.1f}" y="{top + 13}">{escape(panel.label(value))}</text>']
    return shapes


def draw(results: Results) -> str:
    width, height = 2 * PANEL_WIDTH, (len(PANELS) + 1) // 2 * PANEL_HEIGHT
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="13">',
             '<rect width="100%" height="100%" rx="6" fill="#fff"/>']
    for index, panel in enumerate(PANELS):
        lines += [f'<g transform="translate({index % 2 * PANEL_WIDTH} {index // 2 * PANEL_HEIGHT})">',
                  *draw_panel(panel, results), "</g>"]
    return "\n".join([*lines, "</svg>", ""])
