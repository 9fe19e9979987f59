"""A description as CSV, JSON, a page, or text for a terminal."""

import io
import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from markupsafe import Markup

from hushtab import __version__
from hushtab.analysis.describing.summary import Figure, Summary
from hushtab.errors import InputError
from hushtab.files import Location
from hushtab.release.summary import rounded_up
from hushtab.reports.description_table import Row, TableOne
from hushtab.reports.page import PALETTE, chart, render_page
from hushtab.tables.writing import CsvWriter

if TYPE_CHECKING:
    from matplotlib.figure import Figure as Canvas

FORMAT_VERSION = 1
_WIDEST_LABEL, _LONGEST_NAME = 36, 28
_DASHES = ("-", "--", ":")  # for more groups than colours


def as_dict(summary: Summary) -> dict[str, Any]:
    content = {"format_version": FORMAT_VERSION, "made_with": __version__, **asdict(summary)}
    return content | {"figures": [each | {"lost": each["value"] is None} for each in content["figures"]]}


def writer_for(path: Location) -> Callable[[Summary], bytes]:
    """By the file's suffix."""
    writers = {".csv": _as_csv, ".json": _as_json, ".html": _as_page}
    if (suffix := Path(path).suffix.lower()) not in writers:
        raise InputError(f"Cannot tell what to write in {path}. End its name with .csv, .html or .json.")
    return writers[suffix]


def as_text(summary: Summary) -> str:
    table = TableOne(summary)
    lines = _aligned(table.headings, table.rows(), indent=True)
    if table.times:
        headings = [text for name in table.headings for text in (name, "at risk")]
        lines += ["", f"Survival, by {summary.target}", *_aligned(headings, table.survival_rows())]
    lines += ["", f"Guarantee: {guarantee_text(summary)}.", *notes(table)]
    return "\n".join("".join(c if c.isprintable() else "\ufffd" for c in line) for line in lines)


def guarantee_text(summary: Summary) -> str:
    claim = summary.guarantee
    change = "replacing" if claim.adjacency == "replace-one" else "adding or removing"
    epsilon, delta = map(rounded_up, (claim.epsilon, claim.delta))
    return f"epsilon {epsilon} at delta {delta}, for {change} one {claim.unit}"


def notes(table: TableOne) -> list[str]:
    """The table's footnotes."""
    summary = table.summary
    found = [
        "Every figure has noise added. Its margin, or range, is a 95% interval for that noise alone, not for "
        "sampling.",
        'A count such as "0 to 25" cannot be told from none.',
        "Shares are of all the group, missing or not, and with the noise may not add up to 100%.",
    ]
    if table.most_unseen:
        found.append(
            "Missing and other values have a line only where they show through the noise: elsewhere, "
            f"there may be up to about {table.most_unseen:,.0f}."
        )
    if summary.person:
        found.append(f"Each value of {summary.person} counts once, shared equally among its rows.")
    if summary.target:
        found.append(f"Rows with no usable {summary.target} are left out.")
    return found + [f"{name} is left out: {why}." for name, why in summary.left_out.items()]


def _aligned(headings: list[str], rows: Iterable[Row], *, indent: bool = False) -> list[str]:
    """The terminal has room for margins only where they are short."""
    texts = [["", *headings]]
    for label, cells in rows:
        shown = [cell.text + f" {cell.margin}" * cell.margin.startswith("\u00b1") for cell in cells]
        label = "  " * (indent and bool(cells) and len(texts) > 1) + label
        texts.append([label[:_WIDEST_LABEL] if cells else label, *shown])
    widths = [max(map(len, each)) for each in zip(*(row for row in texts if len(row) > 1), strict=True)]
    return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in texts]


def _as_json(summary: Summary) -> bytes:
    return (json.dumps(as_dict(summary), indent=1, allow_nan=False) + "\n").encode()


def _as_csv(summary: Summary) -> bytes:
    def text(value: object) -> str | None:
        if isinstance(value, bool):
            return str(value).lower()
        return None if value is None else f"{value:.12g}" if isinstance(value, float) else str(value)

    names, stream = [*(field.name for field in fields(Figure)), "lost"], io.BytesIO()
    records = as_dict(summary)["figures"]
    CsvWriter(stream, names).write(
        [pa.array([text(r[name]) for r in records], pa.string()) for name in names]
    )
    return stream.getvalue()


def _as_page(summary: Summary) -> bytes:
    table = TableOne(summary)
    values = {"guarantee": guarantee_text(summary), "notes": notes(table), "version": __version__}
    curve = _survival_chart(table) if table.times else None
    return render_page("description.html", summary=summary, table=table, curve=curve, **values).encode()


def _survival_chart(table: TableOne) -> Markup:
    summary = table.summary
    curves = zip(*(table.find(summary.target, "survival", time) for time in table.times), strict=True)
    named = list(zip(table.headings, curves, strict=True))
    drawn = named[1:] or named

    def draw(figure: "Canvas") -> None:
        plot, lines = figure.subplots(), []
        for place, (_, points) in enumerate(drawn):
            known = [(p.time, p.value, p.low, p.high) for p in points if p.value is not None]
            times, *shares = np.array([(0, 1, 1, 1), *known], float).T
            value, low, high = 100 * np.array(shares)
            turn, colour = divmod(place, len(PALETTE))
            plot.fill_between(times, low, high, color=PALETTE[colour], alpha=0.18, linewidth=0)
            lines += plot.plot(times, value, _DASHES[turn], color=PALETTE[colour], marker="o", markersize=3)
        plot.set(xlabel=summary.target, ylabel="Free of the event, %", xlim=(0, table.times[-1] * 1.02))
        plot.set_ylim(0, 101)
        if summary.by:
            names = [name[:_LONGEST_NAME] for name, _ in drawn]
            figure.legend(lines, names, title=summary.by[:_LONGEST_NAME], loc="outside right upper")

    return chart(draw, f"Kaplan-Meier curve of {summary.target}", size=(7.0, 3.8))
