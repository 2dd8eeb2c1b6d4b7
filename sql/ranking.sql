-- Metrics of how scores rank the rows, as aggregates: ft_<metric>(truth, score, weight := true). Needs core.sql.
-- They hold each group's rows in memory. The table macro ft_binary_metrics does not.

---------------------------------------------------------------------------------------------------------------
-- Kernels. A `step` is a distinct score that has positives: {tp, fp} is the weight of each class at or above it,
-- {tp_above, fp_above} the weight strictly above. Its terms are in units of weight.

CREATE OR REPLACE MACRO _ft_roc_term(step, negatives) AS
    ((step).tp - (step).tp_above) * (negatives - ((step).fp + (step).fp_above) / 2);

-- The same up to `allowed`, a weight of negatives. Positives are found gradually, along the negatives in their tie.
CREATE OR REPLACE MACRO _ft_partial_roc_term(step, allowed) AS ((step).tp - (step).tp_above) * CASE
    WHEN (step).fp <= allowed THEN allowed - ((step).fp + (step).fp_above) / 2
    WHEN (step).fp_above < allowed THEN (allowed - (step).fp_above) ** 2 / (2 * ((step).fp - (step).fp_above))
    ELSE 0
END;

-- McClish's standardisation, in which chance is 0.5.
CREATE OR REPLACE MACRO _ft_partial_area(sweep, rate) AS (1 + (
    list_sum(list_transform((sweep).steps, lambda _s: _ft_partial_roc_term(_s, (sweep).negatives * rate)))
    / ((sweep).positives * (sweep).negatives * rate) - rate / 2
) / (1 - rate / 2)) / 2;

CREATE OR REPLACE MACRO _ft_precision_term(step) AS
    ((step).tp - (step).tp_above) * ((step).tp / ((step).tp + (step).fp));

CREATE OR REPLACE MACRO _ft_trapezoid_term(step) AS ((step).tp - (step).tp_above) / 2 * (
    (step).tp / ((step).tp + (step).fp) + coalesce(_ft_ratio((step).tp_above, (step).tp_above + (step).fp_above), 1)
);

-- TPR - FPR rises only at a step, so its extremes lie just before and just after one.
CREATE OR REPLACE MACRO _ft_ks_term(step, positives, negatives) AS greatest(
    abs((step).tp / positives - (step).fp / negatives), abs((step).tp_above / positives - (step).fp_above / negatives)
);

-- One class as {scores, sums}: its scores from the highest down, and with weights their running sums.
CREATE OR REPLACE MACRO _ft_ranked_class(s, w, unweighted) AS CASE
    WHEN unweighted THEN {scores: list_sort(list(s) FILTER (w > 0), 'DESC'), sums: NULL::DOUBLE[]}
    ELSE list_transform([list_sort(list({'s': s, 'w': w}) FILTER (w > 0), 'DESC')], lambda _rows: {
        scores: list_transform(_rows, lambda _row: (_row).s),
        sums: _ft_running_sum(list_transform(_rows, lambda _row: (_row).w))
    })[1]
END;

CREATE OR REPLACE MACRO _ft_weight_of_first(class, rows) AS coalesce((class).sums[rows], rows);

-- Binary search: how many of the descending `scores` lie above s. `strides` is the start, 0, then ..., 4, 2, 1.
-- With the start as its third argument, list_reduce gives wrong results in DuckDB 1.4.
CREATE OR REPLACE MACRO _ft_count_above(scores, strides, s) AS
    list_reduce(strides, lambda _n, _stride: CASE WHEN scores[_n + _stride] > s THEN _n + _stride ELSE _n END);

CREATE OR REPLACE MACRO _ft_count_from(scores, strides, s) AS
    list_reduce(strides, lambda _n, _stride: CASE WHEN scores[_n + _stride] >= s THEN _n + _stride ELSE _n END);

-- Each distinct score of the positives is looked up among the negatives, and again if one of them ties with it.
-- `ends` are the places at which the positives' ties end.
CREATE OR REPLACE MACRO _ft_steps(positives, negatives, ends, strides) AS list_transform(
    list_transform(ends, lambda _end, _tie: {
        s: (positives).scores[_end], through: _end, before: coalesce(ends[_tie - 1], 0),
        above: _ft_count_above((negatives).scores, strides, (positives).scores[_end])
    }),
    lambda _at: {
        tp: _ft_weight_of_first(positives, (_at).through),
        fp: list_transform([CASE
            WHEN (negatives).scores[(_at).above + 1] = (_at).s THEN _ft_count_from((negatives).scores, strides, (_at).s)
            ELSE (_at).above
        END], lambda _reached: _ft_weight_of_first(negatives, _reached))[1],
        tp_above: _ft_weight_of_first(positives, (_at).before),
        fp_above: _ft_weight_of_first(negatives, (_at).above)
    }
);

-- A group's {steps, positives, negatives}, or null unless it has both classes.
CREATE OR REPLACE MACRO _ft_sweep(y, s, w, unweighted) AS list_transform(
    list_transform(
        [{
            pos: _ft_ranked_class(s, CASE WHEN y THEN w END, unweighted),
            neg: _ft_ranked_class(s, CASE WHEN NOT y THEN w END, unweighted)
        }],
        lambda _both: {
            pos: (_both).pos, neg: (_both).neg,
            ends: list_filter(
                generate_series(1, len((_both).pos.scores)),
                lambda _i: (_both).pos.scores[_i] IS DISTINCT FROM (_both).pos.scores[_i + 1]
            ),
            strides: list_prepend(0, list_transform(
                range(_ft_doublings((_both).neg.scores) - 1, -1, -1), lambda _bit: 1::BIGINT << _bit
            ))
        }
    ),
    lambda _all: CASE WHEN len((_all).pos.scores) > 0 AND len((_all).neg.scores) > 0 THEN {
        steps: _ft_steps((_all).pos, (_all).neg, (_all).ends, (_all).strides),
        positives: _ft_weight_of_first((_all).pos, len((_all).pos.scores)),
        negatives: _ft_weight_of_first((_all).neg, len((_all).neg.scores))
    } END
)[1];

-- `formula`, a lambda over the sweep.
CREATE OR REPLACE MACRO _ft_from_sweep(truth, score, weight, formula) AS _ft_guard_rows(
    _ft_score_problem(truth, score, weight, NULL),
    _ft_clamp(list_transform([_ft_sweep(
        _ft_number(truth) = 1, _ft_number(score), _ft_weight(truth, score, weight), _ft_is_unweighted(weight)
    )], formula)[1], 0, 1)
);

---------------------------------------------------------------------------------------------------------------
-- Metrics

-- Area under the ROC curve: the chance that a positive outranks a negative, with ties counted as half.
-- With max_fpr, the standardised area up to that false positive rate.
CREATE OR REPLACE MACRO ft_roc_auc(truth, score, weight := true, max_fpr := NULL) AS _ft_require(
    max_fpr IS NULL OR (_ft_number(max_fpr) > 0 AND _ft_number(max_fpr) <= 1),
    'max_fpr must be a rate above 0 and at most 1, such as 0.05.',
    _ft_from_sweep(truth, score, weight, lambda _all: CASE
        WHEN max_fpr IS NOT NULL THEN _ft_partial_area(_all, _ft_number(max_fpr))
        ELSE list_sum(list_transform((_all).steps, lambda _s: _ft_roc_term(_s, (_all).negatives)))
            / ((_all).positives * (_all).negatives)
    END)
);

-- 2 AUC - 1.
CREATE OR REPLACE MACRO ft_gini(truth, score, weight := true) AS 2 * ft_roc_auc(truth, score, weight := weight) - 1;

-- Mean of the precision at each positive's score.
CREATE OR REPLACE MACRO ft_average_precision(truth, score, weight := true) AS _ft_from_sweep(
    truth, score, weight,
    lambda _all: list_sum(list_transform((_all).steps, lambda _s: _ft_precision_term(_s))) / (_all).positives
);

-- Trapezoid area under the precision-recall curve, which starts at recall 0 and precision 1.
CREATE OR REPLACE MACRO ft_pr_auc(truth, score, weight := true) AS _ft_from_sweep(truth, score, weight, lambda _all:
    list_sum(list_transform((_all).steps, lambda _s: _ft_trapezoid_term(_s))) / (_all).positives
);

-- The Kolmogorov-Smirnov statistic: the largest gap between the true and false positive rates.
CREATE OR REPLACE MACRO ft_ks(truth, score, weight := true) AS _ft_from_sweep(truth, score, weight, lambda _all:
    list_max(list_transform((_all).steps, lambda _s: _ft_ks_term(_s, (_all).positives, (_all).negatives)))
);
