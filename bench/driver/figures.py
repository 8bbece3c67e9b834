"""Measured figures, their tables, and the targets that they are held to."""

import dataclasses
import statistics
from collections.abc import Callable, Iterable, Sequence


@dataclasses.dataclass(frozen=True)
class Figure:
    """One value for each round. Arithmetic pairs the rounds up, so that slow drift cancels."""

    rounds: tuple[float, ...]

    @staticmethod
    def of(values: Iterable[float]) -> "Figure":
        return Figure(tuple(values))

    def _combine(self, other: "Figure | float", how: Callable[[float, float], float]) -> "Figure":
        others = other.rounds if isinstance(other, Figure) else (other,) * len(self.rounds)
        return Figure.of(how(a, b) for a, b in zip(self.rounds, others, strict=True))

    def __sub__(self, other: "Figure | float") -> "Figure":
        return self._combine(other, lambda a, b: a - b)

    def __mul__(self, other: "Figure | float") -> "Figure":
        return self._combine(other, lambda a, b: a * b)

    def __truediv__(self, other: "Figure | float") -> "Figure":
        return self._combine(other, lambda a, b: a / b)

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    @property
    def quartiles(self) -> tuple[float, float]:
        if len(self.rounds) == 1:
            return self.median, self.median
        low, _, high = statistics.quantiles(self.rounds, method="inclusive")
        return low, high

    def __str__(self) -> str:
        size = abs(self.median)
        digits = 0 if size >= 100 else 1 if size >= 10 else 2
        low, high = self.quartiles
        spread = f" ±{(high - low) / 2:,.{digits}f}" if high > low else ""
        return f"{self.median:,.{digits}f}{spread}"


def markdown(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [[cell.ljust(width) for cell, width in zip(row, widths)] for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@dataclasses.dataclass
class Table:
    title: str
    rows: dict[str, dict[str, Figure]] = dataclasses.field(default_factory=dict)

    def put(self, row: str, column: str, figure: Figure) -> None:
        self.rows.setdefault(row, {})[column] = figure

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows.values() for column in row))

    def __str__(self) -> str:
        body = [[name, *(str(row.get(column, "")) for column in self.columns)]
                for name, row in self.rows.items()]
        return f"{self.title}\n\n{markdown([['', *self.columns], *body])}"


@dataclasses.dataclass(frozen=True)
class Target:
    what: str
    value: float
    limit: float
    at_least: bool = False

    @property
    def met(self) -> bool:
        return self.value >= self.limit if self.at_least else self.value <= self.limit

    @property
    def cells(self) -> list[str]:
        return [self.what, f"{self.value:.2f}", f"{'≥' if self.at_least else '≤'} {self.limit:g}",
                "met" if self.met else "MISSED"]
