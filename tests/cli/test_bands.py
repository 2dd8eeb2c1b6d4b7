import polars as pl
import pytest

LINE = "bands binary_600.csv --truth churn --positive yes --score score_a"


def test_a_number_of_bands_or_cuts(run):
    table = pl.read_csv("binary_600.csv")
    assert run(f"{LINE} --format csv").table()["band"].to_list() == list(range(1, 11))
    assert run(f"{LINE} --bands 3 --by segment --format csv").table().height == 9
    found, flagged = run(f"{LINE} --cuts 0.5 --weight weight --format csv").table(), table["score_a"] >= 0.5
    assert found["n"].to_list() == pytest.approx([table["weight"].filter(side).sum() for side in (flagged, ~flagged)])


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [("--cuts 0.5 --bands 2", 2, "Give one"), ("--cuts low", 2, "lists numbers"), ("--bands 0", 1, "whole number")],
)
def test_mistakes(run, flags, code, message):
    outcome = run(f"{LINE} {flags}")
    assert outcome.code == code
    assert message in outcome.err
