"""TabPATE (Wahdany et al. 2026), and PromptPATE when public queries are given."""

from dataclasses import asdict

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from hushtab.arrays import Floats
from hushtab.backbones import Backbone, load_backbone
from hushtab.backbones.checks import check_rows
from hushtab.errors import InputError
from hushtab.methods.interface import Options
from hushtab.methods.tabpate.calibration import Score, calibrate_score
from hushtab.methods.tabpate.choices import Choices
from hushtab.methods.tabpate.features import Features, fit_features
from hushtab.methods.tabpate.plan import CHECK_SHARE, Plan, confidence_threshold, make_plan
from hushtab.methods.tabpate.pooling import pool
from hushtab.methods.tabpate.queries import joint_queries, marginal_queries, range_queries
from hushtab.methods.tabpate.student import Student, restore
from hushtab.methods.tabpate.teachers import (
    EstimatorTeachers,
    backbone_voter,
    refuse_frozen,
    rehearse,
)
from hushtab.outcomes.classes import NoisyCounts, count_classes
from hushtab.privacy.curator import Curator
from hushtab.privacy.votes import ConfidentGNMax, Panel, Voter
from hushtab.progress import notice
from hushtab.tables.layout import Layout, Range

__all__ = ["check", "fit", "restore"]


def check(layout: Layout | None, options: Options) -> None:
    choices = Choices.of(options)
    backbone = load_backbone(choices.backbone, choices.weights)
    if choices.public_queries is not None and len(choices.public_queries) < 2:
        raise InputError("The public queries need at least two rows. A few hundred work best.")
    if layout is None:  # a teacher that cannot work at all is found before discovery spends anything
        layout = Layout((Range(0, 1),) * 2, classes=2)
    elif choices.public_queries is not None:
        check_rows(choices.public_queries, layout)
    features = fit_features(range_queries(layout, 50, np.random.default_rng(0)), layout)
    rehearse(backbone_voter(backbone, layout, "queries"), layout)  # as the student
    if choices.teacher is not None:
        rehearse(_voter(choices, backbone, layout, features), layout)
        refuse_frozen(choices.teacher)


def fit(curator: Curator, layout: Layout, options: Options) -> Student:
    choices = Choices.of(options)
    backbone = load_backbone(choices.backbone, choices.weights)
    rng = np.random.default_rng(0)  # draws public queries only; teachers and noise are the curator's secret
    counts = count_classes(curator, layout.classes)
    plan = make_plan(choices, layout, counts, curator.mu)
    queries = _queries(curator, layout, counts, plan, choices, rng)
    features = fit_features(queries, layout)

    share = curator.remaining - plan.calibration_share
    threshold = confidence_threshold(plan, counts, curator.mu * share**0.5)
    panel = Panel(_voter(choices, backbone, layout, features), plan.teachers, plan.seats, layout.classes)
    verdicts = curator.run(ConfidentGNMax(panel, queries, plan.max_answers, threshold, CHECK_SHARE), share)

    x = queries[verdicts.answered]
    labels, weights = pool(features, x, verdicts.counts, verdicts.sigma, counts.class_shares)
    recipe = asdict(plan) | {"threshold": threshold, "answered": len(x), "sigma": verdicts.sigma}
    student = Student(
        backbone,
        layout,
        x,
        labels,
        0.0,
        np.log(counts.class_shares),
        counts.rows,
        counts.class_shares,
        recipe,
    )
    if len(np.unique(labels)) < 2:
        notice("The teachers agreed on too few queries, so this model gives every row the class shares.")
        return student
    score = Score.scaled_on(queries, features.lookup, weights)
    slope, offsets = calibrate_score(curator, score, queries, counts)
    fresh = np.where(rng.random(queries.shape) < 0.5, queries, rng.permutation(queries))  # not in the context
    return student.matched_to(fresh, softmax(slope * score.of(fresh) + offsets, axis=1))


def _queries(
    curator: Curator, layout: Layout, counts: NoisyCounts, plan: Plan, choices: Choices, rng: Generator
) -> Floats:
    if plan.queries == "public":
        notice("The public queries are copied into the release as they are. They must hold nothing private.")
        rows = rng.permutation(len(choices.public_queries))[: plan.max_queries]
        return check_rows(np.asarray(choices.public_queries)[rows], layout)
    if plan.queries == "range":
        return range_queries(layout, plan.max_queries, rng)
    sample = joint_queries if plan.queries == "joint" else marginal_queries
    return check_rows(sample(curator, layout, counts, plan.alpha, plan.max_queries, rng), layout)


def _voter(choices: Choices, backbone: Backbone, layout: Layout, features: Features) -> Voter:
    if choices.teacher is None:
        return backbone_voter(backbone, layout, "queries")
    return EstimatorTeachers(choices.teacher, features, layout.classes)
