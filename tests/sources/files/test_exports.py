"""Folders and files as Spark and R write them."""

import gzip

import polars as pl
import pytest

from frametune.errors import FrametuneError
from frametune.sources import open_table

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def folder(tmp_path):
    def folder(ending, *parts):
        (tmp_path / "_SUCCESS").touch()
        for number, text in enumerate(parts):
            name = f"part-{number:05}-5e1f-c000.{ending}"
            (tmp_path / name).write_bytes(gzip.compress(text.encode()) if ending.endswith(".gz") else text.encode())
            (tmp_path / f".{name}.crc").write_bytes(b"crc\0")
        return tmp_path

    return folder


@pytest.mark.parametrize("compression", ["", ".gz"])
@pytest.mark.parametrize(
    ("ending", "parts"),
    [
        ("json", ["", '{"y":1}\n', '{"y":0,"note":"a \\"b\\", c\\\\"}\n']),
        ("csv", ["", "y,note\n", "y,note\n1,\n", 'y,note\n0,"a \\"b\\", c\\\\"\n']),
    ],
)
def test_empty_parts_omitted_nulls_and_escaped_quotes(folder, ending, parts, compression):
    for columns in ([], ["y", "note"]):
        table = open_table(folder(ending + compression, *parts), columns=columns)
        assert table.collect().rows() == [(1, None), (0, 'a "b", c\\')]


def test_an_empty_parquet_part_and_an_unfinished_one(folder):
    path = folder("snappy.parquet", "")
    (path / "_temporary").mkdir()
    for place in (path, path / "_temporary"):
        pl.DataFrame({"y": [1]}).write_parquet(place / "part-00001.snappy.parquet")
    for data in (path, f"{path}/**/*.parquet"):
        assert open_table(data).collect().rows() == [(1,)]


@pytest.mark.parametrize(
    ("ending", "parts", "message"),
    [
        ("json", ["", ""], "is empty"),
        ("csv", ["yes,north,0.9\nno,south,0.2\n"], "header=True"),
        ("csv.snappy", ["?"], r"\.snappy is not supported"),
        ("zstd.orc", ["ORC"], r"\.orc is not supported"),
    ],
)
def test_folders_that_are_refused(folder, ending, parts, message):
    with pytest.raises(FrametuneError, match=message):
        open_table(folder(ending, *parts))


R_FILES = {
    "write.table": '"y" "p"\n"1" "a b" 0.5\n"7" "c \\"d\\"" NA\n',
    "without row names": '"y" "p"\n"a b" 0.5\n"c \\"d\\"" NA\n',
    "tabs": '"y"\t"p"\n"Mazda"\t"a b"\t0.5\n"Fiat"\t"c \\"d\\""\tNA\n',
    "commas": '"y","p"\n"1","a b",0.5\n"2","c \\"d\\"",\n',
    "write.csv": '"","y","p"\n"1","a b",0.5\n"2","c ""d""",NA\n',
    "write.csv2": '"";"y";"p"\n"1";"a b";0,5\n"2";"c ""d""";NA\n',
}


@pytest.mark.parametrize("columns", [[], ["y", "p"]])
@pytest.mark.parametrize("text", R_FILES.values(), ids=R_FILES)
def test_r_tables(tmp_path, text, columns):
    (tmp_path / "t.txt").write_text(text)
    table = open_table(tmp_path / "t.txt", columns=columns)
    assert table.select("y", "p").collect().rows() == [("a b", 0.5), ('c "d"', None)]


@pytest.mark.parametrize("columns", [[], ["p"]])
@pytest.mark.parametrize("text", ["y\tp\n1\tyes\t0.5\n2\tno\t0.25\n", "id,p\n1,0,5\n2,0,25\n"])
def test_without_quotes_an_extra_field_need_not_be_a_row_name(tmp_path, text, columns):
    (tmp_path / "t.txt").write_text(text)
    with pytest.raises(FrametuneError, match="row names"):
        open_table(tmp_path / "t.txt", columns=columns)


@pytest.mark.parametrize("quoted", ['"say \\"hi\\" C:\\\\"', '"say ""hi"" C:\\"'], ids=["Spark", "Arrow"])
def test_quotes_beside_a_line_break_in_a_field(folder, quoted):
    path = folder("csv", f'y,note\n1,"two\nlines"\n0,{quoted}\n')
    assert open_table(path).collect().rows() == [(1, "two\nlines"), (0, 'say "hi" C:\\')]
