-- Curves of a binary score: FROM ft_<curve>(source, truth, score, per := NULL, weight := 1).
-- `source` is a table, view, CTE or quoted path. A row is flagged when score >= threshold.

-- Sensitivity and specificity at each distinct score, or at `thresholds`, from -inf to inf.
CREATE OR REPLACE MACRO ft_roc_curve(source, truth, score, per := NULL, weight := 1, thresholds := NULL) AS TABLE
    WITH _ft_points AS MATERIALIZED (FROM _ft_curve(source, truth, score, per, weight, thresholds))
    SELECT
        key AS per, coalesce(threshold, 'inf') AS threshold,
        _ft_recall(cells) AS sensitivity, _ft_specificity(cells) AS specificity
    FROM (
        SELECT key, '-inf'::DOUBLE AS threshold, {tp: cells.fn, fp: cells.tn, fn: 0, tn: 0} AS cells
        FROM _ft_points WHERE _ft_points.threshold IS NULL
        UNION ALL
        FROM _ft_points WHERE threshold IS DISTINCT FROM '-inf' AND NOT _ft_repeats_nobody(_ft_points)
    ) AS point
    ORDER BY key ASC NULLS LAST, point.threshold ASC NULLS LAST;

-- Recall and precision from inf down. The first row is (inf, 0, 1) by convention.
CREATE OR REPLACE MACRO ft_pr_curve(source, truth, score, per := NULL, weight := 1, thresholds := NULL) AS TABLE
    SELECT
        key AS per, coalesce(point.threshold, 'inf') AS threshold, _ft_recall(cells) AS recall,
        CASE WHEN point.threshold IS NULL THEN 1 ELSE _ft_precision(cells) END AS "precision"
    FROM _ft_curve(source, truth, score, per, weight, thresholds) AS point
    WHERE NOT _ft_repeats_nobody(point)
    ORDER BY key ASC NULLS LAST, point.threshold DESC NULLS FIRST;

-- The share of all rows that is flagged, the share of the positives that this finds, and their ratio.
CREATE OR REPLACE MACRO ft_gain_curve(source, truth, score, per := NULL, weight := 1, thresholds := NULL) AS TABLE
    SELECT
        key AS per, coalesce(point.threshold, 'inf') AS threshold,
        _ft_flagged(cells) AS share, _ft_recall(cells) AS gain, _ft_lift(cells) AS lift
    FROM _ft_curve(source, truth, score, per, weight, thresholds) AS point
    WHERE NOT _ft_repeats_nobody(point)
    ORDER BY key ASC NULLS LAST, point.threshold DESC NULLS FIRST;

-- The cells and the usual metrics at each threshold: by default 0, 0.01 ... 1.
CREATE OR REPLACE MACRO ft_threshold_metrics(
    source, truth, score, per := NULL, weight := 1, thresholds := NULL
) AS TABLE
    SELECT
        key AS per, threshold, cells.tp, cells.fp, cells.fn, cells.tn,
        _ft_accuracy(cells) AS accuracy, _ft_recall(cells) AS sensitivity, _ft_specificity(cells) AS specificity,
        _ft_precision(cells) AS "precision", _ft_f_beta(cells, 1) AS f1
    FROM _ft_curve(
        source, truth, score, per, weight, _ft_thresholds_or(thresholds, _ft_grid(0, 100)),
        range_fix := CASE WHEN thresholds IS NULL THEN 'Give thresholds := [...] on the scale of the scores.' END
    )
    WHERE threshold IS NOT NULL
    ORDER BY key ASC NULLS LAST, threshold ASC;

CREATE OR REPLACE MACRO _ft_net_benefit(tp, fp, size, threshold) AS
    _ft_ratio((tp - fp * threshold / (1 - threshold)), size);

-- Net benefit of acting on the flagged rows, on all and on none: by default at 0.01 ... 0.99.
CREATE OR REPLACE MACRO ft_decision_curve(source, truth, score, per := NULL, weight := 1, thresholds := NULL) AS TABLE
    SELECT
        key AS per, threshold,
        _ft_net_benefit(cells.tp, cells.fp, _ft_size(cells), threshold) AS net_benefit,
        _ft_net_benefit(cells.tp + cells.fn, cells.fp + cells.tn, _ft_size(cells), threshold) AS treat_all,
        0::DOUBLE AS treat_none
    FROM _ft_curve(
        source, truth, score, per, weight, _ft_thresholds_or(thresholds, _ft_grid(1, 99)),
        range_fix := 'Pass probabilities.'
    )
    WHERE CASE
        WHEN threshold < 0 OR threshold >= 1 THEN _ft_raise('thresholds of a decision curve must lie in [0, 1).')
        ELSE threshold IS NOT NULL
    END
    ORDER BY key ASC NULLS LAST, threshold ASC;

-- Each distinct score as one row, key s pos w, with its `band` from 0: one of so many of equal weight, from the top.
-- The rows that do not count make one row with a null s and band.
CREATE OR REPLACE MACRO _ft_banded_ties(scored, bands) AS TABLE
    SELECT key, s, pos, w, CASE WHEN w > 0 THEN _ft_band(
        sum(w) OVER (PARTITION BY key ORDER BY s DESC ROWS UNBOUNDED PRECEDING) - w / 2, sum(w) OVER (PARTITION BY key),
        bands
    ) END AS band
    FROM (
        SELECT key, CASE WHEN w > 0 THEN s END, _ft_sum_where(y, w), coalesce(sum(w), 0)
        FROM query_table(scored)
        GROUP BY 1, 2
    ) AS _ft_ties(key, s, pos, w);

-- From such rows: key band low high n n_positive predicted observed. A group without rows keeps one null band.
CREATE OR REPLACE MACRO _ft_band_totals(banded) AS TABLE
    SELECT
        key, band, min(s) AS low, max(s) AS high, coalesce(sum(w), 0) AS n, coalesce(sum(pos), 0) AS n_positive,
        nullif(_ft_mean(s, nullif(w, 0)), 'nan') AS predicted, _ft_ratio(sum(pos), sum(w)) AS observed
    FROM query_table(banded)
    GROUP BY key, band
    QUALIFY band IS NOT NULL OR count(*) OVER (PARTITION BY key) = 1;

-- The mean probability and the observed rate in each of `bins` bins. Empty bins are left out. They are of equal
-- 'width' or, with binning := 'quantile', the bands of ft_score_bands, each from its lowest score to its highest.
CREATE OR REPLACE MACRO ft_calibration_curve(
    source, truth, score, per := NULL, weight := 1, bins := 10, binning := 'width'
) AS TABLE
    WITH _ft_rows AS NOT MATERIALIZED (FROM _ft_scored_rows(source, truth, score, per, weight, 'Pass probabilities.')),
    _ft_ranked AS NOT MATERIALIZED (FROM _ft_rows WHERE binning::VARCHAR = 'quantile'),
    _ft_binned AS NOT MATERIALIZED (
        FROM _ft_banded_ties('_ft_ranked', _ft_require_bins(bins, _ft_number(bins)))
        UNION ALL
        SELECT key, s, w * y::DOUBLE, w, CASE
            WHEN w > 0
            THEN _ft_bin(s, _ft_require_binning(binning, _ft_require_bins(bins, _ft_number(bins))), score_type)
        END
        FROM _ft_rows WHERE binning::VARCHAR IS DISTINCT FROM 'quantile'
    )
    SELECT
        key AS per,
        CASE WHEN binning::VARCHAR = 'quantile' THEN low ELSE band / _ft_number(bins) END AS bin_start,
        CASE WHEN binning::VARCHAR = 'quantile' THEN high ELSE (band + 1) / _ft_number(bins) END AS bin_end,
        predicted, observed, n
    FROM _ft_band_totals('_ft_binned')
    ORDER BY key ASC NULLS LAST, low ASC;

-- The decile table, from band 1, which has the highest scores. `bands` is a number of bands of equal weight, with
-- ties never split, or a list of cuts. A cut belongs to the band above it, and an empty band is left out.
CREATE OR REPLACE MACRO ft_score_bands(source, truth, score, bands := 10, per := NULL, weight := 1) AS TABLE
    WITH _ft_rows AS NOT MATERIALIZED (
        FROM _ft_scored_rows(source, truth, score, per, weight, NULL::VARCHAR, problem := CASE
            WHEN coalesce(
                _ft_is_count(bands), list_bool_and(list_transform(_ft_numbers(bands), lambda _c: isnan(_c) IS FALSE))
            ) IS NOT TRUE THEN 'bands must be a whole number of at least 1, or a list of cuts: bands := [0.2, 0.5].'
        END)
    ),
    _ft_ranked AS NOT MATERIALIZED (FROM _ft_rows WHERE _ft_number(bands) IS NOT NULL),
    _ft_banded AS NOT MATERIALIZED (
        FROM _ft_banded_ties('_ft_ranked', _ft_number(bands))
        UNION ALL
        SELECT key, CASE WHEN w > 0 THEN s END, w * y::DOUBLE, w, CASE
            WHEN w > 0 THEN len(list_filter(list_distinct(_ft_numbers(bands)), lambda _c: _ft_cut(_c, score_type) > s))
        END
        FROM _ft_rows WHERE _ft_number(bands) IS NULL
    )
    SELECT
        key AS per,
        CASE
            WHEN n > 0 THEN CASE WHEN _ft_number(bands) IS NULL THEN band::BIGINT + 1 ELSE row_number() OVER down END
        END AS band,
        low, high, n, n_positive, predicted, observed,
        _ft_ratio(observed * sum(n) OVER everything, sum(n_positive) OVER everything) AS lift,
        _ft_clamp(_ft_ratio(sum(n_positive) OVER down, sum(n_positive) OVER everything), 0, 1) AS gain
    FROM _ft_band_totals('_ft_banded')
    WINDOW everything AS (PARTITION BY key), down AS (PARTITION BY key ORDER BY high DESC)
    ORDER BY key ASC NULLS LAST, high DESC;
