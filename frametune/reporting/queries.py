"""The SQL behind each panel. The page shows the very text that was run.

It reads the public views only and calls no macro, so it also runs on an export.
"""

from textwrap import dedent

from frametune.metrics.defaults import OF_SCORES, usual
from frametune.store.tables import literal
from frametune.store.views import loss_sql

RUNS = """
    SELECT r.run, r.model, r.truth, r.status, r.created_at, r.n_candidates, r.n_folds, r.n_failed,
           r.main_metric, best.mean AS best_mean, best.std_err, test.value AS test_value
    FROM ft_runs AS r
    LEFT JOIN ft_leaderboard AS best
           ON best.run = r.run AND best.metric = r.main_metric AND best.rank = 1
    LEFT JOIN (SELECT * FROM ft_test_metrics QUALIFY look = max(look) OVER (PARTITION BY run)) AS test
           ON test.run = r.run AND test.metric = r.main_metric
    ORDER BY r.created_at DESC, r.run
"""

_HEADLINES = [usual("binary")[0].name, usual("regression")[0].name, usual("binary", without=OF_SCORES)[0].name]

EVALUATIONS = f"""
    WITH sizes AS (
        SELECT name, period, segment, count(DISTINCT model) AS models, max(n) AS n, max(recorded_at) AS recorded_at
        FROM ft_evaluations
        GROUP BY name, period, segment
    ), totals AS (
        SELECT name, max(models) AS models, count(DISTINCT segment) AS segments, count(DISTINCT period) AS periods,
               sum(n)::BIGINT AS n, max(period) AS latest_period, max(recorded_at) AS recorded_at
        FROM sizes
        GROUP BY name
    ), headlines AS (
        -- The range of one metric over the segments and models of the latest period.
        SELECT name, metric, min(value) AS lowest, max(value) AS highest
        FROM ft_evaluations JOIN totals USING (name)
        WHERE period IS NOT DISTINCT FROM latest_period
        GROUP BY name, metric, class IS NULL
        QUALIFY 1 = row_number() OVER (
            PARTITION BY name
            ORDER BY class IS NULL DESC, list_position({_HEADLINES}, metric), metric)
    )
    SELECT * FROM totals JOIN headlines USING (name)
    ORDER BY recorded_at DESC, name
"""

LEADERBOARD = f"""
    SELECT rank, candidate, params, metric, mean, std_err, n, better
    FROM ft_leaderboard
    WHERE run = $name
    ORDER BY metric, rank, n DESC,
             {loss_sql("mean")}, candidate
"""

CHOSEN = """
    -- The candidate last tried on the test rows, or else the best.
    SELECT candidate, params, metric, mean, std_err, rank
    FROM ft_leaderboard
    WHERE run = $name AND candidate = coalesce(
        (SELECT arg_max(candidate, look) FROM ft_test_metrics WHERE run = $name),
        (SELECT candidate FROM ft_leaderboard JOIN ft_runs USING (run)
         WHERE run = $name AND metric = main_metric AND rank = 1))
    ORDER BY metric
"""

TEST = """
    SELECT candidate, metric, value, n, look, recorded_at
    FROM ft_test_metrics
    WHERE run = $name
    QUALIFY look = max(look) OVER ()
    ORDER BY metric
"""

METRICS = """
    SELECT model, period, segment, class, metric, value, lower, upper, n, threshold
    FROM ft_evaluations
    WHERE name = $name
"""

LATEST_METRICS = f"""{METRICS.rstrip()}
      AND period IS NOT DISTINCT FROM (SELECT max(period) FROM ft_evaluations WHERE name = $name)
"""

CURVES = """
    -- roc: x is 1 - specificity, y sensitivity. pr: x is recall, y precision.
    -- gain: x is the share flagged, y the share found. calibration: x is predicted, y observed.
    SELECT model, period, segment, class, curve, threshold, x, y
    FROM ft_curves
    WHERE name = $name AND curve <> 'counts'
"""

CELLS = """
    -- The row at threshold -inf flags everything, and so holds the totals.
    SELECT model, period, segment, class, threshold, y AS tp, x AS fp,
           max(y) OVER totals - y AS fn, max(x) OVER totals - x AS tn
    FROM ft_curves
    WHERE name = $name AND curve = 'counts'
    WINDOW totals AS (PARTITION BY model, period, segment, class)
"""

POOLED_CELLS = """
    -- All segments added up, in each period and in all periods, at the thresholds that they share.
    SELECT model, period, grouping(period) = 1 AS all_periods, class, threshold,
           sum(y) AS tp, sum(x) AS fp,
           max(sum(y)) OVER totals - sum(y) AS fn, max(sum(x)) OVER totals - sum(x) AS tn
    FROM ft_curves
    WHERE name = $name AND curve = 'counts'
    GROUP BY model, class, threshold, ROLLUP (period)
    WINDOW totals AS (PARTITION BY model, class, period, grouping(period))
    QUALIFY count(*) = max(count(*)) OVER totals
"""


def query(template: str, name: str = "") -> str:
    """The query for the run or evaluation of this name."""
    return dedent(template).strip().replace("$name", literal(name))
