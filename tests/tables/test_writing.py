import csv
import io

import pyarrow as pa

from hushtab.tables.writing import CsvWriter


def written(header, *columns):
    stream = io.BytesIO()
    CsvWriter(stream, header).write([pa.array(column) for column in columns])
    return list(csv.reader(io.StringIO(stream.getvalue().decode(), newline="")))


def test_formulas_are_disarmed():
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t1", "=a\nb", '=HYPERLINK("x","y")', "\uff1d1"]
    assert written(["=name"], formulas) == [[f"'{text}"] for text in ["=name", *formulas]]


def test_numbers_and_other_text_are_unchanged():
    texts = ["-1", "+2.5", "-1e-3", "-1,5", "-", "+", "<=50K", 'a "b", c', "a;=b", "two\nlines", "süd", "007"]
    assert written(["text"], texts)[1:] == [[text] for text in texts]


def test_floats_read_back_exactly_and_nulls_are_empty():
    rows = written(["a", "b"], [0.1 + 0.2, -1e-300, None], [None, "x", None])[1:]
    assert [float(row[0]) for row in rows[:2]] == [0.1 + 0.2, -1e-300]
    assert (rows[0][1], rows[2]) == ("", ["", ""])


def test_a_terminal_is_sent_no_control_code_and_a_file_keeps_them():
    class Terminal(io.BytesIO):
        def isatty(self):
            return True

    written = []
    for stream in (Terminal(), io.BytesIO()):
        CsvWriter(stream, ["proba_\x1b[2J"]).write([pa.array(["\x9b1m\x07"])])
        written.append(stream.getvalue().decode())
    assert written == ["proba_\\x1b[2J\n\\x9b1m\\x07\n", "proba_\x1b[2J\n\x9b1m\x07\n"]
