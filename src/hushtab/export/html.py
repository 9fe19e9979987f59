"""An offline calculator: the JSON document, a scorer and a form, in one page."""

import base64
import hashlib
from importlib.resources import files

import jinja2
from markupsafe import Markup

from hushtab.export.json import compact, document
from hushtab.export.outputs import SurvivalOutput
from hushtab.export.portable import Portable

_SCRIPTS = ("scorer.js", "csv.js", "calculator.js")


def to_html(model: Portable) -> str:
    """The page's policy lets only its own script run, and lets it fetch and send nothing."""
    own, shared = files("hushtab.export") / "templates", files("hushtab") / "reports" / "templates"
    script = '"use strict";\n' + "\n".join((own / name).read_text(encoding="utf-8") for name in _SCRIPTS)
    embedded = compact(document(model)).replace("<", "\\u003c")  # so that no name can end its element
    output = model.output
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string((own / "calculator.html").read_text(encoding="utf-8")).render(
        target=output.event if isinstance(output, SurvivalOutput) else model.manifest.complete_schema.target,
        facts=model.facts,
        style=Markup((shared / "style.css").read_text(encoding="utf-8")),
        document=Markup(embedded),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
