"""Runs an export in its real engine. Rows go in as an Arrow table, and results come back as lists by name."""

import csv
import datetime as dt
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from support import specified_scorer
from support.browser import open_browser, open_page
from support.installed import package, program

FLAGS = {  # of `hushtab export`, for each engine
    "json": ["--to", "json"],
    **{name: ["--to", "sql", "--dialect", name] for name in ("sqlite", "duckdb", "postgres")},
    **{name: ["--to", name] for name in ("r", "onnx", "html")},
}
_SQL_TYPES = {
    pa.float64(): "DOUBLE PRECISION",
    pa.float32(): "REAL",
    pa.int64(): "BIGINT",
    pa.string(): "TEXT",
    pa.bool_(): "BOOLEAN",
    pa.date32(): "DATE",
    pa.timestamp("s"): "TIMESTAMP",
}
_R_READERS = {
    pa.string(): "{}",
    pa.bool_(): "as.logical({})",
    pa.int64(): "as.integer({})",
    pa.date32(): "as.Date({})",
    pa.timestamp("s"): "as.POSIXct({}, 'UTC', format = '%Y-%m-%dT%H:%M:%S')",
}
# Texts cross as hexadecimal UTF-8, one a line, and numbers as hexadecimal floats, so that nothing is lost.
_R_HELPERS = """
unhex <- function(x) if (x == "NA") NA_character_ else
  rawToChar(as.raw(strtoi(regmatches(x, gregexpr("..", x))[[1]], 16)))
texts <- function(file) vapply(readLines(file), unhex, "", USE.NAMES = FALSE)
hex <- function(x) vapply(enc2utf8(x), function(each) paste(charToRaw(each), collapse = ""), "")
"""


class Engines(ExitStack):
    """A method for each of FLAGS. The server and the browser start when they are first needed."""

    def json(self, path, rows):
        model = json.loads(path.read_text(encoding="utf-8"))
        scored = [
            specified_scorer.score(model, dict(zip(rows.column_names, row, strict=True)))
            for row in plain(rows)
        ]
        return {name: [row[name] for row in scored] for name in scored[0]}

    def sqlite(self, path, rows, encoding="UTF-8"):
        with closing(sqlite3.connect(":memory:")) as database:
            database.execute(f"PRAGMA encoding = '{encoding}'")
            database.execute(_create(rows))
            database.executemany(f"INSERT INTO data VALUES ({','.join('?' * rows.num_columns)})", plain(rows))
            return fetched(database.execute(path.read_bytes().decode()))

    def duckdb(self, path, rows):
        with package("duckdb").connect(config={"threads": 1}) as database:
            database.register("given", rows.rename_columns([f"c{j}" for j in range(rows.num_columns)]))
            database.execute(f"{_create(rows)}; INSERT INTO data SELECT * FROM given")
            return fetched(database.execute(path.read_bytes().decode()))

    def postgres(self, path, rows):
        with self.server.transaction(force_rollback=True), self.server.cursor() as cursor:
            cursor.execute(_create(rows))
            with cursor.copy("COPY data FROM STDIN") as copy:
                for row in plain(rows):
                    copy.write_row(row)
            return fetched(cursor.execute(path.read_bytes().decode()))

    def r(self, path, rows):
        folder, columns = path.parent, []
        for j, column in enumerate([*rows.columns, pa.array(rows.column_names)]):
            lines = ("NA" if value is None else _r_text(value).encode().hex() for value in column.to_pylist())
            (folder / f"{j}.txt").write_text("".join(f"{line}\n" for line in lines))
            columns.append(_R_READERS.get(column.type, "as.numeric({})").format(f"texts('{j}.txt')"))
        printed = rscript(
            path,
            f"""{_R_HELPERS}
            data <- structure(list({", ".join(columns[:-1])}), names = {columns[-1]})
            found <- hush_predict(structure(data, class = "data.frame", row.names = seq_along(data[[1]])))
            for (k in seq_along(found)) cat(hex(names(found)[k]), if (is.character(found[[k]]))
              paste0("'", hex(found[[k]])) else sprintf("%.17g", found[[k]]), "\\n")
            hush_check()""",
        )
        lines = map(str.split, printed.splitlines())
        return {bytes.fromhex(name).decode(): [*map(_from_r, values)] for name, *values in lines}

    def onnx(self, path, rows):
        """With the columns that `predict` would write, from the metadata."""
        session = onnx_session(path)
        found = dict(
            zip(
                (each.name for each in session.get_outputs()),
                session.run(None, onnx_feed(session, rows)),
                strict=True,
            )
        )
        if classes := json.loads(session.get_modelmeta().custom_metadata_map.get("classes", "[]")):
            (shares,) = found.values()
            named = {f"proba_{label}": each.tolist() for label, each in zip(classes, shares.T, strict=True)}
            return {"prediction": [classes[k] for k in shares.argmax(axis=1)], **named}
        names = json.loads(session.get_modelmeta().custom_metadata_map["tests"])[0]["output"]
        return {name: values[:, 0].tolist() for name, values in zip(names, found.values(), strict=True)}

    def html(self, path, rows):
        """As a user would: it opens a CSV file, and saves the predictions."""
        with (table := path.with_name("rows.csv")).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([[*rows.column_names, "row"], *([*row, 1] for row in plain(rows))])
        with open_page(path, scripts=2, browser=self.browser) as page:
            assert page.locator("#fault").is_hidden()
            page.set_input_files("#file", table)
            page.uncheck("#copy")
            return read_predictions(saved_by(page))

    @cached_property
    def browser(self):
        return self.enter_context(open_browser())

    @cached_property
    def server(self):
        return self.enter_context(_postgres())


def plain(rows):
    """Rows of Python values, with dates as ISO text."""
    columns = ([v.isoformat() if isinstance(v, dt.date) else v for v in c.to_pylist()] for c in rows.columns)
    return list(zip(*columns, strict=True))


def fetched(cursor):
    names = [column[0] for column in cursor.description]
    return dict(zip(names, map(list, zip(*cursor.fetchall(), strict=True)), strict=True))


def saved_by(page):
    with page.expect_download() as download:
        page.click("#save")
    return Path(download.value.path())


def read_predictions(path):
    """Without the apostrophe that keeps a spreadsheet from running a text."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        names, *rows = csv.reader(file)
    are_labels = any(name.startswith("proba_") for name in names)
    return {
        name: [
            cell.removeprefix("'") if are_labels and name == "prediction" else float(cell or "nan")
            for cell in cells
        ]
        for name, *cells in zip(names, *rows, strict=True)
    }


def differences(found, expected):
    """Each row's largest absolute difference: infinite where a label differs, or only one is missing."""
    assert list(found) == list(expected)
    gaps = []
    for name, values in expected.items():
        if isinstance(values[0], str):
            gaps.append(np.where(np.array(found[name], object) == np.array(values, object), 0, np.inf))
        else:
            one, other = np.array(found[name], float), np.array(values, float)
            gaps.append(
                np.where(np.isnan(one) & np.isnan(other), 0, np.nan_to_num(np.abs(one - other), nan=np.inf))
            )
    return np.max(gaps, axis=0)


def rscript(path, code):
    """Runs the code after the export, in the C locale, which is the least forgiving."""
    (script := path.with_name("script.R")).write_text(f"source('{path.name}')\n{code}\n", encoding="utf-8")
    command = [program("R", "Rscript"), "--vanilla", "--default-packages=NULL", script]
    done = subprocess.run(
        command,
        cwd=path.parent,
        env=os.environ | {"LC_ALL": "C", "R_ENABLE_JIT": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr, done.stderr
    return done.stdout


def onnx_session(path):
    runtime = package("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    return runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


def onnx_feed(session, rows):
    feed = {}
    for given in session.get_inputs():
        column = rows[given.name]
        if given.type == "tensor(string)":
            values = np.array(["" if value is None else str(value) for value in column.to_pylist()], object)
        else:
            is_date = pa.types.is_temporal(column.type)
            numbers = column.cast(pa.timestamp("s")).cast(pa.int64()) if is_date else column
            values = numbers.cast(pa.float64()).to_numpy()
        feed[given.name] = values[:, None]
    return feed


def _create(rows):
    quoted = (
        '"{}" {}'.format(field.name.replace('"', '""'), _SQL_TYPES[field.type]) for field in rows.schema
    )
    return f"CREATE TABLE data ({', '.join(quoted)})"


def _r_text(value):
    return (
        value.hex()
        if isinstance(value, float)
        else value.isoformat()
        if isinstance(value, dt.date)
        else str(value)
    )


def _from_r(word):
    return bytes.fromhex(word[1:]).decode() if word.startswith("'") else None if word == "NA" else float(word)


@contextmanager
def _postgres():
    """A new server that listens only on a socket in its own folder. It refuses to run as root."""
    psycopg = package("psycopg")
    initdb = Path(program("PostgreSQL", "initdb", *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))))
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        how = {"user": "nobody" if os.geteuid() == 0 else None, "cwd": folder, "stdout": log, "stderr": log}
        if how["user"]:
            shutil.chown(folder, how["user"])
        settings = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=trust", "--username=tests"]
        subprocess.run([initdb, "-D", "data", *settings], check=True, **how)
        command = [
            initdb.resolve().with_name("postgres"),
            "-D",
            "data",
            "-F",
            "-h",
            "",
            "-k",
            folder,
            "-p",
            "5432",
        ]
        with subprocess.Popen(command, **how) as server:
            try:
                while True:
                    try:
                        connection = psycopg.connect(host=folder, port=5432, user="tests", dbname="postgres")
                        break
                    except psycopg.OperationalError:
                        assert server.poll() is None, (log.seek(0), log.read())
                        time.sleep(0.05)
                with connection:
                    yield connection
            finally:
                server.send_signal(signal.SIGINT)
