"""Invented recipients' rows with a model's predictions for them, and how often intervals hold the truth."""

from collections import defaultdict

import numpy as np
from scipy.special import expit, softmax

from hushtab.analysis.evaluation.classes import ClassJudge
from hushtab.analysis.evaluation.intervals import Sample
from hushtab.analysis.evaluation.numbers import NumberJudge
from hushtab.analysis.evaluation.survival import SurvivalJudge

AT = 0.8


def risks_of(scores):
    return 1 - np.exp(-0.5 * AT * np.exp(scores))


def two_classes(rng, x, level=-0.5):
    p = expit(level + x)
    return 1.0 * (rng.random(len(x)) < expit(level + 0.3 + 1.2 * x))[:, None], np.column_stack([1 - p, p])


def three_classes(rng, x):
    logits = np.column_stack([0 * x, x, -0.5 - 0.7 * x])
    return 1.0 * (0.8 * logits + rng.gumbel(size=logits.shape)).argmax(axis=1)[:, None], softmax(
        logits, axis=1
    )


def numbers(rng, x):
    return np.column_stack([rng.normal(1 + 0.8 * x, np.exp(x / 4)), np.ones(len(x))]), x[:, None]


def costs(rng, x):
    paid = (rng.random(len(x)) < 0.6) * rng.lognormal(x / 2, 1)
    return np.column_stack([paid, np.ones(len(x))]), np.exp(x / 2)[:, None]


def counts(rng, x):
    years = rng.uniform(0.5, 2, len(x))
    return np.column_stack([rng.poisson(years * rng.gamma(2, np.exp(0.4 * x) / 2)), years]), np.exp(x / 2)[
        :, None
    ]


def survival(rng, x):
    death, censoring = rng.exponential(1.6 * np.exp(-0.8 * x)), rng.uniform(0, 3, len(x))
    return np.column_stack([np.minimum(death, censoring), death <= censoring]), x[:, None]


def around(expected):
    return expected - 1, expected + 1


CASES = {  # each one's judge, and its outcomes and predictions from a linear predictor
    "Two classes": (ClassJudge("ny", 1, [[], [0.2, 0.5]]), two_classes),
    "A class of 6%": (ClassJudge("ny", 1, [[], [0.05, 0.1]]), lambda rng, x: two_classes(rng, x, -3.6)),
    "Three classes": (ClassJudge("abc", 2, [[], [], []]), three_classes),
    "A number": (NumberJudge(False, around), numbers),
    "A skewed cost": (NumberJudge(False, around), costs),
    "A count": (NumberJudge(True, around), counts),
    "Survival": (SurvivalJudge(AT, lambda times: 0.5 * times, risks_of, [0.2, 0.5]), survival),
}


def drawn(case, rng, rows, *, weighted=False, copies=1):
    """Each person is in `copies` rows that are alike, which is as dependent as rows can be."""
    y, predictions = CASES[case][1](rng, rng.standard_normal(rows))
    weights, persons = (
        rng.uniform(0.2, 2, rows) if weighted else np.ones(rows),
        np.arange(rows).repeat(copies),
    )
    return Sample(weights[persons], persons if copies > 1 else None), y[persons], predictions[persons]


def named_metrics(found):
    yield from found.metrics.items()
    for each in found.thresholds:
        for name in ("sensitivity", "specificity", "net_benefit"):
            yield (name, each.threshold), getattr(each, name)


def coverage(case, rows, repeats, population, **design):
    """For each metric, the share of its intervals that hold its value on a large population."""
    judge, rng, held = CASES[case][0], np.random.default_rng(0), defaultdict(list)
    truth = dict(named_metrics(judge(*drawn(case, rng, population))))
    for _ in range(repeats):
        for key, metric in named_metrics(judge(*drawn(case, rng, rows, **design))):
            if metric.low is not None:
                held[key if isinstance(key, str) else key[0]].append(
                    metric.low <= truth[key].value <= metric.high
                )
    return {name: float(np.mean(each)) for name, each in held.items()}
