"""Columns that hold text and are measurements all the same: limits, units, times, or mostly "not done"."""

from hushtab.preprocess.discovery import budget, ranges
from hushtab.preprocess.discovery.histograms import Bin, NoisyHistogram
from hushtab.privacy.curator import Curator
from hushtab.privacy.key_counts import KeyCounts
from hushtab.tables.kinds import TIMED_SHARE, USUAL_UNIT, Mixture, with_forms, words_among
from hushtab.tables.schema import Column


def as_measurement(declared: Column, seen: NoisyHistogram, levels: dict[str, float]) -> Column:
    """A number column that reads the forms which show, and knows the named words as missing."""
    return with_forms(
        declared,
        censored=seen.sure(Bin.LIMIT) + seen.sure(Bin.ABOUT) > 0,
        timed=seen.sure(Bin.TIME) > TIMED_SHARE * seen.clear(Bin.UNIT),
        missing=words_among(levels),
    )


def is_measurement(seen: NoisyHistogram, levels: dict[str, float]) -> bool:
    """Whether a column that is partly text loses less as a number than as a category."""
    # Beside a single common level, a false alarm would merge only rare ones, so weaker evidence will do.
    has_numbers = ranges.has_numbers_beyond_flags if len(levels) == 1 else ranges.surely_has_numbers
    has_values = any(map(seen.sure, (Bin.UNIT, Bin.TIME, Bin.ABOUT))) or has_numbers(seen)
    words = seen.clear(Bin.TEXT) + seen.answers
    values = seen.present - words - seen.clear(Bin.LIMIT) - seen.clear(Bin.DATE)
    return bool(has_values) and Mixture(values, words, levels).is_measurement(doubt=2 * seen.sigma)


def name_units(
    curator: Curator, columns: dict[str, NoisyHistogram], rows: float, share_of_delta: float
) -> dict[str, str]:
    """Each column's unit, if most of its cells agree on one."""
    if not columns:
        return {}
    share = budget.UNITS.share(len(columns) ** 0.5, rows, curator.mu)
    found = curator.run(KeyCounts(tuple(columns), of_units=True), share, share_of_delta).counts
    return {
        name: unit
        for name, seen in columns.items()
        for unit in sorted(found[name], key=found[name].__getitem__)[-1:]
        if found[name][unit] > USUAL_UNIT * max(seen[Bin.UNIT] - 2 * seen.sigma, sum(found[name].values()))
    }
