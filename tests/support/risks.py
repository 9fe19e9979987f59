"""One invented measurement, and an outcome that follows it. The best AUC is about 0.80."""

import numpy as np
from sklearn.metrics import roc_auc_score

from hushtab import PrivateClassifier

RELEASE = ("--target", "outcome", "--classes", "no,yes", "--epsilon", 3)


def risks(rows=2000, seed=0):
    random = np.random.default_rng(seed)
    level = random.random(rows)
    return level, np.where(random.random(rows) < 0.05 + 0.9 * level, "yes", "no")


def classifier(**settings):
    return PrivateClassifier(**{"epsilon": 3, "classes": ["no", "yes"]} | settings)


def auc(fitted, rows, outcome, **reading):
    return roc_auc_score(outcome == "yes", fitted.predict_proba(rows, **reading)[:, 1])
