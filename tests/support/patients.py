"""An invented table: age, ward and a yes or no outcome whose risk climbs from 0.2 to 0.8 with age."""

import numpy as np
import pandas as pd

from hushtab import Schema

WARDS = ["north", "south", "east"]
SCHEMA = Schema(
    target="outcome",
    classes=["no", "yes"],
    columns={"age": {"min": 0, "max": 120}, "ward": {"values": WARDS}},
)


def patients(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.uniform(18, 90, rows).round(1)
    outcome = np.where(rng.random(rows) < 0.2 + 0.6 * (age - 18) / 72, "yes", "no")
    return pd.DataFrame({"age": age, "ward": rng.choice(WARDS, rows), "outcome": outcome})


def patient_files(folder, rows=300):
    """Writes the table and its schema, and returns their paths."""
    table, schema = folder / "patients.csv", folder / "patients.schema.json"
    patients(rows).to_csv(table, index=False)
    SCHEMA.save(schema)
    return table, schema


def schema_with(**columns):
    return Schema(target="outcome", classes=["no", "yes"], columns=columns)
