"""The library as a SQL user meets it: loading, sources, names, and the mistakes that only SQL allows."""

import subprocess
import sys

import duckdb
import numpy as np
import polars as pl
import pytest
from sklearn import metrics as sk

from tests.conformance.tables import STACKS
from tests.sql.bare import SQL_FILES, literal, load, query

TABLE = STACKS["awkward"].filter(pl.col("name").is_in(["plain", "ties"]))
CURVES = ["roc_curve", "pr_curve", "gain_curve", "decision_curve", "calibration_curve", "threshold_metrics"]
COLUMNS = {
    **dict.fromkeys([*CURVES, "binary_metrics", "score_bands"], "event, score"),
    **dict.fromkeys(["confusion_matrix", "class_metrics"], "tier, guess"),
    "multiclass_roc_auc": "tier, MAP {'a': p_a, 'b': p_b, 'c': p_c}",
    "best_threshold": "event, score, cost_fp := 1, cost_fn := 3",
    "binary_intervals": "event, score",
    "compare_auc": "event, forecast, score",
    "drift": "score, event",
}
UNWEIGHTED = ["binary_intervals", "compare_auc"]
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
    ours, theirs = ("NULL", "NULL") if macro in UNWEIGHTED else ("key", "weight")
    found = query(f"FROM ft_{macro}(scored, {columns}, per := w, weight := {ours})", scored=table)
    plain = query(f"FROM ft_{macro}(t, {COLUMNS[macro]}, per := name, weight := {theirs})", t=TABLE)
    assert found.equals(plain.with_columns(pl.col("^column$").replace(names)))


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
    message = "Leave out weight" if macro in UNWEIGHTED and "weight" in option else message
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
        *((f"FROM ft_score_bands(t, event, score, bands := {x})", "bands must") for x in (0, 2.5, [], "[0.5, NULL]")),
        ("FROM ft_calibration_curve(t, event, score, binning := 'uniform')", "binning must"),
        ("FROM ft_best_threshold(t, event, score, top_n := 0.1)", "top_n must"),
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
        ("SELECT ft_f1(event, score) FROM t", "threshold := 0.5"),
        ("SELECT ft_f1(event, score, threshold := 'half') FROM t", "threshold must"),
        ("SELECT ft_mcc(event, score, threshold := 'nan'::DOUBLE) FROM t", "threshold must"),
        ("SELECT ft_accuracy(event, score, threshold := [0.5]) FROM t", "threshold must"),
        ("SELECT ft_f1(tier, score, threshold := 0.5) FROM t", "Say which label"),
        ("SELECT ft_f1(event, guess, threshold := 0.5) FROM t", "leave out threshold"),
        ("SELECT ft_f1(tier, guess, average := 'mean') FROM t", "average must"),
        ("SELECT ft_f1(tier, guess, average := 1) FROM t", "average must"),
        ("SELECT ft_f1(tier, guess, average := 'macro', labels := 'a') FROM t", "labels must be a list"),
        ("SELECT ft_f1(event, flag, labels := [1]) FROM t", "labels needs an average"),
        ("SELECT ft_f_beta(event, flag, beta := 'two') FROM t", "beta must"),
        ("SELECT ft_calibration_error(event, score, bins := 'ten') FROM t", "bins must"),
        ("SELECT ft_huber_loss(amount, forecast, delta := 'one') FROM t", "delta must"),
        ("SELECT ft_pinball_loss(amount, forecast, quantile := 90) FROM t", "quantile must"),
        ("SELECT ft_tweedie_deviance(amount, forecast, power := 'gamma') FROM t", "power must"),
        ("SELECT ft_mase(amount, forecast, \"time\" := day, period := 'week') FROM t", "period must"),
        ("FROM ft_binary_metrics(t, event, score, metrics := 'f1')", "metrics must be a list"),
        ("FROM ft_roc_curve(t, event, score, thresholds := 0.5)", "thresholds must"),
        ("FROM ft_calibration_curve(t, event, score, bins := 'ten')", "bins must"),
        ("FROM ft_confusion_matrix(t, event, score, threshold := 'half')", "threshold must"),
        ("FROM ft_class_metrics(t, tier, score, threshold := 0.5)", "Say which label"),
        ("FROM ft_best_threshold(t, event, score)", "Say what makes"),
        ("FROM ft_best_threshold(t, event, score, maximize := 'roc_auc')", "maximize takes one metric"),
        ("FROM ft_best_threshold(t, event, score, maximize := ['f1'])", "maximize takes one metric"),
        ("FROM ft_best_threshold(t, event, score, maximize := 'f1', cost_fp := 1)", "two different goals"),
        ("FROM ft_best_threshold(t, event, score, top := 10)", "top must"),
        ("FROM ft_best_threshold(t, event, score, top := '10%')", "top must"),
        ("FROM ft_best_threshold(t, event, score, cost_fn := 'amount')", "single quotes"),
        ("FROM ft_best_threshold(t, event, score, cost_fn := nullif(flag, 0))", "cost_fn must be a finite"),
        ("FROM ft_best_threshold(t, event, score, cost_fp := 'inf'::DOUBLE)", "cost_fp must be a finite"),
        ("FROM ft_binary_intervals(t, event, score, ci := 95)", "ci must"),
        ("FROM ft_binary_intervals(t, event, score, threshold := 'half')", "threshold must"),
        ("FROM ft_binary_intervals(t, event, score, metrics := ['f1'])", "no metric f1"),
        ("FROM ft_binary_intervals(t, event, amount, metrics := ['npv'])", "needs threshold"),
        ("FROM ft_compare_auc(t, event, flag, score, ci := 0)", "ci must"),
        ("FROM ft_compare_auc(t, event, flag, score, ci := '95%')", "ci must"),
        ("FROM ft_compare_auc(t, event, 'flag', score)", "baseline is the string"),
        ("FROM ft_compare_auc(t, event, guess, score)", "baseline guess has type"),
        ("FROM ft_compare_auc(t, tier, flag, score)", "Say which label"),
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


def test_zero_and_one_are_classes_like_any_other():
    table = pl.DataFrame({"y": [0, 1, 1, 2, 2, 0], "p": [1, 1, 2, 2, 0, 0], "w": [0.5, 2, 1, 3, 1.5, 1]})
    right = sk.matthews_corrcoef(table["y"], table["p"], sample_weight=table["w"])
    assert query("SELECT ft_mcc(y, p, weight := w) FROM t", t=table).item() == pytest.approx(right)


def test_options_can_be_given_by_position():
    by_name = query(
        "SELECT ft_f_beta(tier, guess, weight := weight, average := 'macro', labels := ['a', 'b'], beta := 2),"
        " ft_mcc(event, flag, weight := weight), ft_calibration_error(event, score, bins := 4) FROM t",
        t=TABLE,
    )
    by_position = query(
        "SELECT ft_f_beta(tier, guess, weight, 'macro', ['a', 'b'], 2), ft_mcc(event, flag, weight),"
        " ft_calibration_error(event, score, 1, 4) FROM t",
        t=TABLE,
    )
    assert by_position.row(0) == pytest.approx(by_name.row(0))


@pytest.mark.parametrize(
    ("sql", "option"),
    [
        ("SELECT ft_f1(event, score, threshold := {}) FROM t", 0.3),
        ("SELECT ft_f1(tier, guess, average := {}) FROM t", "macro"),
        ("FROM ft_confusion_matrix(t, event, score, threshold := {})", 0.3),
        ("FROM ft_binary_intervals(t, event, score, threshold := {})", 0.3),
        ("FROM ft_compare_auc(t, event, flag, score, ci := {})", 0.8),
        ("FROM ft_best_threshold(t, event, score, maximize := {})", "mcc"),
        ("FROM ft_best_threshold(t, event, score, cost_fp := 1, cost_fn := {})", 4),
    ],
)
def test_an_option_can_be_a_parameter_of_the_query(sql, option):
    found = query(sql.format("$option"), {"option": option}, t=TABLE)
    assert found.rows() == query(sql.format(literal(option)), t=TABLE).rows()


def test_far_from_zero_r2_is_as_exact_as_the_page_says():
    table = TABLE.select(pl.col("amount", "forecast") / pl.col("amount").std() + 1e9)
    right = sk.r2_score(table["amount"] - 1e9, table["forecast"] - 1e9)
    far, centred = query("SELECT ft_r2(amount, forecast), ft_r2(amount - 1e9, forecast - 1e9) FROM t", t=table).row(0)
    assert far == pytest.approx(right, rel=1e-7)
    assert centred == pytest.approx(right, rel=1e-12)


def test_far_from_zero_many_weighted_rows_do_not_drift():
    rng = np.random.default_rng(0)
    truth, error, weight = rng.normal(size=200_000), rng.normal(size=200_000), rng.uniform(0.5, 2, 200_000)
    table = pl.DataFrame({"y": truth + 1e12, "p": truth + error / 2 + 1e12, "w": weight})
    right = sk.r2_score(table["y"] - 1e12, table["p"] - 1e12, sample_weight=weight)
    assert query("SELECT ft_r2(y, p, weight := w) FROM t", t=table).item() == pytest.approx(right, rel=1e-9)
