"""`hushtab.plan`."""

import os
import time
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from hushtab.analysis.planning.planner import USUAL_HOLDOUT, Planner
from hushtab.analysis.planning.public import TEST_SHARE, PublicTable, read_public
from hushtab.analysis.planning.request import Request, checked_shares
from hushtab.analysis.planning.result import Plan
from hushtab.analysis.planning.synthetic import Guesses
from hushtab.errors import InputError
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency
from hushtab.progress import notice
from hushtab.tables.drafting import template, with_outcome
from hushtab.tables.read.options import ReadingKeywords, ReadOptions
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Schema, as_schema

EPSILONS, SECONDS = (0.1, 0.3, 1.0, 3.0, 10.0), 20.0
_READING_PART = 0.3  # of the seconds
_PLENTY_OF_ROWS = 5000
_PUBLIC = (
    "The table is treated as PUBLIC: it is read with no privacy, and the plan reveals facts about it. "
    "Never give the private table here."
)


def plan(
    schema: Schema | Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    rows: float | None = None,
    shares: Iterable[float] | None = None,
    expect: float | None = None,
    public: object = None,
    target: str | None = None,
    outcome: str | None = None,
    event: str | None = None,
    exposure: str | None = None,
    epsilons: Iterable[float] = EPSILONS,
    score: float | None = None,
    holdout: float | None = None,
    delta: float = DEFAULT_DELTA,
    adjacency: Adjacency = "add-remove",
    seconds: float = SECONDS,
    **reading: Unpack[ReadingKeywords],
) -> Plan:
    """Say what each epsilon is likely to buy, before anything is spent.

    The steered method is run, with simulated noise, on invented tables that agree with your guesses, or on
    a public table. No private row is read, so take every argument from public knowledge.

    Parameters
    ----------
    schema : Schema, dict or path, optional
        The one that the release will use. What it leaves to be discovered costs some of the budget.
    rows : int, optional
        Roughly how many the private table has, or how many people if they are to be the unit. By default,
        as many as `public` has.
    shares : list of float, optional
        Of the classes, in order. For survival, of the censored rows and the rest. For a number or a count,
        of the zeros and the rest.
    expect : float, optional
        The test score of a good model with no privacy: the AUC for classes, R² for a number or a count, and
        the concordance for survival. By default it is measured on `public`, or else is 0.8, 0.3 or 0.7.
    public : table or path, optional
        A table like the private one. It is treated as public: the plan reveals facts about it.
    target : str, optional
        With `public` and no schema: the column to predict.
    outcome, event, exposure : str, optional
        Unless the schema says: the outcome's type (class, number, count or survival), a survival time's
        event column, and a count's exposure column.
    epsilons : list of float, default (0.1, 0.3, 1, 3, 10)
        The budgets to compare.
    score : float, optional
        A score to reach. The plan then gives the epsilon that it needs, and at each epsilon the rows.
    holdout : float, optional
        The share of the rows that will be set aside, and not fitted. Without it, the scores are for
        fitting every row, and the holdout's widths are for 0.2.
    delta : float, default 1e-5
    adjacency : {"add-remove", "replace-one"}, default "add-remove"
    seconds : float, default 20
        When to stop simulating. A plan that finishes sooner is the same every time.
    **reading
        How to read `public`, such as ``decimal="comma"``.

    Returns
    -------
    Plan
        Its `budgets` each have an `epsilon`, a `score` (`value`, and `low` to `high`, an 80% range), one
        release's `luck`, a `holdout_width`, the attacker's `best_guess` and any `rows_needed`. It also has
        `epsilon_needed`, `notes` and `as_json()`, and prints as the command's text.

    Raises
    ------
    InputError
        If a guess is out of range, or the public table cannot be read.

    Examples
    --------
    >>> import hushtab
    >>> columns = {"age": {"min": 0, "max": 120}, "smoker": {"values": ["no", "yes"]}}
    >>> schema = {"target": "ill", "classes": ["no", "yes"], "columns": columns}
    >>> found = hushtab.plan(schema, rows=3000, shares=[0.8, 0.2], expect=0.75, epsilons=[1])
    >>> (budget,) = found.budgets
    >>> 0.7 < budget.score.low < budget.score.high < 0.8
    True
    >>> budget.best_guess
    0.554
    """
    started, declared = time.monotonic(), as_schema(schema)
    if public is not None:
        if (declared is None) == (target is None):
            raise InputError("With a public table, give either a schema or the name of its target column.")
        if shares is not None:
            raise InputError("The shares are taken from the public table. Leave them out.")
        names = [declared.target, *declared.columns] if declared else [str(target)]
        table = open_table(public, ReadOptions.spelt(**{"multiline": None, **reading}), expect=names)
        declared = declared or template(table, target)
    elif declared is None or target is not None:
        raise InputError(
            "Give a schema and the rough number of rows, or a public table like the private one."
        )
    declared = with_outcome(declared, {"type": outcome, "event": event, "exposure": exposure}, {})
    request = Request(declared, rows, expect, epsilons, score, holdout, delta, adjacency, seconds)
    if public is None:
        source, notes = _from_guesses(request, shares)
        return Planner(request, source).run(started, _general_notes(request) + notes)
    notice(_PUBLIC)
    found = read_public(table, declared, rows, _READING_PART * seconds)
    return Planner(request, found).run(started, _general_notes(request) + _public_notes(found))


def _from_guesses(request: Request, shares: Iterable[float] | None) -> tuple[Guesses, list[str]]:
    schema, metric = request.schema, request.metric
    if request.rows is None and request.score is None:
        raise InputError(
            "Give the rough number of rows with --rows, or a score to find them for with --score."
        )
    guesses = Guesses(
        schema,
        request.rows or _PLENTY_OF_ROWS,
        checked_shares(shares, schema),
        request.expect or metric.usual,
    )
    unknown = {"class": "The classes are taken to be even", "survival": "The share of events is unknown"}
    notes = [
        request.rows is None and f"The score with no privacy is taken to be for {_PLENTY_OF_ROWS:,} rows.",
        request.expect is None
        and f"The {metric.name} with no privacy is ASSUMED to be {metric.usual}. Give yours with --expect.",
        shares is None
        and schema.kind in unknown
        and f"{unknown[schema.kind]}. A rare outcome needs more budget, so give --shares.",
        schema.kind == "count" and "For counts the range is rough: it has held about half of real scores.",
        "The range takes the score with no privacy as right. If in doubt, plan for a lower one too.",
    ]
    return guesses, [note for note in notes if note]


def _public_notes(table: PublicTable) -> list[str]:
    notes = [
        "The table was treated as public. The range is for a private table drawn from the same population.",
        not table.is_whole and "Only the start of the public table was read. For more, raise --seconds.",
        table.rows * (1 - TEST_SHARE) > 2 * table.found
        and "The public table is much smaller than the private one, so the real scores may be higher.",
    ]
    return [note for note in notes if note]


def _general_notes(request: Request) -> list[str]:
    schema, share = request.schema, f"{100 * (request.holdout or USUAL_HOLDOUT):g}%"
    change = "is in the table" if request.adjacency == "add-remove" else "has one set of values or another"
    notes = [
        "The range is for an average release. Luck is how far the noise moves a single one, 4 times in 5.",
        request.score is not None
        and "To be confident means that the low end of the range reaches the score.",
        f"The holdout's interval is the 95% one that a release would report, from {share} of the rows. "
        + (
            "The scores are for fitting the rest."
            if request.holdout
            else "The scores are for fitting them all."
        ),
        f"The attacker guesses, from even odds, whether one row {change}. No attack can do better.",
        not schema.is_complete
        and "The schema is incomplete, so some of each budget goes to discovering the rest.",
        schema.weight is not None and "Weights are not simulated. Uneven ones act like having fewer rows.",
    ]
    return [note for note in notes if note]
