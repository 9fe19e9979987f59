"""From a table to its description, and why that is private.

1. Rows are reached through `open_private` alone. It charges the ledger for the whole guarantee, and then
   hands over one curator with that budget.
2. Whatever the schema leaves out, the groups' names included, is discovered as for a release, from the same
   budget. Only that costs extra delta. It differs in three public shares, in keeping a code for levels
   that were too rare to name, and in wider bounds for years.
3. Every later question is `RowCount` or one of the four sums in queries.py. Each states its bound, which the
   curator enforces on every row, and on every person by taking the mean of their rows. A person whose
   rows lie in several groups is still within it, by the triangle inequality.
4. Groups, edges, clipping ranges, knots and shares follow from the schema and from earlier noisy answers
   (measuring.py). The curator refuses shares that pass the whole, so they compose adaptively to mu-GDP.
5. The figures, their intervals, and which of them are lost or left out are post-processing. No exact count,
   extreme or size exists outside the curator.

Tests replay one table's answers on its neighbour, and require the same bytes in every format.
"""

from dataclasses import replace

from hushtab.access import PrivacyTerms, open_private
from hushtab.analysis.describing.figures import described, figures_of
from hushtab.analysis.describing.measuring import Measured, measure
from hushtab.analysis.describing.summary import Figure, Summary
from hushtab.analysis.describing.variables import Category, Number, variables_of, with_groups
from hushtab.errors import InputError
from hushtab.preprocess.discovery.budget import Price, Prices
from hushtab.preprocess.discovery.discover import Discovery, discover
from hushtab.preprocess.discovery.ranges import YEARS
from hushtab.privacy.curator import Curator
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Column, Schema

# A model can hash rare levels and clip a thin tail. A table must name the one and average the other.
_PRICES = Prices(outcome=Price(40, 0.003, 0.1), types=Price(50, 0.01, 0.15), levels=Price(120, 0.02, 0.2))
_MOST_UNLABELLED = 0.02
_BEYOND_YEAR_CODES = 200_000  # such as -9999 and 99999


def make_summary(table: Table, declared: Schema, terms: PrivacyTerms, by: str | None = None) -> Summary:
    """Spends the whole of `terms` on describing the table, and each group of the column `by`."""
    if declared.outcome and not declared.target:
        raise InputError("An outcome needs its column. Name it with --target (target= in Python).")
    cautions = [f"The weights in {declared.weight.column!r} were not applied."] if declared.weight else []
    declared = declared.changed(weight=None)
    if by is not None:
        declared, by = with_groups(table, declared, by, terms.person)
    with open_private(table, declared, terms, "describe", discovering=_discover) as private:
        curator, schema, found = private.curator, private.schema, private.discovery
        variables = variables_of(schema)
        grouped = next((v for v in variables if isinstance(v, Category) and v.name == by and v.labels), None)
        variables = [variable for variable in variables if variable is not grouped]
        times = [v for v in variables if isinstance(v, Number) and v.name == schema.target]
        measured = measure(curator, variables, grouped, times[0] if schema.kind == "survival" else None)
        figures = list(figures_of(measured, variables, schema))
        cautions += _clipping_cautions(measured, declared, schema)
        if by is not None and grouped is None:
            cautions.append(f"No value of {by!r} showed through the noise, so there are no groups.")
        return Summary(
            guarantee=curator.guarantee,
            person=terms.person,
            checked=bool(terms.check),
            multiline=bool(table.multiline),
            recorded=private.recorded,
            partition=terms.partition and str(terms.partition),
            target=schema.target or None,
            by=grouped.name if grouped else None,
            groups=[group.name for group in measured.groups if group.name is not None],
            columns={variable.name: described(variable, measured) for variable in variables},
            left_out=found.reasons,
            cautions=[*curator.guarantee.cautions(), *cautions, *_cautions(found, figures)],
            spending=curator.spending,
            figures=figures,
        )


def _discover(curator: Curator, declared: Schema) -> Discovery:
    found = discover(curator, declared, prices=_PRICES)
    columns = {name: _with_room(declared.columns[name], each) for name, each in found.schema.columns.items()}
    return replace(found, schema=found.schema.changed(columns=columns))


def _with_room(declared: Column, found: Column) -> Column:
    """A model may take a rare level as missing, and clip a 0 or a 9999 beside years. A table may not."""
    if found.values is not None and not declared.is_complete:
        return Column(values=found.values, buckets=1)
    if found.type != "number":
        return found
    assert found.low is not None
    assert found.high is not None
    return found.within(
        -_BEYOND_YEAR_CODES if declared.low is None and found.low == YEARS[0] else found.low,
        _BEYOND_YEAR_CODES if declared.high is None and found.high == YEARS[1] else found.high,
    )


def _clipping_cautions(measured: Measured, declared: Schema, schema: Schema) -> list[str]:
    outcome, tops = declared.outcome, {name: column.max for name, column in declared.columns.items()}
    if outcome:
        tops |= {declared.target: outcome.max, outcome.exposure or "": outcome.max_exposure}
    cautions = [
        f"Some values of {name!r} seem to lie beyond the range that was discovered for it, and were "
        "clipped, so its mean is too low. Give its bounds in a schema."
        for name, number in measured.numbers.items()
        if tops.get(name) is None
        and measured.groups[0].distribution(number.edges, number.haar).crowds_its_top
    ]
    if schema.outcome and schema.outcome.exposure:
        cautions.append(
            f"The rate counts at most {measured.numbers[schema.target].clipped_to.high:g} of "
            f"{schema.target!r} in a row. If a few rows have many more, it is too low."
        )
    return cautions


def _cautions(found: Discovery, figures: list[Figure]) -> list[str]:
    cautions = [
        f"The noise hid the range of {name!r}, so it was guessed. Give its bounds in a schema."
        for name in found.unseen
    ]
    if found.unlabelled > _MOST_UNLABELLED:
        cautions.append("Some classes were too rare to discover, and their rows are left out. Use --classes.")
    lost = [figure.value is None for figure in figures if figure.statistic in ("n", "share", "median")]
    if sum(lost) > len(lost) / 2:
        cautions.append(
            "Most figures are lost in the noise. Fewer columns or groups, a schema or a larger epsilon helps."
        )
    return cautions
