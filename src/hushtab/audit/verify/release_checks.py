"""Checks of a whole release, from two rehearsals: one, and its replay on another table."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
from scipy.special import chdtr, ndtri

from hushtab.analysis.describing.summary import Summary
from hushtab.arrays import Floats
from hushtab.audit.verify.canary import exact_value, is_symmetric
from hushtab.audit.verify.checks import NEGLIGIBLE, Check, CheckResult
from hushtab.audit.verify.rehearsal import WILD_ROWS, Rehearsal, made_up_table, rehearse
from hushtab.privacy.curator import Exchange
from hushtab.privacy.queries import Sum
from hushtab.privacy.rows.intake import columns_read, row_blocks
from hushtab.release.holdout import scored_blocks
from hushtab.release.manifest import Release
from hushtab.tables.parse.cells import Cells

_LAST_BITS = 1e-6  # a library need not repeat its rounding from one call to the next


def release_checks(label: str, first: Rehearsal) -> list[Check]:
    @cache
    def replay() -> Rehearsal:
        return rehearse(first.setting, first.exchanges)

    checks = [
        Check(label, "no exact count or value", lambda _: _only_answers_matter(first, replay())),
        Check(label, "no noise reused between fits", lambda _: _noise_is_fresh(first, replay())),
        Check(label, "all the noise is there", lambda _: _noise_is_whole(replay())),
        Check(label, "charged first, and in full", lambda _: _within_charge(first)),
    ]
    if isinstance(release := first.release, Release):  # a description scores no row
        checks.append(Check(label, "each row is read and scored alone", lambda _: _rows_stand_alone(release)))
    return checks


def _rows_stand_alone(release: Release) -> CheckResult:
    """The canaries are rows that are already encoded. This follows rows from their cells to their scores."""
    table, schema = made_up_table(2 * WILD_ROWS, seed=0), release.schema

    def read(cells: Cells) -> bytes:
        blocks = list(row_blocks([cells], schema, b"", ""))
        scores = [scored for block in blocks for scored in scored_blocks(release.model, block)]
        lines = (
            np.column_stack(
                [*(fetch() for name, fetch in block.arrays.items() if name != "units"), of_score.open().x]
            )
            for block, of_score in zip(blocks, scores, strict=True)
        )
        return b"".join(each.tobytes() for each in lines)

    (cells,) = table.chunks(columns_read(schema, None))
    alone = b"".join(read(Cells(cells.batch.slice(row, 1), cells.notation)) for row in range(len(cells)))
    if read(cells) != alone or not alone:
        return CheckResult(False, "a row's encoding, weight or score depends on the other rows")
    return CheckResult(True, f"{len(cells)} rows gave the same bits alone as together")


def _only_answers_matter(first: Rehearsal, replay: Rehearsal) -> CheckResult:
    """The same noisy answers must give the same release. So a disguised count shows too."""
    one, other = (dict(_fields(each.release)) for each in (first, replay))
    differing = [name for name in one | other if not _same(one.get(name), other.get(name))]
    if differing:
        return CheckResult(
            False, f"{', '.join(differing[:3])} changed with the table, under the same answers"
        )
    return CheckResult(True, f"another table, under the same answers, gave the same {len(one)} fields")


def _fields(release: Release | Summary) -> Iterator[tuple[str, Any]]:
    def leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(value, dict | list) and value:
            for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                yield from leaves(f"{name}.{key}", inner)
        else:
            yield name, value

    if isinstance(release, Summary):
        yield from leaves("description", asdict(release))
        return
    yield from leaves("manifest", release.manifest.model_dump(mode="json"))
    yield from leaves("tensors", release.model.state()[1])


def _same(one: Any, other: Any) -> bool:
    one, other = np.asarray(one), np.asarray(other)
    if one.shape == other.shape and one.dtype.kind == other.dtype.kind == "f":
        return bool(np.allclose(one, other, rtol=_LAST_BITS, atol=0, equal_nan=True))
    return bool(np.array_equal(one, other))


def _noise_is_fresh(first: Rehearsal, replay: Rehearsal) -> CheckResult:
    """Fresh noise, measured along any direction that was fixed before it, is standard normal."""
    before, after = _noise(first), _noise(replay)
    before, after = before[: len(after)], after[: len(before)]
    along = before @ after / max(float(np.linalg.norm(before)), 1e-9)
    evidence = f"two fits' {len(after):,} draws agree by {along:.1f} deviations"
    return CheckResult(bool(abs(along) < -ndtri(NEGLIGIBLE / 2)), evidence)


def _noise_is_whole(rehearsal: Rehearsal) -> CheckResult:
    noise = _noise(rehearsal)
    evidence = f"{len(noise):,} draws have {math.sqrt(noise @ noise / len(noise)):.0%} of the deviation owed"
    return CheckResult(bool(chdtr(len(noise), noise @ noise) > NEGLIGIBLE), evidence)


def _noise(rehearsal: Rehearsal) -> Floats:
    return np.concatenate([_standardised(exchange) for exchange in rehearsal.exchanges])


def _standardised(exchange: Exchange) -> Floats:
    """A sum's noise, in units of what its share of the budget demands. The curator's word is not taken."""
    query = exchange.query
    if not isinstance(query, Sum):
        return np.empty(0)
    noise = (exchange.answer.value - exact_value(exchange.rows, query)) * exchange.mu / query.bound
    if is_symmetric(query):
        return np.concatenate([noise[np.triu_indices(len(noise), 1)] * 2**0.5, noise.diagonal() / 2**0.5])
    return np.ravel(noise)


def _within_charge(rehearsal: Rehearsal) -> CheckResult:
    """The fit and the holdout may each spend what the ledger was charged, if they share no row."""
    exchanges, claimed = rehearsal.exchanges, rehearsal.claimed_mu
    curators = {exchange.curator: exchange.rows for exchange in reversed(exchanges)}
    if sum(sum(rows.gather(len)) for rows in curators.values()) > rehearsal.setting.rows:
        return CheckResult(False, "some rows stood behind two curators, each with the whole budget")
    spent = max(math.hypot(*(q.mu for q in exchanges if q.curator is curator)) for curator in curators)
    charged = rehearsal.charged_mu
    passed = spent <= min(claimed, charged) * (1 + 1e-9)
    evidence = f"{len(exchanges)} answers cost {spent / claimed:.0%} of the claim"
    return CheckResult(passed, f"{evidence}; {charged / claimed:.0%} was charged by the first")
