"""What every target is written from: the additive model with nothing to spare, and what is said of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import assert_never

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError
from hushtab.export.cases import Cases, invent_cases
from hushtab.export.columns import Input, category_of, measure_of
from hushtab.export.outputs import ClassOutput, MeanOutput, Output, output_of
from hushtab.methods.registry import ADDITIVE_METHODS
from hushtab.models.terms import FourierFeatures, Grids, MainEffect, Product, ResidualHistogram, Term
from hushtab.outcomes.interface import Wanted
from hushtab.privacy.rowwise import snap_weights
from hushtab.release import summary
from hushtab.release.file import release_sha256
from hushtab.release.manifest import Manifest, Release

RAW_UNIT, WEIGHT_UNIT = 2**24, 2**16  # every effect, and every weight, is a whole number of these parts


@dataclass(frozen=True)
class Portable:
    manifest: Manifest
    sha256: str  # of the release's file
    columns: tuple[Input, ...]
    intercept: Floats  # [width]
    terms: tuple[Term, ...]  # over the bins of `columns`, and with their weights and sums already rounded
    output: Output
    cases: Cases
    limits: tuple[str, ...] = ()  # what the target cannot do as `predict` does

    @property
    def width(self) -> int:
        return len(self.intercept)

    @property
    def exposure(self) -> str | None:
        return self.output.exposure if isinstance(self.output, MeanOutput) else None

    @property
    def facts(self) -> dict[str, str]:
        """For a person to read. They quote the release, which is untrusted: a target must escape them."""
        manifest = self.manifest
        schema = manifest.complete_schema
        told = {
            "Predicts": f"{schema.target}: {summary.outcome_line(schema)}",
            "Guarantee": f"differential privacy with {summary.guarantee_line(manifest)}",
            "Holds": summary.conditions_line(manifest),
            "Holdout score": summary.score_line(manifest),
            "Warnings": " ".join(manifest.cautions),
            "Limits": " ".join(self.limits),
            "Release SHA-256": self.sha256,
        }
        return {label: text for label, text in told.items() if text}

    def comment(self, mark: str, *more: str) -> str:
        """The facts as comment lines, in printable ASCII, so that no name can end one."""
        lines = ["A model exported by hushtab.", *(f"{label}: {text}" for label, text in self.facts.items())]
        escaped = (line.encode("unicode_escape").decode() for line in [*lines, "", *more])
        return "".join(f"{mark} {line}".rstrip() + "\n" for line in escaped)


def portable(release: Release, wanted: Wanted, hashes: bool = True) -> Portable:
    """Without `hashes`, a level that would be hashed into one of several buckets counts as missing."""
    model, schema = release.model.additive, release.schema
    require_additive(release.manifest)
    assert model is not None
    model.outcome.advise(wanted)
    read = [
        category_of(name, column, model.unseen_levels.get(j), hashes)
        if isinstance(edges := model.binning.columns[j], int)
        else measure_of(name, column, edges)
        for j, (name, column) in enumerate(schema.columns.items())
    ]
    columns, kept = tuple(column for column, _ in read), [bins for _, bins in read]
    output, intercept = output_of(model.outcome, schema, wanted), model.intercept
    terms = [_at_bins(term, kept) for term in model.terms]
    if isinstance(output, ClassOutput) and len(intercept) == 2 and all(map(_is_mirrored, terms)):
        intercept, terms = np.diff(intercept) / 2, [*map(_of_second_class, terms)]
    cases = invent_cases(
        release, columns, output.exposure if isinstance(output, MeanOutput) else None, wanted
    )
    return Portable(
        release.manifest, release_sha256(release), columns, intercept, tuple(terms), output, cases
    )


def require_additive(manifest: Manifest) -> None:
    if manifest.method not in ADDITIVE_METHODS:
        raise InputError(
            f"Only a steered release can be exported, and this one's method is {manifest.method!r}, whose "
            "predictions need a neural network. Hand over the release itself, for hushtab predict."
        )


def whole(values: Floats, unit: int) -> Integers:
    """Multiples of 1 / unit, as whole numbers of it. Every language reads those exactly."""
    return np.asarray(np.rint(values * unit), np.int64)


def _at_bins(term: Term, kept: Sequence[Integers]) -> Term:
    bins = [kept[column] for column in term.columns]
    match term:
        case MainEffect():
            return replace(term, values=term.values[:, bins[0]])
        case Product():
            return replace(term, factors=(term.factors[0][bins[0]], term.factors[1][bins[1]]))
        case ResidualHistogram():
            offsets = tuple(table[each] for table, each in zip(term.grids.offsets, bins, strict=True))
            return replace(term, grids=Grids(term.columns, offsets, term.grids.size), sums=term.rounded_sums)
        case FourierFeatures():
            phases = tuple(table[each] for table, each in zip(term.phases, bins, strict=True))
            return replace(term, phases=phases, weights=snap_weights(term.weights))
        case _:
            assert_never(term)


def _is_mirrored(term: Term) -> bool:
    """Whether it takes from the first of two classes just what it adds to the second."""
    match term:
        case MainEffect():
            by_class = term.values
        case ResidualHistogram():
            by_class = term.sums
        case _:
            by_class = term.weights.T
    return np.array_equal(by_class[0], -by_class[1])


def _of_second_class(term: Term) -> Term:
    match term:
        case MainEffect():
            return replace(term, values=term.values[1:])
        case ResidualHistogram():
            return replace(term, sums=term.sums[1:])
        case _:
            return replace(term, weights=term.weights[..., 1:])
