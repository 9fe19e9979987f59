from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from hushtab.audit import LeaveNearestOut, TargetedKAnonymity, audit_estimator, audit_table
from hushtab.audit.experiment import run_experiment
from hushtab.audit.metrics import mean_auc
from hushtab.audit.targets.backbones import NamedBackbone, backbone_target
from hushtab.audit.targets.defended import defended_target
from hushtab.errors import InputError
from support.audits import clinic, encoded_rows, quick


def defended_aucs(rows, attacks, noise, queries=20):
    plan = quick(repeats=2, attacks=attacks, queries=queries)
    defence = LeaveNearestOut(folds=5, noise=noise)
    report = audit_estimator(LogisticRegression(), rows.x, rows.y, plan, defence=defence).report
    return [report["defended"]["attacks"][name]["auc"] for name in attacks]


def test_jump_finds_where_the_model_changes_until_noise_hides_it():
    rows = encoded_rows(500, numbers=20)
    direct, bare = defended_aucs(rows, ["adaptive", "jump"], noise=0)
    [noisy] = defended_aucs(rows, ["jump"], noise=2)
    assert direct < 0.6 < 0.75 < bare
    assert noisy < bare - 0.15


def test_crossover_reaches_the_models_that_saw_the_row():
    random, y = np.random.default_rng(0), np.arange(500) % 15
    visits = random.random((500, 200)) < 0.05 + 0.2 * (random.random((15, 200)) < 0.1)[y]  # wide and sparse
    direct, crossover = defended_aucs(SimpleNamespace(x=visits * 1.0, y=y), ["rmia", "crossover"], noise=0)
    assert direct < 0.6 < 0.7 < crossover


@pytest.mark.parametrize(
    "defence", [TargetedKAnonymity(), LeaveNearestOut(folds=3)], ids=lambda each: each.name
)
def test_an_attacker_of_probabilities_is_shown_nothing_else(defence):
    target = defended_target(backbone_target(NamedBackbone.find("leaky-control", None)), defence)
    widths = {}
    for attacker in ("attention", "probabilities"):
        plan = quick(repeats=1, references=1, attacker=attacker)
        evidence = run_experiment(encoded_rows(100), target, ["adaptive", "jump"], plan).evidence
        widths[attacker] = evidence.targets[0].signals.shape[-1], evidence.targets[0].jump.shape[-1]
    for seen in evidence.targets + evidence.references:
        assert (seen.peaks, seen.flagged) == (None, None)
        assert not np.any(seen.signals[..., 0])
    assert widths == {"attention": (8, 15), "probabilities": (3, 10)}


def test_amia_is_refused_to_an_attacker_of_probabilities():
    plan = quick(attacks=["amia"], attacker="probabilities")
    with pytest.raises(InputError, match="--attacker attention"):
        audit_table(clinic(100), model="leaky-control", target="outcome", plan=plan)


def test_the_active_attack_makes_icl_trust_its_planted_rows():
    target = backbone_target(NamedBackbone.find("icl", None))
    plan = quick(repeats=2, attacker="probabilities")
    results = run_experiment(encoded_rows(500), target, ["lira-online", "active"], plan).results
    assert mean_auc(results["lira-online"].curves()) < 0.8 < mean_auc(results["active"].curves())
