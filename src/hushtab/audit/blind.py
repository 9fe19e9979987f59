"""A blind attack: how well members can be told from non-members with no access to the model.

Where the user supplies the two sides, they may come from different years or sites. Every attack
then picks up that difference, and would report it as a leak.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from hushtab.arrays import Bools, Floats, Integers
from hushtab.audit.dataset import Dataset
from hushtab.audit.targets.features import standardiser

_FOLDS = 3
_CELLS = 90  # few enough that near copies mostly share one, and enough to spread a shift over the folds
_MOST_FITTED = 5000
_TREES = 30


def blind_scores(dataset: Dataset, member: Bools) -> Floats:
    """Each row's out-of-fold score for being a member, from its cells and its label alone."""
    from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

    random = np.random.default_rng(0)
    x = np.empty((len(dataset), 0), dtype=np.float32)
    if dataset.has_features:
        x = standardiser(dataset.x, dataset.layout)(dataset.x)
    folds = _folds(dataset, x, random)
    rounds = [
        (random.permutation(np.flatnonzero(folds != fold))[:_MOST_FITTED], np.flatnonzero(folds == fold))
        for fold in np.unique(folds)
    ]
    rounds = [(fitted, held) for fitted, held in rounds if len(np.unique(member[fitted])) == 2]

    # How predictable each label is, which shows a change in how labels follow from the cells.
    confidence = np.zeros((len(dataset), dataset.layout.classes))
    for fitted, held in rounds if dataset.has_features else []:
        forest = RandomForestClassifier(_TREES, min_samples_leaf=5, random_state=0)
        forest.fit(x[fitted], dataset.y[fitted])
        confidence[np.ix_(held, forest.classes_)] = forest.predict_proba(x[held])
    x = np.column_stack([x, dataset.y, confidence[np.arange(len(x)), dataset.y]]).astype(np.float32)

    scores = np.zeros(len(dataset))
    for fitted, held in rounds:
        trees = HistGradientBoostingClassifier(
            max_iter=_TREES, max_depth=3, min_samples_leaf=10, early_stopping=False
        )
        scores[held] = trees.fit(x[fitted], member[fitted]).decision_function(x[held])
        scores[held] -= logit(member[fitted].mean())  # the folds differ in their share of members
    return scores


def _folds(dataset: Dataset, x: NDArray[np.float32], random: np.random.Generator) -> Integers:
    """A person's rows stay together, or their side could be learned by heart. Without IDs, near rows do."""
    from sklearn.metrics import pairwise_distances_argmin

    if dataset.persons is not None:
        cells = dataset.persons.codes
    elif dataset.has_features and len(np.unique(x[:_MOST_FITTED], axis=0)) > _CELLS:
        cells = pairwise_distances_argmin(x, x[random.permutation(len(x))[:_CELLS]])
    else:
        cells = np.arange(len(dataset))
    return np.asarray(random.permutation(cells.max() + 1)[cells] % _FOLDS)
