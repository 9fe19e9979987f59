"""What `inspect` shows of a release, as JSON and as text."""

from dataclasses import asdict
from decimal import ROUND_CEILING, Context
from typing import Any

from hushtab.outcomes.scores import Figure
from hushtab.privacy.guarantee import Guarantee
from hushtab.release.manifest import LedgerTotal, Manifest
from hushtab.release.settings import setting_lines
from hushtab.tables.check.findings import aligned
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.schema import Schema

_COLUMNS_IN_A_LINE = 12
_OVERLAPS = 1, 2, 3, 5, 10  # numbers of sites that one person may be at


def as_json(manifest: Manifest) -> dict[str, Any]:
    schema = manifest.complete_schema
    plain = ("format_version", "made_with", "method", "person", "checked", "multiline", "recorded")
    return {
        **{name: getattr(manifest, name) for name in plain},
        "partition": manifest.partition,
        "target": schema.target,
        "classes": schema.classes,
        "outcome": schema.kind,
        "guarantee": asdict(manifest.guarantee),
        "sites": [site.model_dump() for site in manifest.sites],
        "guarantee_by_sites": {str(count): asdict(claim) for count, claim in overlaps(manifest)},
        "noisy_rows": manifest.rows,
        "spending": manifest.spending,
        "cautions": manifest.cautions,
        "holdout": manifest.holdout,
        "score": manifest.score and manifest.score.model_dump(),
        "schema": schema.model_dump(exclude_defaults=True),
        "declared_schema": manifest.declared_schema.model_dump(exclude_defaults=True),
        "left_out": manifest.left_out,
        "reading": asdict(manifest.reading),
        "settings": manifest.settings,
        "about": manifest.about.model_dump(),
        "ledger": manifest.ledger and manifest.ledger.model_dump(),
    }


def guarantee_line(manifest: Manifest) -> str:
    line = _claim_line(manifest.guarantee)
    if not manifest.sites:
        return line
    alone = manifest.guarantee_at(1)
    return (
        f"{line} at all {len(manifest.sites)} sites at once; for someone at one site only, "
        f"epsilon {rounded_up(alone.epsilon)} at delta {rounded_up(alone.delta)}"
    )


def _claim_line(claim: Guarantee) -> str:
    change = "replacing" if claim.adjacency == "replace-one" else "adding or removing"
    epsilon, delta, mu = map(rounded_up, (claim.epsilon, claim.delta, claim.mu))
    return f"epsilon {epsilon} at delta {delta} (mu {mu}), for {change} one {claim.unit}"


def overlaps(manifest: Manifest) -> list[tuple[int, Guarantee]]:
    """Of a pool: what holds for someone at one of its sites, at a few, and at all."""
    counts = [count for count in _OVERLAPS if count < len(manifest.sites)] + [len(manifest.sites)]
    return [(count, manifest.guarantee_at(count)) for count in counts if count]


def site_lines(manifest: Manifest) -> list[str]:
    """A pool's sites, each with its weight and its own guarantee."""
    rows = []
    for site in manifest.sites:
        size = f"about {site.rows:,.0f} {site.guarantee.unit}s, weight {site.weight:.0%}"
        by = f" (by {site.person!r})" if site.person else ""
        by += "" if site.checked else ", with no check"
        rows += [(site.name, f"{size}; {_claim_line(site.guarantee)}{by}")]
        rows += [("", f"Warning: {caution}") for caution in site.cautions]
    return ["The sites:", *aligned(rows)]


def ledger_line(total: LedgerTotal) -> str:
    spent, cap = (f"epsilon {rounded_up(each.epsilon)}" for each in (total.spent, total.cap))
    charges = "this charge alone" if total.charges == 1 else f"{total.charges:,} charges, this one included"
    proviso = ", if its partitions share no one" * total.partitioned
    return f"{spent} spent by {charges}{proviso}; its cap is {cap} at delta {rounded_up(total.cap.delta)}"


def outcome_line(schema: Schema) -> str:
    """The classes, or the kind of outcome and its bounds."""
    if (outcome := schema.outcome) is None:
        return ", ".join(map(str, schema.classes or ()))
    noun = "survival time" if outcome.event else outcome.type
    details = [f"a {noun}, from {outcome.min or 0:,.10g} to {outcome.max:,.10g}"]
    details += [f"the event is in {outcome.event}"] if outcome.event else []
    details += [f"its exposure is in {outcome.exposure}"] if outcome.exposure else []
    return "; ".join(details)


def size_line(manifest: Manifest, units: str) -> str:
    """With weights, the curator counts each unit by its weight over the bound."""
    count, weight = max(manifest.rows, 0), manifest.complete_schema.weight
    if weight and weight.max:
        return f"{units} whose weights add up to about {count * weight.max:,.0f} (a noisy sum)"
    return f"about {count:,.0f} {units} (a noisy count)"


def _discovered_of_outcome(declared: Schema) -> list[str]:
    found = {
        "the class labels": declared.lacks_classes,
        "the outcome's bounds": declared.outcome and not declared.outcome.is_complete,
        "the weights' bound": declared.weight and declared.weight.max is None,
    }
    return [name for name, was_discovered in found.items() if was_discovered]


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
    ledger = "charged" if manifest.recorded else "none: the spend was not recorded"
    if manifest.sites:
        ledger = f"charged at {sum(site.recorded for site in manifest.sites)} of {len(manifest.sites)} sites"
    lines = manifest.about.labelled() | {
        "Method": manifest.method,
        "Predicts": f"{schema.target}: {outcome_line(schema)}",
        "Weights": schema.weight and f"{schema.weight.column}, clipped to {schema.weight.max:,g}",
        "Columns": _names(list(schema.columns), "all listed below"),
        "Guarantee": guarantee_line(manifest),
        "Holds": conditions_line(manifest),
        "Person": "by each site's own column" if manifest.sites and manifest.person else manifest.person,
        "Discovered": ", ".join(
            filter(None, [*_discovered_of_outcome(declared), _names(discovered, "marked below")])
        ),
        "Fitted on": size_line(manifest, f"{manifest.guarantee.unit}s"),
        "Budget": ", ".join(f"{stage} {share:.1%}" for stage, share in manifest.spending.items()),
        "Read with": manifest.reading.flags_beyond(ReadOptions(separator=manifest.reading.separator)),
        "Ledger": f"{ledger}: {ledger_line(manifest.ledger)}" if manifest.ledger else ledger,
        "Partition": manifest.partition
        and f"{manifest.partition}: on the owner's word, no other partition has these units",
        "Score": score_line(manifest),
        "Format": f"version {manifest.format_version}, made with hushtab {manifest.made_with}",
    }
    shown = [f"{label:<11}{text}" for label, text in lines.items() if text]
    shown += [f"{'Warning':<11}{caution}" for caution in manifest.cautions]
    if manifest.sites:
        shown += ["", *site_lines(manifest), "", "For someone who is at this many sites:"]
        shown += aligned(
            [(str(count), _claim_line(claim) + " at each") for count, claim in overlaps(manifest)]
        )
    if settings := list(setting_lines(manifest.settings)):
        width = max(len(label) for label, _ in settings)
        shown += ["", "The method's settings:", *(f"  {label:<{width}}  {text}" for label, text in settings)]
    shown += ["", "How each column is read:", *column_lines(manifest)]
    return printable(shown)


def printable(lines: list[str]) -> str:
    """Names come from untrusted files, and a terminal would obey control characters."""
    return "\n".join("".join(c if c.isprintable() else "\ufffd" for c in line) for line in lines)


def rounded_up(number: float) -> str:
    """To four digits, and never below the true figure."""
    return f"{float(Context(4, ROUND_CEILING).create_decimal(repr(number))):.4g}"


def conditions_line(manifest: Manifest) -> str:
    conditions = ["pass the owner's check"] * manifest.checked + ["have sound quoting"] * manifest.multiline
    return (
        f"between tables that both {' and '.join(conditions)}"
        if conditions
        else "between any two readable tables"
    )


def _names(names: list[str], where: str) -> str:
    return ", ".join(names) if len(names) <= _COLUMNS_IN_A_LINE else f"{len(names):,} columns, {where}"


def _interval(figure: Figure) -> str:
    if not figure.is_informative:
        return "unknown (too few to score)"
    estimate = figure.estimate
    return f"{figure_text(estimate.value)} ({figure_text(estimate.low)} to {figure_text(estimate.high)})"


def figure_text(number: float) -> str:
    """Three decimals, or fewer where an error is in large units."""
    return f"{number:,.{3 if abs(number) < 10 else 1 if abs(number) < 1000 else 0}f}"
