"""What kind of column is this? The rules that private discovery and the owner's check have in common.

They take names, which are public, and counts: noisy ones in a release, and exact ones in the check.
"""

import math
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hushtab.tables.parse.measurements import TIME, Form, split_measurement
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.numerals import parse_number
from hushtab.tables.schema import Column

FALLBACK_TOP = 1024.0  # a number's upper bound, if none of its values shows through the noise
USUAL_UNIT = 0.6  # of the cells with a unit. With less, they are codes such as 12A, or need converting.
TIMED_SHARE = 1 / 3  # of the cells with a unit: with more times than this, "45m" is a time as "1h 5m" is
_MOST_WORDS = 5  # that a number column lists as missing
WORDY_SHARE = 0.1  # of a number column's cells: with more words than this, they are worth naming
_MOST_VALUES_AS_LEVELS = 12  # beyond this, their order is worth more than their names
_UNNAMED_SHARE = 0.25  # of the values: a category that cannot name these would hash them
SERIAL_RUN = 8  # a whole number's run is number // SERIAL_RUN
_RUN_FILLED = 0.5

_NAMES_A_CODE = re.compile(
    r"(?i:(^|[\W_])(id|uuid|mrn|zip|zipcode|postcode)$)|[a-z](ID|Id)$"
    r"|(?i:^(patient|person|subject|participant|respondent)$)"
    r"|(?i:^(patient|person|subject|participant|respondent|customer|client|member|employee|account|serial|row)"
    r"[\W_]?(no|nr|number|#)\.?$)"
)
_SAVED_INDEX = re.compile(r"__index_level_[0-9]+__|__null_dask_index__|Unnamed: 0(\.[0-9]+)*")


def names_a_code(name: str) -> bool:
    """Say whether a number under this name is a label rather than a quantity."""
    return _NAMES_A_CODE.search(name) is not None


def names_a_saved_index(name: str) -> bool:
    """Say whether pandas or Dask made this column up, to hold a frame's row labels."""
    return _SAVED_INDEX.fullmatch(name) is not None


def fills_its_runs(distinct: float, runs: float) -> bool:
    """Say whether so many distinct whole numbers, in so many runs, lie as densely as serial numbers do."""
    return distinct > _RUN_FILLED * SERIAL_RUN * runs


def is_value(key: str) -> bool:
    """Say whether a level is a measurement in any form, and not a word."""
    return not math.isnan(parse_number(key, Notation())) or _form(key) != Form.OTHER


def words_among(levels: Mapping[str, float]) -> list[str]:
    """Return the commonest levels that are no measurement, sorted."""
    return sorted(sorted((key for key in levels if not is_value(key)), key=levels.__getitem__)[-_MOST_WORDS:])


class Mixture(NamedTuple):
    """A column of both measurements and words."""

    values: float  # cells with a number or a time, limits aside
    words: float
    levels: Mapping[str, float]  # the counts of its common keys

    def is_measurement(self, doubt: float = 0.0) -> bool:
        """A number merges its words, and a category scatters its rare values. Say which loses less."""
        exact = [n for key, n in self.levels.items() if is_value(key) and not _is_limit(key)]
        merged = self.words - max((n for key, n in self.levels.items() if not is_value(key)), default=0)
        scattered = self.values - sum(sorted(exact)[-_MOST_VALUES_AS_LEVELS:])
        return scattered > max(merged, _UNNAMED_SHARE * self.values, doubt)

    def is_labelled_scale(self) -> bool:
        """Say whether a few numbers and words make up the column, as in poor, 2, 3, 4, excellent."""
        words = sum(not is_value(key) for key in self.levels)
        covered = sum(self.levels.values()) > (1 - WORDY_SHARE) * (self.values + self.words)
        return covered and words > 1 and len(self.levels) <= _MOST_VALUES_AS_LEVELS


def with_forms(
    declared: Column,
    *,
    censored: bool = False,
    timed: bool = False,
    unit: str | None = None,
    missing: Sequence[str] = (),
) -> Column:
    """Make a number column that also reads these forms. What is declared stands."""
    found = {
        "type": "number",
        "unit": declared.unit or (TIME if timed else unit),
        "censored": declared.censored or censored,
        "missing": declared.missing or list(missing) or None,
    }
    return declared.model_copy(update=found)


def _form(key: str) -> Form:
    return split_measurement(key, Notation()).form


def _is_limit(key: str) -> bool:
    return _form(key) in (Form.BELOW, Form.ABOVE)
