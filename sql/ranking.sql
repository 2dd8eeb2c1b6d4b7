-- Metrics of how scores rank the rows, as aggregates: ft_<metric>(truth, score, weight := 1). Needs core.sql.
-- They hold each group's rows in memory. The table macro ft_binary_metrics does not, and is faster.

---------------------------------------------------------------------------------------------------------------
-- Kernels. A `step` is a distinct score that has positives: {tp, fp} is the weight of each class at or above it,
-- {tp_above, fp_above} the weight strictly above. Its terms are in units of weight.

CREATE OR REPLACE MACRO _ft_roc_term(step, negatives) AS
    ((step).tp - (step).tp_above) * (negatives - ((step).fp + (step).fp_above) / 2);

CREATE OR REPLACE MACRO _ft_precision_term(step) AS
    ((step).tp - (step).tp_above) * ((step).tp / ((step).tp + (step).fp));

CREATE OR REPLACE MACRO _ft_trapezoid_term(step) AS ((step).tp - (step).tp_above) / 2 * (
    (step).tp / ((step).tp + (step).fp) + coalesce(_ft_ratio((step).tp_above, (step).tp_above + (step).fp_above), 1)
);

-- TPR - FPR rises only at a step, so its extremes lie just before and just after one.
CREATE OR REPLACE MACRO _ft_ks_term(step, positives, negatives) AS greatest(
    abs((step).tp / positives - (step).fp / negatives), abs((step).tp_above / positives - (step).fp_above / negatives)
);

-- From rows of {s, y, w} in descending order of score, the (tp, fp) at the end of each tie.
CREATE OR REPLACE MACRO _ft_tie_ends(sorted) AS list_filter(
    list_zip(
        _ft_running_sum(list_transform(sorted, lambda _row: (_row).w * (_row).y::DOUBLE)),
        _ft_running_sum(list_transform(sorted, lambda _row: (_row).w * (NOT (_row).y)::DOUBLE)),
        list_transform(sorted, lambda _row: (_row).s),
        list_transform(sorted, lambda _row: (_row).s)[2:]
    ),
    lambda _point: _point[3] IS DISTINCT FROM _point[4]
);

-- A group's {steps, positives, negatives}, or null unless it has both classes.
CREATE OR REPLACE MACRO _ft_sweep(y, s, w) AS list_transform(
    list_transform(
        [list_sort(list({'s': s, 'y': y, 'w': w}) FILTER (w > 0), 'DESC')], lambda _sorted: _ft_tie_ends(_sorted)
    ),
    lambda _points: CASE WHEN _points[-1][1] > 0 AND _points[-1][2] > 0 THEN {
        steps: list_filter(
            list_transform(list_zip(_points, list_prepend(row(0, 0, 0, 0), _points), true), lambda _two: {
                tp: _two[1][1], fp: _two[1][2], tp_above: _two[2][1], fp_above: _two[2][2]
            }),
            lambda _step: (_step).tp <> (_step).tp_above
        ),
        positives: _points[-1][1],
        negatives: _points[-1][2]
    } END
)[1];

-- `formula`, a lambda over the sweep.
CREATE OR REPLACE MACRO _ft_from_sweep(truth, score, weight, formula) AS _ft_guard_rows(
    _ft_score_problem(truth, score, weight, NULL),
    _ft_clamp(list_transform(
        [_ft_sweep(_ft_number(truth) = 1, _ft_number(score), _ft_weight(truth, score, weight))], formula
    )[1], 0, 1)
);

---------------------------------------------------------------------------------------------------------------
-- Metrics

-- Area under the ROC curve: the chance that a positive outranks a negative, with ties counted as half.
CREATE OR REPLACE MACRO ft_roc_auc(truth, score, weight := 1) AS _ft_from_sweep(truth, score, weight, lambda _all:
    list_sum(list_transform((_all).steps, lambda _s: _ft_roc_term(_s, (_all).negatives)))
    / ((_all).positives * (_all).negatives)
);

-- 2 AUC - 1.
CREATE OR REPLACE MACRO ft_gini(truth, score, weight := 1) AS 2 * ft_roc_auc(truth, score, weight := weight) - 1;

-- Mean of the precision at each positive's score.
CREATE OR REPLACE MACRO ft_average_precision(truth, score, weight := 1) AS _ft_from_sweep(
    truth, score, weight,
    lambda _all: list_sum(list_transform((_all).steps, lambda _s: _ft_precision_term(_s))) / (_all).positives
);

-- Trapezoid area under the precision-recall curve, which starts at recall 0 and precision 1.
CREATE OR REPLACE MACRO ft_pr_auc(truth, score, weight := 1) AS _ft_from_sweep(truth, score, weight, lambda _all:
    list_sum(list_transform((_all).steps, lambda _s: _ft_trapezoid_term(_s))) / (_all).positives
);

-- The Kolmogorov-Smirnov statistic: the largest gap between the true and false positive rates.
CREATE OR REPLACE MACRO ft_ks(truth, score, weight := 1) AS _ft_from_sweep(truth, score, weight, lambda _all:
    list_max(list_transform((_all).steps, lambda _s: _ft_ks_term(_s, (_all).positives, (_all).negatives)))
);
