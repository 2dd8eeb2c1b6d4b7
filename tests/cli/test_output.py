"""Users' text stays text in every format."""

import csv
import io
import json

import polars as pl
import pytest

MARKUP = ["[bold]x[/bold]", "[/]", ":smile:", "Zürich"]
CONTROLS = ["\x1b[2Ja", "a\x9bb", "a\u202eb", "a\rb", "a\nb"]
FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t1"]


@pytest.fixture
def groups(run):
    def groups(names, format):
        pl.DataFrame({"=g": names, "y": 1.5, "pred": 1.0}).write_parquet("a.parquet")
        outcome = run(f"evaluate a.parquet --truth y --estimate pred --by =g --metrics bias --format {format}")
        assert outcome.code == 0, outcome.err
        return outcome.out

    return groups


def test_a_table_shows_markup_and_escapes_controls(groups):
    lines = groups(MARKUP + CONTROLS, "table").splitlines()[2:]
    escaped = [r"\x1b[2Ja", r"a\x9bb", r"a\u202eb", r"a\rb", r"a\nb"]
    assert sorted(line.split()[0] for line in lines) == sorted(MARKUP + escaped)


def test_messages_show_markup_and_escape_controls(run):
    message = run("evaluate scores.csv --truth churn --score prob --by '[/]' --encoding '[/]'").err
    assert "'[/]'" in message
    assert r"\x1b[2J" in run("sql \"SELECT error(chr(27) || '[2J')\"").err


def test_csv_defuses_formulas_and_leaves_numbers(groups):
    header, *rows = csv.reader(io.StringIO(groups([*FORMULAS, "-5", "a,\nb"], "csv")))
    assert header[0] == "'=g"
    assert {row[0] for row in rows} == {"-5", "a,\nb", *(f"'{text}" for text in FORMULAS)}
    assert {row[2] for row in rows} == {"-0.5"}


def test_json_keeps_every_text(groups):
    names = MARKUP + CONTROLS + FORMULAS
    printed = groups(names, "json")
    assert printed.isascii()
    assert {row["=g"] for row in json.loads(printed)} == set(names)


def test_json_is_valid_for_every_type(run):
    query = "SELECT '-inf'::DOUBLE a, 'nan'::DOUBLE b, DATE '2024-01-31' c, [1.5] d, {'x': NULL} e, 1/3 f"
    assert json.loads(run(f'sql "{query}" --format json').out) == [
        {"a": "-Infinity", "b": None, "c": "2024-01-31", "d": [1.5], "e": {"x": None}, "f": 1 / 3}
    ]


def test_a_table_never_rounds_to_zero_or_cuts_a_number(run):
    columns = ", ".join(f"123456.5678 AS column_{at}" for at in range(30))
    assert (
        run(f"sql 'SELECT 0.00001234, {columns}'").out.splitlines()[2].split() == ["1.234e-05"] + ["123456.5678"] * 30
    )


def test_a_long_table_says_that_it_is_cut(run):
    assert "first 2,000 of 2,001 rows" in run("sql 'FROM range(2001)'").err
    assert run("sql 'FROM range(2001)' --format csv").table().height == 2001
