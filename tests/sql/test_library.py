"""The library as a SQL user meets it: loading, sources, names, and the mistakes that only SQL allows."""

import subprocess
import sys

import duckdb
import polars as pl
import pytest
from sklearn import metrics as sk

from tests.conformance.tables import STACKS
from tests.sql.bare import SQL_FILES, load, query

TABLE = STACKS["awkward"].filter(pl.col("name").is_in(["plain", "ties"]))
CURVES = ["roc_curve", "pr_curve", "gain_curve", "decision_curve", "calibration_curve", "threshold_metrics"]
COLUMNS = {
    **dict.fromkeys([*CURVES, "binary_metrics"], "event, score"),
    **dict.fromkeys(["confusion_matrix", "class_metrics"], "tier, guess"),
    "multiclass_roc_auc": "tier, MAP {'a': p_a, 'b': p_b, 'c': p_c}",
}
EVERY_TABLE_MACRO = pytest.mark.parametrize("macro", COLUMNS)


def test_every_table_macro_is_tested_here():
    found = query("FROM duckdb_functions() WHERE function_type = 'table_macro' AND starts_with(function_name, 'ft_')")
    assert set(found["function_name"]) == {f"ft_{macro}" for macro in COLUMNS}


def test_the_files_need_nothing_but_duckdb_and_load_twice(tmp_path):
    script = """
import pathlib, sys, duckdb
sys.modules["frametune"] = None
connection = duckdb.connect(config={"autoinstall_known_extensions": False, "enable_external_access": False})
for path in sys.argv[1:] * 2:
    connection.execute(pathlib.Path(path).read_text(encoding="utf-8"))
print(connection.execute("SELECT ft_roc_auc(i % 2, i) FROM range(4) AS t(i)").fetchall())
"""
    done = subprocess.run([sys.executable, "-c", script, *SQL_FILES], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.strip() == "[(0.75,)]", done.stderr


def test_macros_stay_in_a_file_and_work_read_only(tmp_path):
    path = str(tmp_path / "stored.duckdb")
    load(duckdb.connect(path)).close()
    with duckdb.connect(path, read_only=True) as connection:
        rows = "WITH t AS (SELECT i % 2 AS y, i AS p FROM range(4) AS r(i))"
        assert connection.execute(f"{rows} SELECT ft_roc_auc(y, p) FROM t").fetchall() == [(0.75,)]
        assert connection.execute(f"{rows} SELECT value FROM ft_binary_metrics(t, y, p)").fetchall()[0] == (0.75,)


@EVERY_TABLE_MACRO
def test_a_users_names_cannot_collide_with_ours(macro):
    """The columns take the names that the macro uses inside, and so does the table."""
    names = {"event": "s", "score": "y", "tier": "score", "guess": "truth", "weight": "key", "name": "w"}
    others = ["threshold", "source", "per", "weight", "estimate", "label", "metric", "bins", "entries", "value"]
    table = TABLE.rename(names).with_columns(**dict.fromkeys(others, pl.lit(-7)))
    columns = ", ".join(names.get(name, name) for name in COLUMNS[macro].split(", "))
    found = query(f"FROM ft_{macro}(scored, {columns}, per := w, weight := key)", scored=table)
    assert found.equals(query(f"FROM ft_{macro}(t, {COLUMNS[macro]}, per := name, weight := weight)", t=TABLE))


@EVERY_TABLE_MACRO
@pytest.mark.parametrize("missing", ["key", "y", "s", "p", "label"])
def test_a_missing_column_is_not_taken_for_one_of_ours(macro, missing):
    with pytest.raises(duckdb.BinderException, match=f'"{missing}" not found'):
        query(f"FROM ft_{macro}(t, {COLUMNS[macro]}, per := event, weight := {missing})", t=TABLE)


@EVERY_TABLE_MACRO
def test_a_null_key_is_a_group_and_comes_last(macro):
    found = query(f"FROM ft_{macro}(t, {COLUMNS[macro]}, per := nullif(name, 'plain'))", t=TABLE)
    assert found["per"].unique(maintain_order=True).to_list() == ["ties", None]
    alone = query(f"FROM ft_{macro}(t, {COLUMNS[macro]})", t=TABLE.filter(name="plain"))
    assert found.filter(pl.col("per").is_null()).drop("per").rows() == [
        pytest.approx(r) for r in alone.drop("per").rows()
    ]


@EVERY_TABLE_MACRO
def test_no_rows_give_no_rows(macro):
    assert query(f"FROM ft_{macro}(t, {COLUMNS[macro]})", t=TABLE.clear()).is_empty()


@EVERY_TABLE_MACRO
@pytest.mark.parametrize(("option", "message"), [("weight := weight - 1", "negative"), ("per := 'name'", "quotes")])
def test_table_macros_check_their_rows(macro, option, message):
    with pytest.raises(duckdb.Error, match=f"frametune: .*{message}"):
        query(f"FROM ft_{macro}(t, {COLUMNS[macro]}, {option})", t=TABLE)


@pytest.mark.parametrize("macro", ["binary_metrics", "roc_curve"])
def test_several_keys(macro):
    found = query(f"SELECT DISTINCT per.* FROM ft_{macro}(t, event, score, per := struct_pack(name, flag))", t=TABLE)
    assert sorted(found.rows()) == [("plain", 0), ("plain", 1), ("ties", 0), ("ties", 1)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT ft_rmse('amount', forecast) FROM t", "single quotes"),
        ("SELECT ft_accuracy('tier', 'guess') FROM t", "single quotes"),
        ("SELECT ft_f1(tier, 'guess', average := 'macro') FROM t", "single quotes"),
        ("SELECT ft_roc_auc(event, 'score') FROM t", "single quotes"),
        ("SELECT ft_brier(event, score, weight := 'weight') FROM t", "single quotes"),
        ("SELECT ft_mase(amount, forecast, \"time\" := 'day') FROM t", "single quotes"),
        ("SELECT ft_multiclass_log_loss(tier, MAP {'a': 'p_a', 'b': 'p_b'}) FROM t", "single quotes"),
        ("FROM ft_roc_curve(t, 'event', 'score')", "single quotes"),
        ("FROM ft_confusion_matrix(t, 'tier', 'guess')", "single quotes"),
        ("FROM ft_binary_metrics(t, tier, score)", "Say which label"),
        ("FROM ft_binary_metrics(t, event + 1, score, metrics := ['roc_auc'])", "holds 2"),
        ("FROM ft_binary_metrics(t, event, score, metrics := ['auc'])", "no metric auc"),
        ("FROM ft_binary_metrics(t, event, amount, metrics := ['f1'])", "needs threshold"),
        ("FROM ft_binary_metrics(t, event, amount, metrics := ['brier'])", "needs probabilities"),
        ("FROM ft_binary_metrics(t, event, score, threshold := 'nan'::DOUBLE)", "threshold must"),
        ("FROM ft_binary_metrics(t, event, score, threshold := 'half')", "threshold must"),
        ("FROM ft_threshold_metrics(t, event, amount)", "Give thresholds"),
        ("FROM ft_threshold_metrics(t, event, score, thresholds := [0.5, NULL])", "thresholds must"),
        ("FROM ft_threshold_metrics(t, event, score, thresholds := [])", "thresholds must"),
        ("FROM ft_decision_curve(t, event, score, thresholds := [1])", "must lie in"),
        ("FROM ft_calibration_curve(t, event, amount)", "probabilities"),
        ("FROM ft_calibration_curve(t, event, score, bins := 0)", "bins must"),
        ("FROM ft_confusion_matrix(t, event, score)", "threshold"),
        ("FROM ft_confusion_matrix(t, tier, event)", "cannot match"),
        ("FROM ft_multiclass_roc_auc(t, tier, MAP {'a': p_a, 'b': p_b})", "has no score"),
        (f"FROM ft_multiclass_roc_auc(t, {COLUMNS['multiclass_roc_auc']}, average := 'micro')", "average must"),
    ],
)
def test_mistakes_are_named(sql, message):
    with pytest.raises(duckdb.Error, match=f"frametune: .*{message}"):
        query(sql, t=TABLE)


@pytest.mark.parametrize("metric", ["rmse", "f1", "mcc", "calibration_error", "roc_auc"])
def test_a_metric_can_be_named_ranked_and_reused(metric):
    call = f"ft_{metric}(event, flag)"
    found = query(
        f"SELECT {call} AS value, 2 * value AS twice, rank() OVER (ORDER BY {call}) AS place "
        "FROM t GROUP BY tier HAVING value > 0 ORDER BY value",
        t=TABLE,
    )
    assert found["place"].to_list() == [1, 2, 3]
    assert found["twice"].equals(2 * found["value"])


def test_session_settings_do_not_change_results():
    queries = [
        "SELECT ft_roc_auc(event, score), ft_rpiq(amount, forecast), ft_mcc(tier, guess), ft_mase(amount, forecast,"
        " \"time\" := day), ft_calibration_error(event, score), ft_f1(tier, guess, average := 'macro') FROM t",
        *(f"FROM ft_{macro}(t, {columns}, per := nullif(name, 'plain'))" for macro, columns in COLUMNS.items()),
    ]
    settings = {"default_order": "desc", "default_null_order": "nulls_first", "integer_division": True}
    with load(duckdb.connect(config=settings)) as connection:
        connection.register("t", TABLE.to_arrow())
        for sql in queries:
            assert connection.execute(sql).fetchall() == [pytest.approx(row) for row in query(sql, t=TABLE).rows()], sql


def test_weighted_binary_agreement_holds_no_rows():
    """The cells are as 4, 1, 1 and 4, so MCC is 0.6. Holding the rows would take several times the limit."""
    rows = "SELECT i % 2 = 0 AS y, y <> (i % 10 < 2) AS p FROM range(1_000_000) AS r(i)"
    with load(duckdb.connect(config={"threads": 1, "memory_limit": "40MB", "temp_directory": ""})) as connection:
        [(found,)] = connection.execute(f"SELECT ft_mcc(y, p, weight := 0.5) FROM ({rows})").fetchall()
    assert found == pytest.approx(0.6)


def test_zero_and_one_are_classes_like_any_other():
    table = pl.DataFrame({"y": [0, 1, 1, 2, 2, 0], "p": [1, 1, 2, 2, 0, 0], "w": [0.5, 2, 1, 3, 1.5, 1]})
    right = sk.matthews_corrcoef(table["y"], table["p"], sample_weight=table["w"])
    assert query("SELECT ft_mcc(y, p, weight := w) FROM t", t=table).item() == pytest.approx(right)
