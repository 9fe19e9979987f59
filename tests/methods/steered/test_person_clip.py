from types import SimpleNamespace

import numpy as np
import pytest

from hushtab.methods.steered.person_clip import PersonClip
from hushtab.methods.steered.rounds import run_rounds
from hushtab.methods.steered.state import State
from hushtab.methods.steered.steerer import shipped_steerer
from hushtab.privacy.person_norms import NORM_EDGES
from hushtab.privacy.queries import Answer
from hushtab.tables.layout import Layout, Range
from support.queries import curator_of
from support.seeded import seeded_secrets


def measured(counts, mu=1.0, rows_each=5):
    answers = Answer(np.array([2000 / rows_each]), 1.0), Answer(np.array(counts, float), 1.0)
    clip = PersonClip(2000, mu)
    clip.measure(SimpleNamespace(ask_together=lambda *_: answers), None, 0.01)
    return clip


def test_the_clip_falls_where_the_persons_are_and_rises_with_the_budget():
    ratios = [measured([0, 0, 10, 200, 1000, 790, 0, 0], mu).ratio(25) for mu in (0.02, 0.5, 5, 1000)]
    assert NORM_EDGES[-1] < ratios[0] < ratios[1] < ratios[2] < ratios[3] <= NORM_EDGES[1]


def test_persons_with_one_row_are_clipped_no_further():
    clip = measured([500, 500, 500, 500, 0, 0, 0, 0], mu=0.1, rows_each=1)
    assert (clip.ratio(25), clip.mean_factor(1.0), clip.rows_worth) == (1, 1, 1)


@pytest.mark.parametrize("counts", [[0] * 8, [-50] * 8, [900, -2000, 5, 0, 0, 0, 0, 9000]])
def test_any_noise_gives_a_usable_clip(counts):
    clip = measured(counts, rows_each=-3)
    assert NORM_EDGES[-1] <= clip.ratio(25) <= 1
    assert 0.5 <= clip.mean_factor(clip.ratio(25)) <= 1


@pytest.mark.parametrize(("alike", "low", "high"), [(False, 0.06, 0.3), (True, 0.4, 1)])
@seeded_secrets()
def test_only_rows_that_differ_earn_a_tight_clip(alike, low, high):
    rng, persons = np.random.default_rng(0), np.arange(9600) // 12
    x = rng.random((len(persons), 3))
    y, rows = (rng.random(len(x)) < 0.3 + 0.4 * x[:, 0]) * 1, persons if alike else slice(None)
    curator = curator_of(x[rows], y[rows], persons, mu=1.0, unit="person")
    state = State(curator, Layout((Range(0, 1),) * 3, 2), shipped_steerer())
    run_rounds(curator, state)
    assert low < state.person_ratio <= high
    assert curator.remaining < 1e-6
