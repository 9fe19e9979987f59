"""The steered method, as the registry sees it."""

from dataclasses import dataclass, replace

from hushtab.arrays import Tensors
from hushtab.errors import InputError
from hushtab.methods.interface import Method, Settings
from hushtab.methods.steered.calibrating import calibrated
from hushtab.methods.steered.directions import MOST_MARGINS, with_directions
from hushtab.methods.steered.evidence import evidence_of
from hushtab.methods.steered.model import SteeredModel
from hushtab.methods.steered.pooled_model import MARK, PooledModel
from hushtab.methods.steered.rare_levels import RareLevels
from hushtab.methods.steered.refining import Refining
from hushtab.methods.steered.rounds import repeat_last_rounds, run_rounds
from hushtab.methods.steered.state import State
from hushtab.methods.steered.steerer import shipped_steerer
from hushtab.privacy.queries import Splittable, Withholding
from hushtab.progress import progress
from hushtab.tables.layout import Layout
from hushtab.threads import threads_in_place_of_blas


@dataclass(frozen=True)
class Steered(Method):
    simple: bool = False  # one effect a column, with each number in a few bands

    uses_torch, fits_on_cluster, scores_on_cluster = False, True, True
    outcomes, takes_weights, keeps_directions = ("class", "number", "count", "survival"), True, True

    def __post_init__(self) -> None:
        if not isinstance(self.simple, bool):
            raise InputError(f"The option 'simple' is True or False, not {self.simple!r}.")

    def check(self, layout: Layout | None) -> None:
        if layout and sum(column.direction != 0 for column in layout.columns) * layout.classes > MOST_MARGINS:
            most = MOST_MARGINS // layout.classes
            raise InputError(f"With {layout.classes} classes, give at most {most} columns a direction.")

    def fit(self, curator: Splittable, layout: Layout) -> SteeredModel:
        with progress("Fitting", 1.2) as advance, threads_in_place_of_blas():
            state = State(curator, layout, shipped_steerer(), self.simple)
            kept = min(state.outcome.calibration_share(state.problem.signal), curator.remaining / 3)
            whole, curator = curator, Withholding(curator, kept)
            advance(0.2)
            refining, rare = Refining(curator, state), RareLevels(curator, state)
            reserved = run_rounds(curator, state, refining.wanted_share, advance, rare)
            corrections = refining.run() if reserved else ()
            if corrections is None:  # refining gave up, and left some of its budget
                repeat_last_rounds(curator, state)
        (lookup, unseen), pairs, weights = rare.shrink(), state.features.pairs, state.fitted_weights
        fitted = SteeredModel(
            state.rows, state.outcome, state.problem.basis.lookup, pairs, weights, corrections or (), unseen
        )
        model = replace(
            fitted, lookup=lookup, histograms=tuple(each.seen for each in state.problem.basis.marginals)
        )
        model = with_directions(model, state.problem.basis)
        model = calibrated(whole, model, fitted, refining.raw if corrections else None)
        return replace(model, evidence=evidence_of(state, model.outcome))

    def restore(
        self, layout: Layout, settings: Settings, tensors: Tensors, weights: str | None
    ) -> SteeredModel | PooledModel:
        return (PooledModel if MARK in tensors else SteeredModel).restore(layout, tensors)


METHOD = Steered
