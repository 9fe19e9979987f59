"""Class labels and category levels: named where they are common, and hashed where they are not."""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError
from hushtab.preprocess.discovery import budget
from hushtab.preprocess.discovery.histograms import STRAY_SHARE, NoisyHistogram
from hushtab.privacy.curator import Curator, Grant
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.key_counts import CommonKeys, KeyCounts
from hushtab.privacy.queries import Rows, SparseSum
from hushtab.tables.levels import level_codes
from hushtab.tables.limits import MAX_CLASSES
from hushtab.tables.parse.keys import key_of
from hushtab.tables.schema import Column

_MOST_NAMED, _MOST_BUCKETS, _TEST_BUCKETS = 500, 64, 64
_MOST_CODES, _CODES_COVER = 30, 0.95  # with more values, or a longer tail, a number's order is worth more


def discoverable_classes(sizes: list[int], guarantee: Guarantee, share_of_rows: float) -> int:
    """For the owner's check: how many classes of these exact sizes are more likely to be named than not."""
    mu, rows = guarantee.mu / guarantee.steps, max(sum(sizes) * share_of_rows, 1)
    grant = Grant(
        mu * budget.CLASSES.share(1, rows, mu) ** 0.5,
        guarantee.extra_delta / guarantee.steps * budget.CLASSES_SHARE_OF_DELTA,
    )
    threshold = KeyCounts(("",)).threshold(grant)
    return sum(size * share_of_rows > threshold for size in sizes)


def discover_classes(curator: Curator, target: str, rows: float) -> dict[str, float]:
    """Each label, in its commonest spelling, with its noisy count."""
    share = budget.CLASSES.share(1, rows, curator.mu)
    query = KeyCounts((target,), as_written=True)
    found = curator.run(query, share, budget.CLASSES_SHARE_OF_DELTA).counts[target]
    spellings: dict[str, str] = {}
    counts: dict[str, float] = {}
    for text in sorted(found, key=found.__getitem__, reverse=True):
        label = spellings.setdefault(key_of(text), text)
        counts[label] = counts.get(label, 0.0) + found[text]
    if len(counts) < 2:
        raise InputError(
            f"Cannot discover the class labels of {target!r} privately: the table is too small for this "
            "budget, or the target is continuous or has one class. "
            "Name them with --classes (classes= in Python), as in --classes no,yes. For a number, pass "
            "--outcome number."
        )
    if len(counts) > MAX_CLASSES:
        raise InputError(
            f"The target {target!r} has more than the limit of {MAX_CLASSES} classes. "
            "Group its values, and name the labels with --classes."
        )
    return counts


def name_levels(
    curator: Curator, columns: list[str], rows: float, share_of_delta: float, price: budget.Price
) -> CommonKeys:
    if not columns:
        return CommonKeys({}, 0.0, 0.0)
    share = price.share(len(columns) ** 0.5, rows, curator.mu)
    return curator.run(KeyCounts(tuple(columns)), share, share_of_delta)


def as_codes(counts: dict[str, float], seen: NoisyHistogram) -> Column | None:
    """A numeric column as a category, if a few whole numbers make up nearly all of it."""
    are_whole = all(key.removeprefix("-").isdecimal() for key in counts)
    if are_whole and _tails_off(counts):
        return None
    if are_whole and 2 <= len(counts) <= _MOST_CODES and sum(counts.values()) > _CODES_COVER * seen.present:
        return Column(values=sorted(counts, key=int), buckets=int(len(counts) > 2))
    return None


def _tails_off(counts: dict[str, float]) -> bool:
    """Whether these are small counts: 0, 1, 2 and so on, each rarer than the last."""
    in_order = [counts.get(str(number), 0.0) for number in range(len(counts))]
    return all(in_order) and in_order == sorted(in_order, reverse=True)


def category_column(
    declared: Column, counts: dict[str, float], keys: CommonKeys, seen: NoisyHistogram, rows_per_bucket: float
) -> Column:
    """The named levels, and as many buckets for the rest as there is signal to fill."""
    named = sorted(sorted(counts, key=counts.__getitem__)[-_MOST_NAMED:])
    unnamed = seen.present - sum(counts[key] for key in named)
    buckets = int(np.clip(unnamed / rows_per_bucket, 1 if named else 4, _MOST_BUCKETS))
    is_whole = len(named) >= 2 and unnamed < max(2 * keys.sigma * len(named) ** 0.5, STRAY_SHARE * seen.rows)
    return Column(values=named, buckets=declared.buckets or (0 if is_whole else buckets))


@dataclass(frozen=True)
class BucketCounts(SparseSum):
    """Bound: a row adds 1 to one hashed bucket, or to none, in each column. So sqrt(columns)."""

    columns: list[str]
    stage = "discovery"

    @property
    def bound(self) -> float:
        return float(len(self.columns) ** 0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.columns), _TEST_BUCKETS)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        codes = np.array([level_codes(rows.cells, name, (), _TEST_BUCKETS) for name in self.columns]).T
        places = np.maximum(codes, 0) + np.arange(len(self.columns)) * _TEST_BUCKETS
        return places, np.asarray(codes >= 0, np.float64)


def repeating(curator: Curator, columns: list[str], rows: float) -> set[str]:
    """The columns whose values repeat. IDs and free text do not, so they fill hashed buckets evenly."""
    if not columns:
        return set()
    query = BucketCounts(columns)
    seen, sigma = curator.ask(query, budget.REPEATS.share(query.bound, rows, curator.mu))
    by_chance = sigma**2 + np.maximum(seen.mean(axis=1), 0)  # of the noise, and of hashing distinct values
    lumpy = seen.var(axis=1, ddof=1) > 2 * by_chance  # chance passes this about 4 times in a million
    return {name for name, repeats in zip(columns, lumpy, strict=True) if repeats}
