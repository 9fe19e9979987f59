"""The whole model as JSON, as docs/reference/model-json.md specifies. The R file and the page hold it."""

import json
from dataclasses import asdict
from typing import Any, assert_never

import numpy as np

from hushtab.export.columns import BLANK_KEYS, Category, Input
from hushtab.export.outputs import ClassOutput, MeanOutput, Output, SurvivalOutput
from hushtab.export.portable import RAW_UNIT, WEIGHT_UNIT, Portable, whole
from hushtab.models import terms
from hushtab.tables.parse.dates import date_text

FORMAT, VERSION = "hushtab-model", 1
Document = dict[str, Any]


def to_json(model: Portable) -> str:
    """With a line for each column, term and test case."""

    def lines(value: object) -> str:
        if isinstance(value, list) and value and isinstance(value[0], dict):
            return "[\n" + ",\n".join(f"  {compact(each)}" for each in value) + "\n ]"
        return compact(value)

    return "{\n" + ",\n".join(f' "{key}": {lines(value)}' for key, value in document(model).items()) + "\n}\n"


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def document(model: Portable) -> Document:
    manifest = model.manifest
    return {
        "format": FORMAT,
        "version": VERSION,
        "about": model.facts,
        "release_sha256": model.sha256,
        "guarantee": asdict(manifest.guarantee),
        "target": manifest.complete_schema.target,
        "output": _output(model.output),
        "columns": [*map(_column, model.columns)],
        "blank": BLANK_KEYS,
        "intercept": whole(model.intercept, RAW_UNIT).tolist(),
        "terms": [*map(_term, model.terms)],
        "tests": cases_of(model),
    }


def cases_of(model: Portable, iso_dates: bool = True) -> list[Document]:
    inputs, outputs = dict(model.cases.inputs), model.cases.outputs
    for column in model.columns:
        if iso_dates and not isinstance(column, Category) and column.is_date:
            inputs[column.name] = [date_text(v) if isinstance(v, float) else v for v in inputs[column.name]]
    rows = zip(zip(*inputs.values(), strict=True), zip(*outputs.values(), strict=True), strict=True)
    return [
        {"input": dict(zip(inputs, given, strict=True)), "output": dict(zip(outputs, expected, strict=True))}
        for given, expected in rows
    ]


def _column(column: Input) -> Document:
    if isinstance(column, Category):
        matching = {"keys": column.keys, "folds": column.folds, "buckets": column.buckets}
        return {
            "name": column.name,
            "type": "category",
            "levels": column.levels,
            **matching,
            "unseen": column.unseen,
        }
    declared = column.declared
    return {
        "name": column.name,
        "type": declared.type,
        "min": declared.low,
        "max": declared.high,
        "unit": declared.unit,
        "missing": column.missing,
        "edges": column.edges.tolist(),
    }


def _term(term: terms.Term) -> Document:
    match term:
        case terms.MainEffect():
            kind, tables = "main", {"values": whole(term.values, RAW_UNIT).T.tolist()}
        case terms.Product():
            kind, (first, second) = "product", (table.tolist() for table in term.factors)
            tables = {"first": first, "second": second, "weights": whole(term.weights, WEIGHT_UNIT).tolist()}
        case terms.ResidualHistogram():
            kind, grids = "histogram", term.grids
            tables = {
                "size": grids.size,
                "floor": float(term.floored(np.zeros(1))[0]),
                "noise": term.noise,
                "prior": term.prior_variance,
                "weight": term.weight,
                "offsets": [table.tolist() for table in grids.offsets],
                "sums": whole(term.sums, terms.SUM_UNIT).reshape(-1, len(grids), grids.size).tolist(),
            }
        case terms.FourierFeatures():
            kind, weights = "fourier", whole(term.weights, WEIGHT_UNIT)
            tables = {
                "phases": [table.tolist() for table in term.phases],
                "cosine": weights[0::2].tolist(),
                "sine": weights[1::2].tolist(),
            }
        case _:
            assert_never(term)
    return {"type": kind, "columns": list(term.columns), **tables}


def _output(output: Output) -> Document:
    match output:
        case ClassOutput():
            return {"type": "class", **asdict(output)}
        case MeanOutput():
            return {"type": "mean", **asdict(output)}
        case SurvivalOutput():
            baseline = {"times": output.baseline.times.tolist(), "hazards": output.baseline.hazards.tolist()}
            at = [{"name": name, "time": time} for name, time in output.at.items()]
            link = {"offset": output.offset, "scale": output.scale}
            return {"type": "survival", "event": output.event, **link, **baseline, "at": at}
