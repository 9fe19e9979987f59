import warnings

import pandas as pd
import pytest

from hushtab import InputError, load
from support.exports import saved, small_release


@pytest.fixture
def model(tmp_path):
    return load(saved(tmp_path, small_release(), "model.hush"))


@pytest.fixture
def said(capsys, caplog):
    """Everything that an action logs, warns, prints or raises."""

    def listen(action):
        caplog.clear()
        with warnings.catch_warnings(record=True) as caught, caplog.at_level("INFO"):
            warnings.simplefilter("always")
            try:
                action()
                refusal = ""
            except InputError as error:
                refusal = str(error)
        return " ".join([refusal, caplog.text, capsys.readouterr().err, *(str(w.message) for w in caught)])

    return listen


@pytest.mark.parametrize(
    ("ages", "wards", "secret"),
    [
        ([20, 30, 40], ["north", "south", "12 Elm Road"], "Elm"),
        ([20, 30, 77_777], "north", "77777"),
        (["20", "30", "Elm"], "north", "Elm"),
        (["Elm", "Elm", "Elm"], "north", "Elm"),
        (["20,777", "20,5"], "north", "777"),
    ],
)
def test_python_shows_a_cell_only_when_asked(model, said, ages, wards, secret):
    rows = pd.DataFrame({"age": ages, "ward": wards})
    unasked = said(lambda: model.predict(rows))
    assert "olumn '" in unasked
    assert secret not in unasked
    assert secret in said(lambda: model.predict(rows, show_values=True))


def test_python_refuses_an_unreadable_column_as_the_command_does(model):
    with pytest.raises(InputError, match="Most of column 'age'"):
        model.predict(pd.DataFrame({"age": ["old", "young"], "ward": "north"}))
