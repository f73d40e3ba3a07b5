"""Turns results into tables, JSON and the figures in docs/."""

import json
import os
import platform
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from . import chart
from .launch import ROOT
from .model import Results, Workload
from .targets import verdicts
from .units import rounded, si

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/performance.svg"


def mebibytes(value: float) -> str:
    return rounded(value / (1 << 20))


COLUMNS: dict[str, tuple[str, Callable[[float], str]]] = {
    "p50_us": ("p50, µs", rounded),
    "p99_us": ("p99, µs", rounded),
    "rate": ("Per second", si),
    "cpu_us": ("CPU each, µs", rounded),
    "bytes_per_second": ("GB/s", lambda value: rounded(value / 1e9)),
    "client_peak_bytes": ("Client's peak, MiB", mebibytes),
    "server_peak_bytes": ("Server's peak, MiB", mebibytes),
    "idle_bytes": ("Memory, MiB", mebibytes),
    "idle_cpu": ("CPU, % of a core", lambda value: rounded(value * 100)),
    "each_us": ("Time each, µs", rounded),
    "each_bytes": ("Memory each, B", rounded),
    "seconds": ("Seconds", rounded),
    "server_cpu_per_gb": ("Server's CPU, s per GB", rounded),
    "ready_ms": ("Ready in, ms", rounded),
    "open_seconds": ("Opening, s", rounded),
}


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Markdown that also lines up in a terminal."""
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join([cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]) + " |"
    return "\n".join(map(line, [header, rule, *rows]))


def tables(workloads: list[Workload], results: Results) -> str:
    sections = []
    for workload in workloads:
        rows = [[row, *(COLUMNS[name][1](figures[name]) if name in figures else "" for name in workload.columns)]
                for row, figures in results.medians(workload.name).items()]
        if rows:
            header = ["", *(COLUMNS[name][0] for name in workload.columns)]
            sections.append(f"### {workload.title}\n\n{table(header, rows)}")
    checked = [[target.title, rounded(value), target.demand(), "met" if target.met(value) else "missed"]
               for target, value in verdicts(results)]
    if checked:
        sections.append(f"### Targets\n\n{table(['', 'Measured', 'Target', 'Result'], checked)}")
    return "\n\n".join(sections)


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    return (f"{len(os.sched_getaffinity(0))} cores of an {model[1] if model else platform.machine()} processor, "
            f"{memory:.0f} GiB of memory, Linux {platform.release().split('-')[0]}")


def write_json(path: Path, results: Results) -> None:
    path.write_text(json.dumps({
        "machine": machine(),
        "medians": {workload: results.medians(workload) for workload in results.rounds},
        "targets": [{"title": target.title, "measured": value, "target": target.demand(), "met": target.met(value)}
                    for target, value in verdicts(results)],
        "rounds": results.rounds,
        "failures": results.failures}, indent=1) + "\n")


def publish(workloads: list[Workload], results: Results, sweep: bool, options: str) -> None:
    """Replaces the text between the run's two markers in the performance page."""
    name, command = ("sweep", "./dev bench --sweep") if sweep else ("standard", "./dev bench")
    begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    page = PAGE.read_text()
    body = f"Measured by `{command} {options}` on {machine()}.\n\n{tables(workloads, results)}"
    PAGE.write_text(f"{page[:page.index(begin)]}{begin}\n{body}\n{page[page.index(end):]}")
    if not sweep:
        CHART.write_text(chart.draw(results))
