"""`hushtab describe`."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags
from hushtab.cli.spending import PrivacyFlags
from hushtab.errors import InputError, after_spending
from hushtab.files import RELEASE_BYTES, whole_file
from hushtab.progress import notice

_OUTPUT = "A .csv, .html or .json file to write. Repeat it for several, at one cost. Never overwritten."


@expand_flags
def describe(
    data: reading.Data,
    output: Annotated[list[Path], typer.Option("--output", "-o", help=_OUTPUT)],
    schema: Annotated[Path | None, typer.Option(help="A JSON schema. All of it is taken as public.")] = None,
    target: Annotated[str | None, typer.Option(help="The outcome's column, if there is no schema.")] = None,
    by: Annotated[str | None, typer.Option(help="A category: describe each of its groups too.")] = None,
    classes: reading.Classes = None,
    exclude: reading.Exclude = None,
    *,
    described: reading.TargetFlags,
    privacy: PrivacyFlags,
    read: reading.ReadingFlags,
) -> None:
    """Make a differentially private "Table 1": counts, shares, means and quartiles, with margins of error."""
    from hushtab.access import PrivacyTerms
    from hushtab.analysis.describing.build import make_summary
    from hushtab.privacy.receipts import paying_for
    from hushtab.reports.description import as_text, writer_for
    from hushtab.tables.drafting import template
    from hushtab.tables.read.source import open_table

    terms, how, writers = PrivacyTerms(**vars(privacy)), read.options(), [*map(writer_for, output)]
    if len({os.path.normcase(os.path.realpath(path)) for path in output}) < len(output):
        raise InputError("One output is named twice. Give each once.")
    with paying_for("describe", *output), ExitStack() as unfinished:
        drafts = [
            unfinished.enter_context(whole_file(path, overwrite=False, reserve=RELEASE_BYTES))
            for path in output
        ]
        if schema is None and target is None and classes is None:
            others = [*filter(None, [privacy.person]), *(exclude or [])]
            table = open_table(data, how, expect=[*others, *filter(None, [by])])
            declared = template(table, None, exclude=others)
        else:
            table, declared = reading.table_and_schema(
                data, how, schema, target, classes, privacy.person, exclude, described, by
            )
        summary = make_summary(table, described.added_to(declared), terms, by)
        with after_spending(), unfinished.pop_all():
            for draft, write in zip(drafts, writers, strict=True):
                draft.write_bytes(write(summary))
    for caution in summary.cautions:
        notice(f"Warning: {caution}")
    notice(f"Wrote {', '.join(map(str, output))}.")
    print(as_text(summary))
