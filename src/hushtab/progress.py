"""Progress and notices, on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SECONDS_BETWEEN_LINES = 15


def notice(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def progress(label: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Yields `advance(amount=1)`. Draws a bar on a terminal, and writes a line now and then elsewhere.

    In a release, the total and the amounts must be public: never rows or chunks.
    """
    if not sys.stderr.isatty():
        yield _Lines(label, total).advance
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda amount=1: bar.advance(task, amount)


class _Lines:
    def __init__(self, label: str, total: float | None) -> None:
        self._label, self._total, self._done, self._last = label, total, 0.0, time.monotonic()

    def advance(self, amount: float = 1) -> None:
        self._done += amount
        if time.monotonic() - self._last >= _SECONDS_BETWEEN_LINES:
            self._last = time.monotonic()
            notice(f"{self._label}: {self._done / self._total:.0%}" if self._total else f"{self._label} ...")
