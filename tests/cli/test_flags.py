from dataclasses import dataclass
from typing import Annotated

import typer
from rich.text import Text
from typer.testing import CliRunner

from hushtab.cli import main
from hushtab.cli.flags import expand_flags


@dataclass
class Size:
    width: Annotated[int, typer.Option(help="How wide.")] = 1
    height: int = 2


def test_a_group_of_flags_reaches_its_command_as_one_object():
    app, calls = typer.Typer(), []

    @app.command()
    @expand_flags
    def draw(shape: str, filled: bool = False, *, size: Size):
        calls.append((shape, filled, size))

    assert CliRunner().invoke(app, ["box", "--height", "5", "--filled"]).exit_code == 0
    assert calls == [("box", True, Size(1, 5))]
    assert "How wide." in CliRunner().invoke(app, ["--help"]).output


def help_texts(command):
    yield command.help or ""
    yield from (parameter.help or "" for parameter in command.params)
    for subcommand in getattr(command, "commands", {}).values():
        yield from help_texts(subcommand)


def test_no_help_loses_words_to_markup():
    texts = list(help_texts(typer.main.get_command(main.app)))
    assert len(texts) > 100
    assert [text for text in texts if Text.from_markup(text).plain != text] == []
