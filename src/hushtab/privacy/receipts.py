"""Ties charges to the command that made them, and to the files that they paid for.

A charge comes before its output exists. So the entry names the output at once, and gets its hash when it
has been written: an entry with no hash is a run that failed, or was stopped. None of this affects an amount.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from hushtab.errors import BudgetError, InputError
from hushtab.files import Location
from hushtab.privacy.ledger import Receipt
from hushtab.progress import notice


@dataclass(frozen=True)
class Run:
    """A command or a Python call that may spend, and the charges that it has made."""

    command: str | None = None
    outputs: tuple[Location, ...] = ()
    receipts: list[Receipt] = field(default_factory=list)

    @property
    def output_names(self) -> list[str]:
        return [Path(output).name for output in self.outputs]

    def record(self, output: Location) -> None:
        """Adds a finished file's name and hash to each charge. It never raises: the file is paid for."""
        path = Path(output)
        try:
            if self.receipts and str(output) != "-" and path.is_file():  # a stream cannot be read back
                with path.open("rb") as file:
                    sha256 = hashlib.file_digest(file, "sha256").hexdigest()
                for receipt in self.receipts:
                    receipt.add_output(path.name, sha256)
        except (BudgetError, InputError, OSError) as error:
            notice(f"Warning: {path} was written, but the ledger lacks its hash. {error}")


_RUN: ContextVar[Run | None] = ContextVar("the run that is spending", default=None)


@contextmanager
def paying_for(command: str, *outputs: Location) -> Iterator[Run]:
    """Charges made inside name this command and these outputs, which must be in place when the block ends."""
    token = _RUN.set(run := Run(command, outputs))
    try:
        yield run
    finally:
        _RUN.reset(token)
    for output in outputs:
        run.record(output)


def current_run() -> Run:
    return _RUN.get() or Run()
