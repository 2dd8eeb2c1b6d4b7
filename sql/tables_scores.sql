-- Metrics of scores as a table, `per metric value n`, for any number of rows.

-- The steps (see ranking.sql) of rows that all weigh 1. Ranking along a sort is much faster than summing,
-- cume_dist is faster than count, and one group sorts faster without a partition.
CREATE OR REPLACE MACRO _ft_counted_steps(scored, totals) AS TABLE
    WITH _ft_ranked AS (
        SELECT
            (SELECT any_value(key) FROM query_table(totals)) AS key,
            rank() OVER down - 1 AS above, cume_dist() OVER down AS through
        FROM query_table(scored) WHERE (SELECT count(*) = 1 FROM query_table(totals))
        WINDOW down AS (ORDER BY s DESC)
        QUALIFY y
        UNION ALL
        SELECT key, rank() OVER down_group - 1, cume_dist() OVER down_group
        FROM query_table(scored) WHERE (SELECT count(*) > 1 FROM query_table(totals))
        WINDOW down_group AS (PARTITION BY key ORDER BY s DESC)
        QUALIFY y
    ),
    _ft_positives AS (
        SELECT key, above, through, rank() OVER down - 1 AS tp_above, row_number() OVER down AS tp
        FROM _ft_ranked
        WINDOW down AS (PARTITION BY key ORDER BY above ASC)
        QUALIFY lead(above) OVER down IS DISTINCT FROM above
    )
    SELECT
        step.key, tp::DOUBLE AS tp, round(through * (positives + negatives)) - tp AS fp,
        tp_above::DOUBLE AS tp_above, (above - tp_above)::DOUBLE AS fp_above
    FROM _ft_positives AS step JOIN query_table(totals) AS total ON step.key IS NOT DISTINCT FROM total.key;

CREATE OR REPLACE MACRO _ft_summed_steps(scored) AS TABLE
    WITH _ft_ties AS (
        SELECT key, s, _ft_sum_where(y, w) AS pos, _ft_sum_where(NOT y, w) AS neg
        FROM query_table(scored)
        GROUP BY key, s
    )
    SELECT key, tp_above + pos AS tp, fp_above + neg AS fp, tp_above, fp_above
    FROM (
        SELECT key, pos, neg, coalesce(sum(pos) OVER above, 0) AS tp_above, coalesce(sum(neg) OVER above, 0) AS fp_above
        FROM _ft_ties
        WINDOW above AS (PARTITION BY key ORDER BY s DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
    )
    WHERE pos > 0;

-- The ranking metrics of each group that has both classes. `totals` has: key positives negatives unweighted.
CREATE OR REPLACE MACRO _ft_ranking_metrics(scored, totals) AS TABLE
    WITH _ft_plain AS NOT MATERIALIZED (
        FROM query_table(scored) WHERE w > 0 AND (SELECT bool_and(unweighted) FROM query_table(totals))
    ),
    _ft_weighted AS (
        FROM query_table(scored) WHERE w > 0 AND (SELECT NOT bool_and(unweighted) FROM query_table(totals))
    ),
    _ft_steps AS (FROM _ft_counted_steps('_ft_plain', totals) UNION ALL FROM _ft_summed_steps('_ft_weighted'))
    SELECT
        total.key,
        _ft_clamp(sum(_ft_roc_term(step, negatives)) / (positives * negatives), 0, 1) AS roc_auc,
        _ft_clamp(sum(_ft_precision_term(step)) / positives, 0, 1) AS average_precision,
        _ft_clamp(sum(_ft_trapezoid_term(step)) / positives, 0, 1) AS pr_auc,
        _ft_clamp(max(_ft_ks_term(step, positives, negatives)), 0, 1) AS ks
    FROM _ft_steps AS step JOIN query_table(totals) AS total ON step.key IS NOT DISTINCT FROM total.key
    WHERE negatives > 0
    GROUP BY total.key, positives, negatives;

-- All that needs no order, for each group: key n unweighted probabilities cells positives negatives log_loss brier.
CREATE OR REPLACE MACRO _ft_binary_totals(scored, threshold) AS TABLE
    WITH _ft_quadrants AS (
        SELECT
            key, y, s >= _ft_cut(_ft_one_threshold(threshold), score_type) AS flagged,
            count(w) AS n, sum(w) AS total, bool_and(w IN (0, 1)) AS unweighted,
            bool_and(w IS NULL OR s BETWEEN 0 AND 1) AS probabilities,
            sum(_ft_log_loss(y::DOUBLE, s) * w) AS log_loss, sum(_ft_brier(y::DOUBLE, s) * w) AS brier
        FROM query_table(scored)
        GROUP BY key, y, flagged
    )
    SELECT
        key, sum(n)::BIGINT AS n, bool_and(unweighted) AS unweighted, bool_and(probabilities) AS probabilities,
        _ft_binary_cells(y::DOUBLE, flagged::DOUBLE, total) AS cells,
        _ft_sum_where(y, total) AS positives, _ft_sum_where(NOT y, total) AS negatives,
        _ft_ratio(sum(log_loss), sum(total)) AS log_loss, _ft_ratio(sum(brier), sum(total)) AS brier
    FROM _ft_quadrants
    GROUP BY key;

-- The usual metrics of a binary score, or those in `metrics`, from one sort. With scores outside [0, 1]
-- the defaults leave out log loss and Brier and, unless `threshold` is given, the metrics of labels.
CREATE OR REPLACE MACRO ft_binary_metrics(
    source, truth, score, per := NULL, weight := 1, threshold := NULL, metrics := NULL
) AS TABLE
    WITH _ft_rows AS NOT MATERIALIZED (
        FROM _ft_scored_rows(source, truth, score, per, weight, NULL::VARCHAR, checked := false)
    ),
    _ft_checked AS NOT MATERIALIZED (FROM _ft_scored_rows(source, truth, score, per, weight, NULL::VARCHAR)),
    _ft_totals AS MATERIALIZED (FROM _ft_binary_totals('_ft_checked', threshold)),
    _ft_wanted AS (
        FROM _ft_wanted_metrics(
            '_ft_totals', metrics, threshold,
            [
                'roc_auc', 'average_precision', 'log_loss', 'brier',
                'accuracy', 'sensitivity', 'specificity', 'precision', 'f1'
            ],
            ['roc_auc', 'average_precision', 'pr_auc', 'gini', 'ks', 'log_loss', 'brier', 'prevalence']
            || _ft_label_metric_names()
        )
    )
    SELECT
        total.key AS per,
        metric,
        CASE metric
            WHEN 'roc_auc' THEN roc_auc
            WHEN 'gini' THEN 2 * roc_auc - 1
            WHEN 'average_precision' THEN average_precision
            WHEN 'pr_auc' THEN pr_auc
            WHEN 'ks' THEN ks
            WHEN 'log_loss' THEN log_loss
            WHEN 'brier' THEN brier
            ELSE _ft_label_metric(metric, cells)
        END AS value,
        n
    FROM _ft_totals AS total
    LEFT JOIN _ft_ranking_metrics('_ft_rows', '_ft_totals') AS ranking ON total.key IS NOT DISTINCT FROM ranking.key
    CROSS JOIN _ft_wanted
    ORDER BY total.key ASC NULLS LAST, place ASC;

-- AUC of each class against the rest, averaged: 'macro' or 'weighted'. score is MAP {'a': p_a, 'b': p_b, ...}.
CREATE OR REPLACE MACRO ft_multiclass_roc_auc(
    source, truth, score, per := NULL, weight := 1, average := 'macro'
) AS TABLE
    WITH _ft_wide(key, label, entries, w) AS NOT MATERIALIZED (
        SELECT
            per, _ft_label(truth), map_entries(score),
            CASE WHEN _ft_is_complete(truth, _ft_all_scores(score), weight) THEN _ft_number(weight) END
        FROM query_table(source)
        WHERE _ft_raise(coalesce(
            _ft_literal_problem('per', per), _ft_class_scores_problem(truth, score, weight, NULL)
        )) IS NULL
    ),
    _ft_rows AS NOT MATERIALIZED (
        SELECT
            {'outer': key, class: _ft_label(entry.key)} AS key,
            label = _ft_label(entry.key) AS y, _ft_number(entry.value) AS s, w
        FROM (SELECT key, label, w, unnest(coalesce(entries, [NULL])) AS entry FROM _ft_wide)
    ),
    _ft_totals AS MATERIALIZED (
        SELECT
            key, _ft_sum_where(y, w) AS positives, _ft_sum_where(NOT y, w) AS negatives,
            bool_and(w IN (0, 1)) AS unweighted, count(w) FILTER (y) AS n
        FROM _ft_rows
        GROUP BY key
    )
    SELECT
        total.key['outer'] AS per,
        'roc_auc' AS metric,
        _ft_require(
            average::VARCHAR IN ('macro', 'weighted'), 'average must be ''macro'' or ''weighted''.',
            _ft_mean(roc_auc, CASE
                WHEN roc_auc IS NULL THEN NULL WHEN average::VARCHAR = 'weighted' THEN positives ELSE 1
            END)
        ) AS value,
        sum(n)::BIGINT AS n
    FROM _ft_totals AS total
    LEFT JOIN _ft_ranking_metrics('_ft_rows', '_ft_totals') AS ranking ON total.key IS NOT DISTINCT FROM ranking.key
    GROUP BY 1
    ORDER BY 1 ASC NULLS LAST;
