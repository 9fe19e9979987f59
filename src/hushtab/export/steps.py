"""A query as a chain of projections. Each names some expressions, and passes on what later ones need."""

import re
from collections.abc import Iterable, Mapping, Sequence

from hushtab.errors import InputError
from hushtab.export.dialects import Dialect


def chained(steps: Sequence[Mapping[str, str]], source: str, select: Sequence[str], dialect: Dialect) -> str:
    """What follows WITH. The first step reads `source` as `input`, and a later one may give a name anew."""
    made = {name for step in steps for name in step}
    needed, texts = _words_in(select) & made, []
    for number, step in reversed(list(enumerate(steps, 1))):
        if len(needed) > dialect.most_columns:
            raise InputError(
                f"This model needs {len(needed):,} columns in one step, and {dialect.title} allows "
                f"{dialect.most_columns:,}. Use --dialect duckdb, or another target."
            )
        own, passed = {n: value for n, value in step.items() if n in needed}, sorted(needed - step.keys())
        entries = [", ".join(passed)] if passed else []
        listed = ",\n  ".join([*entries, *(f"{value} AS {n}" for n, value in own.items())] or ["1 AS one"])
        origin = f"hush_step_{number - 1}" if number > 1 else f"{source} AS input"
        texts.append(f"hush_step_{number} AS (SELECT\n  {listed}\nFROM {origin}{dialect.fence})")
        needed = {*passed, *(_words_in(own.values()) & made)}
    chain, results = ",\n".join(reversed(texts)), ",\n  ".join(select)
    return f"{chain}\nSELECT\n  {results}\nFROM hush_step_{len(steps)}"


def _words_in(expressions: Iterable[str]) -> set[str]:
    """Outside quotes, where a user's text could look like a name."""
    return set(re.findall(r"""'[^']*'|"[^"]*"|([a-z][a-z_0-9]*)""", " ".join(expressions)))
