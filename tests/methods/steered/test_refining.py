from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from hushtab import InputError
from hushtab.methods.steered import method
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.layout import Layout, Range
from support.queries import curator_of

LAYOUT = Layout((Range(0, 1),) * 3, 2)


def fit_and_test(logit, rows=5000, mu=2.0):
    rng = np.random.default_rng(0)
    x = rng.random((2 * rows, 3))
    y = (rng.random(2 * rows) < expit(logit(*x.T))) * 1
    model = method.fit(SimulatedCurator(x[:rows], y[:rows], mu, rng.standard_normal), LAYOUT, {})
    smooth = replace(model, patches=())
    return model, log_loss(y[rows:], smooth.probabilities(x[rows:])) - log_loss(
        y[rows:], model.probabilities(x[rows:])
    )


@pytest.fixture(scope="module")
def patched():
    return fit_and_test(
        lambda a, b, c: 2 * np.sin(60 * a) + 3 * np.sin(13 * b) * np.sin(13 * c), rows=6000, mu=4.0
    )


def test_fine_effects_and_pairs_are_found(patched):
    model, gain = patched
    assert {(0,), (1, 2)} <= {patch.grids.columns for patch in model.patches}
    assert gain > 0.15


def test_neighbourhoods_catch_a_pattern_in_three_columns():
    assert (
        fit_and_test(lambda a, b, c: 8 * np.sin(7 * a) * np.sin(7 * b) * np.sin(7 * c) + a + b + c)[1] > 0.05
    )


def test_patches_do_no_harm_where_the_smooth_terms_suffice():
    assert fit_and_test(lambda a, b, c: 3 * a - 2 * b)[1] > -0.002


def test_patches_are_explained_and_restored(patched):
    model, x = patched[0], np.random.default_rng(1).random((40, 3))
    x[0] = np.nan
    _, base, effects = model.contributions(x)
    assert base + effects.sum(axis=1) == pytest.approx(model.logits(x))
    assert np.array_equal(method.restore(LAYOUT, *model.state(), {}).logits(x), model.logits(x))
    assert np.array_equal(model.logits(x[7:8]), model.logits(x)[7:8])


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("columns", np.array([3])),
        ("columns", np.zeros(0, np.int64)),
        ("sums", np.zeros((3, 1, 0))),
        ("scales", np.array([-1.0, 1, 1])),
        ("offsets/0", np.zeros((5, 1), np.uint16)),
    ],
)
def test_a_malformed_patch_is_refused(patched, name, tensor):
    settings, tensors = patched[0].state()
    with pytest.raises(InputError, match="patch/0"):
        method.restore(LAYOUT, settings, tensors | {f"patch/0/{name}": tensor}, {})


def test_a_release_by_person_spends_nothing_on_patches():
    x = np.random.default_rng(0).random((3000, 3))
    curator = curator_of(x, (x[:, 0] > 0.5) * 1, np.arange(3000) // 2, mu=2.0, unit="person")
    method.fit(curator, LAYOUT, {})
    assert "refining" not in curator.spending
