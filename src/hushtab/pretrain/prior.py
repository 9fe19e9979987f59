"""Synthetic tables that look like real ones: mixed types, skew, gaps, rare classes and loose bounds."""

from typing import NamedTuple

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.tables.layout import Layout, Levels, Range

Generator = np.random.Generator


class ScoredTable(NamedTuple):
    x: Floats
    y: Integers
    layout: Layout
    chances: Floats  # [rows, classes]: what the labels were drawn from
    scores: Floats  # [rows, classes]: what the chances were made from


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def draw_table(rng: Generator, rows: int, width: int, classes: int) -> tuple[Floats, Integers, Layout]:
    """Encoded rows, their labels and their layout."""
    return draw_scored_table(rng, rows, width, classes)[:3]


def draw_scored_table(rng: Generator, rows: int, width: int, classes: int) -> ScoredTable:
    # In many tables, unusual values (symptoms, arrears, faults) tend to go together, and with the rare class.
    accord = rng.uniform(0.3, 1) if rng.random() < 0.5 else 0.0
    latents, causes = _latents(rng, rows, width, accord)
    is_level = rng.random(width) < rng.choice([0, 0.3, 0.6, 0.9])
    flags = rng.random() < (0.5 if width > 40 else 0.25)  # a checklist, as of symptoms: mostly "no"
    made = [
        _category(rng, z, flags) if level else _number(rng, z)
        for z, level in zip(latents.T, is_level, strict=True)
    ]
    x = np.column_stack([values for values, _ in made])
    if rng.random() < 0.2:  # some columns apply to the same few rows only, as with a past admission
        x[np.ix_(latents[:, 0] < rng.uniform(0, 1.7), rng.random(width) < rng.uniform(0.1, 0.4))] = 0
    scores = _scores(rng, x, is_level, causes, classes, accord)
    y, chances = _labels(rng, scores)
    for column in np.flatnonzero(is_level & (rng.random(width) < rng.uniform(0.1, 1.1))):
        x[:, column] = _in_no_order(rng, x[:, column])
    if rng.random() < 0.3:
        _make_gaps(rng, x, latents)
    return ScoredTable(x, y, Layout(tuple(column for _, column in made), classes), chances, scores)


def _standard(values: Floats) -> Floats:
    return np.asarray((values - values.mean(0)) / (values.std(0) + 1e-6))


def _agreeing(rng: Generator, values: Floats, accord: float) -> Floats:
    """Makes a share `accord` of the values positive."""
    return np.where(rng.random(values.shape) < accord, np.abs(values), values)


def _latents(rng: Generator, rows: int, width: int, accord: float) -> tuple[Floats, Floats]:
    """Correlated normal columns, and the hidden causes that they share."""
    count = int(rng.integers(1, max(2, width // 2) + 1))
    loadings = rng.standard_normal((count, width)) * (rng.random((count, width)) < rng.uniform(0.1, 0.8))
    loadings[0] = _agreeing(rng, loadings[0], accord)
    if rng.random() < 0.1:  # near copies of one column
        loadings[0] += log_uniform(rng, 1, 20)
    loadings *= log_uniform(rng, 0.2, 2.5) * rng.lognormal(0, 0.7, width)
    loadings *= np.arange(1, count + 1)[:, None] ** -rng.uniform(0, 0.8)
    causes = rng.standard_normal((rows, count))
    if rng.random() < 0.2:  # the rows fall into a few kinds
        centres = log_uniform(rng, 1, 3) * rng.standard_normal((int(rng.integers(2, 9)), count))
        causes = _standard(causes + centres[rng.integers(len(centres), size=rows)])
    return _standard(causes @ loadings + rng.standard_normal((rows, width))), causes


def _category(rng: Generator, z: Floats, flags: bool) -> tuple[Floats, Range | Levels]:
    if flags and rng.random() < 0.9:
        shares = np.array([1 - (rare := log_uniform(rng, 0.005, 0.5)), rare])
    else:
        count = 2 if rng.random() < 0.45 else int(log_uniform(rng, 3, 12 if rng.random() < 0.8 else 50))
        shares = rng.dirichlet(np.full(count, log_uniform(rng, 0.3, 4)))
    codes = np.searchsorted(np.cumsum(shares)[:-1], 1 / (1 + np.exp(-1.7 * z)))
    return codes.astype(np.float64), Levels(len(shares))


def _in_no_order(rng: Generator, codes: Floats) -> Floats:
    """As when levels are listed alphabetically. Flags keep their order."""
    count = int(codes.max()) + 1
    return codes if count <= 2 else rng.permutation(count)[codes.astype(int)].astype(np.float64)


def _number(rng: Generator, z: Floats) -> tuple[Floats, Range | Levels]:
    shape = rng.random()
    if shape < 0.4:
        values = np.maximum(z + log_uniform(rng, 2, 12), 0)
    elif shape < 0.7:
        values = np.exp(z * rng.uniform(0.3, 1.4))
    elif shape < 0.85:  # mostly zero
        values = np.expm1(np.maximum(z - rng.uniform(-0.5, 1.7), 0) * rng.uniform(0.5, 1.5))
    else:  # a small count
        values = np.round(np.maximum(z + rng.uniform(-1, 3), 0) * rng.uniform(0.6, 3))
    if shape < 0.7 and rng.random() < 0.2:  # recorded coarsely
        grain = values.std() * rng.uniform(0.2, 1) + 1e-6
        values = np.round(values / grain) * grain
    high = float(values.max() + 1e-3) * log_uniform(rng, 1, 3 if rng.random() < 0.6 else 30)
    return values, Range(-high if rng.random() < 0.1 else 0.0, high)


def _scores(
    rng: Generator, x: Floats, is_level: Floats, causes: Floats, classes: int, accord: float
) -> Floats:
    """A standardised score for each class, [rows, classes]."""
    width = x.shape[1]
    as_given = is_level.astype(bool) | (rng.random(width) < 0.5)
    views = _standard(np.where(as_given, x, np.log1p(3 * x / (x.mean(0) + 1e-6)))).clip(-5, 5)
    importance = rng.permutation(np.arange(1, width + 1) ** -rng.uniform(0.2, 1.8))
    importance *= np.where(is_level, rng.uniform(0.3, 1), 1)  # measurements tend to say more than categories
    largest_and_chance = (1.5, 0.8), (2, 0.5), (2, 0.4)  # of bends, hidden units and rules
    style = [log_uniform(rng, 0.15, top) * (rng.random() < chance) for top, chance in largest_and_chance]
    count = 1 if classes == 2 else classes
    scores = np.column_stack([_score(rng, views, is_level, importance, accord, style) for _ in range(count)])
    if rng.random() < 0.45:  # the columns are symptoms of what decides the label, rather than its causes
        mix = rng.standard_normal((causes.shape[1], scores.shape[1]))
        mix[0] = np.abs(mix[0])
        mix *= np.arange(1, len(mix) + 1)[:, None] ** -rng.uniform(0.5, 2)
        scores = _standard(scores + log_uniform(rng, 0.5, 4) * _standard(causes @ mix))
    ordered = 1.0 if classes == 2 else rng.random() * (rng.random() < 0.6)
    ladder = np.linspace(-0.5, 0.5, classes) * classes**0.5 / 1.4
    return np.asarray(ordered * scores[:, :1] * ladder + 0.7 * (1 - ordered) * scores)


def _score(
    rng: Generator, views: Floats, is_level: Floats, importance: Floats, accord: float, style: list[float]
) -> Floats:
    """A sum of bent effects, plus hidden units and two-column rules."""
    bend, mix, rules = style
    width, single = views.shape[1], views.astype(np.float32)
    curved = np.sin(single * rng.uniform(0.4, 1.8, width) + rng.uniform(0, 6.3, width), dtype=np.float32)
    bent = _standard(np.where(rng.random(width) < 0.6, curved, views > rng.standard_normal(width)))
    scrambled = _standard(np.sin(single * rng.uniform(5, 50, width) + 1, dtype=np.float32))
    slopes = rng.standard_normal((3, width)) * importance
    slopes[0] = _agreeing(rng, slopes[0], accord)
    score = _standard(
        views @ slopes[0] + bent @ (bend * slopes[1]) + scrambled @ (rng.random() * is_level * slopes[2])
    )
    if mix:
        hidden = _standard(views @ (rng.standard_normal((width, 6)) * importance[:, None]))
        score = score + mix * _standard(np.abs(hidden + rng.standard_normal(6)) @ rng.standard_normal(6))
    if rules:
        picks = rng.choice(width, (6, 2), p=importance / importance.sum())
        fired = (views[:, picks] * rng.choice([-1, 1], (6, 2)) > rng.normal(0, 0.7, (6, 2))).all(2)
        score = score + rules * _standard(fired @ rng.standard_normal(6))
    return _standard(score)


def _labels(rng: Generator, scores: Floats) -> tuple[Integers, Floats]:
    """The labels, and their chances."""
    rows, classes = scores.shape
    strength = log_uniform(rng, 0.9, 4 if rng.random() < 0.68 else 15)
    logits, luck = strength * scores, rng.gumbel(size=scores.shape)
    wanted = rng.dirichlet(np.full(classes, log_uniform(rng, 0.7, 6))) * 0.94 + 0.06 / classes
    if classes == 2 and rng.random() < 0.3:
        wanted = rng.permutation([rare := log_uniform(rng, 0.03, 0.2), 1 - rare])
    if classes == 2 and rng.random() < 0.7:
        wanted = -np.sort(-wanted)  # high scores make the rare class
    for _ in range(8):  # shifts the logits until the classes have about the wanted shares
        found = (np.bincount((logits + luck).argmax(1), minlength=classes) + 1) / rows
        logits += np.log(wanted / found) * (0.5 + 0.15 * strength)
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray((logits + luck).argmax(1), np.int64), odds / odds.sum(axis=1, keepdims=True)


def _make_gaps(rng: Generator, x: Floats, latents: Floats) -> None:
    """Blanks cells in place; in half the tables, depending on another column."""
    width = x.shape[1]
    chance = rng.beta(0.6, 4, width) * (rng.random(width) < 0.4) * np.ones(x.shape)
    if rng.random() < 0.5:
        chance *= 1 + np.tanh(latents[:, rng.integers(width, size=width)] * rng.normal(0, 1.5, width))
    x[rng.random(x.shape) < chance] = np.nan
