"""What the commands that take a table share: the reading flags, and opening input and output."""

import csv
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal

import typer

from hushtab.errors import InputError
from hushtab.files import whole_file

if TYPE_CHECKING:
    from hushtab.tables.read.options import ReadOptions
    from hushtab.tables.read.table import Table
    from hushtab.tables.schema import Label, Schema

_LABELS = "Whether to read the codes in a Stata, SPSS or SAS file as their labels. Default: yes."
_MULTILINE = "Whether quoted cells hold line breaks. By default a release reads each line as a row."


def _flag(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading the table", show_default=False)


Data = Annotated[
    str, typer.Argument(help="A CSV, JSON Lines, Parquet, spreadsheet, Stata, SPSS or SAS file; - for stdin.")
]
Classes = Annotated[str | None, typer.Option(help="The class labels, with commas between: no,yes.")]
PinnedWeights = Annotated[
    str | None, typer.Option(help="The weights that the release is pinned to: a path or hf:OWNER/NAME.")
]
Exclude = Annotated[list[str] | None, typer.Option(help="A column to leave out. May be repeated.")]


@dataclass(frozen=True)
class ReadingFlags:
    """The flags that say how a file is read."""

    separator: Annotated[str | None, _flag(help="One character, or tab. Default: the header's.")] = None
    decimal: Annotated[str | None, _flag(help="point or comma: the decimal mark in 1.234 and 1,234.")] = None
    encoding: Annotated[str | None, _flag(help="Needed only if not UTF-8, UTF-16 or Windows-1252.")] = None
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, _flag(help="How to read 01/02/2024.")] = None
    header_row: Annotated[int | None, _flag(help="The row of column names, counting from 1.")] = None
    sheet: Annotated[str | None, _flag(help="A workbook's sheet, by name or number.")] = None
    multiline: Annotated[bool | None, _flag("--multiline/--no-multiline", help=_MULTILINE)] = None
    value_labels: Annotated[bool | None, _flag("--value-labels/--no-value-labels", help=_LABELS)] = None

    def options(self, *, private: bool = True) -> "ReadOptions":
        """A read that is not `private` recognises quoted line breaks unasked."""
        from hushtab.tables.read.options import ReadOptions

        return ReadOptions.spelt(**asdict(self) | ({"multiline": bool(self.multiline)} if private else {}))


def _of_outcome(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="The outcome, and weights", show_default=False)


@dataclass(frozen=True)
class TargetFlags:
    """The flags that say what the target is, unless the schema does."""

    outcome: Annotated[
        Literal["class", "number", "count", "survival"] | None,
        _of_outcome(help="What the target is. Default: class."),
    ] = None
    event: Annotated[
        str | None, _of_outcome(help="Survival: the column that is 1 for the event, else 0.")
    ] = None
    event_value: Annotated[
        list[str] | None,
        _of_outcome(help="Survival: a code that means the event, if not 1. May be repeated."),
    ] = None
    exposure: Annotated[str | None, _of_outcome(help="Counts: the column of time or size at risk.")] = None

    def added_to(self, schema: "Schema") -> "Schema":
        from hushtab.tables.drafting import with_outcome

        outcome = {"type": self.outcome, "event": self.event, "exposure": self.exposure}
        return with_outcome(schema, outcome | {"event_values": self.event_value or None}, self._weight())

    @property
    def columns(self) -> list[str | None]:
        """Those that the flags may name."""
        return [self.event, self.exposure, self._weight().get("column")]

    def _weight(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class OutcomeFlags(TargetFlags):
    """Those, and the rows' weights."""

    weight: Annotated[str | None, _of_outcome(help="The column of row weights.")] = None
    max_weight: Annotated[float | None, _of_outcome(help="A public bound on them. Default: discovered.")] = (
        None
    )

    def _weight(self) -> dict[str, Any]:
        return {"column": self.weight, "max": self.max_weight}


def class_labels(classes: str | None) -> "list[Label] | None":
    """Split --classes. A label that holds a comma goes in double quotes."""
    if classes is None:
        return None
    return [label.strip() for label in next(csv.reader([" ".join(classes.split())], skipinitialspace=True))]


def table_and_schema(
    data: str,
    options: "ReadOptions",
    schema: Path | None,
    target: str | None,
    classes: str | None,
    person: str | None = None,
    exclude: list[str] | None = None,
    predicted: TargetFlags | None = None,
    by: str | None = None,
) -> "tuple[Table, Schema]":
    """Open a table with its --schema, or with a template for its --target. No row is read."""
    from hushtab.tables.drafting import excluding, template
    from hushtab.tables.read.source import open_table
    from hushtab.tables.schema import Schema

    people, exclude = [] if person is None else [person], exclude or []
    roles = filter(None, [*(predicted.columns if predicted else []), by])
    flagged = [*people, *exclude, *roles]
    if schema is None and target is not None:
        table = open_table(data, options, expect=[target, *flagged])
        return table, template(table, target, class_labels(classes), [*people, *exclude])
    if schema is None or target is not None or classes is not None:
        raise InputError("Give either --schema, or --target (with --classes if you know them).")
    declared = Schema.load(schema)
    table = open_table(data, options, expect=[*declared.roles, *declared.columns, *flagged])
    return table, excluding(table, declared, exclude)


@contextmanager
def output_stream(output: str, *, overwrite: bool, reserve: int = 0) -> Iterator[IO[bytes]]:
    """Open standard output for "-", and otherwise a file that appears whole or not at all."""
    if output == "-":
        if sys.__stdout__ is None:
            raise InputError("Standard output is closed. Name a file with -o.")
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif (
        Path(output).is_char_device() or Path(output).is_fifo()
    ):  # such as /dev/null, which must not be replaced
        with Path(output).open("wb") as stream:
            yield stream
    else:
        with (
            whole_file(output, overwrite=overwrite, reserve=reserve) as temporary,
            temporary.open("wb") as stream,
        ):
            yield stream
