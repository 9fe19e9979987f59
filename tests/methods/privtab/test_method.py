import hashlib
import json

import numpy as np
import pytest
from sklearn.metrics import log_loss

from hushtab.errors import InputError
from hushtab.methods.privtab import checkpoints
from hushtab.methods.registry import find_method
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.layout import Layout, Range
from support.privtab import WARD_LAYOUT, authors_repository, real_curator, ward_rows
from support.seeded import seeded_secrets

EPSILON_ONE = 0.268
QUERIES, ANSWERS, CHANCES = ward_rows(1000, seed=1)


def fit(x, y, layout=WARD_LAYOUT, mu=EPSILON_ONE, seed=0, **options):
    return find_method("privtab", options).fit(
        SimulatedCurator(x, y, mu, np.random.default_rng(seed).standard_normal), layout
    )


def restored(model, **options):
    settings, tensors = model.state()
    return find_method("privtab").restore(
        WARD_LAYOUT, json.loads(json.dumps(settings)), tensors, options.get("weights")
    )


@pytest.fixture(scope="module")
def model():
    return fit(*ward_rows(5000)[:2])


def test_probabilities_are_near_the_true_chances(model):
    assert np.abs(model.probabilities(QUERIES)[:, 1] - CHANCES).mean() < 0.08


@pytest.mark.parametrize("preprocessing", ["located", "paper"])
@seeded_secrets()
def test_a_real_release_spends_its_budget_and_restores_without_the_checkpoint(preprocessing, monkeypatch):
    curator = real_curator(*ward_rows(5000)[:2], mu=1, adjacency="add-remove")
    model = find_method("privtab", {"preprocessing": preprocessing}).fit(curator, WARD_LAYOUT)
    assert curator.remaining < 1e-12
    assert model.rows == pytest.approx(5000, abs=100)
    assert log_loss(ANSWERS, model.probabilities(QUERIES)) < log_loss(ANSWERS, CHANCES) + 0.05
    monkeypatch.setattr(checkpoints, "SHIPPED", None)
    assert np.array_equal(restored(model).probabilities(QUERIES), model.probabilities(QUERIES))


def test_a_prediction_does_not_depend_on_the_other_queries(model):
    np.testing.assert_allclose(
        model.probabilities(QUERIES[7:8]), model.probabilities(QUERIES)[7:8], atol=1e-9
    )
    assert model.probabilities(QUERIES[:0]).shape == (0, 2)


def test_a_held_out_rows_bits_do_not_depend_on_its_company(model):
    together = model.rowwise_probabilities(QUERIES[:400])
    np.testing.assert_allclose(together, model.probabilities(QUERIES[:400]), atol=1e-9)
    for rows in ([399], [7, 3], np.random.default_rng(0).permutation(399)):
        assert np.array_equal(model.rowwise_probabilities(QUERIES[rows]), together[rows])


def test_ten_classes_in_any_order_of_frequency_are_told_apart():
    rng = np.random.default_rng(0)
    y = rng.choice(10, 6000, p=rng.permutation(np.arange(5, 15)) / 95)
    x = 5 * np.eye(10)[y] + rng.standard_normal((6000, 10))
    model = fit(x[500:], y[500:], Layout((Range(-20, 20),) * 10, 10), mu=2)
    assert np.mean(model.probabilities(x[:500]).argmax(1) == y[:500]) > 0.85


def test_near_copies_of_one_column_are_as_good_as_the_one():
    x, y, _ = ward_rows(5000)
    copies = x[:, :1] + np.random.default_rng(0).standard_normal((5000, 60))
    losses = [
        log_loss(
            y[:1000],
            fit(rows[1000:], y[1000:], Layout((Range(0, 120),) * width, 2)).probabilities(rows[:1000]),
        )
        for rows, width in [(copies, 60), (x[:, :1], 1)]
    ]
    assert losses[0] < losses[1] + 0.03


@pytest.mark.parametrize(("rows", "mu"), [(0, 0.3), (1, 100), (300, 1e-6), (300, 0.004)])
def test_without_signal_it_does_no_worse_than_guessing(rows, mu):
    x, y, _ = ward_rows(rows)
    losses = [log_loss(ANSWERS, fit(x, y, mu=mu, seed=seed).probabilities(QUERIES)) for seed in range(3)]
    assert np.mean(losses) < np.log(2) + 0.05


def test_the_authors_checkpoints_are_routed_by_the_noisy_count_and_pinned(tmp_path):
    files = authors_repository(tmp_path)
    hashes = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]
    models = [fit(*ward_rows(4096)[:2], seed=seed, weights=str(tmp_path)) for seed in range(8)]
    assert {model.rows >= 4096 for model in models} == {False, True}
    for model in models:
        assert model.state()[0]["checkpoint_sha256"] == hashes[model.rows >= 4096]
    own = int(model.rows >= 4096)
    assert not any(name.startswith("predictor") for name in model.state()[1])
    assert str(tmp_path) not in json.dumps(model.state()[0])
    assert np.array_equal(
        restored(model, weights=files[own]).probabilities(QUERIES), model.probabilities(QUERIES)
    )
    with pytest.raises(InputError, match=f"another checkpoint.*{hashes[own]}"):
        restored(model, weights=files[1 - own]).probabilities(QUERIES)
    with pytest.raises(InputError, match=f"--weights.*{hashes[own]}"):
        restored(model).probabilities(QUERIES)


def test_a_release_of_ours_refuses_other_weights_too(model, tmp_path):
    with pytest.raises(InputError, match="another checkpoint"):
        restored(model, weights=authors_repository(tmp_path)[0]).probabilities(QUERIES)


@pytest.mark.parametrize(
    ("layout", "options", "message"),
    [
        (Layout((Range(0, 1),) * 121, 2), {}, "at most 120 feature columns.*--method steered"),
        (Layout((Range(0, 1),), 11), {}, "10 classes.*--method steered"),
        (None, {"teachers": 3}, "no option 'teachers'"),
        (None, {"preprocessing": "none"}, "'located' or 'paper'"),
        (None, {"weights": 3}, "a path or hf:"),
    ],
)
def test_check_refuses(layout, options, message):
    with pytest.raises(InputError, match=message):
        find_method("privtab", options).check(layout)


def test_every_damaged_setting_or_tensor_is_refused(model):
    settings, tensors = model.state()
    sizes = settings["sizes"]
    for change in [
        *({name: None} for name in settings),
        {"version": 2},
        {"sizes": sizes | {"width": 10**9}},
        {"sizes": sizes | {"features": 1}},
        {"sizes": {"width": 144}},
    ]:
        with pytest.raises(InputError):
            find_method("privtab").restore(WARD_LAYOUT, settings | change, tensors, None)
    for change in [
        *({name: tensor[None]} for name, tensor in tensors.items()),
        {"summary": tensors["summary"] * np.float32("nan")},
        {"predictor/positions": tensors["predictor/positions"] + 10**6},
        {"label_of_class": np.array([0, 10])},
        {"trust": np.array([2.0])},
    ]:
        with pytest.raises(InputError):
            find_method("privtab").restore(WARD_LAYOUT, settings, tensors | change, None)
