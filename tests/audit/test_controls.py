"""Models whose leak is known beforehand, to show that the attacks measure what they claim to."""

from functools import partial

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from hushtab.audit import AttentionDropout, NeighbourKAnonymity, TargetedKAnonymity, audit_estimator
from hushtab.audit.assemble import audit_target
from hushtab.audit.attacks.registry import ATTACKS
from hushtab.audit.targets.backbones import backbone_target
from hushtab.audit.targets.interface import Target
from hushtab.audit.targets.leaky import LeakyControl
from hushtab.audit.targets.releases import release_target
from hushtab.audit.targets.sklearn_api import fit_estimator
from hushtab.methods.registry import METHODS
from support.audits import encoded_rows, quick
from support.seeded import seeded_secrets


class Deaf:
    """Attends to other people's rows, whatever context it is given."""

    name = "deaf"

    def condition(self, x, y, layout):
        others = encoded_rows(60, seed=1)
        return LeakyControl().condition(others.x, others.y, layout)


def defended_report(dataset, backbone, defence, **plan):
    defended = defence, backbone_target(backbone, defence)
    return audit_target(dataset, backbone_target(backbone), quick(**plan), defended).report


def test_a_model_that_ignores_its_rows_scores_a_half_under_every_attack():
    report = defended_report(encoded_rows(800), Deaf(), AttentionDropout(), attacks=list(ATTACKS), repeats=10)
    assert list(report["defended"]["attacks"]) == list(ATTACKS)
    misses = 0
    for name, attack in [*report["attacks"].items(), *report["defended"]["attacks"].items()]:
        low, high = attack["auc_interval"]
        assert high - low < (0.15 if name == "active" else 0.06), name
        # Each interval is for 95%. Half as wide again, they hold for all eighteen at once.
        assert abs(attack["auc"] - 0.5) <= 1.5 * (high - low) / 2, name
        misses += not low <= 0.5 <= high
    assert misses <= 2
    assert report["bound"]["exceeded_by"] == []


def test_one_nearest_neighbour_is_caught_by_every_black_box_attack():
    dataset = encoded_rows(800)
    report = audit_estimator(KNeighborsClassifier(1), dataset.x, dataset.y, quick()).report
    assert report["verdict"]["level"] == "high"
    assert len(report["attacks"]) == 6
    for name, attack in report["attacks"].items():
        assert attack["auc_interval"][0] > 0.55, name
    # Members all get probability one, and so do the non-members that it classifies rightly.
    assert report["attacks"]["attack-p"]["auc"] == pytest.approx(0.5 + report["utility"]["gap"] / 2)
    assert "rmia" in report["bound"]["exceeded_by"]


def test_planting_rows_exposes_members_that_a_passive_attack_misses():
    dataset = encoded_rows(1200)
    model = KNeighborsClassifier(2, weights="distance")
    dataset.y[:] = dataset.x[:, -1] == 0
    dataset.x[:, -1] *= 100  # so easy that members and non-members all get probability one
    attacks = audit_estimator(model, dataset.x, dataset.y, quick(attacks=["lira-online", "active"])).report[
        "attacks"
    ]
    assert attacks["lira-online"]["auc"] == 0.5
    assert attacks["active"]["auc"] > 0.95


def test_a_model_that_generalises_is_called_low():
    dataset = encoded_rows(3000)
    report = audit_estimator(LogisticRegression(), dataset.x, dataset.y, quick(repeats=5)).report
    assert report["verdict"]["level"] == "low"


@pytest.mark.parametrize("method", METHODS)
@seeded_secrets()
def test_a_release_stays_under_its_bound(method):
    dataset, plan = encoded_rows(400, numbers=2), quick(repeats=1, references=1, attacks=["rmia", "attack-p"])
    report = audit_target(dataset, release_target(method, dataset.layout, plan), plan).report
    assert report["bound"]["applies"]
    assert report["bound"]["mu"] == pytest.approx(0.268051, abs=1e-6)
    assert report["bound"]["exceeded_by"] == []
    assert "private_release" not in report


def test_a_leaky_model_that_claims_to_be_private_is_exposed():
    impostor = Target("impostor", partial(fit_estimator, KNeighborsClassifier(1)), is_private=True)
    report = audit_target(encoded_rows(800), impostor, quick(attacks=["rmia"])).report
    assert report["bound"]["exceeded_by"] == ["rmia"]
    assert "hushtab verify" in report["verdict"]["recommendation"]


def test_targeted_k_anonymity_inverts_amia_and_falls_to_the_adaptive_attacker():
    report = defended_report(encoded_rows(600, numbers=30), LeakyControl(), TargetedKAnonymity())
    defended = report["defended"]
    assert report["attacks"]["amia"]["auc"] >= 0.95
    assert defended["attacks"]["amia"]["auc"] < 0.3
    assert defended["attacks"]["adaptive"]["auc"] > 0.95
    assert defended["attacks"]["nudged"]["auc"] > 0.9
    assert defended["flagged"]["members_among_flagged"] > 0.9
    assert "do not rely on it" in report["verdict"]["recommendation"]


def test_neighbour_k_anonymity_holds_on_the_leaky_control():
    report = defended_report(encoded_rows(1000, numbers=12), LeakyControl(), NeighbourKAnonymity(k=100))
    assert report["attacks"]["amia"]["auc"] >= 0.95
    assert report["defended"]["verdict"]["auc"] <= 0.6
    assert report["defended"]["accuracy_lost"] <= 0.04
