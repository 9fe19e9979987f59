"""The command, or the lines of Python, that deploy what `hushtab harden` recommends."""

import os
import shlex
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hushtab.cli.reading import ReadingFlags, class_labels


@dataclass(frozen=True)
class NamedInputs:
    """The table and the model, as the user named them. Paths are absolute, so the lines run anywhere."""

    data: Path
    schema: Path | None
    target: str | None
    classes: str | None
    person: str | None
    read: ReadingFlags
    model: str
    weights: str | None


def deployment(source: NamedInputs, winner: dict[str, Any], folder: Path) -> dict[str, str]:
    if winner["kind"] == "release":
        return {"language": "shell", "text": _release_command(source, winner, folder)}
    return {"language": "python", "text": _serving_lines(source, winner)}


def _release_command(source: NamedInputs, winner: dict[str, Any], folder: Path) -> str:
    flags = {name: vars(source)[name] for name in ("schema", "target", "classes", "person")}
    flags |= {**asdict(source.read), **winner["parameters"], "output": folder.absolute() / "model.hush"}
    words = ["hushtab", "release", str(source.data)]
    for name, value in flags.items():
        if isinstance(value, bool):
            words.append(f"--{name}" if value else f"--no-{name}")
        elif value is not None:
            words += [f"--{name.replace('_', '-')}", str(value)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def _serving_lines(source: NamedInputs, winner: dict[str, Any]) -> str:
    from hushtab.audit.defences.settings import make_defence

    defence = make_defence(winner["name"], winner["parameters"])
    keywords = {
        "schema": source.schema and str(source.schema),
        "target": source.target,
        "classes": class_labels(source.classes),
        "person": source.person,
        "model": source.model,
        "weights": source.weights,
        **asdict(source.read),
    }
    given = [f"{name}={value!r}" for name, value in keywords.items() if value is not None]
    return "\n".join(
        [
            f"from hushtab.audit import HardenedClassifier, {type(defence).__name__}",
            "",
            "model = HardenedClassifier(",
            *(f"    {argument}," for argument in (repr(str(source.data)), repr(defence), *given)),
            ")",
            "# Serve model.predict_proba(rows), whose columns follow model.classes_. Never share the model.",
        ]
    )
