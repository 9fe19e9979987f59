"""One SELECT that scores a table.

It is a chain of projections with no join, so each row is scored alone and in place. A term's tables are
constant arrays, and raw predictions are summed in whole units of 1 / RAW_UNIT, so they are exact.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import assert_never

import numpy as np

from hushtab.arrays import Array, Floats
from hushtab.errors import InputError
from hushtab.export.columns import BLANK_KEYS, Category, Measure
from hushtab.export.dialects import Dialect
from hushtab.export.outputs import LARGEST_EXPONENT, LARGEST_SCORE, ClassOutput, MeanOutput, SurvivalOutput
from hushtab.export.portable import RAW_UNIT, WEIGHT_UNIT, Portable, whole
from hushtab.export.steps import chained
from hushtab.models import terms
from hushtab.privacy.rowwise import FEATURE_UNIT
from hushtab.progress import warn

TESTS = "hush_tests"
_WORD_BITS = 62
_FAN_OUT = 16  # of a sum: SQLite and DuckDB limit how deep an expression may be
_REPLACES_A_STEP = 12  # SQLite's parser has room for about 30 nested calls
_LEAST_EXPONENT = -300  # PostgreSQL raises an error where a double would underflow
_ROUNDER = 3 * 2.0**51  # adding and subtracting it rounds ties to even, which SQL's round() does not
_WORTH_AN_INDEX = 0.5  # a table with fewer distinct values than this share is stored as those, and an index


def to_sql(model: Portable, dialect: Dialect, table: str, keep: Sequence[str]) -> str:
    _check_names(model, dialect, keep)
    if clashes := [name for name in keep if name in model.output.names]:
        raise InputError(f"The output has its own column {clashes[0]!r}. Rename the one to keep.")
    query = _Query(model, dialect)
    kept = {f"kept_{k}": name for k, name in enumerate(keep)}
    query.read({own: f"input.{dialect.identifier(name)}" for own, name in kept.items()})
    query.add_main_effects_and_products()
    for term in model.terms:
        match term:
            case terms.ResidualHistogram():
                query.add_histogram(term)
            case terms.FourierFeatures():
                query.add_fourier(term)
            case terms.MainEffect() | terms.Product():
                pass
            case _:
                assert_never(term)
    results = [*kept, *query.outputs()], [*keep, *model.output.names]
    select = [f"{value} AS {dialect.identifier(name)}" for value, name in zip(*results, strict=True)]
    source = ".".join(map(dialect.identifier, table.split(".")))
    header = model.comment(
        "--",
        f"For {dialect.title}. {dialect.advice}",
        f"To check it, put {TESTS} in place of the table in hush_step_1. Its rows are invented, and the",
        'results should equal its "expected" columns to six digits.',
    )
    return f"{header}WITH {_tests(model, dialect)},\n{chained(query.steps, source, select, dialect)}\n"


class _Query:
    """Builds the steps, from the cells to the outputs."""

    def __init__(self, model: Portable, dialect: Dialect) -> None:
        self._model, self._sql = model, dialect
        self.steps: list[dict[str, str]] = []
        self._raws = [f"raw_{k}" for k in range(model.width)]

    def _step(self, named: Mapping[str, str]) -> None:
        if named:
            self.steps.append(dict(named))

    def read(self, kept: Mapping[str, str]) -> None:
        """From the table's cells to each column's bin, counted from 1 as an array's elements are."""
        sql, columns = self._sql, list(enumerate(self._model.columns))
        cells = {}
        for j, column in columns:
            reader = (
                sql.as_text if isinstance(column, Category) else sql.seconds if column.is_date else sql.number
            )
            cells[f"value_{j}"] = reader(f"input.{sql.identifier(column.name)}")
        if exposure := self._model.exposure:
            cells["exposure"] = sql.number(f"input.{sql.identifier(exposure)}")
        self._step({**kept, **cells})
        categories = {j: column for j, column in columns if isinstance(column, Category)}
        self._find_keys(categories)
        self._step(sql.constants)
        if sql.searches_in_steps:
            self._search({j: column.edges for j, column in columns if isinstance(column, Measure)})
        bins = (self._level(j, c) if isinstance(c, Category) else self._interval(j, c) for j, c in columns)
        self._step({f"bin_{j}": f"CAST({each} AS BIGINT) + 1" for j, each in enumerate(bins)})

    def _find_keys(self, categories: Mapping[int, Category]) -> None:
        """Respelling is slow, so a value that is a level as it stands is spared it."""
        sql, folds = self._sql, {j: self._sql.folding(column.folds) for j, column in categories.items()}
        self._step(
            {f"level_{j}": self._case(f"value_{j}", c.spellings, "NULL") for j, c in categories.items()}
        )
        tidied = {j: sql.tidy(f"CASE WHEN level_{j} IS NULL THEN value_{j} END") for j in categories}
        self._step({f"value_{j}": text for j, text in tidied.items()})
        self._step({f"key_{j}": f"value_{j}" for j in categories})
        for start in range(0, max(map(len, folds.values()), default=0), _REPLACES_A_STEP):
            step = {f"key_{j}": f"key_{j}" for j in categories}
            for j, calls in folds.items():
                for call, old, new in calls[start : start + _REPLACES_A_STEP]:
                    step[f"key_{j}"] = f"{call}({step[f'key_{j}']}, {sql.text(old)}, {sql.text(new)})"
            self._step(step)
        lowered = {f"key_{j}": (f"lower(key_{j})", column.reads_numerals) for j, column in categories.items()}
        self._step({name: sql.numeral(key) if numerals else key for name, (key, numerals) in lowered.items()})

    def _level(self, j: int, column: Category) -> str:
        sql, found, key = self._sql, str(column.missing_bin), f"key_{j}"
        if column.buckets:
            bucket = f" + {sql.bucket(key, column.buckets)}" if column.buckets > 1 else ""
            blanks = ", ".join(map(sql.text, BLANK_KEYS))
            found = f"CASE WHEN {key} NOT IN ({blanks}) THEN {len(column.levels)}{bucket} ELSE {found} END"
        found = self._case(f"value_{j}", column.exceptions, self._case(key, column.keys, found))
        return f"COALESCE(CAST(level_{j} AS INTEGER), {found})"

    def _case(self, text: str, bins: Mapping[str, int], otherwise: str) -> str:
        whens = " ".join(f"WHEN {self._sql.text(each)} THEN {code}" for each, code in bins.items())
        return f"CASE {text} {whens} ELSE {otherwise} END" if whens else otherwise

    def _interval(self, j: int, column: Measure) -> str:
        value, edges = f"value_{j}", [self._sql.real(edge) for edge in column.edges]

        def search(low: int, high: int) -> str:
            if low == high:
                return str(low)
            middle = (low + high) // 2
            below, above = search(low, middle), search(middle + 1, high)
            return f"CASE WHEN {value} < {edges[middle]} THEN {below} ELSE {above} END"

        codes = f" OR {value} IN ({', '.join(map(self._sql.real, column.missing))})" if column.missing else ""
        found = f"node_{j} - 1" if self._sql.searches_in_steps else search(0, len(edges))
        return f"CASE WHEN {value} IS NULL{codes} THEN {column.missing_bin} ELSE {found} END"

    def _search(self, edges: Mapping[int, Floats]) -> None:
        """A binary search with a step for each level of its tree. An edge is held as two integers."""
        depths = {j: len(each).bit_length() for j, each in edges.items()}
        self._step({f"node_{j}": "1" for j in edges})
        for level in range(max(depths.values(), default=0)):
            step = {}
            for j in (j for j in edges if level < depths[j]):
                padded = np.r_[edges[j], np.full(2 ** depths[j] - 1 - len(edges[j]), edges[j][-1])]
                half = 2 ** (depths[j] - level - 1)
                fractions, exponents = np.frexp(padded[half - 1 :: 2 * half])
                digits = self._lookup(whole(fractions, 2**53), f"node_{j}")
                edge = f"{digits} / {2**53}.0 * pow(2, {self._lookup(exponents, f'node_{j}')})"
                step[f"node_{j}"] = f"min(2 * node_{j} - (value_{j} < {edge}), {len(edges[j]) // half + 1})"
            self._step(step)

    def add_main_effects_and_products(self) -> None:
        model, factors = self._model, dict[str, str]()
        added = [[str(each)] for each in whole(model.intercept, RAW_UNIT)]
        products: dict[str, str] = {}
        for term in model.terms:
            if isinstance(term, terms.MainEffect):
                for parts, values in zip(added, whole(term.values, RAW_UNIT), strict=True):
                    parts.append(self._lookup(values, f"bin_{term.columns[0]}"))
            elif isinstance(term, terms.Product):
                lookups = (
                    self._lookup(t, f"bin_{j}") for t, j in zip(term.factors, term.columns, strict=True)
                )
                first, second = (factors.setdefault(each, f"factor_{len(factors)}") for each in lookups)
                name = f"product_{len(products)}"
                products[name] = (
                    f"({first} * {second} + {FEATURE_UNIT // 2}) >> {FEATURE_UNIT.bit_length() - 1}"
                )
                for parts, weight in zip(added, whole(term.weights, WEIGHT_UNIT), strict=True):
                    parts.append(f"{name} * {weight}")
        self._step({name: lookup for lookup, name in factors.items()})
        self._step(products)
        wide = ([f"CAST({parts[0]} AS BIGINT)", *parts[1:]] for parts in added)
        self._step({raw: _sum(parts) for raw, parts in zip(self._raws, wide, strict=True)})

    def add_histogram(self, term: terms.ResidualHistogram) -> None:
        sql, grids, size = self._sql, len(term.grids), term.grids.size
        totals = self._summed_lookups(term.columns, term.grids.offsets, size if 2**16 % size == 0 else 2**16)
        cells = (
            f"({total} & 65535) % {size} + 1" if 2**16 % size else sql.wrapped(total, size)
            for total in totals
        )
        self._step({f"cell_{g}": cell for g, cell in enumerate(cells)})
        means = {}
        for k, sums in enumerate(whole(term.sums, terms.SUM_UNIT).reshape(-1, grids, size)):
            total = _sum([self._lookup(table, f"cell_{g}") for g, table in enumerate(sums)])
            means[f"mean_{k}"] = f"{sql.as_real(total)} / {terms.SUM_UNIT} / {grids}"
        self._step(means)
        floor, prior = sql.real(float(term.floored(np.zeros(1))[0])), sql.real(term.prior_variance)
        self._step({"curvature": f"{sql.greatest}(mean_{self._model.width}, 0) + {floor}"})
        gain = f"{prior} * curvature / (curvature + {sql.real(term.noise)} + {prior} * curvature * curvature)"
        self._add_bounded(
            [f"{sql.real(term.weight)} * ({gain}) * mean_{k}" for k in range(self._model.width)]
        )

    def add_fourier(self, term: terms.FourierFeatures) -> None:
        sql, width = self._sql, len(str(-FEATURE_UNIT))
        totals = self._summed_lookups(term.columns, term.phases, terms.TURN)
        circle = {"cosines": terms.CIRCLE[:, 0], "sines": terms.CIRCLE[:, 1]}
        phases = {f"phase_{f}": sql.wrapped(total, terms.TURN) for f, total in enumerate(totals)}
        self._step(phases | {name: sql.array(values.tolist(), width) for name, values in circle.items()})
        features = [sql.element(name, phase, width) for phase in phases for name in circle]
        if self._model.width > 1:  # each is then used more than once
            self._step({f"feature_{k}": feature for k, feature in enumerate(features)})
            features = [f"feature_{k}" for k in range(len(features))]
        totals = [
            _sum([f"{feature} * {weight}" for feature, weight in zip(features, weights, strict=True)])
            for weights in whole(term.weights, WEIGHT_UNIT).T
        ]
        self._add_bounded([f"{sql.as_real(total)} / {RAW_UNIT}" for total in totals])

    def _add_bounded(self, effects: Sequence[str]) -> None:
        """As `bounded_effect`."""
        rounder, step = self._sql.real(_ROUNDER), {}
        for raw, effect in zip(self._raws, effects, strict=True):
            units = f"{self._clip(effect, -terms.LARGEST_EFFECT, terms.LARGEST_EFFECT)} * {terms.EFFECT_UNIT}"
            rounded = f"CAST(({units} + {rounder}) - {rounder} AS BIGINT)"
            step[raw] = f"{raw} + {rounded} * {RAW_UNIT // terms.EFFECT_UNIT}"
        self._step(step)

    def _summed_lookups(self, columns: Sequence[int], given: Sequence[Array], modulus: int) -> list[str]:
        """From a [bins, size] table for each column to `size` sums, right modulo this power of two.

        Several entries share an integer, each with room for its sum, so a few lookups serve them all.
        """
        tables, span = [table.astype(np.int64) % modulus for table in given], self._sql.words_an_element
        bits = max(sum(int(table.max()) for table in tables), modulus - 1, 1).bit_length()
        lanes, size = _WORD_BITS // bits, tables[0].shape[1]
        sums, words = {}, {}
        for k, start in enumerate(range(0, size, lanes * span)):
            parts = (table[:, start : start + lanes * span].astype(object) for table in tables)
            packed = ((part << (bits * np.arange(part.shape[1]).astype(object))).sum(1) for part in parts)
            sums[f"sum_{k}"] = _sum(
                [self._lookup(t, f"bin_{j}") for t, j in zip(packed, columns, strict=True)]
            )
            for word in range(span):
                shifted = f"(CAST(sum_{k} AS {self._sql.widest}) >> {word * lanes * bits})"
                words[f"word_{k * span + word}"] = f"CAST({shifted} & {2 ** (lanes * bits) - 1} AS BIGINT)"
        self._step(sums)
        self._step(words)
        return [f"(word_{k // lanes} >> {k % lanes * bits})" for k in range(size)]

    def _lookup(self, table: Array, index: str) -> str:
        distinct, places = np.unique(table, return_inverse=True)
        if len(distinct) == 1:
            return f"CAST('{distinct[0]}' AS {self._sql.type_for(distinct[0])})"
        width = max(len(str(distinct[0])), len(str(distinct[-1])))
        if len(distinct) < _WORTH_AN_INDEX * len(table) and width > 2 * len(str(len(distinct))) + 1:
            table, index = distinct, self._lookup(places + 1, index)
        return self._sql.element(self._sql.array(table.tolist(), width), index, width)

    def outputs(self) -> list[str]:
        """An expression for each output column."""
        sql, output = self._sql, self._model.output
        raws = [f"{sql.as_real(raw)} / {RAW_UNIT}" for raw in self._raws]
        if isinstance(output, ClassOutput):
            return list(self._classes(output, raws if len(raws) > 1 else [f"-{raws[0]}", raws[0]]))
        self._step({"linear": f"{sql.real(output.offset)} + {sql.real(output.scale)} * ({raws[0]})"})
        match output:
            case MeanOutput():
                mean = self._exp("linear", LARGEST_EXPONENT) if output.link == "log" else "linear"
                self._step({"mean": self._clip(mean, output.low, output.high)})
                return (
                    ["CASE WHEN exposure >= 0 THEN mean * exposure END", "mean"]
                    if output.exposure
                    else ["mean"]
                )
            case SurvivalOutput():
                ratio = self._exp("linear", LARGEST_SCORE)
                exponents = (f"-({sql.real(hazard)} * {ratio})" for hazard in output.hazards.values())
                return ["linear", *(f"1 - {self._exp(exponent, 0)}" for exponent in exponents)]

    def _classes(self, output: ClassOutput, logits: Sequence[str]) -> Iterator[str]:
        sql, classes = self._sql, range(len(logits))
        self._step({f"logit_{k}": logit for k, logit in enumerate(logits)})
        self._step({"top": f"{sql.greatest}({', '.join(f'logit_{k}' for k in classes)})"})
        self._step({f"odds_{k}": self._exp(f"logit_{k} - top", 0) for k in classes})
        self._step({"total": _sum([f"odds_{k}" for k in classes])})
        whens = (f"WHEN logit_{k} THEN {sql.text(label)}" for k, label in enumerate(output.classes))
        yield f"CASE top {' '.join(whens)} END"
        yield from (f"odds_{k} / total" for k in classes)

    def _exp(self, exponent: str, most: float) -> str:
        return f"exp({self._clip(exponent, _LEAST_EXPONENT, most)})"

    def _clip(self, value: str, low: float, high: float) -> str:
        sql = self._sql
        return f"{sql.least}({sql.greatest}({value}, {sql.real(low)}), {sql.real(high)})"


def _sum(parts: Sequence[str]) -> str:
    while len(parts) > _FAN_OUT:
        parts = [_sum(parts[start : start + _FAN_OUT]) for start in range(0, len(parts), _FAN_OUT)]
    return f"({' + '.join(parts)})"


def _tests(model: Portable, dialect: Dialect) -> str:
    """A table of the test cases, with a SELECT for each."""
    dates = {column.name for column in model.columns if isinstance(column, Measure) and column.is_date}

    def literal(name: str, value: float | str | None) -> str:
        if value is None or isinstance(value, str):
            return "NULL" if value is None else dialect.text(value)
        return dialect.date(value) if name in dates else dialect.real(value)

    given = [[literal(name, value) for value in values] for name, values in model.cases.inputs.items()]
    expected = [
        [repr(value) if isinstance(value, float) else literal("", value) for value in values]
        for values in model.cases.outputs.values()
    ]
    names = [*model.cases.inputs, *(f"expected {name}" for name in model.cases.outputs)]
    rows = ",\n  ".join(f"({', '.join(row)})" for row in zip(*given, *expected, strict=True))
    return f"{TESTS} ({', '.join(map(dialect.identifier, names))}) AS (VALUES\n  {rows})"


def _check_names(model: Portable, dialect: Dialect, keep: Sequence[str]) -> None:
    """A database that cannot tell two inputs apart would read one of them twice."""
    most = dialect.most_name_bytes
    for names, are_inputs in (([*model.cases.inputs], True), ([*keep, *model.output.names], False)):
        seen: dict[bytes, str] = {}
        for name in names:
            encoded = name.encode()
            if len(encoded) > most:
                warn(f"{dialect.title} cuts names to {most} bytes, and so shortens {name!r}.")
            held = (encoded.lower() if dialect.ignores_case else encoded)[:most]
            clash = f"{dialect.title} cannot tell the columns {seen.get(held)!r} and {name!r} apart"
            if held in seen and are_inputs:
                raise InputError(f"{clash}. Use another --dialect, or another target.")
            if held in seen:
                warn(f"{clash}, so take the results by position.")
            seen[held] = name
