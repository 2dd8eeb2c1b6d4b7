"""Formats, compressions, patterns and folders."""

import bz2
import gzip
import lzma
import zipfile
from datetime import date, datetime

import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from frametune.errors import FrametuneError
from frametune.sources import File, open_table

TABLE = pl.DataFrame({"y": [1, 0, 1], "p": [0.9, 1.2345678901234e-12, 0.5], "id": ["007", "08", "9"]})


def _zip(table, path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("scores.csv", table.write_csv())


WRITERS = {
    "parquet": pl.DataFrame.write_parquet,
    "part-0": pl.DataFrame.write_parquet,
    "CSV": pl.DataFrame.write_csv,
    "tsv": lambda table, path: table.write_csv(path, separator="\t"),
    "txt": lambda table, path: table.write_csv(path, separator="|"),
    "csv.gz": lambda table, path: path.write_bytes(gzip.compress(table.write_csv().encode())),
    "csv.bz2": lambda table, path: path.write_bytes(bz2.compress(table.write_csv().encode())),
    "csv.xz": lambda table, path: path.write_bytes(lzma.compress(table.write_csv().encode())),
    "csv.zst": lambda table, path: table.write_csv(path, compression="zstd"),
    "csv.zip": _zip,
    "jsonl": pl.DataFrame.write_ndjson,
    "jsonl.gz": lambda table, path: path.write_bytes(gzip.compress(table.write_ndjson().encode())),
    "json": pl.DataFrame.write_json,
    "arrow": pl.DataFrame.write_ipc,
    "arrows": pl.DataFrame.write_ipc_stream,
    "xlsx": pl.DataFrame.write_excel,
}


@pytest.mark.parametrize("extension", WRITERS)
def test_each_format_alone_and_in_a_pattern(tmp_path, extension):
    folder = tmp_path / "scores [final]"
    folder.mkdir()
    for name in ("a [1]", "b"):
        WRITERS[extension](TABLE, folder / f"{name}.{extension}")
    assert_frame_equal(open_table(folder / f"a [1].{extension}").collect(), TABLE, check_exact=True)
    assert_frame_equal(open_table(f"{folder}/*.{extension}").collect(), pl.concat([TABLE] * 2), check_exact=True)


@pytest.mark.parametrize("extension", ["parquet", "arrow", "xlsx", "jsonl", "csv.gz", "csv.zip", "duckdb"])
@pytest.mark.parametrize("content", [b"", b"\x01 not what it says \xff" * 5])
def test_a_damaged_file_is_named(tmp_path, extension, content):
    path = tmp_path / f"broken.{extension}"
    path.write_bytes(content)
    with pytest.raises(FrametuneError, match="broken"):
        open_table(path)


def test_parquet_stays_a_scan(tmp_path):
    TABLE.write_parquet(tmp_path / "a.parquet")
    plan = open_table(tmp_path / "a.parquet").select("y").explain()
    assert "Parquet SCAN" in plan
    assert "1/3 COLUMNS" in plan


@pytest.mark.parametrize("extension", ["parquet", "CSV", "arrow"])
def test_a_hive_folder(tmp_path, extension):
    for number, (shop, region) in enumerate([("007", "NA"), ("7", "a%2Fb")]):
        folder = tmp_path / f"shop={shop}" / f"region={region}" / f"n={number}" / "day=2024-01-31"
        folder.mkdir(parents=True)
        WRITERS[extension](TABLE.head(1), folder / f"part.{extension}")
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / "README.md").touch()
    day = date(2024, 1, 31)
    for path in (tmp_path, f"{tmp_path}/**/*.{extension}"):
        rows = open_table(path, columns=["y", "shop"]).select("shop", "region", "n", "day", "y").collect().rows()
        assert rows == [("007", "NA", 0, day, 1), ("7", "a/b", 1, day, 1)]


@pytest.mark.parametrize("extension", ["parquet", "CSV", "jsonl"])
def test_files_with_other_columns_are_matched_by_name(tmp_path, extension):
    paths = [tmp_path / f"{name}.{extension}" for name in "ab"]
    WRITERS[extension](pl.DataFrame({"y": [1], "p": [1], "w": [2]}), paths[0])
    WRITERS[extension](pl.DataFrame({"p": [0.5], "y": [0]}), paths[1])
    table = open_table(paths, columns=["y", "p"])
    assert table.select("y", "p").collect().rows() == [(1, 1.0), (0, 0.5)]
    with pytest.raises(FrametuneError, match=r"'w' is in \S+a\.\w+ but not in \S+b\."):
        open_table(paths, columns=["w"])
    with pytest.raises(FrametuneError, match=r"files that have it\.$"):
        table.collect()


def test_numbers_in_one_file_and_text_in_another(tmp_path):
    pl.DataFrame({"y": [1]}).write_parquet(tmp_path / "a.parquet")
    pl.DataFrame({"y": ["yes"]}).write_parquet(tmp_path / "b.parquet")
    with pytest.raises(FrametuneError, match=r"Int64 in \S+ but String in"):
        open_table(tmp_path, columns=["y"])


def test_paths_that_would_give_no_rows_or_rows_twice(tmp_path):
    with pytest.raises(FrametuneError, match="no data files"):
        open_table(tmp_path)
    with pytest.raises(FrametuneError, match="No file matches"):
        open_table(tmp_path / "*.csv")
    TABLE.write_csv(tmp_path / "a.csv")
    assert open_table([tmp_path / "a.csv", tmp_path / "*.csv"]).collect().height == 3
    TABLE.write_parquet(tmp_path / "a.parquet")
    with pytest.raises(FrametuneError, match="different kinds"):
        open_table(tmp_path)
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(FrametuneError, match="Delta"):
        open_table(tmp_path)


def _workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return path


def test_a_sheet_as_people_lay_it_out(tmp_path):
    rows = [
        [],
        ["Scores"],
        [],
        ["Y ", "P", "Day"],
        [True, "50%", datetime(2024, 2, 1)],
        [],
        [False, 0.25, None],
    ]
    path = _workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Data=rows, Empty=[])
    table = open_table(path, columns=["y", "p"]).collect()
    assert table.to_dict(as_series=False) == {
        "y": [True, False],
        "p": [0.5, 0.25],
        "Day": [date(2024, 2, 1), None],
    }


def test_a_sheet_is_never_guessed(tmp_path):
    path = _workbook(tmp_path / "a.xlsx", Old=[["y"], [0]], New=[[], ["y"], [1], [2], ["oops"]])
    with pytest.raises(FrametuneError, match=r"'Old' and 'New'.*--sheet"):
        open_table(path, columns=["y"])
    assert open_table(File(path, sheet="old")).collect().rows() == [(0,)]
    with pytest.raises(FrametuneError, match=r"Line 5 .* 'oops'"):
        open_table(File(path, sheet="New"), columns=["y"])


@pytest.mark.parametrize(
    "options",
    [{"encoding": "klingon"}, {"separator": "::"}, {"decimal": ";"}, {"header_line": 0}, {"ragged": "x"}],
)
def test_invalid_options(options):
    with pytest.raises(FrametuneError, match=f"{next(iter(options))} must be"):
        File("a.csv", **options)


@pytest.mark.parametrize(
    ("extension", "options"),
    [("parquet", {"missing": "-999"}), ("CSV", {"sheet": "a"}), ("xlsx", {"table": "a"}), ("jsonl", {"last_line": 2})],
)
def test_an_option_is_never_passed_over(tmp_path, extension, options):
    path = tmp_path / f"a.{extension}"
    WRITERS[extension](TABLE, path)
    with pytest.raises(FrametuneError, match=f"{next(iter(options))} does not apply"):
        open_table(File(path, **options))


def test_the_sheet_that_is_suggested_is_not_the_cover(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "scores.xlsx") as book:
        book.add_worksheet("Read me").write(0, 0, "Scores for March")
        TABLE.write_excel(book, "Scores")
    with pytest.raises(FrametuneError, match="--sheet 'Scores'"):
        open_table(tmp_path / "scores.xlsx")
