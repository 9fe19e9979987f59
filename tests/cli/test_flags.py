from dataclasses import dataclass
from typing import Annotated

import typer
from typer.testing import CliRunner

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
