import html
import re

import duckdb
import polars as pl
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import Pipeline

import frametune as ft
from tests.reporting.conftest import DATA

pytestmark = pytest.mark.filterwarnings("ignore::frametune.AdviceWarning")


def panels(path):
    """The HTML of each panel, by title."""
    found = re.findall(r"<article.*?<h3>(.*?)</h3>(.*?)</article>", path.read_text(encoding="utf-8"), re.DOTALL)
    return {html.unescape(title): body for title, body in found}


def statements(panel):
    return [html.unescape(sql) for sql in re.findall(r"<code>(.*?)</code>", panel, re.DOTALL)]


def words(panel):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", panel)).split())


def test_the_reference_run_is_reported(results):
    shown = panels(results.with_suffix(".html"))
    assert "penalty 0.01 mixture 1 rmse 0.2085" in words(shown["Chosen candidate"])
    rmse, mae = re.search(r"50 test rows. rmse (\S+) mae (\S+)", words(shown["Test result"])).groups()
    assert [float(rmse), float(mae)] == pytest.approx([0.203, 0.165], abs=6e-4)
    assert re.search(r"Candidate 1 0.2085 ± \S+ 0.01 1 ", words(shown["Leaderboard"]))


def test_the_overview_gives_the_range_of_the_latest_period(results, churn):
    segments = churn.filter(day=pl.col("day").max()).partition_by("segment")
    areas = [roc_auc_score(rows["churn"], rows[score]) for rows in segments for score in ("score_a", "score_b")]
    expected = f"churn roc_auc {min(areas):.4f} to {max(areas):.4f} 600 2 {len(segments)} 3 "
    assert expected in words(panels(results.with_suffix(".html"))["Evaluations"])


def test_every_panels_sql_runs_on_nothing_but_the_exported_views(results, tmp_path):
    shown = panels(results.with_suffix(".html"))
    assert len(shown) == 11
    with duckdb.connect() as connection:
        for path in ft.export(results, tmp_path):
            connection.read_parquet(str(path)).create_view(path.stem)
        for title, panel in shown.items():
            assert statements(panel), title
            assert all(connection.sql(sql).fetchall() for sql in statements(panel)), title


def test_a_name_stays_text_in_sql(tmp_path, churn):
    db, name = tmp_path / "results.duckdb", "it's $name'; -- \\"
    ft.record(churn, "churn", score="score_a", metrics=["gini"], db=db, name=name)
    ft.record(churn, "churn", score="score_b", metrics=["ks"], db=db, name="it")
    [sql] = statements(panels(ft.report(db, tmp_path / "report.html"))["Metrics"])
    with duckdb.connect(db, read_only=True) as connection:
        assert connection.sql(sql).pl()["metric"].to_list() == ["gini"]


def test_failed_fits_and_awkward_parameters_are_shown(tmp_path):
    db, data = tmp_path / "results.duckdb", pl.read_csv(DATA / "regression_200x50.csv")
    grid = {"solver": ["svd", "<b>"], "max_iter": [None, 5]}
    with pytest.warns(ft.FrametuneWarning):
        ft.tune(Ridge(), data, "y", grid=grid, db=db, name="ridge", n_jobs=1)
    path = ft.report(db, tmp_path / "report.html")
    assert "10 failed fits" in path.read_text(encoding="utf-8")
    assert "None" in words(panels(path)["Leaderboard"])
    assert "have not been used" in words(panels(path)["Test result"])


def test_a_pipelines_parameters_go_by_their_own_names(tmp_path):
    db, data = tmp_path / "results.duckdb", pl.read_csv(DATA / "regression_200x50.csv")
    ft.tune(Pipeline([("model", Ridge())]), data, "y", grid={"model__alpha": [1]}, db=db, name="ridge", n_jobs=1)
    assert "Rank rmse alpha mae" in words(panels(ft.report(db, tmp_path / "report.html"))["Leaderboard"])


@pytest.mark.parametrize("room", [24_000, 5_000])
def test_sections_give_up_detail_until_they_fit(room, results, tmp_path, shrink):
    shrink(section_bytes=room)
    text = ft.report(results, tmp_path / "report.html").read_text(encoding="utf-8")
    sections = re.findall(r'<section id="(?:run|evaluation).*?</section>', text, re.DOTALL)
    assert 0 < len("".join(sections).encode()) <= room
    assert re.search("its SQL gives them all|only the summary|shows only", text)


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
