"""`hushtab predict`."""

import re
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags
from hushtab.errors import InputError
from hushtab.files import refuse_to_replace
from hushtab.progress import notice

_OWN_COLUMNS = "prediction|risk_score"  # one of them comes first in every output
# How the header of an output ends, with a line for each name.
_OWN_ENDING = r"\n(proba_.*|prediction(\nlow\nhigh)?(\nrate)?|risk_score(\nrisk_at_.*)*)\Z"


@expand_flags
def predict(
    model: Annotated[Path, typer.Argument(help="A release file.")],
    data: reading.Data,
    output: Annotated[
        str, typer.Option("--output", "-o", help="The CSV file to write, or - for stdout.")
    ] = "-",
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to copy through, such as an ID. May be repeated.")
    ] = None,
    weights: reading.PinnedWeights = None,
    check: Annotated[bool, typer.Option(help="Refuse a column that is mostly misread or clipped.")] = True,
    at: Annotated[
        str | None, typer.Option(help="Survival: the times to give risks by, with commas between: 365,1825.")
    ] = None,
    interval: Annotated[
        float | None, typer.Option(help="Numbers and counts: add an interval of this level, such as 0.8.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Classes: predict the positive class from this probability up.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(help="The class that --threshold flags. Default: the schema's last.")
    ] = None,
    *,
    read: reading.ReadingFlags,
) -> None:
    """Write a prediction for each row, in input order."""
    from hushtab.analysis.thresholds import DecisionRule
    from hushtab.outcomes.interface import Wanted
    from hushtab.release.file import read_release
    from hushtab.tables.predictions import write_predictions
    from hushtab.tables.remembering import open_to_predict

    options = read.options(private=False)
    release = read_release(model, weights)
    wanted = Wanted(times_of(at), interval)
    release.model.outcome.advise(wanted)
    decides = release.schema.classes or threshold is not None or positive is not None
    rule = DecisionRule(release.schema, threshold, positive) if decides else None
    if output != "-":
        refuse_to_replace(output, model, data, weights, suffix=".csv", mark=f"(.*,)?({_OWN_COLUMNS})(,|$)")
        _refuse_labelled_table(Path(output), release.schema.target)
    training = release.training_table
    table = open_to_predict(data, options, training)
    with reading.output_stream(output, overwrite=True) as stream:
        usual = partial(release.output_columns, at=wanted.at, interval=interval)
        columns = partial(rule.output_columns, release) if rule else usual
        write_predictions(table, training, columns, stream, keep or (), check)
    for text in rule.notices() if rule else ():
        notice(text)


def times_of(at: str | None) -> dict[str, float]:
    try:
        return {} if at is None else {text.strip(): float(text) for text in at.split(",")}
    except ValueError:
        raise InputError("Give --at as numbers with commas between, such as 365,1825.") from None


def _refuse_labelled_table(output: Path, target: str) -> None:
    """Earlier predictions may be replaced. A table with the target in it may be what the model came from."""
    from hushtab.tables.read.source import open_table

    if not output.is_file():
        return
    try:
        table = open_table(output, expect=[target])
        table.resolve(target)
    except InputError:
        return
    if not re.search(_OWN_ENDING, "\n".join(["", *table.names])):
        raise InputError(
            f"{output} is a table with the column {target!r}, and would be lost. Choose another name."
        )
