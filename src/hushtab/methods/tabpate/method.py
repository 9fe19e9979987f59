"""TabPATE (Wahdany et al. 2026), and PromptPATE when public queries are given."""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import softmax

from hushtab.arrays import Floats, Tensors
from hushtab.backbones import Backbone, load_backbone
from hushtab.backbones.checks import check_rows
from hushtab.errors import InputError
from hushtab.methods.interface import Method, Settings
from hushtab.methods.tabpate.calibration import LinearScore, calibrate_score
from hushtab.methods.tabpate.defaults import (
    CHECK_SHARE,
    Configuration,
    confidence_threshold,
    configure,
)
from hushtab.methods.tabpate.features import Features, fit_features
from hushtab.methods.tabpate.options import TabPATEOptions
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


@dataclass(frozen=True)
class TabPATE(TabPATEOptions, Method):
    fits_on_cluster = True  # workers only gather each teacher's rows

    def check(self, layout: Layout | None) -> None:
        backbone = load_backbone(self.backbone, self.weights)
        if self.public_queries is not None and len(self.public_queries) < 2:
            raise InputError("The public queries need at least two rows. A few hundred work best.")
        if layout is None:  # a teacher that cannot work at all is found before discovery spends anything
            layout = Layout((Range(0, 1),) * 2, classes=2)
        elif self.public_queries is not None:
            check_rows(self.public_queries, layout)
        features = fit_features(range_queries(layout, 50, np.random.default_rng(0)), layout)
        rehearse(backbone_voter(backbone, layout, "queries"), layout)  # as the student
        if self.teacher is not None:
            rehearse(_voter(self, backbone, layout, features), layout)
            refuse_frozen(self.teacher)

    def fit(self, curator: Curator, layout: Layout) -> Student:
        backbone = load_backbone(self.backbone, self.weights)
        rng = np.random.default_rng(0)  # for public queries only: teachers and noise are the curator's secret
        counts = count_classes(curator, layout.classes)
        chosen = configure(self, layout, counts, curator.mu)
        queries = _queries(curator, layout, counts, chosen, self, rng)
        features = fit_features(queries, layout)

        share = curator.remaining - chosen.calibration_share
        threshold = confidence_threshold(chosen, counts, curator.mu * share**0.5)
        panel = Panel(_voter(self, backbone, layout, features), chosen.teachers, chosen.seats, layout.classes)
        verdicts = curator.run(
            ConfidentGNMax(panel, queries, chosen.max_answers, threshold, CHECK_SHARE), share
        )

        x = queries[verdicts.answered]
        labels, weights = pool(features, x, verdicts.counts, verdicts.sigma, counts.class_shares)
        recipe = asdict(chosen) | {"threshold": threshold, "answered": len(x), "sigma": verdicts.sigma}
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
        score = LinearScore.scaled_on(queries, features.lookup, weights)
        slope, offsets = calibrate_score(curator, score, queries, counts)
        # Rows like the queries that are not in the context.
        fresh = np.where(rng.random(queries.shape) < 0.5, queries, rng.permutation(queries))
        return student.matched_to(fresh, softmax(slope * score.of(fresh) + offsets, axis=1))

    def restore(self, layout: Layout, settings: Settings, tensors: Tensors, weights: str | None) -> Student:
        return restore(layout, settings, tensors, weights)


METHOD = TabPATE


def _queries(
    curator: Curator,
    layout: Layout,
    counts: NoisyCounts,
    chosen: Configuration,
    options: TabPATEOptions,
    rng: Generator,
) -> Floats:
    if options.public_queries is not None:
        notice("The public queries are copied into the release as they are. They must hold nothing private.")
        rows = rng.permutation(len(options.public_queries))[: chosen.max_queries]
        return check_rows(np.asarray(options.public_queries)[rows], layout)
    if chosen.queries == "range":
        return range_queries(layout, chosen.max_queries, rng)
    sample = joint_queries if chosen.queries == "joint" else marginal_queries
    return check_rows(sample(curator, layout, counts, chosen.alpha, chosen.max_queries, rng), layout)


def _voter(options: TabPATEOptions, backbone: Backbone, layout: Layout, features: Features) -> Voter:
    if options.teacher is None:
        return backbone_voter(backbone, layout, "queries")
    return EstimatorTeachers(options.teacher, features, layout.classes)
