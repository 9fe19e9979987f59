"""The reading flags, shared by every command that takes a table."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from hushtab.tables.options import ReadOptions

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_DECIMAL_NAMES: dict[str | None, Any] = {"point": ".", "dot": ".", "comma": ","}


def _flag(*names: str, help: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading the table", show_default=False)


Data = Annotated[
    str, typer.Argument(help="A CSV, TSV (gzipped or not), Parquet or xlsx file, or - for stdin.")
]
Separator = Annotated[str | None, _flag(help="One character, or tab. Default: what the header uses.")]
Decimal = Annotated[str | None, _flag(help="point or comma: the decimal mark in 1.234 and 1,234.")]
Encoding = Annotated[str | None, _flag(help="Needed only if not UTF-8, UTF-16 or Windows-1252.")]
DateOrder = Annotated[Literal["dmy", "mdy", "ymd"] | None, _flag(help="How to read 01/02/2024.")]
HeaderRow = Annotated[int | None, _flag(help="The row of column names, counting from 1.")]
Sheet = Annotated[str | None, _flag(help="A workbook's sheet, by name or number.")]
Multiline = Annotated[
    bool | None,
    _flag(
        "--multiline/--no-multiline",
        help="Whether quoted cells hold line breaks. By default a release reads each line as a row.",
    ),
]


def read_options(
    separator: str | None,
    decimal: str | None,
    encoding: str | None,
    date_order: Literal["dmy", "mdy", "ymd"] | None,
    header_row: int | None,
    sheet: str | None,
    multiline: bool | None,
    *,
    private: bool = True,
) -> "ReadOptions":
    """Gather the flags. A read that is not `private` recognises quoted line breaks unasked."""
    from hushtab.tables.options import ReadOptions

    return ReadOptions(
        separator=_SEPARATOR_NAMES.get(separator or "", separator),
        decimal=_DECIMAL_NAMES.get(decimal, decimal),
        encoding=encoding,
        date_order=date_order,
        header_row=header_row,
        sheet=sheet,
        multiline=bool(multiline) if private else multiline,
    )
