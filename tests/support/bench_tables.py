"""Small invented tables for the benchmark's tests, and methods to plug into it."""

import numpy as np
import pandas as pd

from hushtab import InputError, Schema
from support.outcomes import cohort, schema_of

COLUMNS = {"age": {"min": 0, "max": 200}, "dose": {"min": 0, "max": 50}, "ward": {"values": list("abc")}}


def write_table(folder, name, *, classes=2, rows=600, seed=0):
    """The label follows the age, with some noise."""
    random, labels = np.random.default_rng(seed), [f"grade {number}" for number in range(classes)]
    age = random.uniform(20, 80, rows).round(1)
    grade = np.clip((age + random.normal(0, 6, rows) - 20) * classes // 60, 0, classes - 1).astype(int)
    frame = pd.DataFrame(
        {
            "age": age,
            "dose": np.where(random.random(rows) < 0.1, np.nan, random.gamma(2, 1, rows).round(2)),
            "ward": random.choice(["a", "b", "c", ""], rows),
            "grade": np.array(labels)[grade],
        }
    )
    folder.mkdir(exist_ok=True)
    frame.to_csv(folder / f"{name}.csv.gz", index=False, compression={"method": "gzip", "mtime": 0})
    Schema(target="grade", classes=labels, columns=COLUMNS).save(folder / f"{name}.schema.json")
    return folder


def write_cohort(folder, kind, rows=1500, weighted=False):
    """A table named for its kind of outcome."""
    folder.mkdir(exist_ok=True)
    schema = schema_of(kind, weighted=weighted)
    cohort(rows)[[*schema.columns, *schema.roles]].to_csv(folder / f"{kind}.csv", index=False)
    schema.save(folder / f"{kind}.schema.json")
    return folder


def refusing(x, y, layout, guarantee):
    raise InputError("It takes nothing.")


def random_guess(x, y, layout, guarantee):
    return lambda rows: np.random.default_rng().dirichlet(np.ones(layout.classes), len(rows))


def two_classes_only(x, y, layout, guarantee):
    if layout.classes > 2:
        raise InputError("It takes <b>two</b> classes.")
    return random_guess(x, y, layout, guarantee)


def wrong_shape(x, y, layout, guarantee):
    return lambda rows: np.ones(len(rows))


def elsewhere_only(x, y, layout, guarantee):
    """Fails in a test's own process, and so shows that a worker ran it."""
    from distributed import get_worker

    get_worker()
    return random_guess(x, y, layout, guarantee)
