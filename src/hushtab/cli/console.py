"""Shows the library's log, warnings and progress on standard error, whatever state the console is in."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TextIO

from hushtab.progress import DISPLAY, LOG, QUOTES_CELLS, Advance, notice

# Names and levels come from files, and a terminal would obey any escape codes in them.
_CONTROL_CODES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if code not in b"\t\n"}


def printable(text: str) -> str:
    return text.translate(_CONTROL_CODES)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            print(printable(record.getMessage()), file=sys.stderr, flush=True)
        except OSError:  # nobody is reading, which must not cost a release that has been paid for
            discard(sys.stderr)


@contextmanager
def showing_messages() -> Iterator[None]:
    with ExitStack() as undo:
        LOG.addHandler(handler := _Notices())
        undo.callback(LOG.removeHandler, handler)
        undo.callback(LOG.setLevel, LOG.level)
        undo.callback(setattr, LOG, "propagate", LOG.propagate)
        LOG.setLevel(logging.INFO)
        LOG.propagate = False  # some backbones give the root logger a handler
        undo.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("always", category=UserWarning, module="hushtab")
        warnings.showwarning = lambda message, *_, **__: notice(str(message))
        undo.callback(QUOTES_CELLS.reset, QUOTES_CELLS.set(True))
        if sys.stderr.isatty():
            undo.callback(DISPLAY.reset, DISPLAY.set(_bar))
        yield


def prepare_streams() -> None:
    """A closed stream discards its output, and a letter that the code page lacks is written as an escape."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: PTH123, SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def discard(stream: TextIO) -> None:
    """Points a broken stream at nothing, so that Python's last flush does not fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def _bar(label: str, total: float | None) -> Iterator[Advance]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda amount=1: bar.advance(task, amount)
