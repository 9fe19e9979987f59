"""The `hushtab` command: its subcommands and exit codes."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from hushtab import __version__
from hushtab.cli import budget, console, privtab, tabpate
from hushtab.cli.audit import audit
from hushtab.cli.bench import bench
from hushtab.cli.check import check
from hushtab.cli.demo import demo
from hushtab.cli.describe import describe
from hushtab.cli.evaluate import evaluate
from hushtab.cli.export import export
from hushtab.cli.harden import harden
from hushtab.cli.inspect import inspect
from hushtab.cli.plan import plan
from hushtab.cli.pool import pool
from hushtab.cli.predict import predict
from hushtab.cli.pretrain import pretrain
from hushtab.cli.release import release
from hushtab.cli.schema import schema
from hushtab.cli.study import study
from hushtab.cli.verify import verify
from hushtab.errors import BudgetError, InputError
from hushtab.progress import notice

_BROKEN_PIPE = 141  # what a shell reports for SIGPIPE

# A traceback with locals would print private rows.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
_BEFORE, _RESEARCH = "Before spending", "Research"


def _add_step(step: str, *commands: Callable[..., None]) -> None:
    for command in commands:
        app.command(rich_help_panel=step)(command)


_add_step("Try it", demo)
_add_step(_BEFORE, schema, check, plan)
_add_step("Spending", release, describe)
_add_step("Handing over", inspect, export, predict, evaluate, pool)
_add_step("Other people's models", audit, harden)
_add_step(_RESEARCH, verify, study, bench, pretrain)
app.add_typer(budget.app, name="budget", rich_help_panel=_BEFORE)
app.add_typer(privtab.app, name="privtab", rich_help_panel=_RESEARCH)
app.add_typer(tabpate.app, name="tabpate", rich_help_panel=_RESEARCH)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"hushtab {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Audit, harden and privately release models of sensitive tables."""


def run(arguments: list[str] | None = None) -> int:
    """Runs one command and returns its exit code."""
    with console.showing_messages():
        try:
            code = _exit_code(arguments)
            sys.stdout.flush()
        except BrokenPipeError as error:  # the reader has seen enough, as `head` does
            for note in vars(error).get("__notes__", ()):
                notice(f"The output was cut short. {note}")
            console.discard(sys.stdout)
            return _BROKEN_PIPE
        except InputError as error:
            notice(f"Error: {error}")
            return 2
        except BudgetError as error:
            notice(f"Refused: {error}")
            return 3
        except OSError as error:
            where = f" ({os.fsdecode(error.filename)})" if error.filename else ""
            advice = [
                "Check the path, its permissions and the free space.",
                *vars(error).get("__notes__", ()),
            ]
            notice(f"Error: {error.strerror or error}{where}. {' '.join(advice)}")
            return 2
    return code


def _exit_code(arguments: list[str] | None) -> int:
    try:
        app(arguments, prog_name="hushtab")
    except SystemExit as stop:
        if isinstance(stop.__context__, BrokenPipeError):  # Typer's 1 would mean a privacy violation here
            raise stop.__context__ from None
        return stop.code if isinstance(stop.code, int) else 0
    return 0


def main() -> None:
    console.prepare_streams()
    # Unwind on termination, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(run())
