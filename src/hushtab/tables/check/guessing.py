"""How a release is likely to read a column: discovery's rules, applied to exact counts of some rows."""

from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtab.tables import kinds
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.kernels import mask, matches
from hushtab.tables.parse.measurements import Form
from hushtab.tables.parse.spelling import FALSE, TRUE
from hushtab.tables.schema import Column

DAY_AND_MONTH = r"\s*[0-9]{1,2}[-/.] ?[0-9]{1,2}[-/.] ?[0-9]{2}.*"
_ROWS = 1_000
_COMMON_SHARE = 0.02  # of the filled cells: about the rarest level that a release can name


def likely_column(
    cells: Cells, name: str, declared: Column, least_share: float = kinds.WORDY_SHARE
) -> Column:
    """Fill in the type and the forms that it reads, but no range or level. A blank column stays as declared.

    Limits, units and times count if `least_share` of the cells hold them: noise would hide fewer.
    """
    if declared.is_complete or declared.type in ("category", "date"):
        return declared
    written = mask(cells.batch.column(name).is_valid())
    sample = cells.only(name, written & (np.cumsum(written) % (written.sum() // _ROWS + 1) == 0))
    keys = sample.keys(name)
    sample = sample.only(name, mask(keys.is_valid()))
    if not len(sample):
        return declared
    levels, is_number = counts_of(keys), np.isfinite(sample.numbers(name))
    is_open = declared.type is None
    if (
        is_open
        and (np.isfinite(sample.dates(name)) | matches(sample.texts(name), DAY_AND_MONTH)).mean() > 0.5
    ):
        return Column(type="date")
    if is_open and (levels.keys() <= TRUE | FALSE or kinds.names_a_code(name)):
        return Column(type="category")

    forms = np.bincount(sample.only(name, ~is_number).forms(name), minlength=len(Form))
    limits, least = forms[Form.BELOW] + forms[Form.ABOVE], least_share * len(sample)
    common = {key: n for key, n in levels.items() if n > max(1, _COMMON_SHARE * len(sample))}
    mixture = kinds.Mixture(len(sample) - forms[Form.OTHER] - limits, forms[Form.OTHER], common)
    timed = forms[Form.TIME] > max(least, forms[Form.UNIT] * kinds.TIMED_SHARE)
    units = counts_of(sample.units(name)) if is_open and forms[Form.UNIT] > least and not timed else Counter()
    unit = next((unit for unit, n in units.most_common(1) if n > kinds.USUAL_UNIT * units.total()), None)
    is_wordy = is_open and mixture.words > kinds.WORDY_SHARE * len(sample)
    is_number_column = is_number.mean() > 0.5 or (mixture.is_measurement() and bool(unit or not units))
    if is_open and (not is_number_column or (is_wordy and mixture.is_labelled_scale())):
        return Column(type="category")
    words = kinds.words_among(common) if is_wordy else []
    return kinds.with_forms(
        declared, censored=bool(limits + forms[Form.ABOUT] > least), timed=timed, unit=unit, missing=words
    )


def counts_of(texts: pa.Array) -> Counter[str]:
    """Count each text. Nulls are left out."""
    counts = pc.value_counts(texts.drop_null())
    return Counter(dict(zip(counts.field(0).to_pylist(), counts.field(1).to_pylist(), strict=True)))
