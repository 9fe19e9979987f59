"""The array interface, and the authors' summary and bundle files."""

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from hushtab.errors import BudgetError, InputError
from hushtab.methods.privtab import ReleasedSummary
from hushtab.privacy import noise
from hushtab.privacy.clipped_sum import OUTER_BOUND
from hushtab.privacy.ledger import Ledger
from support.privtab import (
    TINY,
    TRANSFORMER,
    authors_checkpoint,
    authors_repository,
    formula_network,
    formula_weights,
)
from support.seeded import seeded_secrets

RNG = np.random.default_rng(0)
X = RNG.standard_normal((4096, 4))
Y = (X[:, 0] - X[:, 1] + RNG.standard_normal(4096) > 0).astype(int)
FACTS = {"format_version": 1, "mu": 0.4, "num_features": 4, "num_classes": 3}
SUMMARY = torch.tensor(RNG.standard_normal((1, 5, TINY.latents, TINY.width))).float()


@pytest.fixture
def weights(tmp_path):
    return authors_checkpoint(tmp_path / "weights.pt")


def authors_bundle():
    """Laid out from the published description, apart from our own code."""
    state = {name: tensor for name, tensor in formula_weights().items() if not name.startswith(TRANSFORMER)}
    blocks = [f"mhca_qtot_layers.{i}" for i in range(3)] + [
        f"post_processing_mhca_qtot_layers.{i}" for i in range(2)
    ]
    for index, block in enumerate(blocks):
        for name, tensor in formula_weights().items():
            if name.startswith(f"{TRANSFORMER}.{block}."):
                state[name.replace(f"{TRANSFORMER}.{block}", f"layers.{index}")] = tensor
    return FACTS | {"state_dict": state | {"summary": SUMMARY}}


def expected_probabilities():
    return formula_network().logits(SUMMARY[0], torch.tensor(X[:1500]).float())[:, :3].softmax(1)


@seeded_secrets()
def test_our_checkpoint_learns_from_z_scores():
    released = ReleasedSummary.create(X[:3000], Y[:3000], mu=1, num_classes=2)
    assert roc_auc_score(Y[3000:], released.predict_proba(X[3000:])[:, 1]) > 0.85


def test_the_whole_mu_goes_to_three_layers_of_published_noise(weights, monkeypatch):
    scales = []
    monkeypatch.setattr(noise, "add_noise", lambda totals, scale: scales.append(scale) or totals)
    ReleasedSummary.create(X[:9], Y[:9], mu=0.4, num_classes=2, weights=weights)
    sigmas = np.array(scales) * TINY.latents**0.5 / OUTER_BOUND
    assert sigmas == pytest.approx([2 * (3 * TINY.latents) ** 0.5 / 0.4] * 3)


def test_an_authors_bundle_is_read_and_written_back_the_same(tmp_path):
    torch.save(authors_bundle(), tmp_path / "theirs.pt")
    released = ReleasedSummary.load(tmp_path / "theirs.pt")
    np.testing.assert_allclose(released.predict_proba(X[:1500]), expected_probabilities(), atol=1e-5)
    released.save(tmp_path / "ours.pt")
    torch.testing.assert_close(
        torch.load(tmp_path / "ours.pt", weights_only=True), authors_bundle(), rtol=0, atol=0
    )
    with pytest.raises(InputError, match="never overwritten"):
        released.save(tmp_path / "ours.pt")


def test_an_authors_summary_needs_its_one_checkpoint_and_warns_that_it_is_unchecked(
    tmp_path, weights, caplog
):
    torch.save(FACTS | {"summary": SUMMARY}, tmp_path / "summary.pt")
    released = ReleasedSummary.load(tmp_path / "summary.pt", weights=weights)
    np.testing.assert_allclose(released.predict_proba(X[:1500]), expected_probabilities(), atol=1e-5)
    assert "does not say which checkpoint" in caplog.text
    authors_repository(tmp_path / "both")
    for vague in (None, tmp_path / "both"):
        with pytest.raises(InputError, match="that one file"):
            ReleasedSummary.load(tmp_path / "summary.pt", weights=vague)


@pytest.mark.parametrize(("rows", "own"), [(4095, 0), (4096, 1)])
def test_our_summary_is_routed_by_its_rows_and_refuses_another_checkpoint(tmp_path, rows, own):
    files = authors_repository(tmp_path)
    released = ReleasedSummary.create(X[:rows], Y[:rows], mu=1, num_classes=2, weights=tmp_path)
    released.save(tmp_path / "summary.pt", bundle=False)
    for right in (files[own], tmp_path):
        loaded = ReleasedSummary.load(tmp_path / "summary.pt", weights=right)
        assert np.array_equal(loaded.predict_proba(X[:5]), released.predict_proba(X[:5]))
    for wrong in (files[1 - own], None):
        with pytest.raises(InputError, match="another checkpoint"):
            ReleasedSummary.load(tmp_path / "summary.pt", weights=wrong)


def test_one_huge_cell_leaves_the_summary_finite(weights):
    x = np.vstack([X[:20], [1e300, 0, -1e25, 0]])
    released = ReleasedSummary.create(x, Y[:21], mu=1, num_classes=2, weights=weights)
    assert released.predict_proba(x).sum(1) == pytest.approx(1)
    assert released.predict_proba(x[:0]).shape == (0, 2)
    with pytest.raises(InputError, match="3 columns and the context had 4"):
        released.predict_proba(x[:, :3])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": np.full((9, 4), np.nan)}, "finite numbers"),
        ({"x": [["a"] * 4] * 9}, "finite numbers"),
        ({"x": X[:9, 0]}, "shape"),
        ({"x": X[:0], "y": Y[:0]}, "at least one row"),
        ({"y": Y[:8]}, "one label for each"),
        ({"y": Y[:9] + 2}, "from 0 to 1"),
        ({"y": Y[:9] / 2}, "whole numbers"),
        ({"x": np.zeros((9, 121))}, "steered"),
        ({"num_classes": 11}, "steered"),
        ({"num_classes": 1}, "from 2 up"),
        ({"mu": 0}, "above 0"),
    ],
)
def test_bad_input_is_refused_before_any_spend(tmp_path, change, message):
    ledger = Ledger.create(tmp_path / "ledger", mu=1, adjacency="replace-one")
    with pytest.raises(InputError, match=message):
        ReleasedSummary.create(
            **{"x": X[:9], "y": Y[:9], "mu": 0.4, "num_classes": 2, "ledger": ledger} | change
        )
    assert ledger.statement()["entries"] == []


def test_the_ledger_is_charged_and_can_refuse(tmp_path, weights):
    ledger = Ledger.create(tmp_path / "ledger", mu=0.5, adjacency="replace-one")
    ReleasedSummary.create(X[:9], Y[:9], mu=0.4, num_classes=2, weights=weights, ledger=ledger)
    with pytest.raises(BudgetError):
        ReleasedSummary.create(X[:9], Y[:9], mu=0.4, num_classes=2, weights=weights, ledger=ledger)


@pytest.mark.parametrize(
    "change",
    [
        {"format_version": 2},
        {"format_version": torch.ones(2)},
        {"mu": float("nan")},
        {"num_features": 7},
        {"num_classes": 1},
        {"checkpoint_sha256": 5},
        {"state_dict": []},
        {"state_dict": {"summary": SUMMARY}},
        {"state_dict": authors_bundle()["state_dict"] | {"summary": SUMMARY / 0}},
    ],
)
def test_a_damaged_bundle_is_refused(tmp_path, change):
    torch.save(authors_bundle() | change, tmp_path / "bundle.pt")
    with pytest.raises(InputError):
        ReleasedSummary.load(tmp_path / "bundle.pt")
