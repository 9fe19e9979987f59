import pytest

from hushtab.progress import QUOTES_CELLS


@pytest.fixture(autouse=True)
def as_on_the_command_line():
    token = QUOTES_CELLS.set(True)
    yield
    QUOTES_CELLS.reset(token)
