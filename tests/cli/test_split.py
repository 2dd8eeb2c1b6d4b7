import json
from functools import partial
from pathlib import Path

import duckdb
import polars as pl
import pytest

import frametune as ft

READERS = {
    "csv": partial(pl.read_csv, try_parse_dates=True),
    "tsv": partial(pl.read_csv, try_parse_dates=True, separator="\t"),
    "csv.gz": partial(pl.read_csv, try_parse_dates=True),
    "parquet": pl.read_parquet,
    "arrow": pl.read_ipc,
    "jsonl": partial(pl.read_ndjson, schema_overrides={"day": pl.Date}),
}


@pytest.mark.parametrize("extension", READERS)
def test_each_format_holds_the_librarys_places(run, extension):
    assert run(f"split customers.csv -o out.{extension} -k 3 --strata churn --seed 4").code == 0
    expected = ft.add_folds(ft.add_split("customers.csv", strata="churn", seed=4), k=3, strata="churn", seed=4)
    assert READERS[extension](f"out.{extension}").rows() == expected.rows()


def test_sizes_are_printed(run):
    sizes = run("split customers.csv -o out.csv --train 0.5 --validation 0.2 -k 2 --format csv").table()
    assert sizes.rows() == [("train", 1, 30), ("train", 2, 30), ("validation", None, 24), ("test", None, 36)]


def test_keyed_places_are_those_of_sql(run):
    assert run("split customers.csv -o out.parquet --key id -k 4 --seed 7").code == 0
    with duckdb.connect() as connection:
        ft.install_sql(connection)
        agree = "split = ft_split(id, seed := 7) AND (split = 'test' OR fold = ft_fold(id, k := 4, seed := 7))"
        assert connection.sql(f"SELECT count(*) FROM 'out.parquet' WHERE {agree}").fetchall() == [(120,)]


def test_a_keyed_split_is_never_held_in_memory(run, monkeypatch):
    pl.DataFrame({"id": range(5000)}).write_parquet("ids.parquet")
    heights, collect = [], pl.LazyFrame.collect

    def watched(*arguments, **options):
        result = collect(*arguments, **options)
        heights.append(result.height)
        return result

    monkeypatch.setattr(pl.LazyFrame, "collect", watched)
    assert run("split ids.parquet -o out.parquet --key id -k 5").code == 0
    assert max(heights) == 6


def test_cells_are_copied_as_written(run):
    lines = ["Day;Amount;id;id;Note", "13/02/2024;1.234,50;007;1;NA", "14/01/2024;2,00;7;2;=A1"]
    Path("a.csv").write_text("\n".join(lines))
    assert run("split a.csv -o out.csv --train 0.5 --time day").code == 0
    added = ["split", "test", "train"]
    assert Path("out.csv").read_text().splitlines() == [f"{line};{new}" for line, new in zip(lines, added, strict=True)]


def test_json_is_copied_as_written(run):
    records = [{"id": "12", "day": "13/02/2024", "tags": [1]}, {"id": "13", "day": "14/01/2024", "tags": []}]
    Path("a.json").write_text(json.dumps(records))
    assert run("split a.json -o out.jsonl --train 0.5 --time day").code == 0
    written = [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]
    assert written == [records[0] | {"split": "test"}, records[1] | {"split": "train"}]


def test_a_doubtful_column_is_copied_aloud(run):
    Path("a.csv").write_text("id,mass\n,kg\n1,2.5\n2,3.5\n3,4.5\n")
    assert "Line 2 of a.csv has 'kg'" in run("split a.csv -o out.parquet").err
    assert pl.read_parquet("out.parquet")["mass"].to_list() == ["kg", "2.5", "3.5", "4.5"]


def test_an_existing_split_gets_folds(run):
    run("split customers.csv -o first.csv --time day")
    assert run("split first.csv -o second.csv --time day -k 2").code == 0
    second = pl.read_csv("second.csv")
    assert second.drop("time_fold").equals(pl.read_csv("first.csv"))
    assert second["time_fold"].to_list() == [0] * 30 + [1] * 30 + [2] * 30 + [None] * 30


@pytest.mark.parametrize("output", ["customers.csv", "./customers.csv", "link.csv"])
def test_the_input_is_never_overwritten(run, output):
    before = Path("customers.csv").read_bytes()
    Path("link.csv").hardlink_to("customers.csv")
    assert "never overwritten" in run(f"split customers.csv -o {output}").err
    assert Path("customers.csv").read_bytes() == before


def test_a_failed_write_leaves_the_earlier_output(run, monkeypatch):
    def half_written(_, path, **__):
        path.write_text("id,d")
        raise OSError("No space left on device")

    Path("out.csv").write_text("earlier")
    before = set(Path().iterdir())
    monkeypatch.setattr(pl.LazyFrame, "sink_csv", half_written)
    outcome = run("split customers.csv -o out.csv")
    assert (outcome.code, outcome.err) == (1, "Error: No space left on device\n")
    assert Path("out.csv").read_text() == "earlier"
    assert set(Path().iterdir()) == before
