"""`hushtab.describe`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Unpack

from hushtab.access import PrivacyTerms, epsilon_or_default
from hushtab.analysis.describing.build import make_summary
from hushtab.analysis.describing.summary import Summary
from hushtab.errors import InputError
from hushtab.files import Location, whole_file
from hushtab.inputs import table_of
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency, Guarantee
from hushtab.privacy.ledger import Ledger
from hushtab.privacy.receipts import Run, paying_for
from hushtab.progress import notice
from hushtab.reports.description import as_dict, as_text, writer_for
from hushtab.tables.drafting import excluding, template, with_outcome
from hushtab.tables.read.options import ReadingKeywords, ReadOptions
from hushtab.tables.schema import Label, Schema, as_schema


class Description:
    """A private "Table 1", as `describe` returns it. It holds no row, and prints as a table."""

    def __init__(self, summary: Summary, run: Run | None = None) -> None:
        self._summary, self._run = summary, run or Run()

    def __repr__(self) -> str:
        return as_text(self._summary)

    def __reduce__(self) -> tuple[Any, ...]:
        return Description, (self._summary,)  # without the ledger's path

    @property
    def guarantee(self) -> Guarantee:
        """Its `epsilon`, `delta`, `mu`, `extra_delta`, `adjacency` and `unit`."""
        return self._summary.guarantee

    @property
    def figures(self) -> list[dict[str, Any]]:
        """The lines of the CSV file, as records for `pandas.DataFrame`."""
        return list(self.to_dict()["figures"])

    def to_dict(self) -> dict[str, Any]:
        """What the JSON file holds."""
        return as_dict(self._summary)

    def save(self, path: Location) -> None:
        """Writes a .csv, .html or .json file, at no further cost. An existing file is never overwritten."""
        write = writer_for(path)
        with whole_file(path, overwrite=False) as draft:
            draft.write_bytes(write(self._summary))
        self._run.record(path)


def describe(
    data: Any,
    *,
    schema: Schema | Mapping[str, Any] | Location | None = None,
    target: str | None = None,
    by: str | None = None,
    classes: Sequence[Label] | None = None,
    outcome: Literal["class", "number", "count", "survival"] | None = None,
    event: str | None = None,
    event_values: Sequence[Label] | None = None,
    exposure: str | None = None,
    exclude: Sequence[str] = (),
    epsilon: float | None = None,
    delta: float = DEFAULT_DELTA,
    mu: float | None = None,
    adjacency: Adjacency = "add-remove",
    person: str | None = None,
    ledger: Ledger | Location | None = None,
    partition: str | None = None,
    purpose: str | None = None,
    check: bool = True,
    **reading: Unpack[ReadingKeywords],
) -> Description:
    """Describe a table with differential privacy: counts, shares, missing values, means and quartiles.

    Every call spends the budget anew, with secure noise and no seed.

    Parameters
    ----------
    data : table or path
    schema : Schema or path, optional
        What is public about the table. Whatever it leaves out is discovered privately, from the budget.
    target : str, optional
        The outcome's column, if there is no schema. Rows without a usable outcome are left out.
    by : str, optional
        A category whose groups are described too.
    classes, outcome, event, event_values, exposure
        What the target is, as for a release. A survival time gets a Kaplan-Meier curve.
    exclude : list of str
        Columns to leave out. Each column that stays makes the others a little noisier.
    epsilon, delta, mu, adjacency, person, ledger, partition, purpose, check
        As for `PrivateClassifier`. With neither epsilon nor mu, epsilon is 1.
    **reading
        The reading flags, such as ``date_order="dmy"``.

    Returns
    -------
    Description

    Examples
    --------
    >>> import numpy as np
    >>> from hushtab import describe
    >>> rng = np.random.default_rng(0)
    >>> table = {"age": rng.normal(60, 10, 5000), "arm": rng.choice(["drug", "placebo"], 5000)}
    >>> figures = describe(table, by="arm", epsilon=1).figures
    >>> medians = {each["group"]: each["value"] for each in figures if each["statistic"] == "median"}
    >>> [bool(57 < medians[group] < 63) for group in (None, "drug", "placebo")]
    [True, True, True]
    """
    terms = PrivacyTerms(
        epsilon=epsilon_or_default(epsilon, mu),
        delta=delta,
        mu=mu,
        adjacency=adjacency,
        person=person,
        ledger=ledger,
        partition=partition,
        purpose=purpose,
        check=check,
    )
    declared, exclude = as_schema(schema), [exclude] if isinstance(exclude, str) else list(exclude)
    if (declared and target is not None) or (classes is not None and target is None):
        raise InputError("Give either a schema, or a target (with its classes if you know them).")
    others, named = (
        [*filter(None, [person]), *exclude],
        [*declared.roles, *declared.columns] if declared else [],
    )
    expected = [*named, *others, *filter(None, [target, event, exposure, by])]
    if not all(isinstance(name, str) for name in expected):
        raise InputError("Give target, by, person and exclude as the names of columns.")
    table = table_of(data, expected, ReadOptions.spelt(**reading))
    labels = None if classes is None else list(classes)
    declared = excluding(table, declared, exclude) if declared else template(table, target, labels, others)
    details = {"type": outcome, "event": event, "event_values": event_values, "exposure": exposure}
    with paying_for("hushtab.describe") as run:
        summary = make_summary(table, with_outcome(declared, details, {}), terms, by)
    for caution in summary.cautions:
        notice(f"Warning: {caution}")
    return Description(summary, run)
