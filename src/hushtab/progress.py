"""How the library speaks: through the logger "hushtab" and through `warnings`. It never prints."""

import logging
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[..., None]
ProgressDisplay = Callable[[str, float | None], AbstractContextManager[Advance]]

LOG = logging.getLogger("hushtab")
_SECONDS_BETWEEN_LINES = 15

# Whether messages may quote cells. The command line's may, but a program's end up in logs.
QUOTES_CELLS = ContextVar("whether messages quote cells", default=False)


def inform(text: str) -> None:
    """Logs how work is going. Python shows it only on request."""
    LOG.info("%s", text)


def notice(text: str) -> None:
    """Logs what a user should know. It cannot raise, so it is safe once budget has been spent."""
    LOG.warning("%s", text)


def warn(text: str) -> None:
    """Warns of input that the caller may want to mend. A filter may turn this into an error."""
    warnings.warn(text, UserWarning, stacklevel=3)


@contextmanager
def _log_lines(label: str, total: float | None) -> Iterator[Advance]:
    done, last = 0.0, time.monotonic()

    def advance(amount: float = 1) -> None:
        nonlocal done, last
        done += amount
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            inform(f"{label}: {done / total:.0%}" if total else f"{label} ...")

    yield advance


DISPLAY: ContextVar[ProgressDisplay] = ContextVar("progress display", default=_log_lines)


def progress(label: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Yields `advance(amount=1)`, which logs a line now and then, or moves the command line's bar.

    In a release, the total and the amounts must be public: never rows or chunks.
    """
    return DISPLAY.get()(label, total)
