"""Release methods as targets. Every model is fitted through the real curator, with secure noise."""

from dataclasses import replace
from functools import partial

from hushtab.arrays import Floats, Integers
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.targets.interface import Answers, Fitted, Target
from hushtab.methods.interface import Options
from hushtab.methods.registry import find_method
from hushtab.privacy.guarantee import Guarantee
from hushtab.tables.layout import Layout


def release_target(method: str, layout: Layout, plan: AuditPlan, options: Options | None = None) -> Target:
    options = dict(options or {})
    chosen = find_method(method, options)
    chosen.check(layout)
    guarantee = plan.guarantee
    shown = {name: value for name, value in options.items() if isinstance(value, int | float | str)}
    shown.pop("weights", None)  # a path on the owner's machine
    return Target(
        method,
        partial(_fit, method, guarantee, options, None),
        {"epsilon": guarantee.epsilon, "delta": guarantee.delta, **shown},
        is_private=True,
        uses_torch=chosen.uses_torch,
        for_persons=partial(partial, _fit, method, replace(guarantee, unit="person"), options),
    )


def _fit(
    method: str,
    guarantee: Guarantee,
    options: Options,
    persons: Integers | None,
    x: Floats,
    y: Integers,
    layout: Layout,
    seed: int,
) -> Fitted:
    """The seed is not used: a release's noise has none."""
    from hushtab.release.build import fit_encoded

    model = fit_encoded(x, y, layout, guarantee, method, options, persons)
    return lambda queries: Answers(model.probabilities(queries))
