"""A plan, and how it reads as text."""

import math
import textwrap
from dataclasses import asdict, dataclass
from typing import Any

_WIDTH = 100


@dataclass(frozen=True)
class ScoreRange:
    """The median, and the ends of an 80% range."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Need:
    """What reaches the wanted score: by the high end of its range, by the median, and by the low end.

    None where no amount does.
    """

    low: float | None
    value: float | None
    high: float | None


@dataclass(frozen=True)
class Budget:
    epsilon: float
    mu: float
    score: ScoreRange  # the mean over releases, on new rows
    luck: float | None  # four releases in five come within this of that mean; None if time ran out
    holdout_width: float  # of the 95% interval of a private holdout score
    holdout_is_informative: bool  # narrower than the span from guessing to perfect
    best_guess: float  # from even odds, at whether a row is in the table
    rows_needed: Need | None


@dataclass(frozen=True)
class Plan:
    """What `plan` returns. Print it for the command's text; `as_json` gives the command's JSON."""

    outcome: str
    metric: str
    metric_name: str
    guessing: float  # the score of a model that knows nothing
    source: str  # "guesses" or "public table"
    rows: int
    columns: int
    without_privacy: float
    delta: float
    adjacency: str
    holdout: float  # the share that the widths are for
    confidence: float
    budgets: tuple[Budget, ...]
    wanted_score: float | None
    epsilon_needed: Need | None
    trials: int
    notes: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        """Return the plan as plain dicts and lists."""
        return asdict(self) | {"budgets": list(map(asdict, self.budgets)), "notes": list(self.notes)}

    @property
    def setting(self) -> str:
        """What was planned for, in a sentence."""
        basis = "guesses" if self.source == "guesses" else "a public table"
        return (
            f"From {basis}: {self.rows:,} rows, {self.columns:,} column{'s' * (self.columns != 1)}, "
            f"and {self.metric_name} {self.without_privacy:.3f} with no privacy."
        )

    @property
    def answer(self) -> str | None:
        """What the wanted score needs at these rows, in a sentence or two."""
        if (need := self.epsilon_needed) is None:
            return None
        goal = f"{self.metric_name} {self.wanted_score:g} with {self.rows:,} rows"
        if need.value is None:
            return f"No epsilon is likely to reach {goal}."
        surely = (
            f"To be confident, allow {size_text(need.high)}."
            if need.high
            else "No epsilon makes it nearly sure."
        )
        return f"To reach {goal}, epsilon {size_text(need.value)} is likely enough. {surely}"

    def table(self) -> list[list[str]]:
        """Return the headings, and then each budget's cells."""
        name = self.metric_name[0].upper() + self.metric_name[1:]
        lines = [["Epsilon", name, "80% range", "Luck", "Holdout's interval", "Attacker's best guess"]]
        for budget in self.budgets:
            score, width = budget.score, f"{budget.holdout_width:.3f} wide"
            lines.append(
                [
                    f"{budget.epsilon:g}",
                    f"{score.value:.3f}",
                    f"{score.low:.3f} to {score.high:.3f}",
                    "unknown" if budget.luck is None else f"±{budget.luck:.3f}",
                    width if budget.holdout_is_informative else "says nothing",
                    f"{budget.best_guess:.1%} right",
                ]
            )
        return lines

    def rows_table(self) -> list[list[str]]:
        """Return the same for the rows that the wanted score needs."""
        return [["Epsilon", "Rows, likely enough", "Rows, to be confident"]] + [
            [f"{budget.epsilon:g}", size_text(need.value), size_text(need.high)]
            for budget in self.budgets
            if (need := budget.rows_needed)
        ]

    def __str__(self) -> str:
        parts = [self.setting, _aligned(self.table())]
        if self.answer:
            parts += [textwrap.fill(self.answer, _WIDTH), _aligned(self.rows_table())]
        notes = (textwrap.fill(f"- {note}", _WIDTH, subsequent_indent="  ") for note in self.notes)
        return "\n\n".join([*parts, "\n".join(notes)])


def two_digits_up(size: float) -> float:
    unit = 10.0 ** (math.floor(math.log10(size)) - 1)
    return float(f"{math.ceil(size / unit - 1e-9) * unit:.2g}")


def size_text(size: float | None) -> str:
    return "out of reach" if size is None else f"{size:,.0f}" if size >= 10 else f"{size:g}"


def _aligned(lines: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("   ".join(map(str.rjust, line, widths)) for line in lines)
