-- The best threshold of a binary score, out of every distinct score and inf, at which nothing is flagged.

CREATE OR REPLACE MACRO _ft_goal_problem(maximize, top, top_n, has_costs) AS CASE
    WHEN maximize IS NOT NULL AND has_costs THEN 'maximize and costs are two different goals. Give one of them.'
    WHEN maximize IS NULL AND top IS NULL AND top_n IS NULL AND NOT has_costs
    THEN 'Say what makes a threshold best: maximize := ''f1'', or cost_fp := 1, cost_fn := 5, or top := 0.1.'
    WHEN NOT list_contains(_ft_label_metric_names(), maximize::VARCHAR)
    THEN 'maximize takes one metric of labels: ' || array_to_string(_ft_label_metric_names(), ', ') || '.'
    WHEN top IS NOT NULL AND (_ft_number(top) BETWEEN 0 AND 1) IS NOT TRUE
    THEN 'top must be a share from 0 to 1, such as 0.1.'
    WHEN top_n IS NOT NULL AND _ft_is_count(_ft_number(top_n) + 1) IS NOT TRUE
    THEN 'top_n must be a whole number of rows, such as 100.'
END;

CREATE OR REPLACE MACRO _ft_cost_problem(role, cost, is_complete) AS CASE
    WHEN NOT _ft_is_numeric(cost) THEN _ft_type_problem(role, cost, 'Cast it to a number.')
    WHEN _ft_is_given(cost) AND isfinite(_ft_number(cost)) IS NOT TRUE AND is_complete
    THEN role || ' must be a finite number in every row. Fill it in, or drop those rows.'
END;

CREATE OR REPLACE MACRO _ft_twelve_digits(x) AS
    CASE WHEN abs(x) BETWEEN 1e-290 AND 1e290 THEN round(x, 11 - floor(log10(abs(x)))::INTEGER) ELSE x END;

-- Every cut, with its cells and cost: key cut cells cost is_candidate. `rest` is what a row costs if it is misjudged.
-- The null cut flags nothing. It is a candidate unless a score is inf, which no threshold leaves out.
CREATE OR REPLACE MACRO _ft_costed_cuts(scored) AS TABLE
    WITH _ft_ties AS (
        SELECT
            key, CASE WHEN w > 0 THEN s END AS cut, _ft_sum_where(y, w) AS pos, _ft_sum_where(NOT y, w) AS neg,
            _ft_sum_where(y, w * rest) AS if_passed, _ft_sum_where(NOT y, w * rest) AS if_flagged
        FROM (
            SELECT key, y, s, w, rest FROM query_table(scored) WHERE w > 0
            UNION ALL
            SELECT DISTINCT key, NULL::BOOLEAN, NULL::DOUBLE, NULL::DOUBLE, NULL::DOUBLE FROM query_table(scored)
        )
        GROUP BY key, cut
    )
    SELECT
        key, cut,
        {
            tp: sum(pos) OVER flagged, fp: sum(neg) OVER flagged,
            fn: coalesce(sum(pos) OVER passed, 0), tn: coalesce(sum(neg) OVER passed, 0)
        } AS cells,
        sum(if_flagged) OVER flagged + coalesce(sum(if_passed) OVER passed, 0) AS cost,
        cut IS NOT NULL OR lead(cut) OVER down < 'inf' AS is_candidate
    FROM _ft_ties
    WINDOW
        down AS (PARTITION BY key ORDER BY cut DESC NULLS FIRST),
        flagged AS (down ROWS UNBOUNDED PRECEDING),
        passed AS (down ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING);

-- The row of ft_threshold_metrics at each group's best threshold, with the maximised metric and the `cost`.
-- A cost is a number or a column. `top` flags at most that share of the group and, alone, as many as fit.
-- `top_n` is the same for a number of rows, whatever their weights.
-- Of equally good thresholds the highest wins. A group that has none gets a row of nulls.
CREATE OR REPLACE MACRO ft_best_threshold(
    source, truth, score, maximize := NULL, top := NULL, cost_fp := NULL, cost_fn := NULL, per := NULL, weight := 1,
    top_n := NULL
) AS TABLE
    WITH _ft_rows AS NOT MATERIALIZED (
        FROM _ft_scored_rows(
            source, truth, score, per, weight, NULL::VARCHAR,
            extra := CASE WHEN _ft_number(truth) = 1 THEN _ft_number(cost_fn) ELSE _ft_number(cost_fp) END,
            problem := coalesce(
                _ft_cost_problem('cost_fp', cost_fp, _ft_is_complete(truth, score, weight)),
                _ft_cost_problem('cost_fn', cost_fn, _ft_is_complete(truth, score, weight))
            )
        )
    ),
    -- Whether costs were given is asked where their columns are in sight.
    _ft_asked(has_costs) AS (SELECT _ft_is_given(cost_fp) OR _ft_is_given(cost_fn) FROM query_table(source) LIMIT 1),
    _ft_goal AS (FROM _ft_asked WHERE _ft_raise(_ft_goal_problem(maximize, top, top_n, has_costs)) IS NULL),
    _ft_first_too_many(whose, too_low) AS (
        SELECT key, s FROM _ft_rows WHERE w IS NOT NULL AND top_n IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY key ORDER BY s DESC) = _ft_number(top_n) + 1
    ),
    -- Goals are rounded, so that the last digits do not decide between equally good thresholds.
    _ft_judged AS (
        SELECT key, coalesce(cut, 'inf') AS threshold, cells, CASE WHEN has_costs THEN cost END AS cost, CASE
            WHEN is_candidate IS NOT TRUE OR cut <= too_low THEN NULL
            WHEN cells.tp + cells.fp > _ft_size(cells) * (_ft_number(top) * (1 + 1e-12)) THEN NULL
            WHEN maximize IS NOT NULL THEN round(_ft_label_metric(maximize::VARCHAR, cells), 12)
            WHEN has_costs THEN -_ft_twelve_digits(cost)
            ELSE -coalesce(cut, 'inf')
        END AS goal
        FROM _ft_costed_cuts('_ft_rows') LEFT JOIN _ft_first_too_many ON key IS NOT DISTINCT FROM whose, _ft_goal
    ),
    _ft_best AS (
        SELECT key, unnest(max(CASE
            WHEN goal IS NOT NULL THEN {'goal': goal, 'threshold': threshold, 'cells': cells, 'cost': cost}
        END))
        FROM _ft_judged
        GROUP BY key
    ),
    _ft_measured AS (
        SELECT
            key AS per, threshold, cells.tp, cells.fp, cells.fn, cells.tn,
            _ft_accuracy(cells) AS accuracy, _ft_recall(cells) AS sensitivity, _ft_specificity(cells) AS specificity,
            _ft_precision(cells) AS "precision", _ft_f_beta(cells, 1) AS f1,
            maximized AS balanced_accuracy, maximized AS recall, maximized AS npv, maximized AS false_positive_rate,
            maximized AS false_negative_rate, maximized AS f_beta, maximized AS mcc, maximized AS kappa,
            maximized AS j_index, maximized AS markedness, maximized AS detection_prevalence, maximized AS lift,
            cost
        FROM (SELECT *, _ft_label_metric(maximize::VARCHAR, cells) AS maximized FROM _ft_best)
    )
    -- A macro cannot name a column after its argument, but it can choose among columns.
    SELECT COLUMNS(lambda _name:
        _name IN ('accuracy', 'sensitivity', 'specificity', 'precision', 'f1', coalesce(maximize::VARCHAR, ''))
        OR NOT list_contains(_ft_label_metric_names(), _name)
    )
    FROM _ft_measured
    ORDER BY 1 ASC NULLS LAST;
