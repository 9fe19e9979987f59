"""What `inspect` shows of a release, as JSON and as text."""

from dataclasses import asdict
from decimal import ROUND_CEILING, Context
from typing import Any

from hushtab.outcomes.scores import Figure
from hushtab.release.manifest import Manifest
from hushtab.tables.check.findings import aligned
from hushtab.tables.read.options import ReadOptions

_COLUMNS_SHOWN = 12


def as_json(manifest: Manifest) -> dict[str, Any]:
    schema = manifest.complete_schema
    plain = ("format_version", "made_with", "method", "person", "checked", "multiline", "recorded")
    return {
        **{name: getattr(manifest, name) for name in plain},
        "target": schema.target,
        "classes": schema.classes,
        "guarantee": asdict(manifest.guarantee),
        "noisy_rows": manifest.rows,
        "spending": manifest.spending,
        "cautions": manifest.cautions,
        "holdout": manifest.holdout,
        "score": manifest.score and manifest.score.model_dump(),
        "schema": schema.model_dump(exclude_defaults=True),
        "declared_schema": manifest.declared_schema.model_dump(exclude_defaults=True),
        "left_out": manifest.left_out,
        "reading": asdict(manifest.reading),
    }


def guarantee_line(manifest: Manifest) -> str:
    claim = manifest.guarantee
    change = "replacing" if claim.adjacency == "replace-one" else "adding or removing"
    epsilon, delta, mu = map(rounded_up, (claim.epsilon, claim.delta, claim.mu))
    return f"epsilon {epsilon} at delta {delta} (mu {mu}), for {change} one {claim.unit}"


def score_line(manifest: Manifest) -> str | None:
    """The holdout's figures, but for those whose intervals say nothing."""
    if manifest.score is None:
        return None
    figures = manifest.score.figures()
    if not any(figure.is_informative for figure in figures):
        return f"Too few to score: about {manifest.score.units:,.0f} {manifest.guarantee.unit}s were held out"
    return ", ".join(f"{figure.name} {_interval(figure)}" for figure in figures)


def column_lines(manifest: Manifest) -> list[str]:
    """What was decided for each column."""
    discovered = manifest.training_table.discovered
    kept = [
        (name, f"{column.describe()}: {'discovered' if name in discovered else 'declared'}")
        for name, column in manifest.complete_schema.columns.items()
    ]
    return aligned([*kept, *((name, f"dropped: {why}") for name, why in manifest.left_out.items())])


def as_text(manifest: Manifest) -> str:
    schema, declared = manifest.complete_schema, manifest.declared_schema
    discovered = [name for name, column in declared.columns.items() if not column.is_complete]
    lines = {
        "Method": manifest.method,
        "Predicts": f"{schema.target}: {', '.join(map(str, schema.classes or ()))}",
        "Columns": _some(list(schema.columns)),
        "Guarantee": guarantee_line(manifest),
        "Holds": _conditions(manifest),
        "Person": manifest.person,
        "Discovered": _some(["the class labels"] * (declared.classes is None) + discovered),
        "Fitted on": f"about {max(manifest.rows, 0):,.0f} {manifest.guarantee.unit}s (a noisy count)",
        "Budget": ", ".join(f"{stage} {share:.1%}" for stage, share in manifest.spending.items()),
        "Read with": manifest.reading.flags_beyond(ReadOptions(separator=manifest.reading.separator)),
        "Ledger": "charged" if manifest.recorded else "none: the spend was not recorded",
        "Score": score_line(manifest),
        "Format": f"version {manifest.format_version}, made with hushtab {manifest.made_with}",
    }
    shown = [f"{label:<11}{text}" for label, text in lines.items() if text]
    shown += [f"{'Warning':<11}{caution}" for caution in manifest.cautions]
    shown += ["", "How each column is read:", *column_lines(manifest)]
    # The file is untrusted, and a terminal would obey control characters.
    return "\n".join("".join(c if c.isprintable() else "\ufffd" for c in line) for line in shown)


def rounded_up(number: float) -> str:
    """To four digits, and never below the true figure."""
    return f"{float(Context(4, ROUND_CEILING).create_decimal(repr(number))):.4g}"


def _conditions(manifest: Manifest) -> str:
    conditions = ["pass the owner's check"] * manifest.checked + ["have sound quoting"] * manifest.multiline
    return (
        f"between tables that both {' and '.join(conditions)}"
        if conditions
        else "between any two readable tables"
    )


def _some(names: list[str]) -> str:
    more = len(names) - _COLUMNS_SHOWN
    return ", ".join(names[:_COLUMNS_SHOWN]) + (f" and {more} more" if more > 0 else "")


def _interval(figure: Figure) -> str:
    if not figure.is_informative:
        return "unknown (too few to score)"
    estimate = figure.estimate
    return f"{estimate.value:.3f} ({estimate.low:.3f} to {estimate.high:.3f})"
