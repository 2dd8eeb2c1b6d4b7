"""A mistake gets one message that names the cause, in the words of the command line."""

from pathlib import Path
from unittest.mock import Mock

import pytest

import frametune as ft

EVALUATE = "evaluate scores.csv --truth churn"
TUNE = "tune customers.csv --n-jobs 1"

MISTAKES = {
    "evaluate nothing.csv --truth y --score p": "no file 'nothing.csv'",
    "evaluate header.csv --truth y --score p": "no rows",
    "evaluate header.csv --truth y --score p --sheet a": "sheet does not apply",
    "evaluate broken.parquet --truth y --score p": "Cannot read broken.parquet",
    "evaluate dates.csv --truth y --score p --time day --every 1d": "first: --day-first for the day, --month-first",
    "evaluate tiers.csv --truth tier --score p_gold,p_silver": "label=column",
    "evaluate tiers.csv --truth tier --score gold=p_gold,gold=p_silver": "one class two columns",
    "evaluate dates.csv --truth y --score p --positive yes": "holds numbers",
    EVALUATE: "--estimate",
    f"{EVALUATE} --score prob": "--positive yes",
    f"{EVALUATE} --score porb --positive yes": "Did you mean 'prob'?",
    f"{EVALUATE} --score prob --positive yes --metrics recal": "Did you mean 'recall'?",
    f"{EVALUATE} --score prob --positive yes --time day": "--every 1mo",
    "split customers.csv -o a.xlsx": ".parquet",
    "split customers.csv -o no/a.csv": "folder that exists",
    "split customers.csv -o a.csv --gap 7d": "--gap goes with --time",
    "split header.csv -o a.csv --key y": "no rows",
    "split nested.jsonl -o a.csv": "Write .parquet",
    f"{TUNE} --truth churn --positive yes": "--exclude id",
    f"{TUNE} --truth id": "like an id",
    f"{TUNE} --truth spend --model forrest": "Did you mean 'forest'?",
    f"{TUNE} --truth spend --grid penalti=1": "Did you mean 'penalty'?",
    f"{TUNE} --truth spend --grid penalty": "as in penalty=",
    f"{TUNE} --truth spend --report customers.csv": ".html",
    f"{TUNE} --truth spend --exclude id --window 1y": "go with --time",
    f"{TUNE} --truth spend --exclude id --early-stopping 5": "--model boosting",
    f"{TUNE} --truth spend --exclude id --calibrate sigmoid": "needs a truth of labels",
    f"{TUNE} --truth churn --exclude id --positive yes --threshold f11": "Did you mean 'f1'",
    "tune dates.csv --truth stars --exclude day": "--task classification",
    "report nothing.duckdb": "no results file",
    "export customers.csv folder": "DuckDB database",
    "sql --db runs.duckdb": "Give a query",
    "sql --install customers.csv": "left as it is",
    "sql 'SELECT 1' --decimal ,": "go with --data",
    "sql \"SELECT error('a score=1')\"": "a score=1",
    "sql --data stray.csv 'SELECT avg(p) FROM data'": "Line 4 of stray.csv has 'high'",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake(run, line):
    Path("header.csv").write_text("y,p\n")
    Path("broken.parquet").write_text("y,p\n1,0.5\n")
    Path("dates.csv").write_text("y,p,day,stars\n1,0.5,01/02/2024,3\n0,0.2,02/03/2024,5\n")
    Path("stray.csv").write_text("p\n0.5\n0.2\nhigh\n")
    Path("nested.jsonl").write_text('{"a": [1]}\n{"a": [2]}\n')
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = run(line)
    assert (outcome.code, outcome.out) == (1, "")
    assert outcome.err.startswith("Error: ")
    assert MISTAKES[line] in outcome.err
    assert "TRACEBACK" not in outcome.err
    assert "ft.File" not in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("line", ["evalute", "evaluate scores.csv", f"{EVALUATE} --top half", f"{EVALUATE} --format x"])
def test_a_mistake_in_the_flags(run, line):
    outcome = run(line)
    assert (outcome.code, outcome.out) == (2, "")
    assert "--help" in outcome.err


def test_an_unforeseen_error_hides_its_traceback_unless_asked(run, monkeypatch):
    monkeypatch.setitem(vars(ft), "evaluate", lambda **_: 1 / 0)
    assert run(f"{EVALUATE} --score prob").err.startswith("Error: ZeroDivisionError")
    monkeypatch.setenv("FRAMETUNE_TRACEBACK", "1")
    with pytest.raises(ZeroDivisionError):
        run(f"{EVALUATE} --score prob")


def test_quoted_values_are_not_taken_for_arguments(run, monkeypatch):
    message = "The model's column holds 'a score=1' and \"it's top=2\". Say positive='a b'."
    monkeypatch.setitem(vars(ft), "evaluate", Mock(side_effect=ft.FrametuneError(message)))
    assert run(f"{EVALUATE} --score prob").err == f"Error: {message.replace('positive=', '--positive ')}\n"
