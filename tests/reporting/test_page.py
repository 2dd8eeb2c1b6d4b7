"""The overview, the runs, and what the page does for room."""

import datetime as dt
import json
import re

import duckdb
import polars as pl
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline

import frametune as ft
from tests.reporting.conftest import DATA
from tests.reporting.reading import panels, rows, sections, source, words

pytestmark = pytest.mark.filterwarnings("ignore::frametune.FrametuneWarning")

PRICES = pl.read_csv(DATA / "regression_200x50.csv")


def tune(db, name, model=None, **options):
    return ft.tune(model or ft.LinearReg(), PRICES, "y", db=db, name=name, n_jobs=1, **options)


def test_the_reference_run_is_reported(results):
    shown = panels(results.with_suffix(".html"), "#run/price")
    assert "penalty 0.01 mixture 1 rmse 0.2085" in words(shown["Chosen candidate"])
    rmse, mae = re.search(r"50 test rows. rmse (\S+) mae (\S+)", words(shown["Test result"])).groups()
    assert [float(rmse), float(mae)] == pytest.approx([0.203, 0.165], abs=6e-4)
    best = rows(shown["Leaderboard"])[0]
    assert (best["Rank"], best["rmse"][:6], best["penalty"], best["mixture"]) == ("1", "0.2085", "0.01", "1")


def test_the_overview_gives_each_models_overall_value(results, churn):
    [row] = rows(panels(results.with_suffix(".html"))["Evaluations"])
    areas = sorted(roc_auc_score(churn["churn"], churn[score]) for score in ("score_a", "score_b"))
    assert (row["Overall"], row["Rows"]) == ("≈ {:.4f} to {:.4f} 2 models".format(*areas), "600")


def test_the_sql_runs_on_the_exported_views_and_gives_the_leaderboard_as_shown(results, tmp_path):
    shown = panels(results.with_suffix(".html")) | panels(results.with_suffix(".html"), "#run/price")
    del shown["Needs attention"]
    with duckdb.connect() as connection:
        for path in ft.export(results, tmp_path):
            connection.read_parquet(str(path)).create_view(path.stem)
        found = {title: connection.sql(source(panel)).pl() for title, panel in shown.items()}
    assert [result.height > 0 for result in found.values()] == [True] * 6
    board = found["Leaderboard"].drop("^.*_std_err$")
    for row, values in zip(rows(shown["Leaderboard"]), board.iter_rows(), strict=True):
        assert [heading.lower() for heading in row] == board.columns
        assert [float(text.split()[0]) for text in row.values()] == pytest.approx(list(map(float, values)), abs=6e-5)


def test_failed_fits_are_named_with_their_cause(tmp_path):
    db = tmp_path / "results.duckdb"
    tune(db, "some", Ridge(), grid={"solver": ["svd", "<b>"], "max_iter": [None, 5]})
    with pytest.raises(ft.FrametuneError, match="Every fit failed"):
        tune(db, "all", Ridge(), grid={"solver": ["a", "b"]})
    path = ft.report(db, tmp_path / "report.html")
    statuses = {row["Run"]: row["Status"] for row in rows(panels(path)["Tuning runs"])}
    assert statuses == {"some": "10 of 20 fits failed", "all": "10 of 10 fits failed"}
    assert ["'solver' parameter" in row["Details"] for row in rows(panels(path)["Needs attention"])] == [True, True]
    failed = rows(panels(path, "#run/some")["Failed fits"])
    assert [row["Parameters"] for row in failed] == [f"solver = <b>, max_iter = {most}" for most in (None, 5)]
    assert [row["Error"][-12:] for row in rows(panels(path, "#run/all")["Failed fits"])] == [
        "'a' instead.",
        "'b' instead.",
    ]
    assert "have not been used" in words(panels(path, "#run/some")["Test result"])


def test_the_overview_sets_a_candidates_own_values_side_by_side(tmp_path):
    db, grid = tmp_path / "results.duckdb", {"penalty": [0.01, 0.1], "mixture": [1]}
    run = tune(db, "simpler", grid=grid, metrics=["rmse"])
    simpler = run.last_fit(rule="pct_loss", limit=500, simpler={"penalty": "higher"})
    continued = tune(db, "continued", grid=grid, metrics=["rmse"]).last_fit()
    tune(db, "continued", grid=grid, metrics=["mae"])
    first, second = rows(panels(ft.report(db, tmp_path / "report.html"))["Tuning runs"])
    assert (first["Run"], first["Metric"], first["Test"]) == (
        "continued",
        "rmse",
        f"{continued.metrics['value'].item():.4f}",
    )
    assert second["Over folds"].startswith(f"{run.metrics().filter(penalty=0.1)['mean'].item():.4f}")
    assert (second["Test"], second["Candidate"]) == (f"{simpler.metrics['value'].item():.4f}", "2 rank 2 of 2")


def test_names_can_be_told_apart_and_the_oldest_are_named(tmp_path, shrink):
    db, names = tmp_path / "results.duckdb", ["oldest", "  ", *(f"{'the same start ' * 20}{end}" for end in "ab")]
    for name in names:
        tune(db, name, grid={"penalty": [1]}, metrics="rmse")
    shrink(listed_names=3)
    path = ft.report(db, tmp_path / "report.html")
    assert len(sections(path)) == 3
    assert {row["Run"].split()[-1] for row in rows(panels(path)["Tuning runs"])} == {"␣␣", "a", "b"}
    assert "<p>oldest.</p>" in path.read_text(encoding="utf-8")


def test_a_pipelines_parameters_go_by_their_own_names(tmp_path):
    tune(db := tmp_path / "results.duckdb", "ridge", Pipeline([("model", Ridge())]), grid={"model__alpha": [1]})
    assert rows(panels(ft.report(db, tmp_path / "report.html"), "#run/ridge")["Leaderboard"])[0]["alpha"] == "1"


def test_only_a_record_that_has_stopped_is_stale(tmp_path, churn):
    db, today = tmp_path / "results.duckdb", dt.datetime.now(dt.UTC).date()
    for name, days in {"fresh": 2, "old": 11}.items():
        dated = churn.with_columns(day=today - dt.timedelta(days))
        ft.record(dated, "churn", score="score_a", time="day", every="1d", db=db, name=name)
    [row] = rows(panels(ft.report(db, tmp_path / "report.html"))["Needs attention"])
    assert (row["Name"], row["Finding"]) == ("old", "stale")
    assert re.search("ended 1[01] days ago", row["Details"])


def test_names_choose_what_is_on_the_page(results, tmp_path):
    path = tmp_path / "report.html"
    assert list(sections(ft.report(results, path, names="price"))) == ["#run/price"]
    assert "Evaluations" not in panels(path)
    with pytest.raises(ft.FrametuneError, match="Did you mean 'churn'"):
        ft.report(results, path, names=["price", "chrun"])
    with pytest.raises(ft.FrametuneError, match="is empty"):
        ft.report(results, path, names=[])


def test_time_is_coarsened_and_the_worst_segments_stay(year_page, tmp_path, shrink):
    bare = year_page.stat().st_size - len(re.search(r'data-address=".*?">(.*?)<', year_page.read_text("utf-8"))[1])
    shrink(page_bytes=bare + 45_000)
    path = ft.report(year_page.with_suffix(".duckdb"), tmp_path / "report.html")
    assert path.stat().st_size <= bare + 45_000
    [live] = sections(path).values()
    kept = [json.loads(segment["key"])["shop"] for segment in live["segments"][1:]]
    assert kept[0] == "shop 17"
    assert "shop 3" in kept[:5]
    assert len(kept) == 20
    overall, segments = (trend for trend in live["trends"] if trend["range"] == 0)
    assert (overall["every"], segments["every"], len(segments["times"])) == ("1w", "1q", 4)


def test_a_metric_that_does_not_roll_up_keeps_its_periods(tmp_path):
    days = pl.DataFrame({"day": pl.date_range(dt.date(2026, 1, 1), dt.date(2026, 4, 10), eager=True)})
    errors = days.with_columns(y=0.0, guess=pl.int_range(pl.len()))
    options = {"time": "day", "every": "1d", "db": tmp_path / "r.duckdb", "name": "days"}
    ft.record(errors, "y", estimate="guess", metrics="median_ae", **options)
    [section] = sections(ft.report(tmp_path / "r.duckdb", tmp_path / "report.html")).values()
    assert section["trends"][0]["rows"]["value"] == list(range(100))


def test_of_very_many_segments_the_worst_are_kept_and_the_others_named(tmp_path):
    shop = pl.int_range(pl.len())
    errors = pl.DataFrame({"y": [0.0] * 1_050}).with_columns(guess=shop, shop=pl.format("shop {}", shop))
    ft.record(errors, "y", estimate="guess", by="shop", metrics="mae", db=tmp_path / "r.duckdb", name="shops")
    [shops] = sections(ft.report(tmp_path / "r.duckdb", tmp_path / "report.html")).values()
    assert [each["label"] for each in shops["segments"][1:]] == [f"shop {place}" for place in range(1_049, 49, -1)]
    assert re.findall(r"shop (\d+)", shops["html"]) == [str(place) for place in range(49, -1, -1)]


def test_a_tested_fit_says_what_sets_it_apart_from_the_folds(tmp_path, churn):
    data, db = ft.add_folds(ft.add_split(churn.select("churn", "score_a")), k=3), tmp_path / "r.duckdb"
    options = {"grid": {"max_depth": [2]}, "early_stopping": 2, "db": db, "name": "trees", "n_jobs": 1}
    run = ft.tune(HistGradientBoostingClassifier(), data, "churn", **options)
    run.last_fit(calibrate="sigmoid", threshold=0.3)
    path, rounds = ft.report(db, tmp_path / "report.html"), run.fold_metrics()["rounds"]
    assert rows(panels(path)["Tuning runs"])[0]["Test"].endswith("sigmoid calibration, threshold 0.3")
    assert "with sigmoid calibration, threshold 0.3" in words(panels(path, "#run/trees")["Test result"])
    assert f"kept {rounds.min()} to {rounds.max()} rounds" in words(panels(path, "#run/trees")["Chosen candidate"])


def test_what_does_not_fit_at_all_is_named(results, tmp_path, shrink):
    shrink(page_bytes=1)
    path = ft.report(results, tmp_path / "report.html")
    assert sections(path) == {}
    assert rows(panels(path)["Tuning runs"])[0]["Run"] == "price left out"


def test_an_empty_file_says_what_to_do(tmp_path):
    duckdb.connect(tmp_path / "empty.duckdb").close()
    [advice] = panels(ft.report(tmp_path / "empty.duckdb", tmp_path / "new" / "report.html")).values()
    assert all(step in words(advice) for step in ["ft.tune(", "ft.record(", "db='empty.duckdb'"])


def test_mistaken_paths_damage_nothing(results, tmp_path):
    with pytest.raises(ft.FrametuneError, match="no results file"):
        ft.report(tmp_path / "missing.duckdb", tmp_path / "report.html")
    with pytest.raises(ft.FrametuneError, match=r"End the path with \.html"):
        ft.report(results, results)
    with pytest.raises(ft.FrametuneError, match="where to write"):
        ft.report(results, None)
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "folder.html").mkdir()
    with pytest.raises(ft.FrametuneError, match="Cannot write the report"):
        ft.report(results, tmp_path / "folder.html")
    assert [path.name for path in tmp_path.iterdir()] == ["folder.html"]
