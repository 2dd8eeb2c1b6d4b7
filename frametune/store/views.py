"""The public views. They call no macro, so they also work in an attached file."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from duckdb import DuckDBPyConnection

from frametune.store.tables import identifier, literal

STANDING = "_ft_standing:"
"""Before a metric's name in `_ft_fold_metrics`, it marks the value that ranks a fit in place of that metric's."""


def loss_sql(value: str) -> str:
    """The catalogue's `loss` in SQL, over a column `better`."""
    return f"CASE better WHEN 'lower' THEN {value} WHEN 'higher' THEN -{value} WHEN 'zero' THEN abs({value}) END"


_FIXED = {
    "ft_runs": """
        SELECT run, model, truth, main_metric, status, created_at, params::JSON AS params, task,
            label AS positive, n_folds,
            (SELECT count(*) FROM _ft_candidates AS c WHERE c.run = r.run) AS n_candidates,
            (SELECT count(*) FROM _ft_fits AS f WHERE f.run = r.run) AS n_fits,
            (SELECT count(error) FROM _ft_fits AS f WHERE f.run = r.run) AS n_failed
        FROM _ft_runs AS r
        LEFT JOIN (SELECT run, position AS positive, label FROM _ft_labels) USING (run, positive)
    """,
    # stddev_samp raises on the huge errors of a diverged fit. Sums are ordered so that equal candidates tie.
    "ft_leaderboard": f"""
        WITH _ft_standings AS (
            SELECT run, candidate, repeat, fold, metric[{len(STANDING) + 1}:] AS metric, value AS standing
            FROM _ft_fold_metrics WHERE starts_with(metric, '{STANDING}')
        ), _ft_means AS (
            SELECT run, candidate, metric, avg(value ORDER BY repeat, fold) AS mean, count(value) AS n,
                avg(coalesce(standing, value) ORDER BY repeat, fold) AS standing
            FROM _ft_fold_metrics LEFT JOIN _ft_standings USING (run, candidate, repeat, fold, metric)
            GROUP BY run, candidate, metric
        ), _ft_summary AS (
            SELECT run, candidate, metric, mean, n, standing,
                sqrt(sum((value - mean) * (value - mean) ORDER BY repeat, fold) / nullif(n * (n - 1), 0))
                    AS std_err
            FROM _ft_means JOIN _ft_fold_metrics USING (run, candidate, metric)
            GROUP BY run, candidate, metric, mean, n, standing
        ), _ft_losses AS (
            SELECT *, CASE WHEN n = n_folds AND NOT isnan(mean) THEN {loss_sql("standing")} END AS loss
            FROM _ft_summary
            JOIN _ft_candidates USING (run, candidate)
            JOIN _ft_metrics USING (run, metric)
            JOIN (SELECT run, n_folds FROM _ft_runs) USING (run)
        )
        SELECT run, candidate, params::JSON AS params, metric, mean, n,
            CASE WHEN NOT isnan(std_err) THEN std_err END AS std_err,
            CASE WHEN loss IS NOT NULL THEN
                row_number() OVER (PARTITION BY run, metric ORDER BY loss NULLS LAST, candidate)
            END AS rank,
            better, dropped
        FROM _ft_losses
    """,
    "ft_fold_metrics": f"""
        SELECT run, candidate, params::JSON AS params, repeat, fold, metric, value, seconds, error, rounds
        FROM _ft_fold_metrics
        JOIN _ft_candidates USING (run, candidate)
        JOIN _ft_fits USING (run, candidate, repeat, fold)
        WHERE NOT starts_with(metric, '{STANDING}')
    """,
    "ft_test_metrics": """
        SELECT run, candidate, params::JSON AS params, metric, value, n, recorded_at,
            dense_rank() OVER (PARTITION BY run ORDER BY recorded_at) AS look,
            threshold, calibration::JSON AS calibration
        FROM _ft_tests JOIN _ft_candidates USING (run, candidate)
    """,
    "ft_evaluations": """
        SELECT name, model, period, segment::JSON AS segment, class, metric, threshold, value, lower, upper,
            n, weight_sum, recorded_at, n_positive, n_unlabelled
        FROM _ft_evaluations
    """,
    # Format 1 kept no task, and the threshold only beside each value.
    "ft_records": """
        SELECT name, details->>'task' AS task, details->>'truth' AS truth, details->>'positive' AS positive,
            details->>'weight' AS weight,
            CASE WHEN task IS NULL THEN (latest).threshold ELSE (details->>'threshold')::DOUBLE END AS threshold,
            (details->>'top')::DOUBLE AS top, details->>'average' AS average, details->>'every' AS every,
            to_json(json_keys(details, 'by')) AS segment_columns, first_period, last_period, updated_at,
            (details->>'top_n')::BIGINT AS top_n
        FROM _ft_records JOIN (
            SELECT name, min(period) AS first_period, max(period) AS last_period, max(recorded_at) AS updated_at,
                max({'at': recorded_at, 'is_cut': threshold IS NOT NULL, 'threshold': threshold}) AS latest
            FROM _ft_evaluations GROUP BY name
        ) USING (name)
    """,
    "ft_summaries": """
        SELECT name, model, period, segment::JSON AS segment, class, is_positive, score,
            coalesce(weight, n) AS weight, n
        FROM (
            SELECT name, model, period, segment, class, is_positive,
                unnest(score) AS score, unnest(weight) AS weight, unnest(n) AS n
            FROM _ft_buckets
        )
    """,
    "ft_rollups": """
        SELECT name, model, every, period, segment::JSON AS segment, class, metric, value, n, n_positive, exact
        FROM _ft_rollups
    """,
    # Four curves are read off one table of counts, which takes a fraction of the room that their rates would.
    # The counts are there to be added up, so they show only at thresholds that all of a model's groups have.
    "ft_curves": """
        WITH _ft_groups AS (
            SELECT name, model, count(DISTINCT (period, segment)) AS n_groups
            FROM _ft_evaluations WHERE weight_sum > 0 GROUP BY ALL
        ), _ft_partial AS (
            SELECT name, model, class, threshold
            FROM _ft_counts JOIN _ft_groups USING (name, model)
            GROUP BY name, model, class, threshold
            HAVING count(*) FILTER (positives + negatives > 0) < max(n_groups)
        )
        SELECT name, model, period, segment::JSON AS segment, class, curve, threshold, x, y FROM (
            SELECT *, 'counts' AS curve, fp AS x, tp AS y FROM _ft_counts AS c
            WHERE threshold < 'inf'::DOUBLE AND NOT EXISTS (
                FROM _ft_partial AS p
                WHERE p.name = c.name AND p.model = c.model AND p.threshold = c.threshold
                    AND p.class IS NOT DISTINCT FROM c.class
            )
            UNION ALL
            SELECT *, 'roc', fp / nullif(negatives, 0), tp / nullif(positives, 0) FROM _ft_counts WHERE bend
            UNION ALL
            SELECT *, 'pr', tp / nullif(positives, 0), coalesce(tp / nullif(tp + fp, 0), 1) FROM _ft_counts WHERE bend
            UNION ALL
            SELECT *, 'gain', (tp + fp) / nullif(positives + negatives, 0), tp / nullif(positives, 0)
            FROM _ft_counts WHERE bend
        )
        UNION ALL
        SELECT name, model, period, segment::JSON, class, 'calibration', bin_start, predicted, observed
        FROM _ft_calibration
    """,
}

VIEWS = (*_FIXED, "ft_predictions")


def create(connection: DuckDBPyConnection, *, temporary: bool = False, names: Sequence[str] = VIEWS) -> None:
    kind = "TEMP VIEW" if temporary else "VIEW"
    labels = connection.execute(
        "SELECT run, position, label, number IS NULL, task = 'multiclass'"
        " FROM _ft_labels JOIN _ft_runs USING (run) ORDER BY created_at, run, position"
    ).fetchall()
    queries = {**_FIXED, "ft_predictions": _predictions(labels)}
    connection.execute("".join(f"CREATE OR REPLACE {kind} {name} AS {queries[name]};" for name in names))


def definitions() -> str:
    """Text that changes whenever the SQL of a view does."""
    return "".join([*_FIXED.values(), _predictions([]), _predictions([("run", 0, "label", True, True)])])


def _predictions(labels: list[tuple[Any, ...]]) -> str:
    """`truth` and `estimate` are numbers, or text once any run in the file has labels that are not."""
    positions: dict[str, str] = defaultdict(str)
    for run, position, label, _, multiclass in labels:
        if multiclass:
            positions[label] += f" WHEN {literal(run)} THEN {position + 1}"
    scores = "".join(
        f", p.scores[CASE p.run {cases} END] AS {identifier(f'score_{label}')}" for label, cases in positions.items()
    )
    truth_number = "CASE WHEN tl.run IS NULL THEN t.truth ELSE tl.number END"
    estimate_number = "CASE WHEN el.run IS NULL THEN p.estimate ELSE el.number END"
    truth, estimate = truth_number, estimate_number
    if any(is_text for *_, is_text, _ in labels):
        truth, estimate = "coalesce(tl.label, t.truth::VARCHAR)", "coalesce(el.label, p.estimate::VARCHAR)"
    return f"""
        SELECT p.run, p.candidate, p.repeat, p.fold, p."row", {truth} AS truth, {estimate} AS estimate,
            p.score, coalesce(t.weight, 1) AS weight, t.truth = r.positive AS is_positive,
            {truth_number} AS truth_number, {estimate_number} AS estimate_number {scores}
        FROM _ft_predictions AS p
        JOIN _ft_truths AS t ON t.run = p.run AND t."row" = p."row"
        JOIN _ft_runs AS r ON r.run = p.run
        LEFT JOIN _ft_labels AS tl ON tl.run = p.run AND tl.position = t.truth
        LEFT JOIN _ft_labels AS el ON el.run = p.run AND el.position = p.estimate
    """
