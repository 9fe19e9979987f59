"""Scores a fitted model on held-out units, through a curator of their own."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from hushtab.methods.interface import Model
from hushtab.outcomes.scores import Score
from hushtab.privacy.curator import Curator
from hushtab.privacy.rows.blocks import Block


def score_holdout(curator: Curator, model: Model) -> Score:
    """Spends the whole budget of `curator`, whose rows are encoded and were not used to fit `model`."""
    curator.recode(partial(scored_blocks, model))
    return model.outcome.score(curator)


def scored_blocks(model: Model, block: Block) -> Iterable[Block]:
    rows = block.open()
    if not len(rows):  # whether a block is empty is private, so no model may get the chance to fail on one
        return []
    with np.errstate(all="ignore"):  # a warning would tell of one row
        scores = model.outcome.row_scores(model.rowwise_probabilities(rows.x), rows.y)
    return [block.with_x(scores)]
