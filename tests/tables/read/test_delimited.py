import gzip
import io
import sys
import tempfile
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hushtab.errors import InputError
from hushtab.tables.read import delimited, lines, streams
from hushtab.tables.read.dialect import Dialect
from hushtab.tables.read.source import open_table
from support.exports import CLEAN, assert_reads_as_clean, opened, rows_of, saved

SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
HEADER, BODY = CLEAN.split("\n", 1)
EXPORTS = {
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
    "gzip": gzip.compress(
        CLEAN.encode(), mtime=0
    ),  # test IDs show these bytes, and workers must agree on them
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "no last line end": CLEAN.rstrip(),
    "dos end mark": CLEAN + "\x1a",
    "semicolons": SEMICOLONS,
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , ").replace("north", '"north"'),
    "capitals": CLEAN.upper(),
    "titles": "Ward report,,\nExported, by the registry\n\n" + CLEAN,
    "comments": "# one, two, three, four\n" + CLEAN,
    "group names": "patient,patient,result\n" + CLEAN,
    "empty rows": CLEAN.replace("no\n", "no\n\n,,\n  \n"),
    "separator after every line": CLEAN.replace("\n", ",\n"),
    "separators after rows": HEADER + "\n" + BODY.replace("\n", ",,\n"),
    "index column": "," + CLEAN.replace("\n", "\n7,", 3),
    "header again": CLEAN.replace("yes\n", f"yes\n\ufeff{HEADER}\n"),
    "booleans": CLEAN.replace("yes", "TRUE").replace("no\n", "FALSE\n"),
    "missing spelt out": CLEAN.replace("\n,", "\nN/A,"),
}


@pytest.mark.parametrize("name", EXPORTS)
@pytest.mark.parametrize("block_bytes", [3, 2**20])
def test_every_export_reads_as_the_clean_file(tmp_path, monkeypatch, name, block_bytes):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    for multiline in (False, None, True):
        assert_reads_as_clean(saved(tmp_path, EXPORTS[name]), multiline=multiline)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CLEAN.encode("mac_roman"), {"encoding": "mac_roman"}),
        (CLEAN.replace(",", " "), {"separator": " "}),
        ("outcome,age,other\n" + CLEAN, {"header_row": 2}),
    ],
)
def test_flags_settle_the_rest(tmp_path, content, options):
    assert_reads_as_clean(saved(tmp_path, content), **options)


@pytest.mark.parametrize(
    ("line", "row"),
    [
        (b'34,"north,yes', ("34", '"north', "yes")),
        (b'34,5" wing,yes', ("34", '5" wing', "yes")),
        (b'34,"a ""b"", c",yes', ("34", 'a "b", c', "yes")),
        (b'34,"a \\"b\\", c",yes', ("34", 'a "b", c', "yes")),
        (b"34,s\xfcd,yes", ("34", "süd", "yes")),
        (b"34,a\rb,yes", ("34", "a b", "yes")),
        (b"34,north", ("34", "north", None)),
        (b"34,north,yes,extra", (None, None, None)),
        (b'34,"north', (None, None, None)),
        (b"age;ward;outcome", ("age;ward;outcome", None, None)),
    ],
)
def test_an_odd_first_row_follows_a_rule_of_its_own(tmp_path, line, row):
    others = rows_of(opened(saved(tmp_path, CLEAN)))
    assert rows_of(opened(saved(tmp_path, b"\n".join([HEADER.encode(), line, BODY.encode()])))) == [
        row,
        *others,
    ]


PIECES = [b",", b",", b'"', b'""', b";", b"\t", b" ", b"\\", b"\r", b"\0", b"\xff", b"\xc3", b"\xef\xbb\xbf"]
PIECES += [b"1", b"1,5", b"north", "süd".encode(), b"age", b"ward", b"outcome", b'"a,b"', b"\x00\xd8"]
LINES = st.lists(st.sampled_from(PIECES), max_size=8).map(b"".join) | st.just("34,süd,yes".encode())
property_test = settings(
    max_examples=300,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@property_test
@given(st.lists(LINES, max_size=5), LINES, st.integers(0, 5), st.sampled_from([5, 31, 2**20]), st.data())
def test_one_more_line_of_any_bytes_adds_at_most_one_row(
    tmp_path, monkeypatch, body, extra, place, block, data
):
    encoding = data.draw(st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "shift_jis"]))
    if encoding.startswith("utf-16"):  # the extra line is any 16-bit units, lone surrogates included
        extra += b"\xd8" * (len(extra) % 2)
        body = [line.decode("latin-1").encode(encoding) for line in body]

    def read(some):
        end = "\n".encode(encoding)
        content = end.join([HEADER.encode(encoding), *some, b""])
        table = opened(saved(tmp_path, content), encoding=encoding)
        return table.names, table.notation, Counter(rows_of(table))

    names, notation, before = read(body)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block)
    own = read([extra])[2]
    assert own.total() <= 1
    assert read([*body[:place], extra, *body[place:]]) == (names, notation, before + own)
    monkeypatch.undo()


@property_test
@given(st.lists(st.text(',"a \\', max_size=4), min_size=3, max_size=3), st.text(',"a ', max_size=10))
def test_arrow_and_the_fallback_split_alike(tmp_path, fields, noise):
    dialect = Dialect(",")
    for line in (dialect.join(fields).decode()[:-1], noise):
        row = tuple(field or None for field in dialect.row(line, 3)[0])
        assert rows_of(opened(saved(tmp_path, f"{HEADER}\n{line}\n"))) == ([row] if line.strip(', "') else [])


def test_a_row_that_holds_the_targets_name_is_never_the_header(tmp_path):
    for content in (CLEAN, EXPORTS["index column"]):
        assert open_table(saved(tmp_path, content), expect=["yes"]).names == ["age", "ward", "outcome"]


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_two_characters_that_spell_a_line_end_between_them_are_not_one(tmp_path, encoding):
    ward = "\u0100\u0a95\u0100"
    content = f"\ufeff{HEADER}\n34,{ward},yes\n".encode(encoding)
    assert rows_of(opened(saved(tmp_path, content))) == [("34", ward, "yes")]


BROKEN_NOTE = f'{HEADER}\n34,"first\r\n\nsecond, ""third""",yes\n50,south,no\n'


@pytest.mark.parametrize("block_bytes", [4, 2**20])
@pytest.mark.parametrize("multiline", [True, None])
def test_quoted_line_breaks_are_joined_on_request(tmp_path, monkeypatch, block_bytes, multiline):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    rows = rows_of(opened(saved(tmp_path, BROKEN_NOTE), multiline=multiline))
    assert rows == [("34", 'first\n\nsecond, "third"', "yes"), ("50", "south", "no")]


def test_by_default_a_record_with_a_line_break_gives_its_label_only_once(tmp_path):
    assert rows_of(opened(saved(tmp_path, BROKEN_NOTE)), ["outcome"]) == [(None,), ("yes",), ("no",)]


@pytest.mark.parametrize("multiline", [False, None])
@pytest.mark.parametrize("last", ['60,south",no', '60,"south",no', "60,south,no"])
def test_stray_quotes_swallow_nothing(tmp_path, multiline, last):
    rows = rows_of(
        opened(saved(tmp_path, f'{HEADER}\n34,"north,yes\n50,south,no\n{last}\n'), multiline=multiline)
    )
    assert [row[0] for row in rows] == ["34", "50", "60"]


def test_trusted_quoting_that_is_broken_is_refused(tmp_path):
    with pytest.raises(InputError, match="Line 5 opens a quote"):
        rows_of(opened(saved(tmp_path, CLEAN + '34,"north,yes\n50,south,no\n'), multiline=True))


def test_a_header_is_joined_to_the_next_line_only_on_request(tmp_path):
    path = saved(tmp_path, 'age,ward,outcome,"date of\nbirth"\n1,north,no,x\n')
    assert rows_of(opened(path, multiline=True), ["date of birth"]) == [("x",)]
    with pytest.raises(InputError, match="--multiline"):
        opened(path)


def test_one_column_has_no_separator(tmp_path):
    assert rows_of(open_table(saved(tmp_path, 'age\n1,5\n""\n\n2\n'), expect=["age"])) == [
        ("1,5",),
        (None,),
        ("2",),
    ]


@pytest.mark.parametrize("block_bytes", [7, 16, 39])
@pytest.mark.parametrize("multiline", [False, None])
def test_the_limit_on_a_line_does_not_depend_on_blocks(tmp_path, monkeypatch, block_bytes, multiline):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
    table = opened(
        saved(tmp_path, "\n".join([HEADER, *(f"1,{'x' * n},no" for n in (35, 36, 300, 1, 99))])),
        multiline=multiline,
    )
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 40)
    assert [row[0] for row in rows_of(table)] == ["1", None, None, "1", None]


def test_standard_input_is_read_twice_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(EXPORTS["gzip"])))
    table = opened("-")
    assert_reads_as_clean(table)
    assert_reads_as_clean(table)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no header"),
        (CLEAN, {"header_row": 9}, "no header on line 9"),
        (BODY, {}, r"no column named 'age'.*--header-row"),
        (b"\x89PNG\0\x01\x02", {}, "not a CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1", {}, "Save it as xlsx"),
        (EXPORTS["gzip"][:-6], {}, "truncated gzip"),
        ("age," + "c," * 30_000, {}, "limit is 20,000"),
        (CLEAN, {"sheet": "1"}, "--sheet"),
        (CLEAN, {"separator": ";;"}, "--separator"),
        (CLEAN, {"decimal": ";"}, "--decimal"),
        *(
            (CLEAN, {"encoding": name}, "--encoding")
            for name in ("utf-7", "cp037", "zip", "iso2022_jp", "nope")
        ),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_refusal_names_the_cause(tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        rows_of(opened(saved(tmp_path, content), **options), ["age"])


def test_absent_files_and_folders_are_refused(tmp_path):
    for path in (tmp_path, tmp_path / "absent.csv"):
        with pytest.raises(InputError, match="Cannot read"):
            open_table(path)


def test_a_gzip_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "EXPANSION_ALLOWANCE", 2**16)
    with pytest.raises(InputError, match="decompression ratio"):
        rows_of(opened(saved(tmp_path, gzip.compress(CLEAN.encode() + b"0" * 2**21))))


def test_a_nul_before_a_quote_swallows_no_row(tmp_path):
    line = b"a" * 32 + b"," + b"b" * 35 + b",yes\n"
    (path := tmp_path / "nul.csv").write_bytes(b"a,b,y\n" + line * 12_000 + b'q,r,"no\0"\n' + line * 5000)
    keys = Counter(key for cells in open_table(path).chunks(["y"]) for key in cells.keys("y").to_pylist())
    assert sorted(keys.values()) == [1, 17_000]


@pytest.mark.parametrize("top", [",Report\nx,outcome\n", "Export,2024,Q1\nname,dx,outcome\n"])
def test_a_wide_row_never_displaces_a_header_below_a_title(tmp_path, top):
    names = []
    for extra in ("", "Alice,outcome,pending,again\n"):
        (path := tmp_path / "titled.csv").write_text(top + "1,no\n" + extra)
        names.append(open_table(path, expect=["outcome"]).names)
    assert names[0] == names[1]
