"""What every page shares: templates that escape all text, and charts as inline SVG."""

import io
import json
import re
import warnings
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import jinja2
from markupsafe import Markup

from hushtab.files import whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2530", "#8c6d31")
GREY = "#77818c"


def render_page(template: str, /, **values: object) -> str:
    """Fill `templates/<template>`. Every value is escaped, unless it is a chart."""
    return _environment().get_template(template).render(**values)


def write_page_and_json(folder: Path, stem: str, content: object, page: str) -> None:
    """Writes `<stem>.html` and `<stem>.json` into `folder`, in place of any earlier ones."""
    folder.mkdir(parents=True, exist_ok=True)
    with (
        whole_file(folder / f"{stem}.html", overwrite=True) as page_draft,
        whole_file(folder / f"{stem}.json", overwrite=True) as json_draft,
    ):
        page_draft.write_text(page, encoding="utf-8")
        json_draft.write_text(json.dumps(content, indent=1, allow_nan=False) + "\n", encoding="utf-8")


def chart(
    draw: Callable[["Figure"], object], description: str, size: tuple[float, float] = (7.0, 3.2)
) -> Markup:
    """Let `draw` fill a figure of `size` inches, and return it as SVG to place in a page.

    `description` is what a screen reader says. Labels stay text: a dollar sign starts no
    formula, so a logarithmic axis needs a formatter that writes plain text.
    """
    import matplotlib
    from matplotlib.figure import Figure

    buffer = io.StringIO()
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        _set_chart_style(salt=description)
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        figure = Figure(figsize=size, layout="constrained")
        draw(figure)
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(buffer, format="svg", metadata=unsigned, transparent=True)
    document = buffer.getvalue()
    rest = document[document.index("<svg") + len("<svg") :]
    # Each figure numbers its groups from one, and ids must be unique within a page.
    rest = re.sub(r'<g id="[\w.]+_\d+"', "<g", rest)
    opening = Markup('<svg class="chart" role="img" aria-label="{}"').format(description)
    return opening + Markup(rest)  # Matplotlib has escaped the labels.


def percent(share: float, decimals: int = 1) -> str:
    """A share of one as a percentage; the template filter of the same name."""
    return f"{100 * share:.{decimals}f}%"


def _set_chart_style(salt: str) -> None:
    import matplotlib
    from cycler import cycler

    matplotlib.rc("svg", fonttype="none", hashsalt=salt)
    matplotlib.rc("text", parse_math=False, color="#1c2530")
    matplotlib.rc("font", size=9)
    matplotlib.rc("axes", prop_cycle=cycler(color=PALETTE), edgecolor=GREY, titlesize=10)
    matplotlib.rc("axes", grid=True, axisbelow=True)
    matplotlib.rc("axes.spines", top=False, right=False)
    matplotlib.rc("grid", color="#e3e7eb", linewidth=0.6)
    matplotlib.rc("legend", frameon=False)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hushtab.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = percent
    environment.filters["thousands"] = "{:,.0f}".format
    return environment
