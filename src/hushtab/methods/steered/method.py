"""The steered method, as the registry sees it."""

from hushtab.errors import InputError
from hushtab.methods.interface import Options, Settings, Tensors
from hushtab.methods.steered.model import SteeredModel
from hushtab.methods.steered.network import Weights, shipped_weights
from hushtab.methods.steered.refining import Refining
from hushtab.methods.steered.rounds import repeat_last_rounds, run_rounds
from hushtab.preprocess.basis import fit_basis
from hushtab.privacy.queries import Asker
from hushtab.progress import progress
from hushtab.tables.layout import Layout

_NEXT_TO_NOTHING = 1e-6  # of the budget


def check(layout: Layout | None, options: Options) -> None:
    if options:
        raise InputError(
            f"The steered method takes no {next(iter(options))!r} option. Leave it out, or change method."
        )


def fit(curator: Asker, layout: Layout, options: Options, network: Weights | None = None) -> SteeredModel:
    network = network or shipped_weights()
    with progress("Fitting", 1.2) as advance:
        basis = fit_basis(curator, layout)
        advance(0.2)
        refining = Refining(curator, basis)
        state = run_rounds(curator, basis, network, refining.share, advance)
        if curator.remaining > _NEXT_TO_NOTHING:
            refining.run(state)
        if curator.remaining > _NEXT_TO_NOTHING:
            repeat_last_rounds(curator, state, network)
    counts, pairs = basis.counts, state.terms.pairs
    return SteeredModel(
        counts.rows, counts.class_shares, basis.lookup, pairs, state.model, refining.patches, refining.waves
    )


def restore(layout: Layout, settings: Settings, tensors: Tensors, options: Options) -> SteeredModel:
    return SteeredModel.restore(layout, tensors)
