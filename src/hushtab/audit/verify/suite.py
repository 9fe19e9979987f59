"""Which checks there are: fixed ones for the curator, and those that rehearsals call for."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from hushtab.audit.verify.checks import Check, CheckResult
from hushtab.audit.verify.curator_checks import curator_checks
from hushtab.audit.verify.key_checks import distinct_checks, key_checks
from hushtab.audit.verify.noise_checks import noise_checks
from hushtab.audit.verify.pickle_checks import pickle_check
from hushtab.audit.verify.rehearsal import DESCRIBE, Rehearsal, Setting, rehearse
from hushtab.audit.verify.release_checks import release_checks
from hushtab.audit.verify.sum_checks import check_sum
from hushtab.audit.verify.vote_checks import vote_checks
from hushtab.methods.steered.queries import Gradient
from hushtab.privacy.curator import Exchange
from hushtab.privacy.distinct_counts import DistinctCounts
from hushtab.privacy.key_counts import KeyCounts
from hushtab.privacy.queries import Sum
from hushtab.privacy.votes import ConfidentGNMax, GNMax

# These keep a method small, or lead it to ask more kinds of question. Any other method runs on its defaults.
_SETTINGS = {
    "steered": {
        "steered": Setting("steered", rows=8000),  # enough for every step of refining
        **{
            f"steered {kind}": Setting("steered", rows=2500, outcome=kind)
            for kind in ("number", "count", "survival")
        },
        "steered persons": Setting("steered", rows=3200, by_person=True),
    },
    "privtab": {
        "privtab": Setting("privtab"),
        "privtab paper": Setting("privtab", {"preprocessing": "paper"}),
    },
    "tabpate": {"tabpate": Setting("tabpate", {"queries": "joint", "teachers": 24, "max_queries": 60})},
    DESCRIBE: {"describe": Setting(DESCRIBE, outcome="survival", by="ward")},
}


def rehearse_all(methods: Iterable[str]) -> dict[str, Rehearsal]:
    return {
        label: rehearse(setting)
        for method in methods
        for label, setting in _SETTINGS.get(method, {method: Setting(method)}).items()
    }


def all_checks(rehearsals: dict[str, Rehearsal]) -> list[Check]:
    whole = [check for label, rehearsal in rehearsals.items() for check in release_checks(label, rehearsal)]
    whole += [pickle_check(label, each.setting) for label, each in rehearsals.items() if not each.setting.by]
    return [*curator_checks(), *noise_checks(), *_stage_checks(rehearsals.values()), *whole]


def _stage_checks(rehearsals: Iterable[Rehearsal]) -> Iterator[Check]:
    """A kind of query that several methods share is attacked once."""
    by_kind: dict[tuple[type, str], list[Exchange]] = {}
    for rehearsal in rehearsals:
        for exchange in rehearsal.exchanges:
            variant = _variant(exchange, rehearsal.setting)
            by_kind.setdefault((type(exchange.query), variant), []).append(exchange)
    for (kind, variant), exchanges in by_kind.items():
        for check in _checks_of(kind, exchanges):
            yield replace(check, name=f"{check.name}, {variant}") if variant else check


def _variant(exchange: Exchange, setting: Setting) -> str:
    """A gradient is another function of the unit for each outcome, and for persons. Each has its canary."""
    if not isinstance(exchange.query, Gradient):
        return ""
    return "persons" if setting.by_person else setting.outcome.removeprefix("class")


def _checks_of(kind: type, exchanges: Sequence[Exchange]) -> list[Check]:
    query, method = exchanges[0].query, re.match(r"hushtab\.methods\.(\w+)", kind.__module__)
    stage = f"{method[1]} {query.stage}" if method else query.stage
    name = " ".join(re.findall("[A-Z][a-z]*", kind.__name__)).lower()
    if isinstance(query, Sum):
        askings = [(each.query, each.rows) for each in exchanges if isinstance(each.query, Sum)]
        return [Check(stage, name, partial(check_sum, askings))]
    if kind is KeyCounts:
        return key_checks()
    if kind is DistinctCounts:
        return distinct_checks()
    if isinstance(query, GNMax | ConfidentGNMax):
        return vote_checks(stage, query, exchanges[0].rows)
    return [Check(stage, name, lambda _: CheckResult(False, "no attack covers this mechanism"))]
