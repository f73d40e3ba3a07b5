"""Workloads, and the figures that running them gave."""

from dataclasses import dataclass, field
from statistics import median

from .launch import Figures, Measurement


@dataclass(frozen=True)
class Workload:
    """One table of the report: rows that can be compared, and the figures to show for each."""

    name: str
    title: str
    columns: tuple[str, ...]
    rows: dict[str, Measurement]
    repeated: bool = True

    def repeats(self, row: str) -> bool:
        """Whether a row runs in every round or only the middle one. A JVM takes ten times as long to measure."""
        return self.repeated and not row.startswith("Spark")


@dataclass
class Results:
    rounds: dict[str, dict[str, list[Figures]]] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)

    def add(self, workload: str, row: str, figures: Figures) -> None:
        self.rounds.setdefault(workload, {}).setdefault(row, []).append(figures)

    def medians(self, workload: str) -> dict[str, Figures]:
        return {row: {name: median(each[name] for each in rounds) for name in rounds[0]}
                for row, rounds in self.rounds.get(workload, {}).items()}
