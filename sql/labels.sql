-- Metrics of predicted labels, as aggregates: ft_<metric>(truth, estimate, weight := 1). Needs core.sql.
-- Without `average`, truth and estimate are conditions or 0/1. With 'macro', 'weighted' or 'micro' they are any
-- labels, and the average covers the classes seen in the group, or the list given as `labels`.

---------------------------------------------------------------------------------------------------------------
-- Kernels. `cells` is a struct {tp, fp, fn, tn}.

CREATE OR REPLACE MACRO _ft_labels_problem(truth, estimate, weight) AS coalesce(
    _ft_literal_problem('truth', truth),
    _ft_literal_problem('estimate', estimate),
    _ft_row_problem(truth, estimate, weight, coalesce(
        _ft_fraction_problem('truth', truth),
        _ft_fraction_problem('estimate', estimate),
        CASE WHEN _ft_is_numeric(truth) <> _ft_is_numeric(estimate) THEN 'truth has type ' || typeof(truth)
            || ' and estimate ' || typeof(estimate) || ', so their labels cannot match. Use the same labels in both.'
        END
    ))
);

CREATE OR REPLACE MACRO _ft_condition_problem(role, x) AS CASE
    WHEN NOT _ft_is_numeric(x) OR _ft_number(x) NOT IN (0, 1) THEN role || ' holds ' || x::VARCHAR
        || ', not 0 or 1. Say which label is the event with a condition, such as churn = ''yes'', '
        || 'or pass average := ''macro''.'
END;

CREATE OR REPLACE MACRO _ft_is_same_label(a, b) AS
    CASE WHEN _ft_is_numeric(a) THEN try_cast(a AS HUGEINT) = try_cast(b AS HUGEINT) ELSE a::VARCHAR = b::VARCHAR END;

CREATE OR REPLACE MACRO _ft_binary_cells(y, p, w) AS {
    tp: _ft_sum_where(y AND p, w), fp: _ft_sum_where(NOT y AND p, w),
    fn: _ft_sum_where(y AND NOT p, w), tn: _ft_sum_where(NOT y AND NOT p, w), share: 1
};

-- A list of {key: [truth, estimate], value: weight}. Rows of weight 1 are counted, and so never held in memory.
CREATE OR REPLACE MACRO _ft_label_pairs(pair, w) AS list_concat(
    map_entries(histogram(pair) FILTER (w = 1)), list({key: pair, value: w}) FILTER (w <> 1)
);

-- True or false for a condition or 0/1, and null for any other label.
CREATE OR REPLACE MACRO _ft_bit(x) AS
    CASE WHEN _ft_is_numeric(x) AND _ft_number(x) IN (0, 1) THEN _ft_number(x) = 1 END;

-- As _ft_label_pairs, with the rows of 0/1 summed whatever their weight, so that a binary task holds none.
CREATE OR REPLACE MACRO _ft_pairs_with_bits(truth, estimate, w) AS list_concat(
    list_filter(
        list_transform([_ft_binary_cells(_ft_bit(truth), _ft_bit(estimate), w)], lambda _c: [
            {key: ['1', '1'], value: (_c).tp}, {key: ['0', '1'], value: (_c).fp},
            {key: ['1', '0'], value: (_c).fn}, {key: ['0', '0'], value: (_c).tn}
        ])[1],
        lambda _pair: (_pair).value > 0
    ),
    _ft_label_pairs(
        [_ft_label(truth), _ft_label(estimate)], CASE WHEN (_ft_bit(truth) = _ft_bit(estimate)) IS NULL THEN w END
    )
);

-- Per class: a, the weight predicted right; b, the weight it missed; c, the weight it wrongly claimed.
CREATE OR REPLACE MACRO _ft_class_totals(pairs, labels) AS _ft_totals_by_key(list_concat(
    flatten(list_transform(pairs, lambda _pair: CASE
        WHEN (_pair).key[1] = (_pair).key[2] THEN [{key: (_pair).key[1], a: (_pair).value, b: 0, c: 0}]
        ELSE [{key: (_pair).key[1], a: 0, b: (_pair).value, c: 0}, {key: (_pair).key[2], a: 0, b: 0, c: (_pair).value}]
    END)),
    list_transform(labels, lambda _label: {key: _label, a: 0, b: 0, c: 0})
));

-- What the other classes leave. Taken from both margins, so that it is exactly 0 when a class fills either.
CREATE OR REPLACE MACRO _ft_true_negatives(tp, fp, fn, all_truth, all_estimate) AS
    greatest(least(all_truth - (tp + fn) - fp, all_estimate - (tp + fp) - fn), 0);

-- The cells of each class against the rest, with its label. `labels` adds classes that may not occur.
CREATE OR REPLACE MACRO _ft_class_cells(pairs, labels := NULL::VARCHAR[]) AS list_transform(
    [_ft_class_totals(pairs, labels)],
    lambda _classes: list_transform(
        [[
            list_sum(list_transform(_classes, lambda _k: (_k).a + (_k).b)),
            list_sum(list_transform(_classes, lambda _k: (_k).a + (_k).c))
        ]],
        lambda _all: list_transform(_classes, lambda _k: {
            label: (_k).key, tp: (_k).a, fp: (_k).c, fn: (_k).b,
            tn: _ft_true_negatives((_k).a, (_k).c, (_k).b, _all[1], _all[2])
        })
    )[1]
)[1];

CREATE OR REPLACE MACRO _ft_total(classes, term) AS
    list_transform([classes], lambda _summed: list_sum(list_transform(_summed, term)))[1];

-- The cells that an average covers, each with its `share` of the result.
CREATE OR REPLACE MACRO _ft_averaged_cells(classes, average, labels) AS list_transform(
    [list_filter(classes, lambda _k: labels IS NULL OR list_contains(labels, (_k).label))],
    lambda _chosen: CASE
        WHEN average = 'micro' THEN [{
            tp: _ft_total(_chosen, lambda _k: (_k).tp), fp: _ft_total(_chosen, lambda _k: (_k).fp),
            fn: _ft_total(_chosen, lambda _k: (_k).fn), tn: _ft_total(_chosen, lambda _k: (_k).tn), share: 1
        }]
        ELSE list_transform(_chosen, lambda _k: {
            tp: (_k).tp, fp: (_k).fp, fn: (_k).fn, tn: (_k).tn,
            share: CASE WHEN average = 'weighted' THEN (_k).tp + (_k).fn ELSE 1 END
        })
    END
)[1];

CREATE OR REPLACE MACRO _ft_label_list(labels) AS list_transform(labels, lambda _given: _ft_label(_given))::VARCHAR[];

CREATE OR REPLACE MACRO _ft_mean_over_cells(formula, parts) AS list_transform([parts], lambda _parts:
    _ft_list_mean(list_zip(list_transform(_parts, formula), list_transform(_parts, lambda _k: (_k).share)))
)[1];

-- `formula`, a lambda over cells, for a binary task or averaged over the classes.
CREATE OR REPLACE MACRO _ft_from_cells(truth, estimate, weight, average, labels, formula) AS _ft_guard_rows(
    coalesce(
        _ft_labels_problem(truth, estimate, weight),
        CASE WHEN average IS NULL AND _ft_is_complete(truth, estimate, weight)
            THEN coalesce(_ft_condition_problem('truth', truth), _ft_condition_problem('estimate', estimate)) END
    ),
    _ft_require(
        average IN ('macro', 'weighted', 'micro') OR (average IS NULL AND labels IS NULL),
        'average must be ''macro'', ''weighted'' or ''micro'', or NULL for a binary task without labels.',
        _ft_mean_over_cells(formula, CASE
            WHEN average IS NULL THEN [_ft_binary_cells(
                _ft_number(truth) = 1, _ft_number(estimate) = 1, _ft_weight(truth, estimate, weight)
            )]
            ELSE _ft_averaged_cells(
                -- Both branches' aggregates are computed, so a binary task hands this one no rows.
                _ft_class_cells(
                    _ft_label_pairs(
                        CASE WHEN average IS NOT NULL THEN [_ft_label(truth), _ft_label(estimate)] END,
                        CASE WHEN average IS NOT NULL THEN _ft_weight(truth, estimate, weight) END
                    ),
                    labels := _ft_label_list(labels)
                ),
                average, _ft_label_list(labels)
            )
        END)
    )
);

-- `formula`, a lambda over the list of every class's cells.
CREATE OR REPLACE MACRO _ft_from_classes(truth, estimate, weight, formula) AS _ft_guard_rows(
    _ft_labels_problem(truth, estimate, weight),
    list_transform(
        [_ft_class_cells(_ft_pairs_with_bits(truth, estimate, _ft_weight(truth, estimate, weight)))], formula
    )[1]
);

---------------------------------------------------------------------------------------------------------------
-- Formulas that several metrics and tables share

CREATE OR REPLACE MACRO _ft_recall(cells) AS _ft_ratio((cells).tp, (cells).tp + (cells).fn);
CREATE OR REPLACE MACRO _ft_specificity(cells) AS _ft_ratio((cells).tn, (cells).tn + (cells).fp);
CREATE OR REPLACE MACRO _ft_precision(cells) AS _ft_ratio((cells).tp, (cells).tp + (cells).fp);
CREATE OR REPLACE MACRO _ft_npv(cells) AS _ft_ratio((cells).tn, (cells).tn + (cells).fn);
CREATE OR REPLACE MACRO _ft_size(cells) AS ((cells).tp + (cells).tn) + ((cells).fp + (cells).fn);
CREATE OR REPLACE MACRO _ft_accuracy(cells) AS _ft_ratio((cells).tp + (cells).tn, _ft_size(cells));
CREATE OR REPLACE MACRO _ft_flagged(cells) AS _ft_ratio((cells).tp + (cells).fp, _ft_size(cells));
CREATE OR REPLACE MACRO _ft_lift(cells) AS _ft_ratio(_ft_precision(cells) * _ft_size(cells), (cells).tp + (cells).fn);

CREATE OR REPLACE MACRO _ft_f_beta(cells, beta) AS
    _ft_ratio((1 + beta * beta) * (cells).tp, (1 + beta * beta) * (cells).tp + beta * beta * (cells).fn + (cells).fp);

-- Agreement beyond chance, times the squared total weight.
CREATE OR REPLACE MACRO _ft_agreement(classes) AS _ft_total(classes, lambda _k: (_k).tp * (_k).tn - (_k).fp * (_k).fn);

---------------------------------------------------------------------------------------------------------------
-- Metrics that take any labels as they are

-- Share of the rows predicted right.
CREATE OR REPLACE MACRO ft_accuracy(truth, estimate, weight := 1) AS _ft_guard_rows(
    _ft_labels_problem(truth, estimate, weight),
    _ft_mean(_ft_is_same_label(truth, estimate)::DOUBLE, _ft_weight(truth, estimate, weight))
);

-- Mean recall of the classes in the truth.
CREATE OR REPLACE MACRO ft_balanced_accuracy(truth, estimate, weight := 1) AS
    _ft_from_classes(truth, estimate, weight, lambda _cs: list_avg(list_transform(_cs, lambda _c: _ft_recall(_c))));

-- Matthews' correlation coefficient.
CREATE OR REPLACE MACRO ft_mcc(truth, estimate, weight := 1) AS
    _ft_clamp(_ft_from_classes(truth, estimate, weight, lambda _cs: _ft_ratio(_ft_agreement(_cs), sqrt(
        _ft_total(_cs, lambda _c: ((_c).tp + (_c).fp) * ((_c).tn + (_c).fn))
        * _ft_total(_cs, lambda _c: ((_c).tp + (_c).fn) * ((_c).tn + (_c).fp))
    ))), -1, 1);

-- Cohen's kappa.
CREATE OR REPLACE MACRO ft_kappa(truth, estimate, weight := 1) AS
    _ft_clamp(_ft_from_classes(truth, estimate, weight, lambda _cs: _ft_ratio(
        _ft_agreement(_cs), _ft_total(_cs, lambda _c: ((_c).tp + (_c).fn) * ((_c).tn + (_c).fn))
    )), -1, 1);

---------------------------------------------------------------------------------------------------------------
-- Metrics that are binary, or averaged over classes

-- Share of the positives that were predicted positive.
CREATE OR REPLACE MACRO ft_recall(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_recall(_c));

-- Another name for recall.
CREATE OR REPLACE MACRO ft_sensitivity(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_recall(_c));

-- Share of the negatives that were predicted negative.
CREATE OR REPLACE MACRO ft_specificity(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_specificity(_c));

-- Share of the predicted positives that are positive.
CREATE OR REPLACE MACRO ft_precision(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_precision(_c));

-- Share of the predicted negatives that are negative.
CREATE OR REPLACE MACRO ft_npv(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_npv(_c));

-- Share of the negatives that were predicted positive.
CREATE OR REPLACE MACRO ft_false_positive_rate(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_ratio((_c).fp, (_c).fp + (_c).tn));

-- Share of the positives that were predicted negative.
CREATE OR REPLACE MACRO ft_false_negative_rate(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_ratio((_c).fn, (_c).fn + (_c).tp));

-- Harmonic mean of precision and recall.
CREATE OR REPLACE MACRO ft_f1(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_f_beta(_c, 1));

-- The F score in which recall counts `beta` times as much as precision.
CREATE OR REPLACE MACRO ft_f_beta(truth, estimate, weight := 1, average := NULL, labels := NULL, beta := 1) AS
    _ft_require(
        _ft_is_positive(beta), 'beta must be a positive number.',
        _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_f_beta(_c, _ft_number(beta)))
    );

-- Youden's J: sensitivity + specificity - 1.
CREATE OR REPLACE MACRO ft_j_index(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_recall(_c) + _ft_specificity(_c) - 1);

-- Precision + NPV - 1.
CREATE OR REPLACE MACRO ft_markedness(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_precision(_c) + _ft_npv(_c) - 1);

-- Share of the rows that were predicted positive.
CREATE OR REPLACE MACRO ft_detection_prevalence(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_flagged(_c));

-- Precision over the share of positives.
CREATE OR REPLACE MACRO ft_lift(truth, estimate, weight := 1, average := NULL, labels := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, lambda _c: _ft_lift(_c));
