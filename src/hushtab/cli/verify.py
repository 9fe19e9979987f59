"""`hushtab verify`."""

import math
from importlib.util import find_spec
from typing import Annotated, Literal

import typer

from hushtab.progress import notice


def verify(
    method: Annotated[
        Literal["steered", "privtab", "tabpate", "describe"] | None,
        typer.Option(help="Default: all that are installed."),
    ] = None,
    runs: Annotated[
        int, typer.Option(min=1, max=10**6, help="Of each attack, on each table. More find smaller faults.")
    ] = 400,
) -> None:
    """Attack this installation's own privacy claim, on made-up tables. Exits with 1 on a violation."""
    from hushtab import __version__
    from hushtab.audit.verify.canary import least_visible_mu
    from hushtab.audit.verify.checks import FALSE_ALARMS, Repeats
    from hushtab.audit.verify.rehearsal import DESCRIBE
    from hushtab.audit.verify.suite import all_checks, rehearse_all
    from hushtab.methods.registry import METHODS

    installed = METHODS if find_spec("torch") else ("steered",)
    methods = (method,) if method else (*installed, DESCRIBE)
    notice("Releasing made-up tables, to find the stages.")
    checks = all_checks(rehearse_all(methods))
    repeats, violations = Repeats.among(len(checks), runs), 0
    stage_width, name_width = (
        max(len(getattr(check, part)) for check in checks) for part in ("stage", "name")
    )
    for check in checks:
        result = check.run(repeats)
        violations += not result.passed
        verdict = "ok" if result.passed else "VIOLATION"
        columns = (check.stage.ljust(stage_width), check.name.ljust(name_width), verdict, result.evidence)
        print(*columns, sep="  ", flush=True)

    print(f"\nhushtab {__version__}; {', '.join(methods)}; {runs:,} runs on each table.")
    if not method and installed != METHODS:
        print("The other methods were not checked: they need the 'torch' extra, which is not installed.")
    if violations:
        print(
            f"{violations} of {len(checks)} checks found a violation. Do not release with this installation."
        )
        print(f"The chance of any false alarm is at most {FALSE_ALARMS:.1%}.")
        raise typer.Exit(1)
    visible = least_visible_mu(repeats)
    print(f"All {len(checks)} checks passed. That is evidence, not proof.")
    if math.isinf(visible):
        print("With so few runs, no canary could have exposed a fault. Leave out --runs.")
    else:
        print(f"A canary at the bound exposes a true mu from about {visible:.1f} times the claim.")
