"""The attacks by name, and what each needs."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from functools import partial

from hushtab.arrays import Floats
from hushtab.audit.attacks import adaptive, confidence
from hushtab.audit.evidence import Evidence
from hushtab.errors import InputError


class Access(Flag):
    """What an attacker can do, beyond reading the probabilities given to the rows themselves."""

    NONE = 0
    QUERIES = auto()
    REFERENCES = auto()
    ATTENTION = auto()
    DEFENCE = auto()
    ROUTING = auto()  # attacks on it are slow, so they meet another defence only if they are asked for
    POISONING = auto()


_WANT_OF = {
    Access.QUERIES: "a model that answers new queries",
    Access.REFERENCES: "reference models (a model that can be refitted, and references of 1 or more)",
    Access.ATTENTION: "the attention of an in-context model, such as icl, and --attacker attention",
    Access.DEFENCE: "a defence to attack",
    Access.POISONING: "a model that the audit fits itself",
}


@dataclass(frozen=True)
class Attack:
    score: Callable[[Evidence], list[Floats]]
    needs: Access


def _amia(evidence: Evidence) -> list[Floats]:
    return [seen.peaks.mean(axis=1) for seen in evidence.targets if seen.peaks is not None]


def _label_only(evidence: Evidence) -> list[Floats]:
    return [seen.robustness for seen in evidence.targets if seen.robustness is not None]


_ROUTED = Access.DEFENCE | Access.ROUTING | Access.REFERENCES
ATTACKS = {
    "rmia": Attack(confidence.rmia, Access.REFERENCES),
    "rmia-online": Attack(confidence.rmia_online, Access.REFERENCES),
    "lira": Attack(confidence.lira, Access.REFERENCES),
    "lira-online": Attack(confidence.lira_online, Access.REFERENCES),
    "attack-p": Attack(confidence.attack_p, Access.NONE),
    "label-only": Attack(_label_only, Access.QUERIES),
    "amia": Attack(_amia, Access.ATTENTION),
    "nudged": Attack(adaptive.nudged, Access.DEFENCE | Access.REFERENCES),
    "adaptive": Attack(adaptive.adaptive, Access.DEFENCE | Access.REFERENCES),
    "crossover": Attack(partial(adaptive.from_signals, "crossover"), _ROUTED),
    "jump": Attack(partial(adaptive.from_signals, "jump"), _ROUTED),
    "active": Attack(confidence.lira_online, Access.POISONING | Access.REFERENCES),
}


def choose_attacks(names: Sequence[str] | None, access: Access) -> list[str]:
    """The attacks asked for. By default all that `access` allows, but the one that plants rows."""
    if names is None:
        return [name for name, attack in ATTACKS.items() if attack.needs in access & ~Access.POISONING]
    for name in names:
        if name not in ATTACKS:
            raise InputError(f"There is no attack {name!r}. Choose from: {', '.join(ATTACKS)}.")
        for lacking in ATTACKS[name].needs & ~(access | Access.ROUTING):
            raise InputError(f"The attack {name!r} needs {_WANT_OF[lacking]}. Leave it out.")
    return [name for name in ATTACKS if name in names]


def skipped_attacks(run: Collection[str], access: Access) -> dict[str, str]:
    """Why each attack that a real attacker could mount is not among those `run`."""
    skipped = {}
    for name in choose_attacks(None, access | Access.QUERIES | Access.REFERENCES):
        if name not in run:
            lacking = [_WANT_OF[need] for need in ATTACKS[name].needs & ~access]
            if Access.QUERIES not in access:
                lacking = ["the model itself"] if lacking else []
            skipped[name] = f"they need {lacking[0]}" if lacking else "they were not asked for"
    return skipped


def without_defence(names: Sequence[str]) -> list[str]:
    """Those of the attacks on a defended model that also apply to it undefended, or else RMIA."""
    return [name for name in names if Access.DEFENCE not in ATTACKS[name].needs] or ["rmia"]
