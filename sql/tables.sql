-- The kernels of the table macros, which group and sort with DuckDB's own operators and so spill to disk.
-- The tables files need all the files before them.
--
-- A parameter's name is replaced wherever it stands as a column, so inside these macros `per` is called `key`,
-- and truth, score and weight are y, s and w. CTEs start with _ft_ so that they cannot hide the user's table.
-- A query on the source gets its column names from outside: an alias within would stand in for a column it lacks.

-- Every row, checked unless another pass does that. An incomplete row stays, with a null w, so that its group does.
-- `range_fix` is as in _ft_score_problem. `extra` is any other value of the row, and `problem` the caller's own.
CREATE OR REPLACE MACRO _ft_scored_rows(
    source, truth, score, per, weight, range_fix, checked := true, extra := 0, problem := NULL::VARCHAR
) AS TABLE
    FROM (
        SELECT
            per,
            _ft_number(truth) = 1,
            _ft_exact_number(score),
            CASE WHEN _ft_is_complete(truth, score, weight) THEN _ft_number(weight) END,
            typeof(score),
            extra
        FROM query_table(source)
        WHERE CASE
            WHEN NOT checked THEN true
            WHEN _ft_literal_problem('per', per) IS NOT NULL THEN _ft_raise(_ft_literal_problem('per', per))
            WHEN problem IS NOT NULL THEN _ft_raise(problem)
            WHEN _ft_score_problem(truth, score, weight, range_fix) IS NULL THEN true
            ELSE _ft_raise(_ft_score_problem(truth, score, weight, range_fix))
        END
    ) AS _ft_read(key, y, s, w, score_type, rest);

CREATE OR REPLACE MACRO _ft_grid(low, high) AS list_transform(generate_series(low, high), lambda _i: _i / 100::DOUBLE);

-- As _ft_exact_number, for a list.
CREATE OR REPLACE MACRO _ft_numbers(items) AS CASE
    WHEN starts_with(typeof(items), 'DECIMAL') THEN try_cast(try_cast(items AS VARCHAR[]) AS DOUBLE[])
    ELSE try_cast(items AS DOUBLE[])
END;

-- A list of thresholds as numbers, or `otherwise` if none was given.
CREATE OR REPLACE MACRO _ft_thresholds_or(thresholds, otherwise) AS list_transform(
    [_ft_numbers(thresholds)],
    lambda _ts: CASE
        WHEN thresholds IS NULL THEN otherwise
        WHEN list_bool_and(list_transform(_ts, lambda _t: isnan(_t) IS FALSE)) THEN list_distinct(_ts)
        ELSE _ft_raise('thresholds must be a list of numbers, with no null or NaN: thresholds := [0.2, 0.5].')
    END
)[1];

-- Never decreases as s grows, which is all that exactness asks of it.
CREATE OR REPLACE MACRO _ft_slot(s, low, width) AS least(greatest(floor((s - low) / width), -2), 16386)::SMALLINT;

-- From the weight of each class per cut (key cut pos neg), the cells at each cut. Both sides are added up,
-- not subtracted from a total, so that an empty cell is exactly 0.
CREATE OR REPLACE MACRO _ft_accumulate(counts) AS TABLE
    SELECT
        key, cut,
        sum(pos) OVER flagged AS tp, sum(neg) OVER flagged AS fp,
        coalesce(sum(pos) OVER passed, 0) AS fn, coalesce(sum(neg) OVER passed, 0) AS tn
    FROM query_table(counts)
    WINDOW
        flagged AS (PARTITION BY key ORDER BY cut DESC NULLS FIRST ROWS UNBOUNDED PRECEDING),
        passed AS (PARTITION BY key ORDER BY cut DESC NULLS FIRST ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING);

-- Cells at each threshold of a grid: key threshold tp fp fn tn. `scored` names a result of _ft_scored_rows.
-- A null threshold is the point at which nothing is flagged; the lowest cut, -inf, holds the rows below the grid.
CREATE OR REPLACE MACRO _ft_grid_cells(scored, thresholds) AS TABLE
    WITH _ft_thresholds AS (
        SELECT threshold, _ft_cut(threshold, score_type) AS cut
        FROM (SELECT unnest(_ft_thresholds_or(thresholds, NULL::DOUBLE[])) AS threshold),
            (SELECT score_type FROM query_table(scored) LIMIT 1)
    ),
    _ft_cuts AS (SELECT cut FROM _ft_thresholds UNION SELECT '-inf'::DOUBLE),
    -- Only rows in a slot that holds a cut need their own score. The rest are summed per slot, without a sort.
    _ft_ruler AS (
        SELECT coalesce(min(cut), 0) AS low, greatest(max(cut) / 16384 - min(cut) / 16384, 1e-300) AS width
        FROM _ft_cuts WHERE isfinite(cut)
    ),
    _ft_slots AS (
        SELECT key, min(s) AS s, _ft_sum_where(y, w) AS pos, _ft_sum_where(NOT y, w) AS neg
        FROM (
            SELECT
                key, y, w,
                CASE WHEN w > 0 THEN s ELSE '-inf' END AS s, CASE WHEN w > 0 THEN _ft_slot(s, low, width) END AS slot
            FROM query_table(scored), _ft_ruler
        )
        GROUP BY key, slot, CASE WHEN slot IN (SELECT _ft_slot(cut, low, width) FROM _ft_cuts, _ft_ruler) THEN s END
    ),
    _ft_intervals AS (
        SELECT key, cut, sum(pos) AS pos, sum(neg) AS neg
        FROM _ft_slots ASOF JOIN _ft_cuts ON s >= cut
        GROUP BY key, cut
    ),
    _ft_all_intervals AS (
        SELECT key, cut, sum(pos) AS pos, sum(neg) AS neg
        FROM (
            FROM _ft_intervals
            UNION ALL
            SELECT key, cut, 0, 0 FROM (SELECT DISTINCT key FROM _ft_intervals), (FROM _ft_cuts UNION ALL SELECT NULL)
        )
        GROUP BY key, cut
    )
    SELECT key, threshold, tp, fp, fn, tn
    FROM _ft_accumulate('_ft_all_intervals') LEFT JOIN _ft_thresholds USING (cut)
    WHERE threshold IS NOT NULL OR cut IS NULL;

-- The points of a curve, at `thresholds` or else at every distinct score: key threshold cells.
-- Each group also has one row with a null threshold, at which nothing is flagged.
CREATE OR REPLACE MACRO _ft_curve(source, truth, score, per, weight, thresholds, range_fix := NULL::VARCHAR) AS TABLE
    WITH _ft_rows AS NOT MATERIALIZED (FROM _ft_scored_rows(source, truth, score, per, weight, range_fix)),
    _ft_scores AS (
        SELECT key, cut, _ft_sum_where(y, w) AS pos, _ft_sum_where(NOT y, w) AS neg
        FROM (
            SELECT key, s AS cut, y, w FROM _ft_rows WHERE w > 0
            UNION ALL
            SELECT DISTINCT key, NULL, NULL::BOOLEAN, NULL::DOUBLE FROM _ft_rows
        )
        WHERE thresholds IS NULL
        GROUP BY key, cut
    ),
    _ft_grid_rows AS NOT MATERIALIZED (FROM _ft_rows WHERE thresholds IS NOT NULL)
    SELECT key, threshold, {'tp': tp, 'fp': fp, 'fn': fn, 'tn': tn} AS cells
    FROM (
        SELECT key, cut AS threshold, tp, fp, fn, tn FROM _ft_accumulate('_ft_scores')
        UNION ALL
        FROM _ft_grid_cells('_ft_grid_rows', thresholds)
    );

-- A threshold of inf that flags nothing, which a curve already has as its row with a null threshold.
CREATE OR REPLACE MACRO _ft_repeats_nobody(point) AS
    (point).threshold IS NOT DISTINCT FROM 'inf' AND (point).cells.tp + (point).cells.fp = 0;

CREATE OR REPLACE MACRO _ft_label_metric_names() AS [
    'accuracy', 'balanced_accuracy', 'sensitivity', 'recall', 'specificity', 'precision', 'npv', 'false_positive_rate',
    'false_negative_rate', 'f1', 'f_beta', 'mcc', 'kappa', 'j_index', 'markedness', 'detection_prevalence', 'lift'
];

CREATE OR REPLACE MACRO _ft_both_classes(cells) AS [
    {tp: (cells).tp, fp: (cells).fp, fn: (cells).fn, tn: (cells).tn},
    {tp: (cells).tn, fp: (cells).fn, fn: (cells).fp, tn: (cells).tp}
];

CREATE OR REPLACE MACRO _ft_label_metric(name, cells) AS CASE
    WHEN name = 'accuracy' THEN _ft_accuracy(cells)
    WHEN name = 'balanced_accuracy' THEN _ft_balanced_accuracy(_ft_both_classes(cells))
    WHEN name IN ('sensitivity', 'recall') THEN _ft_recall(cells)
    WHEN name = 'specificity' THEN _ft_specificity(cells)
    WHEN name = 'precision' THEN _ft_precision(cells)
    WHEN name = 'npv' THEN _ft_npv(cells)
    WHEN name = 'false_positive_rate' THEN _ft_false_positive_rate(cells)
    WHEN name = 'false_negative_rate' THEN _ft_false_negative_rate(cells)
    WHEN name IN ('f1', 'f_beta') THEN _ft_f_beta(cells, 1)
    WHEN name = 'mcc' THEN _ft_mcc(_ft_both_classes(cells))
    WHEN name = 'kappa' THEN _ft_kappa(_ft_both_classes(cells))
    WHEN name = 'j_index' THEN _ft_j_index(cells)
    WHEN name = 'markedness' THEN _ft_markedness(cells)
    WHEN name = 'detection_prevalence' THEN _ft_flagged(cells)
    WHEN name = 'lift' THEN _ft_lift(cells)
    WHEN name = 'prevalence' THEN _ft_ratio((cells).tp + (cells).fn, _ft_size(cells))
END;

CREATE OR REPLACE MACRO _ft_one_threshold(threshold) AS _ft_require(
    threshold IS NULL OR NOT isnan(_ft_number(threshold)), 'threshold must be a number, such as 0.5.',
    coalesce(_ft_exact_number(threshold), 0.5)
);

-- The names in `metrics`, or else `defaults`: metric place. `totals` says of each group whether its
-- scores are `probabilities`. If not, the defaults lose what needs them, or a threshold that was not given.
CREATE OR REPLACE MACRO _ft_wanted_metrics(totals, metrics, threshold, defaults, known) AS TABLE
    WITH _ft_names AS (
        SELECT unnest(names) AS metric, generate_subscripts(names, 1) AS place
        FROM (SELECT CASE
            WHEN NOT _ft_is_list(metrics) THEN _ft_raise('metrics must be a list of names: metrics := [''roc_auc''].')
            ELSE coalesce(try_cast(metrics AS VARCHAR[]), defaults)
        END AS names)
    ),
    _ft_judged AS (
        SELECT metric, place, CASE
            WHEN list_contains(known, metric) IS NOT TRUE THEN 'This table has no metric ' || coalesce(metric, 'NULL')
                || '. It has ' || array_to_string(known, ', ') || '.'
            WHEN (SELECT bool_and(probabilities) FROM query_table(totals)) IS NOT FALSE THEN NULL
            WHEN metric IN ('log_loss', 'brier') THEN metric || ' needs probabilities, but score goes outside [0, 1].'
            WHEN threshold IS NULL AND list_contains(_ft_label_metric_names(), metric)
            THEN 'score goes outside [0, 1], so ' || metric || ' needs threshold := a number.'
        END AS problem
        FROM _ft_names
    )
    SELECT metric, place FROM _ft_judged
    WHERE CASE WHEN problem IS NULL THEN true WHEN metrics IS NULL THEN false ELSE _ft_raise(problem) END;
