-- Intervals that need no resampling: Wilson's for a proportion, and DeLong's for the area under the ROC curve.

---------------------------------------------------------------------------------------------------------------
-- The normal distribution, which DuckDB lacks

-- The chance of a value beyond -z or z: from a series near the centre, and a continued fraction in the tails.
CREATE OR REPLACE MACRO _ft_normal_tails(z) AS CASE
    WHEN z < 3 THEN 1 - exp(-z * z / 2) * list_sum(
        list_transform(range(40), lambda _k: (z * z / 2) ** (_k + 0.5) / gamma(_k + 1.5))
    )
    ELSE sqrt(2 / pi()) * exp(-z * z / 2)
        / list_reduce(range(60, 0, -1)::DOUBLE[], lambda _below, _k: z + _k / _below)
END;

-- One row: the z for which -z to z holds the share `ci`, found by bisection.
CREATE OR REPLACE MACRO _ft_normal_reach(ci) AS TABLE
    SELECT _ft_require(
        _ft_number(ci) > 0 AND _ft_number(ci) < 1, 'ci must be a number above 0 and below 1, such as 0.95.',
        list_reduce(
            list_prepend(0, list_transform(range(3, -50, -1), lambda _bit: 2 ** _bit)),
            lambda _z, _stride: CASE
                WHEN _ft_normal_tails(_z + _stride) >= 1 - _ft_number(ci) THEN _z + _stride ELSE _z
            END
        )
    ) AS z;

---------------------------------------------------------------------------------------------------------------
-- Kernels. Bounds are a list, [lower, upper].

CREATE OR REPLACE MACRO _ft_weight_problem(weight, twin) AS CASE WHEN _ft_is_given(weight)
    THEN 'Intervals with weights need a bootstrap. Leave out weight, or use ' || twin || ' in Python.'
END;

-- What a proportion is a share of.
CREATE OR REPLACE MACRO _ft_trials(name, cells) AS CASE
    WHEN name IN ('accuracy', 'detection_prevalence', 'prevalence') THEN _ft_size(cells)
    WHEN name IN ('sensitivity', 'recall', 'false_negative_rate') THEN (cells).tp + (cells).fn
    WHEN name IN ('specificity', 'false_positive_rate') THEN (cells).tn + (cells).fp
    WHEN name = 'precision' THEN (cells).tp + (cells).fp
    WHEN name = 'npv' THEN (cells).tn + (cells).fn
END;

CREATE OR REPLACE MACRO _ft_wilson(share, trials, z) AS CASE WHEN trials > 1 THEN list_transform([-z, z], lambda _z:
    (share * trials + z * z / 2 + _z * sqrt(share * (1 - share) * trials + z * z / 4)) / (trials + z * z)
) END;

-- The rows of the other class that a row outscores, with a tie counted as half: its mean rank among all rows,
-- less that within its class.
CREATE OR REPLACE MACRO _ft_wins(grouped, is_positive, ranked) AS (
    rank() OVER (PARTITION BY grouped ORDER BY ranked ASC)
    + count(*) OVER (PARTITION BY grouped ORDER BY ranked ASC)
    - rank() OVER (PARTITION BY grouped, is_positive ORDER BY ranked ASC)
    - count(*) OVER (PARTITION BY grouped, is_positive ORDER BY ranked ASC)
)::DOUBLE / 2;

-- From rows of `key y wins baseline_wins`: both areas, and the standard `error` of their difference.
-- `fewer` is the size of the smaller class, and `scarcity` is 1 / positives + 1 / negatives.
CREATE OR REPLACE MACRO _ft_delong(placed) AS TABLE
    WITH _ft_classes AS (
        SELECT
            key, y, count(*) AS size, nullif(sum(count(*)) OVER (PARTITION BY key) - count(*), 0)::DOUBLE AS others,
            avg(wins) AS won, avg(baseline_wins) AS baseline_won, var_samp(wins - baseline_wins) AS spread
        FROM query_table(placed)
        GROUP BY key, y
    )
    SELECT
        key, any_value(won / others) FILTER (y) AS area, any_value(baseline_won / others) FILTER (y) AS baseline_area,
        CASE WHEN count(spread) = 2 THEN sqrt(sum(spread / (others * others) / size)) END AS error,
        min(size) AS fewer, sum(1::DOUBLE / size) AS scarcity
    FROM _ft_classes
    GROUP BY key;

-- A small class often lacks the few badly ranked rows that carry the variance, and then the area comes out high
-- and its error low together. So the variance gets a floor, and the interval is laid on the logit scale.
CREATE OR REPLACE MACRO _ft_area_bounds(area, error, fewer, scarcity, z) AS
    CASE WHEN error >= 1e-12 THEN list_transform([-z, z], lambda _z: CASE
        WHEN fewer >= 30 THEN area + _z * error
        ELSE area / (area + (1 - area) * exp(
            -_z * greatest(error, sqrt(0.2 * area * (1 - area) * scarcity)) / (area * (1 - area))
        ))
    END) END;

---------------------------------------------------------------------------------------------------------------
-- Tables

-- AUC and the proportions, or those in `metrics`, with their intervals. The threshold is as in ft_binary_metrics.
-- The bounds are null where the rows are too few, and for an AUC whose error is 0, as with a perfect model.
CREATE OR REPLACE MACRO ft_binary_intervals(
    source, truth, score, threshold := NULL, ci := 0.95, per := NULL, metrics := NULL, weight := NULL
) AS TABLE
    WITH _ft_rows AS NOT MATERIALIZED (
        FROM _ft_scored_rows(
            source, truth, score, per, 1, NULL::VARCHAR, problem := _ft_weight_problem(weight, 'evaluate(ci=)')
        )
    ),
    _ft_totals AS MATERIALIZED (FROM _ft_binary_totals('_ft_rows', threshold)),
    _ft_placed AS (SELECT key, y, _ft_wins(key, y, s) AS wins, 0 AS baseline_wins FROM _ft_rows WHERE w > 0),
    _ft_wanted AS (
        FROM _ft_wanted_metrics(
            '_ft_totals', metrics, threshold,
            ['roc_auc', 'accuracy', 'sensitivity', 'specificity', 'precision'],
            [
                'roc_auc', 'gini', 'accuracy', 'sensitivity', 'recall', 'specificity', 'precision', 'npv',
                'false_positive_rate', 'false_negative_rate', 'detection_prevalence', 'prevalence'
            ]
        )
    ),
    -- Gini is the area, stretched to run from -1 to 1.
    _ft_shares AS (
        SELECT
            total.key, metric, place, n, (metric = 'gini')::INTEGER AS stretch,
            CASE WHEN metric IN ('roc_auc', 'gini') THEN area ELSE _ft_label_metric(metric, cells) END AS share,
            _ft_trials(metric, cells) AS trials, _ft_area_bounds(area, error, fewer, scarcity, z) AS area_bounds, z
        FROM _ft_totals AS total
        LEFT JOIN _ft_delong('_ft_placed') AS delong ON total.key IS NOT DISTINCT FROM delong.key
        CROSS JOIN _ft_wanted
        CROSS JOIN _ft_normal_reach(ci)
    )
    SELECT
        key AS per, metric, share * (1 + stretch) - stretch AS value,
        _ft_clamp(bounds[1], 0, share) * (1 + stretch) - stretch AS lower,
        _ft_clamp(bounds[2], share, 1) * (1 + stretch) - stretch AS upper,
        n
    FROM (
        SELECT *, CASE WHEN trials IS NULL THEN area_bounds ELSE _ft_wilson(share, trials, z) END AS bounds
        FROM _ft_shares
    )
    ORDER BY key ASC NULLS LAST, place ASC;

-- The AUC of `score` less that of `baseline`, on the rows that have both, with DeLong's paired interval and
-- two-sided test. With a small class the error is widened, about as Student's t would.
CREATE OR REPLACE MACRO ft_compare_auc(source, truth, baseline, score, ci := 0.95, per := NULL, weight := NULL) AS TABLE
    WITH _ft_rows AS NOT MATERIALIZED (
        FROM _ft_scored_rows(
            source, truth, score, per, CASE WHEN _ft_is_present(baseline) THEN 1 END, NULL::VARCHAR,
            extra := _ft_exact_number(baseline),
            problem := coalesce(
                _ft_type_problem('baseline', baseline, 'Cast it to a number.'), _ft_weight_problem(weight, 'compare')
            )
        )
    ),
    _ft_placed AS (
        SELECT key, y, _ft_wins(key, y, s) AS wins, _ft_wins(key, y, rest) AS baseline_wins FROM _ft_rows WHERE w > 0
    ),
    _ft_paired AS (
        SELECT
            total.key, n, area, baseline_area, area - baseline_area AS difference,
            error * CASE WHEN fewer < 30 THEN _ft_ratio(fewer, fewer - 1) ELSE 1 END AS widened
        FROM (SELECT key, count(w) AS n FROM _ft_rows GROUP BY key) AS total
        LEFT JOIN _ft_delong('_ft_placed') AS delong ON total.key IS NOT DISTINCT FROM delong.key
    ),
    -- An error of 0 says nothing of how far other rows might differ, unless the two scores simply rank alike.
    _ft_tested AS (
        SELECT *, CASE
            WHEN widened >= 1e-12 THEN abs(difference) / widened
            WHEN widened < 1e-12 AND abs(difference) < 1e-12 THEN 0
        END AS statistic
        FROM _ft_paired
    )
    SELECT
        key AS per, area AS value, baseline_area AS baseline_value, difference,
        CASE WHEN statistic IS NOT NULL THEN greatest(difference - z * widened, -1) END AS lower,
        CASE WHEN statistic IS NOT NULL THEN least(difference + z * widened, 1) END AS upper,
        _ft_normal_tails(statistic) AS p_value,
        n
    FROM _ft_tested, _ft_normal_reach(ci)
    ORDER BY key ASC NULLS LAST;
