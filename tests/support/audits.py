"""Invented rows for the audit's tests. Every row is distinct, and the labels are noisy."""

import numpy as np
import pandas as pd

from hushtab.audit import AuditPlan
from hushtab.audit.dataset import Dataset
from hushtab.tables.layout import Layout, Levels, Range


def quick(**changes):
    return AuditPlan(**{"repeats": 3, "references": 2, "jobs": 1, "compare": False, **changes})


def encoded_rows(rows=300, numbers=8, seed=0):
    random = np.random.default_rng(seed)
    x = np.column_stack([random.normal(size=(rows, numbers)).clip(-5, 5), random.integers(3, size=rows)])
    y = (x[:, 0] + x[:, 1] + random.normal(size=rows) > 0).astype(np.int64)
    layout = Layout((*[Range(-5, 5)] * numbers, Levels(3)), 2)
    return Dataset(x, y, layout, ("no", "yes"), np.arange(rows))


def clinic(rows=300, seed=0):
    dataset = encoded_rows(rows, seed=seed)
    frame = pd.DataFrame(dataset.x[:, :-1].round(3)).add_prefix("test")
    frame["ward"] = np.array(["north", "south", "east"])[dataset.x[:, -1].astype(int)]
    frame["outcome"] = np.array(dataset.classes)[dataset.y]
    return frame
