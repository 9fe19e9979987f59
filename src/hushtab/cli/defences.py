"""The flags that choose a defence."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from hushtab.cli.auditing import flag, listed, refuse_flags

if TYPE_CHECKING:
    from hushtab.audit.defences.settings import Defence

NAMES = "leave-nearest-out, neighbour-kanon, targeted-kanon, uniform-kanon, attention-dropout"
_defence = partial(flag, "Defence")


@dataclass(frozen=True)
class DefenceFlags:
    defence: Annotated[str | None, _defence(f"One of: {NAMES}.")] = None
    folds: Annotated[int | None, _defence("leave-nearest-out: how many models. Default: 10.")] = None
    noise: Annotated[
        float | None,
        _defence("leave-nearest-out: the noise, as a multiple of the models' spread. Default: 2."),
    ] = None
    k: Annotated[int | None, _defence("Group size. Default: 5, or 200 for neighbour-kanon.")] = None
    alpha: Annotated[float | None, _defence("The share of itself that a key keeps. Default: 0.")] = None
    edit_context: Annotated[bool | None, _defence("Context rows also attend to the grouped keys.")] = None
    threshold: Annotated[
        float | None,
        _defence("targeted-kanon: the AMIA score that flags a query. Default: the least of any member."),
    ] = None
    quantile: Annotated[float | None, _defence("Set the threshold at this quantile instead.")] = None
    rate: Annotated[float | None, _defence("The chance of dropping a weight. Default: 0.3.")] = None
    layers: Annotated[str | None, _defence("For dropout: 0,2, or auto for the leakiest. Default: all.")] = (
        None
    )
    top: Annotated[int | None, _defence("How many layers auto takes. Default: a quarter.")] = None

    def chosen(self) -> "Defence | None":
        from hushtab.audit.defences.settings import AUTO, make_defence

        given = {name: value for name, value in asdict(self).items() if value is not None}
        if self.layers not in (None, AUTO):
            given["layers"] = tuple(listed(given["layers"], int, "--layers"))
        if self.defence is None:
            refuse_flags("needs --defence", **given)
            return None
        return make_defence(given.pop("defence"), given)
