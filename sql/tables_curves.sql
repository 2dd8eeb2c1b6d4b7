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

-- The mean probability and the observed rate in each of `bins` bins of equal width. Empty bins are left out.
CREATE OR REPLACE MACRO ft_calibration_curve(source, truth, score, per := NULL, weight := 1, bins := 10) AS TABLE
    WITH _ft_bins AS (
        SELECT
            key, CASE WHEN w > 0 THEN _ft_bin(s, _ft_require_bins(bins, _ft_number(bins)), score_type) END AS bin,
            _ft_mean(s, nullif(w, 0)) AS predicted, _ft_mean(y::DOUBLE, nullif(w, 0)) AS observed,
            coalesce(sum(w), 0) AS n
        FROM _ft_scored_rows(source, truth, score, per, weight, 'Pass probabilities.')
        GROUP BY key, bin
    )
    SELECT
        key AS per, bin / _ft_number(bins) AS bin_start, (bin + 1) / _ft_number(bins) AS bin_end,
        predicted, observed, n
    FROM _ft_bins
    QUALIFY bin IS NOT NULL OR count(*) OVER (PARTITION BY key) = 1
    ORDER BY key ASC NULLS LAST, bin ASC;
