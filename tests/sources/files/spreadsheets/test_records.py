"""JSON as programs and people write it."""

import json
from datetime import date

import pytest

from frametune.errors import FrametuneError
from frametune.sources import File, open_table

NAN, INF = float("nan"), float("inf")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        path = tmp_path / "scores.jsonl"
        path.write_bytes(text.encode())
        return open_table(File(path, **options), columns=["p"]).collect()

    return read


@pytest.fixture(params=["lines", "array"])
def read_values(request, read):
    def read_values(values, **options):
        records = [{"p": value} for value in values]
        text = json.dumps(records, indent=1) if request.param == "array" else "\n".join(map(json.dumps, records))
        return read(text, **options)["p"].to_list()

    return read_values


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([1] * 500 + [0.7], [1] * 500 + [0.7]),
        ([0.5, NAN, INF, None], [0.5, None, INF, None]),
        (["a", NAN], ["a", None]),
        (["0.5", "2"], [0.5, 2]),
        ([0.123456789012345, "n/a", 2], [0.123456789012345, None, 2]),
        (["13/01/2024", "01/02/2024"], [date(2024, 1, 13), date(2024, 2, 1)]),
        (["007", "7"], ["007", "7"]),
        ([True, None, False], [True, None, False]),
        ([[1, 2], []], [[1, 2], []]),
        ([{"a": 1}, {"a": 2}], [{"a": 1}, {"a": 2}]),
    ],
)
def test_values(read_values, values, expected):
    assert read_values(values) == expected


def test_a_number_can_mean_missing(read_values):
    assert read_values([1, -999], missing="-999") == [1, None]
    assert read_values([0.5, -999], missing="-999") == [0.5, None]


def test_a_stray_value_is_named(read_values):
    with pytest.raises(FrametuneError, match=r"Line 3 .*'high'"):
        read_values([0.5, 0.25, "high"])


@pytest.mark.parametrize("text", ['\ufeff{"p":1}\r\n{"p":2}', '{"P ":1}\r{"P ":2}', '{"p":1}\n \n{"q":0,"p":2}\n\n'])
def test_layouts(read, text):
    assert read(text)["p"].to_list() == [1, 2]


def test_files_joined_with_their_byte_order_marks(read):
    assert read('\ufeff{"p":1}\n\ufeff{"p":2}\n')["p"].to_list() == [1, 2]


@pytest.mark.parametrize("text", ['{"":7,"p":1}', '[{"":7,"p":1}]', '{" ":7,"p":1}'])
def test_a_key_without_a_name(read, text):
    assert read(text).to_dicts() == [{"column_0": 7, "p": 1}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"p":1}\n\n{"p":2,}\n', "Line 3 .* not valid JSON"),
        ('[\n{"p":1},\n{"p":', "Line 3 .* not valid JSON"),
        ('{"p":1}\n5\n', "JSON object: 5"),
        ('[{"p":1}, 5]', "Record 2 .* not a JSON object"),
        ("[]", "no records"),
        ('{"p":{"0":0.9,"1":0.2}}', "orient='records'"),
        ('{"p":[0.9,0.2]}', "orient='records'"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(FrametuneError, match=message):
        read(text)
