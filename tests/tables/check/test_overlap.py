import pandas as pd
import pytest

from hushtab import InputError
from hushtab.tables.check.overlap import refuse_private_queries
from hushtab.tables.read.source import open_table
from support.patients import SCHEMA, patients


@pytest.mark.parametrize("rows", [300, 3000, 30_000])
def test_another_sample_of_the_same_population_passes_and_a_copy_does_not(rows):
    private = open_table(patients(rows))
    refuse_private_queries(private, open_table(patients(300, seed=1)), SCHEMA)
    precise = patients(rows).assign(age=lambda table: table.age + table.index / 1e6)
    with pytest.raises(InputError, match="would be published"):
        refuse_private_queries(open_table(precise), open_table(precise.sample(100, random_state=0)), SCHEMA)


def test_a_few_private_rows_among_public_ones_are_found():
    private, other = (patients(3000, seed).assign(age=lambda t: t.age + t.index / 1e6) for seed in (0, 1))
    other["age"] += 0.5
    mixed = pd.concat([other[:290], private[:10]])
    with pytest.raises(InputError, match="would be published"):
        refuse_private_queries(open_table(private), open_table(mixed), SCHEMA)
