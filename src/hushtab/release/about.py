"""What the owner says of a handover. It is published as it is written."""

import datetime as dt
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hushtab.errors import InputError
from hushtab.files import Location

# With these limits the card's decision and signatures stay on its first printed page.
LONGEST_NAME, LONGEST_PURPOSE = 120, 400
_LARGEST_FILE = 2**16
_LABELS = {"dataset": "Data set"}


class About(BaseModel):
    """Any entry may be left out."""

    model_config = ConfigDict(frozen=True, extra="forbid", str_strip_whitespace=True)

    dataset: str | None = Field(None, max_length=LONGEST_NAME)
    controller: str | None = Field(None, max_length=LONGEST_NAME)
    purpose: str | None = Field(None, max_length=LONGEST_PURPOSE)
    recipient: str | None = Field(None, max_length=LONGEST_NAME)
    date: str | None = Field(None, max_length=LONGEST_NAME)

    def labelled(self) -> dict[str, str | None]:
        """Each entry on one line, under the label that a reader sees."""
        return {_LABELS.get(key, key.title()): text and " ".join(text.split()) for key, text in self}

    def updated(self, newer: "About") -> "About":
        """With each entry that `newer` gives in place of its own."""
        return self.model_copy(update=newer.model_dump(exclude_none=True))


def read_about(source: Mapping[str, Any] | Location) -> About:
    """From a JSON file, or from its entries."""
    entries = source if isinstance(source, Mapping) else _entries_in(Path(source))
    try:
        return About.model_validate(
            {key: str(text) if isinstance(text, dt.date) else text for key, text in entries.items()}
        )
    except ValidationError as error:
        fault = error.errors()[0]
        problems = {
            "extra_forbidden": f"is unknown. Use: {', '.join(About.model_fields)}",
            "string_too_long": f"is over {fault.get('ctx', {}).get('max_length')} characters. Shorten it",
        }
        where = "about" if isinstance(source, Mapping) else source
        problem = problems.get(fault["type"], "must be text, in quotes")
        raise InputError(f"In {where}, the entry {fault['loc'][0]!r:.60} {problem}.") from None


def _entries_in(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        start = file.read(_LARGEST_FILE)
    try:
        entries = json.loads(start)
    except (ValueError, RecursionError):
        entries = None
    if not isinstance(entries, dict):
        example = '{"dataset": "Admissions 2024", "recipient": "St Mary\'s"}'
        raise InputError(f"{path} is not a short JSON object in UTF-8. Write it like this: {example}")
    return entries
