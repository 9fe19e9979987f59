"""A description laid out as a paper's first table: rounded to what the noise allows, for any screen."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from hushtab.analysis.describing.summary import Figure, Summary
from hushtab.tables.parse.measurements import TIME

LOST = "lost in noise"
_CLEAR = 1.75  # margins: noise alone would earn a line of missing values in one cell of 3,000
_MOST_DECIMALS = 8  # past this, a number is written with an exponent


class Cell(NamedTuple):
    text: str
    margin: str = ""
    is_lost: bool = False


class Row(NamedTuple):
    label: str
    cells: list[Cell]  # everyone, then each group; none in a heading


class TableOne:
    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self._figures: dict[tuple[str | None, str, str | float | None], list[Figure]] = {}
        self._keys: dict[tuple[str | None, str], list[str | float | None]] = {}
        for figure in summary.figures:
            key = figure.level if figure.time is None else figure.time
            self._figures.setdefault((figure.column, figure.statistic, key), []).append(figure)
            if figure.group is None:
                self._keys.setdefault((figure.column, figure.statistic), []).append(key)

    @property
    def headings(self) -> list[str]:
        return ["Overall", *self.summary.groups]

    def rows(self) -> Iterator[Row]:
        units = "People" if self.summary.person else "Rows"
        yield Row(f"{units}, n", [_count(each) for each in self.find(None, "n")])
        for name, column in self.summary.columns.items():
            unit = "seconds" if column.unit == TIME else column.unit
            unit = "follow-up" if name == self.summary.target and self.times else unit
            yield Row(f"{name}, n (%)" if column.type == "category" else name + f", {unit}" * bool(unit), [])
            for level in self._keys.get((name, "count"), ()):
                yield Row(str(level), self._shares(name, "count", "share", level))
            if column.type != "category":
                yield from self._of_number(name)
            for label, statistic in (("Other values", "other"), ("Missing", "missing")):
                if any(map(_stands_out, self.find(name, statistic))):
                    yield Row(label, self._shares(name, statistic, f"{statistic}_share", None))

    def survival_rows(self) -> Iterator[Row]:
        """For each time: the share surviving in each group, and the number still at risk."""
        for time in self.times:
            points = [self.find(self.summary.target, each, time) for each in ("survival", "at_risk")]
            cells = [(_percent(surviving), _count(left)) for surviving, left in zip(*points, strict=True)]
            yield Row(f"{time:,.10g}", [cell for pair in cells for cell in pair])

    @property
    def times(self) -> list[float]:
        """Those of the survival curve, but for any at which every group is lost in the noise."""
        target = self.summary.target
        return [
            float(time or 0)
            for place, time in enumerate(self._keys.get((target, "survival"), ()))
            if not place or any(each.value is not None for each in self.find(target, "survival", time))
        ]

    @property
    def most_unseen(self) -> float:
        """No line of missing or other values that is left out holds more, by its interval."""
        left_out = [
            float(figures[0].high or 0)
            for (_, statistic, _), figures in self._figures.items()
            if statistic in ("other", "missing") and not any(map(_stands_out, figures))
        ]
        return max(left_out, default=0)

    def clipping(self) -> Iterator[tuple[str, str]]:
        for name, column in self.summary.columns.items():
            if ends := column.mean_within:
                yield name, " to ".join(end if isinstance(end, str) else f"{end:,.10g}" for end in ends)

    def find(self, column: str | None, statistic: str, key: str | float | None = None) -> list[Figure]:
        """For everyone, and then for each group."""
        return self._figures.get((column, statistic, key), [])

    def _shares(self, name: str, counted: str, shared: str, level: str | float | None) -> list[Cell]:
        cells = []
        for number, share in zip(
            self.find(name, counted, level), self.find(name, shared, level), strict=True
        ):
            count, percent = _count(number), _percent(share)
            if not percent.is_lost:
                count = Cell(f"{count.text} ({percent.text})", f"{count.margin} ({percent.margin})")
            cells.append(count)
        return cells

    def _of_number(self, name: str) -> Iterator[Row]:
        yield Row("Mean", [_measure(each) for each in self.find(name, "mean")])
        quartiles = zip(*(self.find(name, each) for each in ("median", "q1", "q3")), strict=True)
        yield Row("Median [Q1, Q3]", [_quartiles(figures) for figures in quartiles])
        if rates := self.find(name, "rate"):
            yield Row("Per unit of exposure", [_measure(each) for each in rates])


def _stands_out(count: Figure) -> bool:
    return count.value is not None and float(count.value) > _CLEAR * (float(count.value) - float(count.low))


def _count(figure: Figure) -> Cell:
    low, high = float(figure.low), float(figure.high or 0)
    if figure.value is None:
        return Cell(f"0 to {high:,.0f}", is_lost=True)
    return Cell(f"{figure.value:,}", f"\u00b1{math.ceil((high - low) / 2):,}")


def _percent(figure: Figure) -> Cell:
    if figure.value is None:
        return Cell(LOST, is_lost=True)
    value, low, high = (100 * float(each or 0) for each in (figure.value, figure.low, figure.high))
    margin = max(value - low, high - value)
    decimals = 0 if margin >= 5 else 1 if margin >= 0.05 else min(_decimals(margin, 1), 4)
    return Cell(f"{value:.{decimals}f}%", f"\u00b1{margin:.{decimals}f}")


def _measure(figure: Figure) -> Cell:
    if figure.value is None:
        return Cell(LOST, is_lost=True)
    if isinstance(figure.value, str):
        return Cell(figure.value, f"{figure.low} to {figure.high}")
    margin = max(figure.value - float(figure.low), float(figure.high or 0) - figure.value)
    decimals = _decimals(margin, 1.5)
    return Cell(_number(figure.value, decimals), f"\u00b1{_number(margin, decimals)}")


def _quartiles(figures: tuple[Figure, ...]) -> Cell:
    if any(figure.value is None for figure in figures):
        return Cell(LOST, is_lost=True)
    shown = [[str(end) for end in (each.value, each.low, each.high)] for each in figures]
    if not isinstance(figures[0].value, str):
        median, first, third = (float(each.value or 0) for each in figures)
        # As fine as the quartiles' spread needs, and never so coarse that the value itself is changed.
        spread = third - first or abs(median) or 1
        shown = [_at_precision(each, _decimals(spread, 2)) for each in figures]
    values = [value for value, _, _ in shown]
    ranges = [
        low if low == high else (" to " if "-" in low + high else "\u2013").join([low, high])
        for _, low, high in shown
    ]
    return Cell("{} [{}, {}]".format(*values), "{} [{}, {}]".format(*ranges))


def _at_precision(figure: Figure, decimals: int) -> list[str]:
    value, low, high = (float(each or 0) for each in (figure.value, figure.low, figure.high))
    own = len(f"{value:.{max(decimals, 0) + 2}f}".rstrip("0").partition(".")[2])
    texts = [_number(each, max(decimals, own)) for each in (value, low, high)]
    return [text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text for text in texts]


def _decimals(size: float, digits: float) -> int:
    """How many show a number of this size to so many significant digits."""
    return math.ceil(digits - 1 - math.log10(size)) if size > 0 else 0


def _number(value: float, decimals: int) -> str:
    if decimals > _MOST_DECIMALS or abs(value) >= 1e15:
        return f"{value:.4g}"
    return f"{value:z{',' * (abs(value) >= 10_000)}.{max(decimals, 0)}f}"  # a year takes no comma
