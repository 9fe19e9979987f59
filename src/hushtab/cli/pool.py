"""`hushtab pool`."""

from pathlib import Path
from typing import Annotated

import typer

from hushtab.errors import InputError
from hushtab.files import whole_file
from hushtab.progress import notice


def pool(
    models: Annotated[
        list[Path], typer.Argument(help="Each site's release. Their file names are published in the pool.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The release to write. Never overwritten.")],
    about: Annotated[
        Path | None,
        typer.Option(help="For the card: a JSON file of dataset, controller, purpose, recipient and date."),
    ] = None,
) -> None:
    """Combine several sites' releases into one. It reads no row, and spends no privacy."""
    from hushtab.release.about import read_about
    from hushtab.release.file import release_bytes
    from hushtab.release.pooling import open_sites, pool_releases
    from hushtab.release.summary import guarantee_line, printable, site_lines

    if str(output) == "-":
        raise InputError("A release is written to a file. Give a name after -o, such as all.hush.")
    details = read_about(about or {})
    with whole_file(output, overwrite=False) as draft:
        made = pool_releases(open_sites(models)).with_about(details)
        draft.write_bytes(release_bytes(made))
    notice(printable(site_lines(made.manifest)))
    notice(f"Wrote {output}: {guarantee_line(made.manifest)}.")
