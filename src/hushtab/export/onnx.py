"""An ONNX graph of standard operators, from the typed columns to the prediction."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import reduce
from typing import Any, assert_never

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from hushtab import __version__
from hushtab.export.columns import BLANK_KEYS, NUMERAL, SPACES, Category, Measure
from hushtab.export.json import cases_of, compact
from hushtab.export.outputs import LARGEST_EXPONENT, LARGEST_SCORE, ClassOutput, MeanOutput, SurvivalOutput
from hushtab.export.portable import Portable
from hushtab.models import terms
from hushtab.privacy.rowwise import FEATURE_UNIT
from hushtab.progress import warn

_OPSETS, _IR_VERSION = {"": 20, "ai.onnx.ml": 2}, 9  # 20 brought RegexFullMatch
_LONGEST_PATTERN = 40_000  # characters: RE2 refuses to compile one that needs more than 8 MB
_SPACE = f"[ {SPACES}]"


def to_onnx(model: Portable) -> bytes:
    graph = _Graph(model)
    results = graph.results(graph.raw(graph.bins()))
    outputs = []
    for name, (value, width) in results.items():
        free = name
        while free in model.cases.inputs:
            free += "_"
        if free != name:
            warn(f"An input is called {name!r}, so that output is called {free!r}.")
        graph.nodes.append(helper.make_node("Identity", [value], [free]))
        outputs.append(helper.make_tensor_value_info(free, TensorProto.DOUBLE, ["rows", width]))
    texts = {column.name for column in model.columns if isinstance(column, Category)}
    inputs = [
        helper.make_tensor_value_info(
            name, TensorProto.STRING if name in texts else TensorProto.DOUBLE, ["rows", 1]
        )
        for name in model.cases.inputs
    ]
    built = helper.make_model(
        helper.make_graph(graph.nodes, "hushtab", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="hushtab",
        producer_version=__version__,
        doc_string=model.comment("", "Dates are seconds since 1970. Missing is NaN, or the empty string."),
    )
    told = {"guarantee": asdict(model.manifest.guarantee), "tests": cases_of(model, iso_dates=False)}
    told |= {"classes": model.output.classes} if isinstance(model.output, ClassOutput) else {}
    helper.set_model_props(built, {"release_sha256": model.sha256} | {k: compact(v) for k, v in told.items()})
    return bytes(built.SerializeToString())


class _Graph:
    """Methods take and give the names of values. Numbers are doubles, and indices are 64-bit integers."""

    def __init__(self, model: Portable) -> None:
        self._model, self._prefix = model, "hush_"
        while any(name.startswith(self._prefix) for name in model.cases.inputs):
            self._prefix += "_"
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def _op(self, kind: str, *inputs: ArrayLike, **attributes: Any) -> str:
        """An input that is not a name becomes a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(
            helper.make_node(kind, names, [name := f"{self._prefix}{len(self.nodes)}"], **attributes)
        )
        return name

    def _constant(self, value: ArrayLike) -> str:
        name = f"{self._prefix}constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def _sum(self, values: Sequence[str]) -> str:
        return reduce(lambda total, value: self._op("Add", total, value), values)

    def bins(self) -> str:
        """[rows, columns]."""
        columns = self._model.columns
        measures = {j: column for j, column in enumerate(columns) if isinstance(column, Measure)}
        levels = {j: self._level(column) for j, column in enumerate(columns) if isinstance(column, Category)}
        parts = [self._intervals(list(measures.values()))] if measures else []
        joined = self._op("Concat", *parts, *levels.values(), axis=1)
        return self._op("Gather", joined, np.argsort([*measures, *levels]), axis=1)

    def _intervals(self, columns: Sequence[Measure]) -> str:
        """A binary search of every column at once, in edges padded to a power of two."""
        depth = max(max(len(column.edges) for column in columns).bit_length(), 1)
        edges, starts = np.full((len(columns), 2**depth), np.inf), np.arange(len(columns)) * 2**depth
        codes = np.full((max(len(column.missing) for column in columns), len(columns)), np.nan)
        for k, column in enumerate(columns):
            edges[k, 1 : 1 + len(column.edges)], codes[: len(column.missing), k] = (
                column.edges,
                column.missing,
            )
        x = self._op("Concat", *(column.name for column in columns), axis=1)
        padded = self._constant(edges.ravel())
        is_usable = self._op("Less", self._op("Abs", x), np.inf)
        for code in codes:
            is_usable = self._op("And", is_usable, self._op("Not", self._op("Equal", x, code)))
        place = self._constant(starts)
        for step in reversed(range(depth)):
            further = self._op("Add", place, 2**step)
            is_passed = self._op("LessOrEqual", self._op("Gather", padded, further), x)
            place = self._op("Where", is_passed, further, place)
        return self._op("Where", is_usable, self._op("Sub", place, starts), [c.missing_bin for c in columns])

    def _level(self, column: Category) -> str:
        """ONNX cannot respell text. A pattern for each bit of the bin matches every key with that bit."""
        found = self._constant([[column.missing_bin]])
        if column.buckets:
            is_blank = self._matches(column, [_pattern(key, column.folds) for key in BLANK_KEYS])
            found = self._op("Where", is_blank, found, len(column.levels))
        patterns = [(_pattern(key, column.folds), code + 1) for key, code in column.keys.items()]
        if sum(len(pattern) for pattern, _ in patterns) > _LONGEST_PATTERN:
            warn(f"{column.name!r} has so many levels that ONNX needs each exactly as the release has it.")
            patterns = []
        bits = []
        for bit in range(max((number for _, number in patterns), default=0).bit_length()):
            if chosen := [pattern for pattern, number in patterns if number >> bit & 1]:
                bits.append(self._op("Where", self._matches(column, chosen), 2**bit, 0))
        spelt = column.keys | column.spellings | {"": column.missing_bin}
        exact = self._op(
            "LabelEncoder",
            column.name,
            domain="ai.onnx.ml",
            keys_strings=list(spelt),
            values_int64s=[code + 1 for code in spelt.values()],
            default_int64=0,
        )
        for number in [self._sum(bits), exact] if bits else [exact]:
            found = self._op("Where", self._op("Greater", number, 0), self._op("Sub", number, 1), found)
        for level, code in column.exceptions.items() if patterns else ():
            spaced = f"{_SPACE}+".join(map(_escaped, level.split(" ")))
            found = self._op("Where", self._matches(column, [f"(?-i:{spaced})"]), code, found)
        return found

    def _matches(self, column: Category, patterns: Sequence[str]) -> str:
        return self._op(
            "RegexFullMatch", column.name, pattern=f"(?i){_SPACE}*(?:{'|'.join(patterns)}){_SPACE}*"
        )

    def raw(self, bins: str) -> str:
        """[rows, width]."""
        every = self._model.terms
        mains = [term for term in every if isinstance(term, terms.MainEffect)]
        parts = [self._summed(bins, [term.columns[0] for term in mains], [term.values.T for term in mains])]
        if products := [term for term in every if isinstance(term, terms.Product)]:
            parts.append(self._products(bins, products))
        for term in every:
            match term:
                case terms.ResidualHistogram():
                    parts.append(self._bounded(self._histogram(bins, term)))
                case terms.FourierFeatures():
                    parts.append(self._bounded(self._fourier(bins, term)))
                case terms.MainEffect() | terms.Product():
                    pass
                case _:
                    assert_never(term)
        return self._op("Add", self._sum(parts), self._model.intercept)

    def _looked_up(self, bins: str, columns: Sequence[int], tables: Sequence[np.ndarray]) -> str:
        """From a [bins, ...] table for each of the columns to [rows, columns, ...]."""
        starts = np.cumsum([0, *map(len, tables[:-1])])
        places = self._op("Add", self._op("Gather", bins, list(columns), axis=1), starts)
        return self._op("Gather", np.concatenate(tables), places)

    def _summed(self, bins: str, columns: Sequence[int], tables: Sequence[np.ndarray]) -> str:
        return self._op("ReduceSum", self._looked_up(bins, columns, tables), [1], keepdims=0)

    def _wrapped(self, bins: str, columns: Sequence[int], tables: Sequence[np.ndarray], modulus: int) -> str:
        """[rows, size]. Column by column, since all at once would take gigabytes for a large batch."""
        looked_up = (
            self._op("Gather", t, self._op("Gather", bins, j, axis=1))
            for t, j in zip(tables, columns, strict=True)
        )
        total = self._sum([self._op("Cast", each, to=TensorProto.INT64) for each in looked_up])
        return self._op("Mod", total, modulus)

    def _products(self, bins: str, products: Sequence[terms.Product]) -> str:
        first, second = (
            self._looked_up(bins, [t.columns[side] for t in products], [t.factors[side] for t in products])
            for side in (0, 1)
        )
        lift = terms.LARGEST_FACTOR**2  # Div rounds towards zero, so nothing may be negative
        lifted = self._op(
            "Add", self._op("Mul", first, second), np.int32(lift * FEATURE_UNIT + FEATURE_UNIT // 2)
        )
        units = self._op("Sub", self._op("Div", lifted, np.int32(FEATURE_UNIT)), np.int32(lift))
        weights = np.array([term.weights for term in products]) / FEATURE_UNIT
        return self._op("MatMul", self._op("Cast", units, to=TensorProto.DOUBLE), weights)

    def _histogram(self, bins: str, term: terms.ResidualHistogram) -> str:
        grids, width = term.grids, self._model.width
        cells = self._op("Mod", self._wrapped(bins, term.columns, grids.offsets, 2**16), grids.size)
        sums = self._op("Gather", term.sums.T, self._op("Add", cells, np.arange(len(grids)) * grids.size))
        means = self._op("Div", self._op("ReduceSum", sums, [1], keepdims=0), float(len(grids)))
        positive = self._op("Max", self._op("Gather", means, [width], axis=1), 0.0)
        curvature = self._op("Add", positive, term.floored(np.zeros(1)))
        scaled = self._op("Mul", curvature, term.prior_variance)
        below = self._op("Add", self._op("Add", curvature, term.noise), self._op("Mul", scaled, curvature))
        gain = self._op("Mul", self._op("Div", scaled, below), float(term.weight))
        return self._op("Mul", gain, self._op("Gather", means, np.arange(width), axis=1))

    def _fourier(self, bins: str, term: terms.FourierFeatures) -> str:
        phases = self._wrapped(bins, term.columns, term.phases, terms.TURN)
        waves = (self._op("Gather", terms.CIRCLE[:, k] / FEATURE_UNIT, phases) for k in (0, 1))
        return self._sum([self._op("MatMul", wave, term.weights[k::2]) for k, wave in enumerate(waves)])

    def _bounded(self, effect: str) -> str:
        """As `bounded_effect`."""
        unit, clipped = (
            float(terms.EFFECT_UNIT),
            self._clip(effect, -terms.LARGEST_EFFECT, terms.LARGEST_EFFECT),
        )
        return self._op("Div", self._op("Round", self._op("Mul", clipped, unit)), unit)

    def _clip(self, value: str, low: float, high: float) -> str:
        return self._op("Min", self._op("Max", value, float(low)), float(high))

    def results(self, raw: str) -> dict[str, tuple[str, int]]:
        """Each output's value and width, by its name."""
        output = self._model.output
        if isinstance(output, ClassOutput):
            logits = raw if self._model.width > 1 else self._op("Mul", raw, [-1.0, 1.0])
            return {"probabilities": (self._op("Softmax", logits, axis=1), len(output.classes))}
        linear = self._op("Add", self._op("Mul", raw, output.scale), output.offset)
        match output:
            case MeanOutput():
                mean = self._exp(linear, LARGEST_EXPONENT) if output.link == "log" else linear
                named = {"prediction": self._clip(mean, output.low, output.high)}
                if given := output.exposure:
                    is_usable = self._op(
                        "And", self._op("GreaterOrEqual", given, 0.0), self._op("Less", given, np.inf)
                    )
                    exposure, rate = self._op("Where", is_usable, given, np.nan), named["prediction"]
                    named = {"prediction": self._op("Mul", rate, exposure), "rate": rate}
            case SurvivalOutput():
                named = {"prediction": linear}
                for name, hazard in output.hazards.items():
                    survival = self._op("Exp", self._op("Mul", self._exp(linear, LARGEST_SCORE), -hazard))
                    named[name] = self._op("Sub", 1.0, survival)
        return {name: (value, 1) for name, value in named.items()}

    def _exp(self, exponent: str, most: float) -> str:
        return self._op("Exp", self._op("Min", exponent, float(most)))


def _pattern(key: str, folds: Mapping[str, str]) -> str:
    """Matches the spellings that have this key, where letter case is ignored."""
    if numeral := re.fullmatch(NUMERAL, key):
        minus, digits, fraction = numeral.groups()
        return (minus or "[+]?") + f"0*{digits}" + (f"[.]{fraction[1:]}0*" if fraction else "(?:[.]0*)?")
    sources: dict[str, list[str]] = {}
    for old, new in folds.items():
        sources.setdefault(new, [new]).append(old)
    pieces = re.findall("|".join([*map(re.escape, sorted(sources, key=len, reverse=True)), "(?s:.)"]), key)
    return "".join(
        f"(?:{'|'.join(map(_escaped, sources[piece]))})"
        if piece in sources
        else f"{_SPACE}+"
        if piece == " "
        else _escaped(piece)
        for piece in pieces
    )


def _escaped(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)
