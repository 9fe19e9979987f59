"""Defaults. They follow from the layout, the budget and the noisy counts, and from nothing else."""

import math
from dataclasses import dataclass

import numpy as np

from hushtab.methods.tabpate.options import MOST_QUERIES, TabPATEOptions
from hushtab.outcomes.classes import NoisyCounts
from hushtab.tables.layout import Layout

CHECK_SHARE = 0.04  # of the votes' budget
_FEWEST_ROWS, _MOST_ROWS = 8, 400  # for one teacher, on average
_MOST_SEATED_CELLS = 2**25
_QUERIES_AN_ANSWER = 1.2


@dataclass(frozen=True)
class Configuration:
    queries: str  # a sampler, or "public"
    alpha: float
    calibration_share: float
    teachers: int
    seats: int
    max_queries: int
    max_answers: int


def configure(options: TabPATEOptions, layout: Layout, counts: NoisyCounts, mu: float) -> Configuration:
    signal, columns = counts.rows * mu, len(layout.columns)
    queries: str
    if options.public_queries is not None:
        queries = "public"
    elif options.alpha == 0:
        queries = "range"
    else:
        queries = options.queries or "marginal"
    alpha = options.alpha or float(np.clip(20 * columns**0.5 / signal, 0.1, 0.28))

    # With 150 / mu teachers, the noise moves the pooled vote on any one feature by about 1%.
    teachers, seats = size_panel(layout, counts, options.teachers, enough=max(150 / mu, 60))
    default_answers = int(np.clip(10 * math.sqrt(signal), 30 * math.sqrt(layout.classes) + 260, 600))
    asked = options.max_queries or round(_QUERIES_AN_ANSWER * (options.max_answers or default_answers))
    asked = min(asked, asked if options.public_queries is None else len(options.public_queries), MOST_QUERIES)
    return Configuration(
        queries,
        alpha=0.0 if queries in ("range", "public") else float(alpha),
        calibration_share=float(np.clip(12 / signal, 0.01, 0.08)),
        teachers=teachers,
        seats=seats,
        max_queries=int(asked),
        max_answers=int(min(options.max_answers or math.ceil(asked / _QUERIES_AN_ANSWER), asked)),
    )


def size_panel(layout: Layout, counts: NoisyCounts, teachers: int | None, enough: float) -> tuple[int, int]:
    """Teachers, and seats for each: as many teachers as can still learn, up to `enough`."""
    if teachers is None:
        rare = 1 - counts.class_shares.max()
        fewest = max(_FEWEST_ROWS + layout.classes - 2, min(1 / rare, 3 * _FEWEST_ROWS))
        teachers = max(2, round(min(counts.rows / fewest, enough, 1000)))
    # Teachers with few seats drop rows. On a large table, more rows each would add time and little else.
    rows = min(counts.rows / teachers, _MOST_ROWS)
    affordable = max(_MOST_SEATED_CELLS // (teachers * len(layout.columns)), _FEWEST_ROWS)
    return int(teachers), min(math.ceil(rows + 2 * math.sqrt(rows)) + 1, affordable)


def confidence_threshold(chosen: Configuration, counts: NoisyCounts, mu: float) -> float:
    """A tenth clear of an even split among the teachers expected to vote, less the check's deviation.

    So a query is turned away only if disagreement shows through the noise. `mu` is that of the votes.
    """
    rows, shares = min(counts.rows / chosen.teachers, chosen.seats), counts.class_shares
    absent = np.exp(-rows * shares)  # the chance that a teacher lacks each class
    abstains = absent.prod() + (np.exp(-rows * (1 - shares)) * (1 - absent)).sum()
    sigma = math.sqrt(chosen.max_queries / CHECK_SHARE) / mu
    return float(1.1 * chosen.teachers * (1 - abstains) / len(shares) - 1.5 * sigma)
