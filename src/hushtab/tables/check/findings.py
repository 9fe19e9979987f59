"""What the owner's check found. Notices may show cells; refusals, which end up in logs, never do."""

import textwrap
from dataclasses import dataclass, field

from hushtab.errors import InputError
from hushtab.progress import notice

OWNER_ONLY = (
    "The notices below are for the data owner only. They come from the private rows, without noise.\n"
    "Do not share them, and do not copy what they show into the schema, which is public."
)
_WIDEST_NAME = 32


@dataclass
class Findings:
    """All but `refusals` is for the data owner only."""

    notices: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    columns: list[tuple[str, str]] = field(default_factory=list)  # each of the file's, and its likely use
    class_sizes: list[int] | None = None  # in units, of classes that are not declared

    def notice_text(self) -> str:
        """Return the notices under their warning; nothing if there are none."""
        return "\n".join([OWNER_ONLY, *(f"- {text}" for text in self.notices)]) if self.notices else ""

    def column_text(self) -> str:
        """Return a line for each column of the file."""
        title = "How a release is likely to treat each column (from the private rows, so do not share it):"
        return "\n".join([title, *aligned(self.columns)]) if self.columns else ""

    def raise_refusals(self) -> None:
        """Raise one InputError with every refusal, if there is any."""
        if len(self.refusals) == 1:
            raise InputError(self.refusals[0])
        if self.refusals:
            raise InputError("The table does not fit.\n" + textwrap.indent("\n".join(self.refusals), "- "))

    def report(self) -> None:
        """Raise the refusals, or else give the notices."""
        self.raise_refusals()
        if self.notices:
            notice(self.notice_text())


def aligned(columns: list[tuple[str, str]]) -> list[str]:
    """Set each column's name beside what is said of it, safely for a terminal."""
    names = [name if name.isprintable() else repr(name) for name, _ in columns]
    width = min(max(map(len, names), default=0), _WIDEST_NAME)
    return [f"  {name:<{width}}  {text}" for name, (_, text) in zip(names, columns, strict=True)]
