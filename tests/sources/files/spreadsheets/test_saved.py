"""CSV files as people save them: the right values, or a message that names the cause."""

from datetime import UTC, date, datetime

import polars as pl
import pytest

from frametune.errors import FrametuneError, FrametuneWarning
from frametune.sources import File, open_table
from frametune.sources.files.spreadsheets import saved

pytestmark = pytest.mark.filterwarnings("error")

ROWS = [("yes", 0.57), ("no", 0.125), ("yes", 1.0)]


@pytest.fixture(params=["kept", "scanned"])
def read(request, tmp_path, monkeypatch):
    """Reads text as a file, by the route of small files and by that of large ones, with no unused column."""
    only = request.param == "scanned"
    if request.param == "scanned":
        monkeypatch.setattr(saved, "_BYTES_TO_KEEP", -1)

    def read(text, /, columns=("y", "p"), labels=("y",), positive=None, **options):
        path = tmp_path / "scores.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        table = open_table(
            File(path, **options), columns=columns, labels=labels, positive=positive, only=bool(columns) and only
        )
        return table.select(columns or pl.all()).collect()

    return read


@pytest.fixture
def read_cells(read):
    def read_cells(cells, separator=",", **options):
        text = f"y{separator}p\n" + "".join(f'a{separator}"{cell}"\n' for cell in cells)
        return read(text, **options)["p"].to_list()

    return read_cells


LAYOUTS = {
    "semicolons": "y;p\nyes;0,57\nno;0,125\nyes;1\n",
    "mark and CRLF": "\ufeffy,p\r\nyes,0.57\r\nno,0.125\r\nyes,1",
    "CR": "y,p\ryes,0.57\rno,0.125\ryes,1\r",
    "mixed line ends": "y,p\r\nyes,0.57\nno,0.125\r\nyes,1\n",
    "titles": 'Scores, final\nA 5" title\n\ny,p\nyes,0.57\nno,0.125\nyes,1\n',
    "padded titles": "Scores;\nYear;2024\n;\ny;p\nyes;0,57\nno;0,125\nyes;1\n",
    "sep line": "sep=;\ny;p\nyes;0.57\nno;0.125\nyes;1\n",
    "empty rows": "y,p\n\nyes,0.57\n  \nno,0.125\n,\nyes,1\n\n,,,\n",
    "spaces and case": " Y , P\n yes , 0.57\nno,0.125 \nyes,1\n",
    "spaces before quotes": '"y", "p"\n"yes", "0.57"\n"no", "0.125"\n"yes", "1"\n',
    "trailing separators": "y,p,\nyes,0.57,\nno,0.125,\nyes,1,\n",
    "trailing separators in rows": "y,p\nyes,0.57,\nno,0.125,\nyes,1,\n",
    "trailing separator in header": "y,p,\nyes,0.57\nno,0.125\nyes,1\n",
    "repeated header": "y,p\nyes,0.57\n\ufeffy,p\nno,0.125\nyes,1\n",
    "percent": "y,p\nyes,57%\nno,12.5 %\nyes,100%\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(read, layout):
    assert read(LAYOUTS[layout]).rows() == ROWS


@pytest.mark.parametrize("layout", sorted(set(LAYOUTS) - {"titles", "padded titles"}))
def test_layouts_with_no_column_named(read, layout):
    assert read(LAYOUTS[layout], columns=(), labels=()).rows() == ROWS


@pytest.mark.parametrize(
    "other",
    [
        ['5" pipe', "x", '8" pipe'],
        ['"two\nlines, ""quoted"""', "x", "x"],
        ["01/02/2024", "02/03/2024", "03/04/2024"],
        ["1", "2", "oops"],
    ],
)
def test_columns_not_in_use_do_no_harm(read, other):
    text = "note,y,p\n" + "".join(f"{note},{y},{p}\n" for note, (y, p) in zip(other, ROWS, strict=True))
    assert read(text).rows() == ROWS


def test_a_doubtful_column_raises_when_it_is_used_unasked(read):
    with pytest.raises(FrametuneError, match=r"Line 4 .* 'oops' in column 'p'"):
        read("y,p\na,1.5\nb,2\nc,oops\n", columns=(), labels=())


def test_headers_with_odd_names(read):
    table = read(",*,^a$,0,self\n0,1,2,3,4\n1,5,6,7,8\n", columns=(), labels=())
    assert table.columns == ["column_1", "*", "^a$", "0", "self"]
    assert table.row(1) == (1, 5, 6, 7, 8)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "", "NA", "n/a", "#DIV/0!", "NULL", "2"], [1, None, None, None, None, None, 2]),
        (["TRUE", "false", "NA"], [True, False, None]),
        (["57%", "0.2", "1", "-1", "150%"], [0.57, 0.2, 1, -1, 1.5]),
        (["1e-3", "inf", "-Inf"], [0.001, float("inf"), float("-inf")]),
        (["007", "7"], ["007", "7"]),
        (["12345678901234567890", "12345678901234567891"], ["12345678901234567890", "12345678901234567891"]),
        (["EU", "NA", "None", ""], ["EU", "NA", "None", None]),
        (["NA", "NA"], ["NA", "NA"]),
        (["0", "1", "2", "3+", "3+"], ["0", "1", "2", "3+", "3+"]),
        (["1,234", "1,234,567"], [1234, 1234567]),
        (["1,234", "0.5", "12,34,567"], [1234, 0.5, 1234567]),
        (["1,234", "0,5", "1.234,5"], [1.234, 0.5, 1234.5]),
        (["1.234", "12.500"], [1.234, 12.5]),
        (["1 234,5", "1\u202f000"], [1234.5, 1000]),
        (["$1,234.50", "-$3", "($4)", "5-", "\u22126"], [1234.5, -3, -4, -5, -6]),
        ([" $1,200.00 ", " $-   "], [1200, 0]),
        (["3 €", "- €"], [3, 0]),
        (["Monday, March 4, 2024", "Mon 4 Mar 2024"], [date(2024, 3, 4)] * 2),
        (["1"] * 5000 + ["0.7"], [1] * 5000 + [0.7]),
        ([""] * 5000 + ["1"], [None] * 5000 + [1]),
        (["1"] * 5000 + [" 2", "NA"], [1] * 5000 + [2, None]),
        (["1"] * 5000 + ["01"], ["1"] * 5000 + ["01"]),
        ([""] * 5000 + ["x"], [None] * 5000 + ["x"]),
        (["1,234"] * 5000 + ["0,5"], [1.234] * 5000 + [0.5]),
        (["01/02/2024"] * 5000 + ["01/13/2024"], [date(2024, 1, 2)] * 5000 + [date(2024, 1, 13)]),
        (["01/02/2024", "13/2/24"], [date(2024, 2, 1), date(2024, 2, 13)]),
        (["01.02.2024", "2024/2/1", "1 Feb 2024", "01-Feb-24", "February 1, 2024"], [date(2024, 2, 1)] * 5),
        (["2/13/2024 1:05 PM", "2/13/2024 13:05:00"], [datetime(2024, 2, 13, 13, 5)] * 2),
        (["2024-02-01T01:00:00+01:00"], [datetime(2024, 2, 1, tzinfo=UTC)]),
        (["1.2.10", "1.3.11"], ["1.2.10", "1.3.11"]),
    ],
)
def test_cells(read_cells, cells, expected):
    assert read_cells(cells) == expected


@pytest.mark.parametrize(
    ("cells", "separator", "message", "options", "expected"),
    [
        (["7", "1,234"], ",", "Line 3 .*'1,234'.*--decimal", {"decimal": "."}, [7, 1234]),
        (["7", "1,234"], ";", "Line 3 .*'1,234'.*--decimal", {"decimal": ","}, [7, 1.234]),
        (["7", "1.234"], ";", "Line 3 .*'1.234'.*--decimal", {"decimal": ","}, [7, 1234]),
        (["01/02/2024"], ",", "Line 2 .*--day-first", {"day_first": True}, [date(2024, 2, 1)]),
        (["01/02/2024"], ",", "Line 2 .*--month-first", {"day_first": False}, [date(2024, 1, 2)]),
        (["0.5", "-", "2"], ",", "Line 3 .*'-'.*--missing '-'", {"missing": "-"}, [0.5, None, 2]),
        (["14", "14a", "2"], ",", "Line 3 .*'14a'.*--text 'p'", {"text": "p"}, ["14", "14a", "2"]),
        (["1"] * 5000 + ["x"], ",", "Line 5002 ", {"last_line": 5001}, [1] * 5000),
    ],
)
def test_doubtful_cells_and_the_option_that_settles_them(read_cells, cells, separator, message, options, expected):
    with pytest.raises(FrametuneError, match=message):
        read_cells(cells, separator)
    assert read_cells(cells, separator, **options) == expected


@pytest.mark.parametrize(
    ("cells", "line", "bare"),
    [
        (["90%", "20", "50%"], 3, "20"),
        (["-2,5", "12,5 %"], 2, "-2,5"),
        (["90%"] * 5000 + ["20"], 5002, "20"),
        (["20"] * 5000 + ["90%"], 2, "20"),
        (["20,5"] * 5000 + ["90%"], 2, "20,5"),
    ],
)
def test_a_bare_number_among_percentages_may_have_lost_its_sign(read_cells, cells, line, bare):
    with pytest.raises(FrametuneError, match=f"Line {line} .*'{bare}' in column 'p'.* could mean {bare}%"):
        read_cells(cells, ";")


@pytest.mark.parametrize(("other", "expected"), [("0,5", 1234), ("0.5", 1.234)])
def test_other_columns_show_the_decimal_mark(read, other, expected):
    assert read(f"y;p;other\na;1.234;{other}\n")["p"].item() == expected


def test_a_date_format(read):
    table = read("y,p\n1,20240131\n0,20240201\n", date_format="%Y%m%d")
    assert table.rows() == [(1, date(2024, 1, 31)), (0, date(2024, 2, 1))]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("before", [0, 5000])
def test_an_encoding_is_asked_for(read, encoding, before):
    text = ("y,p\n" + "no,0\n" * before + "sí,1\n").encode(encoding)
    with pytest.raises(FrametuneError, match="--encoding"):
        read(text)
    assert read(text, encoding=encoding).row(-1) == ("sí", 1)


@pytest.mark.parametrize("row", ["no,0,5,1", "no,0.5"])
def test_a_ragged_row(read, row):
    text = f"y,p,w\nyes,1,1\n{row}\nno,0,1\n"
    with pytest.raises(FrametuneError, match=f"Line 3 .*{row}.*--ragged"):
        read(text)
    with pytest.warns(FrametuneWarning, match="line 3"):
        assert read(text, ragged="skip").rows() == [("yes", 1), ("no", 0)]


def test_short_rows_can_be_filled(read):
    assert read("y,p\nyes\nno,1\n", ragged="fill").rows() == [("yes", None), ("no", 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("1,0.5\n0,0.2\n", "starts with numbers"),
        ("y,p\n1,0,5\n0,0,2\n", "Line 2 .* 3 fields"),
        ('y,p\nyes,1\n"no,0\nyes,1\n', "Line 3 .* quotation mark"),
        ('y,p,note\nyes,1,"a"\nno,0,5" pipe\nno,0,x\nyes,1,8" pipe\n', "Line 3 .* quotation mark"),
        ("y,p,p\n1,2,3\n", "'p_1' and 'p_2'"),
        ("y,P,P_\n1,2,3\n", "could be any of"),
        ("y,prob\n1,2\n", "no column 'p'"),
        ("y,p\nEU,1\nNA,2\n", "could be a label or missing"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(FrametuneError, match=message):
        read(text)


def test_a_header_alone_is_an_empty_table(read):
    assert read("y,p\n").shape == read("y,p").shape == (0, 2)


def test_a_header_line_can_be_given(read):
    assert read("y,p\nold,1\ny,p\nnew,2\n", header_line=3).rows() == [("new", 2)]


@pytest.mark.parametrize("footer", ["Total,21,42", "a Total,21,42\nGrand Total,21,42", ",21,42", "Average,3.5,7"])
def test_totals_are_left_out_aloud(read, footer):
    text = "shop,y,p\n" + "".join(f"a,{n},{2 * n}\n" for n in range(1, 7)) + footer
    with pytest.warns(FrametuneWarning, match="totals.*--last-line"):
        assert read(text)["y"].to_list() == [1, 2, 3, 4, 5, 6]
    assert read(text, last_line=8).height == 7


def test_rows_that_only_look_like_totals_stay(read):
    assert read("brand,y,p\nTotal,1,2\nShell,0,1\nTotal,1,3\n").height == 3
    assert read("y,p\n" + "0,0\n" * 6 + "1,1\n1,1\n").height == 8


def test_labels_are_unified_across_columns(read):
    text = "y,p\nYes,YES\nNo, no\nNo,N/A\nNA,YES\n"
    assert read(text, labels=["y", "p"]).rows() == [("Yes", "Yes"), ("No", "No"), ("No", None), (None, "Yes")]
    assert read(text, labels=["y", "p"], positive="yes").row(0) == ("yes", "yes")


def test_spellings_within_a_column(read):
    text = "y,p\nAA,x\nAa,X\nAA,x\n"
    with pytest.warns(FrametuneWarning) as caught:
        assert read(text).rows() == [("AA", "x"), ("AA", "X"), ("AA", "x")]
    assert ["one label" in str(one.message) for one in caught] == [True, False]
    assert read(text, text=["y", "p"])["y"].to_list() == ["AA", "Aa", "AA"]


def test_na_can_be_a_label(read):
    text = "y,p\nEU,1\nNA,2\n"
    assert read(text, positive="NA")["y"].to_list() == read(text, text="y")["y"].to_list() == ["EU", "NA"]
    assert read(text, missing="NA")["y"].to_list() == ["EU", None]


def test_accents_stored_either_way_are_one_level(read_cells):
    assert read_cells(["Zo\u00eb", "Zoe\u0308"]) == ["Zo\u00eb"] * 2


def test_a_large_clean_file_is_scanned_for_only_the_columns_in_use(tmp_path, monkeypatch):
    monkeypatch.setattr(saved, "_BYTES_TO_KEEP", -1)
    (tmp_path / "a.csv").write_text("y,p,note\n1,0.5,a\n0,0.25,b\n")
    plan = open_table(tmp_path / "a.csv").select("p").explain()
    assert "Csv SCAN" in plan
    assert "PROJECT 1/" in plan


def test_a_full_stop_or_padding_makes_no_new_label(read):
    with pytest.warns(FrametuneWarning, match="one label"):
        assert read("y,p\nyes,1\nyes.,1\nyes\0,1\nno,0\n", positive="yes")["y"].to_list() == ["yes"] * 3 + ["no"]


def test_labels_are_spelled_as_the_classes_are(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("y\nGold\nNA\nA\na\n")
    table = open_table(path, columns=["y"], labels=["y"], classes=["gold", "NA", "a", "A"])
    assert table.collect()["y"].to_list() == ["gold", "NA", "A", "a"]


def test_resampling_columns_are_found_in_any_letter_case(read):
    text = "Y,SPLIT,Fold 2,Time_Fold\n1,train,1,1\n"
    assert read(text, columns=(), labels=()).columns == ["Y", "split", "fold_2", "time_fold"]
    assert read(text, columns=["SPLIT"], labels=()).columns == ["SPLIT"]


def test_versions_that_read_as_one_number_are_pointed_out(read_cells):
    cells = ["1.1"] * 5000 + ["1.9", "1.10"]
    with pytest.warns(FrametuneWarning, match=r"'1\.1' and '1\.10' .*--text 'p'"):
        read_cells(cells)
    assert read_cells(cells, text="p") == cells
    assert read_cells(["1.10", "1.25", "1.0", "1.00"]) == [1.1, 1.25, 1, 1]


@pytest.mark.parametrize(
    ("cells", "pair"),
    [
        (["12E3", "120E2", "7"], "'120E2' and '12E3'"),
        (["12000", "NA", *map(str, range(5000)), "12E3"], "'12000' and '12E3'"),
        (["1e999", "2e999"], "'1e999' and '2e999'"),
    ],
)
def test_ids_that_read_as_one_number_are_pointed_out(read_cells, cells, pair):
    with pytest.warns(FrametuneWarning, match=f"{pair} .*--text 'p'"):
        read_cells(cells)
    assert read_cells(cells, text="p") == cells


def test_exponents_that_merge_no_ids_are_numbers(read_cells):
    assert read_cells(["1e3", "1e3", "2"]) == [1000, 1000, 2]
    assert read_cells(["1e3", "1000", "0.5"]) == [1000, 1000, 0.5]


@pytest.mark.parametrize("before", [0, 5000])
def test_mixed_currencies_are_pointed_out(read_cells, before):
    with pytest.warns(FrametuneWarning, match=r"'p' mixes the currencies '\$' and '€'"):
        assert read_cells(["1"] * before + ["$5", "6 €"]) == [1] * before + [5, 6]


@pytest.mark.parametrize("separator", ",;|\t")
@pytest.mark.parametrize("field", [r'"a \"x\""', '"a "x" b"', '"a " x " b"', '"Best" plan'])
def test_quotes_that_close_inside_a_field_are_refused(read, field, separator):
    with pytest.raises(FrametuneError, match=r"Line 3 .*quotation mark.*double those inside"):
        read(f"y{separator}p\nyes{separator}b\nno{separator}{field}\n")


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_doubled_quotes_and_a_last_backslash_are_text(read, end):
    table = read(end.join(["y,p", 'yes,"a ""x"" b"', r'no,"C:\data\"', 'no,"a,"', ""]))
    assert table["p"].to_list() == ['a "x" b', "C:\\data\\", "a,"]
