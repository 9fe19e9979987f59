"""The benchmark's methods by name."""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from hushtab.arrays import Array, Floats
from hushtab.bench import dp_sgd, ours, peers, regression_peers, survival_peers
from hushtab.bench.interface import Contender, FitArrays, Predict, Privacy, on_arrays
from hushtab.bench.networks import LINEAR, MLP
from hushtab.errors import InputError, require
from hushtab.methods.registry import METHODS, find_method
from hushtab.tables.layout import Layout

ELO_ANCHOR = "dp-lr-free"  # the paper's DP-LR
_CLASSES, _NUMBERS, _SURVIVAL = ("class",), ("number", "count"), ("survival",)
_EVERY = _CLASSES + _NUMBERS + _SURVIVAL


def _both_ways(
    name: str,
    description: str,
    fit: Callable[..., Predict],
    *needs: str,
    outcomes: tuple[str, ...] = _CLASSES,
) -> dict[str, Contender]:
    ways = {name: (Privacy.END_TO_END, False), f"{name}-free": (Privacy.FREE_SCALING, True)}
    return {
        label: Contender(description, privacy, on_arrays(partial(fit, free=free)), needs, outcomes)
        for label, (privacy, free) in ways.items()
    }


def _not_private(
    description: str, fit: FitArrays, needs: str, outcomes: tuple[str, ...] = _CLASSES
) -> Contender:
    return Contender(description, Privacy.NONE, on_arrays(fit), (needs,), outcomes)


def _by_outcome(
    fits: Mapping[tuple[str, ...], Callable[..., Predict]],
    x: Floats,
    y: Array,
    layout: Layout,
    *rest: Any,
    **named: Any,
) -> Predict:
    kind = layout.response.kind if layout.response else "class"
    return next(fit for kinds, fit in fits.items() if kind in kinds)(x, y, layout, *rest, **named)


_ebm = partial(
    _by_outcome,
    {_CLASSES: peers.fit_ebm, _NUMBERS: regression_peers.fit_ebm, _SURVIVAL: survival_peers.fit_ebm},
)
_forest = partial(_by_outcome, {_CLASSES: peers.fit_forest, _NUMBERS: regression_peers.fit_forest})
_linear, _mlp = partial(dp_sgd.fit_tuned, recipe=LINEAR), partial(dp_sgd.fit_tuned, recipe=MLP)

CONTENDERS = {
    **{
        name: Contender(
            f"hushtab's {name} method",
            Privacy.END_TO_END,
            on_arrays(partial(ours.with_schema, name)),
            (f"hushtab.methods.{name}.method",),
        )
        for name in METHODS
    },
    "steered-no-schema": Contender(
        "hushtab's steered method, told only the target, and its classes or its kind",
        Privacy.END_TO_END,
        partial(ours.without_schema, "steered"),
        outcomes=_EVERY,
    ),
    **_both_ways(
        "dp-lr", "The PrivTab paper's DP logistic regression", partial(_linear, opacus=False), "torch"
    ),
    **_both_ways("dp-mlp", "The PrivTab paper's DP MLP", partial(_mlp, opacus=False), "torch"),
    **_both_ways("opacus-lr", "dp-lr, on Opacus itself", partial(_linear, opacus=True), "opacus"),
    **_both_ways("opacus-mlp", "dp-mlp, on Opacus itself", partial(_mlp, opacus=True), "opacus"),
    **_both_ways("opacus-short", "A short, untuned MLP training on Opacus", dp_sgd.fit_short, "opacus"),
    **_both_ways(
        "dp-ebm", "InterpretML's DP explainable boosting", _ebm, "interpret.privacy", outcomes=_EVERY
    ),
    **_both_ways(
        "adassp", "Boosted AdaSSP, a linear regression", regression_peers.fit_adassp, outcomes=_NUMBERS
    ),
    "logistic": _not_private("Logistic regression", peers.fit_logistic, "sklearn.linear_model"),
    "forest": _not_private("A random forest of 200 trees", _forest, "sklearn.ensemble", _CLASSES + _NUMBERS),
    "lightgbm": _not_private("LightGBM, with early stopping", peers.fit_lightgbm, "lightgbm"),
    "ridge": _not_private("Ridge regression", regression_peers.fit_ridge, "sklearn.linear_model", _NUMBERS),
    "poisson": _not_private(
        "Poisson regression", regression_peers.fit_poisson, "sklearn.linear_model", _NUMBERS
    ),
    "cox": _not_private("Cox regression", survival_peers.fit_cox, "sksurv.linear_model", _SURVIVAL),
    "survival-forest": _not_private(
        "A random survival forest of 100 trees", survival_peers.fit_forest, "sksurv.ensemble", _SURVIVAL
    ),
}


def find_contender(name: str) -> Contender:
    """Also imports what it needs, so that no fit is timed with an import. `module:function` is the user's."""
    if ":" in name:
        return Contender("Your own method", Privacy.UNCHECKED, on_arrays(_users_function(name)), (), _EVERY)
    if name not in CONTENDERS:
        raise InputError(
            f"There is no method {name!r}. Choose from {', '.join(CONTENDERS)}; or give module:function."
        )
    for module in CONTENDERS[name].needs:
        require(module, "bench")
    return (
        replace(CONTENDERS[name], outcomes=find_method(name).outcomes)
        if name in METHODS
        else CONTENDERS[name]
    )


def _users_function(name: str) -> FitArrays:
    try:
        function: FitArrays = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"Cannot import the method {name!r}: {error}. Put its folder on PYTHONPATH."
        ) from None
    if not callable(function):
        raise InputError(f"{name!r} is not a function. A method is fit(x, y, layout, guarantee).")
    return function
