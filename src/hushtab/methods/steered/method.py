"""The steered method, as the registry sees it."""

from hushtab.errors import InputError
from hushtab.methods.interface import Options, Settings, Tensors
from hushtab.methods.steered.model import SteeredModel
from hushtab.methods.steered.network import Weights, shipped_weights
from hushtab.methods.steered.refining import refine, share_for_refining
from hushtab.methods.steered.rounds import run_rounds
from hushtab.preprocess.basis import fit_basis
from hushtab.privacy.queries import Asker
from hushtab.progress import progress
from hushtab.tables.layout import Layout


def check(layout: Layout | None, options: Options) -> None:
    if options:
        raise InputError(
            f"The steered method takes no {next(iter(options))!r} option. Leave it out, or change method."
        )


def fit(curator: Asker, layout: Layout, options: Options, network: Weights | None = None) -> SteeredModel:
    with progress("Fitting", 1.2) as advance:
        basis = fit_basis(curator, layout)
        advance(0.2)
        kept = share_for_refining(curator, basis)
        state = run_rounds(curator, basis, network or shipped_weights(), kept, advance)
        patches = refine(curator, basis, state) if kept else ()
    census = basis.census
    return SteeredModel(
        census.rows, census.class_shares, basis.lookup, state.terms.pairs, state.average, patches
    )


def restore(layout: Layout, settings: Settings, tensors: Tensors, options: Options) -> SteeredModel:
    return SteeredModel.restore(layout, tensors)
