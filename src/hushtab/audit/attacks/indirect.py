"""Attacks on `leave-nearest-out`, which ask about a row's surroundings and not about the row.

Each turns its queries into signals, [rows, signals], from which `adaptive.from_signals` learns a score.
"""

from collections.abc import Callable

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.audit.attacks.confidence import logit
from hushtab.audit.attacks.nudges import nudge, towards
from hushtab.audit.dataset import Dataset
from hushtab.audit.defences.neighbours import Embedding, neighbours
from hushtab.audit.targets.interface import Answers, Fitted
from hushtab.tables.layout import Layout, Levels

_NEIGHBOURS = 20  # near donors are drawn from this many of the rows that the attacker holds
_CROSSOVER_SHARES = (0.15, 0.3, 0.45)  # of a query's cells that are the row's own
_JUMP_SHARES = (0.2, 0.35, 0.5)  # of the way to a neighbour: a member's own model answers up to about a half
_JITTER = 1e-3
_FLOOR = 1e-4  # keeps logarithms finite

Probe = Callable[[Fitted, Dataset, Integers, int, np.random.Generator], Floats]  # ..., rows, queries a row


def crossover(
    model: Fitted, dataset: Dataset, rows: Integers, queries: int, random: np.random.Generator
) -> Floats:
    """Lends some of the row's cells to other rows, and sees how far they pull those towards its label.

    Such a query is nearest to some other member, so the model that answers has probably seen the row.
    """
    x, y, near = dataset.x[rows], dataset.y[rows], _near(dataset, rows)
    kinds = [(is_near, share) for is_near in (True, False) for share in _CROSSOVER_SHARES]
    signals = [logit(model(x).probabilities[np.arange(len(y)), y])]
    for is_near, share in kinds:
        mixed = []
        for _ in range(queries // len(kinds)):
            donors = _one_each(near, random) if is_near else random.integers(len(dataset), size=len(x))
            mixed.append(np.where(random.random(x.shape) < share, x, dataset.x[donors]))
        answers = model(np.vstack(mixed)).probabilities.reshape(len(mixed), len(x), -1)
        confidences = answers[:, np.arange(len(y)), y]  # [queries, rows]
        signals += [logit(confidences).mean(axis=0), logit(confidences.mean(axis=0))]
    return np.column_stack(signals)


def jump(
    model: Fitted, dataset: Dataset, rows: Integers, queries: int, random: np.random.Generator
) -> Floats:
    """Looks for the jump in the answer where another model takes over, which is far from a member.

    The row is one corner of a rectangle. Its mixed difference, f(x) - f(u) - f(v) + f(z), is about zero
    if one smooth model answers at all four. Each is averaged over jittered copies, to remove noise.
    """
    x, near = dataset.x[rows], _near(dataset, rows)
    corners = [x]
    for share in _JUMP_SHARES:
        far = towards(x, dataset.x[_one_each(near, random)], dataset.layout, share, random)
        half = random.random(x.shape) < 0.5
        corners += [np.where(half, x, far), np.where(half, far, x), far]
    copies = []
    for seed in random.integers(2**31, size=queries // len(corners)):
        # The corners of one copy share a seed, so that they move together.
        moved = [
            _jitter(corner, dataset.x, dataset.layout, np.random.default_rng(seed)) for corner in corners
        ]
        copies.append(_scales(model(np.vstack(moved))))
    signals = []
    for scale in zip(*copies, strict=True):
        own, *others = np.mean(scale, axis=0).reshape(len(corners), len(x), -1)
        u, v, z = (np.array(others[start::3]) for start in range(3))  # [rectangles, rows, outputs]
        sizes = np.log(np.linalg.norm(own - u - v + z, axis=-1) + _FLOOR)
        steps = np.log(np.linalg.norm(np.array(others) - own, axis=-1).mean(axis=0) + _FLOOR)
        signals += [*sizes, sizes.mean(axis=0), steps]
    return np.column_stack(signals)


PROBES: dict[str, Probe] = {"crossover": crossover, "jump": jump}


def _near(dataset: Dataset, rows: Integers) -> Integers:
    return neighbours(Embedding(dataset.x, dataset.layout)(dataset.x), _NEIGHBOURS)[1][rows]


def _one_each(near: Integers, random: np.random.Generator) -> Integers:
    return near[np.arange(len(near)), random.integers(near.shape[1], size=len(near))]


def _jitter(x: Floats, donors: Floats, layout: Layout, random: np.random.Generator) -> Floats:
    """The least change that draws new noise: a tiny move of the numbers, or else one other category."""
    counts = np.array([column.count for column in layout.columns if isinstance(column, Levels)])
    if len(counts) < x.shape[1]:
        return nudge(x, donors, layout, _JITTER, random)
    changed = np.arange(x.shape[1]) == random.integers(x.shape[1], size=(len(x), 1))
    return np.where(changed, (x + 1) % counts, x)


def _scales(answers: Answers) -> list[Floats]:
    """The answers on each scale in which a jump may stand out: logits, root probabilities, attention."""
    logs = np.log(answers.probabilities + _FLOOR)
    scales = [logs - logs.mean(axis=1, keepdims=True), np.sqrt(answers.probabilities)]
    return scales if answers.peaks is None else [*scales, np.log(answers.peaks)]
