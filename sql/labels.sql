-- Metrics of predicted labels, as aggregates: ft_<metric>(truth, estimate, weight := true). Needs core.sql.
-- Without `average`, truth and estimate are conditions or 0/1. With 'macro', 'weighted' or 'micro' they are any
-- labels, and the average covers the classes seen in the group, or the list given as `labels`.
-- With `threshold`, the estimate is a score, and a row is predicted positive when score >= threshold.

---------------------------------------------------------------------------------------------------------------
-- Kernels. `cells` is a struct {tp, fp, fn, tn}.

CREATE OR REPLACE MACRO _ft_is_plain_label(x, is_binary) AS CASE
    WHEN is_binary THEN _ft_is_bit(x)
    WHEN _ft_is_numeric(x) THEN abs(_ft_number(x)) < 1e38 AND _ft_number(x) = floor(_ft_number(x))
    ELSE NOT starts_with(alias(x), '''')
END;

CREATE OR REPLACE MACRO _ft_condition_problem(role, x, other_fix) AS CASE
    WHEN NOT _ft_is_numeric(x) OR _ft_number(x) NOT IN (0, 1) THEN role || ' holds ' || x::VARCHAR
        || ', not 0 or 1. Say which label is the event with a condition, such as churn = ''yes''' || other_fix
END;

-- `is_binary` asks for conditions or 0/1.
CREATE OR REPLACE MACRO _ft_labels_problem(truth, estimate, weight, threshold := NULL, is_binary := false) AS CASE
    WHEN NOT _ft_is_weight(weight) OR NOT CASE
        WHEN _ft_is_given(threshold)
        THEN _ft_is_bit(truth) AND _ft_is_numeric(estimate) AND isnan(_ft_number(threshold)) IS FALSE
        ELSE _ft_is_plain_label(truth, is_binary) AND _ft_is_plain_label(estimate, is_binary)
            AND _ft_is_numeric(truth) = _ft_is_numeric(estimate)
    END THEN coalesce(
        _ft_literal_problem('truth', truth),
        CASE
            WHEN NOT _ft_is_given(threshold) THEN _ft_literal_problem('estimate', estimate)
            WHEN isnan(_ft_number(threshold)) IS NOT FALSE THEN 'threshold must be a number, such as 0.5.'
            ELSE _ft_type_problem('score', estimate, 'Cast it to a number, or leave out threshold.')
        END,
        _ft_row_problem(truth, estimate, weight, CASE
            WHEN _ft_is_given(threshold) THEN _ft_condition_problem('truth', truth, '.')
            ELSE coalesce(
                _ft_fraction_problem('truth', truth),
                _ft_fraction_problem('estimate', estimate),
                CASE
                    WHEN _ft_is_numeric(truth) <> _ft_is_numeric(estimate) THEN 'truth has type ' || typeof(truth)
                        || ' and estimate ' || typeof(estimate)
                        || ', so their labels cannot match. Use the same labels in both.'
                    WHEN is_binary THEN coalesce(
                        _ft_condition_problem('truth', truth, ', or pass average := ''macro''.'),
                        _ft_condition_problem('estimate', estimate, ', or pass threshold or average := ''macro''.')
                    )
                END
            )
        END)
    )
END;

CREATE OR REPLACE MACRO _ft_reaches(score, threshold) AS
    _ft_exact_number(score) >= _ft_cut(_ft_exact_number(threshold), typeof(score));

-- The prediction of a binary task, as 0 or 1.
CREATE OR REPLACE MACRO _ft_flag(estimate, threshold) AS
    CASE WHEN _ft_is_given(threshold) THEN _ft_reaches(estimate, threshold)::DOUBLE ELSE _ft_number(estimate) END;

CREATE OR REPLACE MACRO _ft_is_same_label(a, b) AS
    CASE WHEN _ft_is_numeric(a) THEN try_cast(a AS HUGEINT) = try_cast(b AS HUGEINT) ELSE a::VARCHAR = b::VARCHAR END;

-- y and p are 0 or 1.
CREATE OR REPLACE MACRO _ft_binary_cells(y, p, w) AS {
    tp: coalesce(sum(w * y * p), 0), fp: coalesce(sum(w * (1 - y) * p), 0),
    fn: coalesce(sum(w * y * (1 - p)), 0), tn: coalesce(sum(w * (1 - y) * (1 - p)), 0), share: 1
};

-- The rows as a list of {key: [truth, estimate], value: weight}, which without weights has each pair once.
-- The aggregate histogram() cannot do this: DuckDB 2 plans it even in a branch that is dropped, and then scans
-- twice or keeps a copy of the table, which every binary task would pay for.
CREATE OR REPLACE MACRO _ft_label_pairs(truth, estimate, threshold, w) AS list_transform(
    list_transform(
        [list({
            key: row(
                truth, CASE WHEN NOT _ft_is_given(threshold) THEN estimate END, _ft_reaches(estimate, threshold)
            ),
            value: w
        }) FILTER (w > 0)],
        lambda _rows: CASE
            WHEN list_bool_and(list_transform(_rows, lambda _row: (_row).value = 1))
            THEN map_entries(list_histogram(list_transform(_rows, lambda _row: (_row).key)))
            ELSE _rows
        END
    )[1],
    lambda _pair: {
        key: [_ft_label((_pair).key[1]), coalesce((_pair).key[3]::INTEGER::VARCHAR, _ft_label((_pair).key[2]))],
        value: (_pair).value
    }
);

-- As _ft_label_pairs, with the rows of 0/1 summed whatever their weight, so that a binary task holds none.
CREATE OR REPLACE MACRO _ft_pairs_with_bits(truth, estimate, threshold, are_bits, w) AS list_concat(
    list_filter(
        list_transform([
            _ft_binary_cells(_ft_number(truth), _ft_flag(estimate, threshold), abs(CASE WHEN are_bits THEN w END))
        ], lambda _c: [
            {key: ['1', '1'], value: (_c).tp}, {key: ['0', '1'], value: (_c).fp},
            {key: ['1', '0'], value: (_c).fn}, {key: ['0', '0'], value: (_c).tn}
        ])[1],
        lambda _pair: (_pair).value > 0
    ),
    _ft_label_pairs(truth, estimate, threshold, CASE WHEN NOT are_bits THEN w END)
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

-- As _ft_label, for a list.
CREATE OR REPLACE MACRO _ft_label_list(labels) AS CASE
    WHEN _ft_is_numeric_type(split_part(typeof(labels), '[', 1)) THEN try_cast(labels AS HUGEINT[])::VARCHAR[]
    ELSE try_cast(labels AS VARCHAR[])
END;

CREATE OR REPLACE MACRO _ft_mean_over_cells(formula, parts) AS list_transform([parts], lambda _parts:
    _ft_list_mean(list_zip(list_transform(_parts, formula), list_transform(_parts, lambda _k: (_k).share)))
)[1];

CREATE OR REPLACE MACRO _ft_average_problem(average, labels) AS CASE
    WHEN average::VARCHAR NOT IN ('macro', 'weighted', 'micro')
    THEN 'average must be ''macro'', ''weighted'' or ''micro''. Leave it out for a binary task.'
    WHEN NOT _ft_is_list(labels) THEN 'labels must be a list of classes: labels := [''a'', ''b''].'
    WHEN average IS NULL AND labels IS NOT NULL THEN 'labels needs an average, such as average := ''macro''.'
END;

-- `formula`, a lambda over cells, for a binary task or averaged over the classes.
CREATE OR REPLACE MACRO _ft_from_cells(truth, estimate, weight, average, labels, threshold, formula) AS _ft_guard_rows(
    _ft_labels_problem(truth, estimate, weight, threshold := threshold, is_binary := average IS NULL),
    _ft_guard(
        _ft_average_problem(average, labels),
        _ft_mean_over_cells(formula, CASE
            WHEN average IS NULL THEN [_ft_binary_cells(
                _ft_number(truth), _ft_flag(estimate, threshold), _ft_weight(truth, estimate, weight)
            )]
            ELSE _ft_averaged_cells(
                _ft_class_cells(
                    _ft_label_pairs(truth, estimate, threshold, _ft_weight(truth, estimate, weight)),
                    labels := _ft_label_list(labels)
                ),
                average::VARCHAR, _ft_label_list(labels)
            )
        END)
    )
);

-- `formula`, a lambda over the list of every class's cells.
CREATE OR REPLACE MACRO _ft_from_classes(truth, estimate, weight, threshold, formula) AS _ft_guard_rows(
    _ft_labels_problem(truth, estimate, weight, threshold := threshold),
    list_transform([_ft_class_cells(_ft_pairs_with_bits(
        truth, estimate, threshold,
        _ft_is_bit(truth) AND (_ft_is_given(threshold) OR _ft_is_bit(estimate)), _ft_weight(truth, estimate, weight)
    ))], formula)[1]
);

---------------------------------------------------------------------------------------------------------------
-- Formulas that several metrics and tables share

CREATE OR REPLACE MACRO _ft_recall(cells) AS _ft_ratio((cells).tp, (cells).tp + (cells).fn);
CREATE OR REPLACE MACRO _ft_specificity(cells) AS _ft_ratio((cells).tn, (cells).tn + (cells).fp);
CREATE OR REPLACE MACRO _ft_precision(cells) AS _ft_ratio((cells).tp, (cells).tp + (cells).fp);
CREATE OR REPLACE MACRO _ft_npv(cells) AS _ft_ratio((cells).tn, (cells).tn + (cells).fn);
CREATE OR REPLACE MACRO _ft_false_positive_rate(cells) AS _ft_ratio((cells).fp, (cells).fp + (cells).tn);
CREATE OR REPLACE MACRO _ft_false_negative_rate(cells) AS _ft_ratio((cells).fn, (cells).fn + (cells).tp);
CREATE OR REPLACE MACRO _ft_j_index(cells) AS _ft_recall(cells) + _ft_specificity(cells) - 1;
CREATE OR REPLACE MACRO _ft_markedness(cells) AS _ft_precision(cells) + _ft_npv(cells) - 1;
CREATE OR REPLACE MACRO _ft_size(cells) AS ((cells).tp + (cells).tn) + ((cells).fp + (cells).fn);
CREATE OR REPLACE MACRO _ft_accuracy(cells) AS _ft_ratio((cells).tp + (cells).tn, _ft_size(cells));
CREATE OR REPLACE MACRO _ft_flagged(cells) AS _ft_ratio((cells).tp + (cells).fp, _ft_size(cells));
CREATE OR REPLACE MACRO _ft_lift(cells) AS _ft_ratio(_ft_precision(cells) * _ft_size(cells), (cells).tp + (cells).fn);

CREATE OR REPLACE MACRO _ft_f_beta(cells, beta) AS
    _ft_ratio((1 + beta * beta) * (cells).tp, (1 + beta * beta) * (cells).tp + beta * beta * (cells).fn + (cells).fp);

-- Agreement beyond chance, times the squared total weight.
CREATE OR REPLACE MACRO _ft_agreement(classes) AS _ft_total(classes, lambda _k: (_k).tp * (_k).tn - (_k).fp * (_k).fn);

CREATE OR REPLACE MACRO _ft_balanced_accuracy(classes) AS list_avg(list_transform(classes, lambda _c: _ft_recall(_c)));

CREATE OR REPLACE MACRO _ft_mcc(classes) AS _ft_clamp(_ft_quotient(_ft_agreement(classes), sqrt(
    _ft_total(classes, lambda _c: ((_c).tp + (_c).fp) * ((_c).tn + (_c).fn))
    * _ft_total(classes, lambda _c: ((_c).tp + (_c).fn) * ((_c).tn + (_c).fp))
)), -1, 1);

CREATE OR REPLACE MACRO _ft_kappa(classes) AS _ft_clamp(_ft_quotient(
    _ft_agreement(classes), _ft_total(classes, lambda _c: ((_c).tp + (_c).fn) * ((_c).tn + (_c).fn))
), -1, 1);

---------------------------------------------------------------------------------------------------------------
-- Metrics that take any labels as they are

-- Share of the rows predicted right.
CREATE OR REPLACE MACRO ft_accuracy(truth, estimate, weight := true, threshold := NULL) AS _ft_guard_rows(
    _ft_labels_problem(truth, estimate, weight, threshold := threshold),
    _ft_mean(
        CASE
            WHEN _ft_is_given(threshold) THEN _ft_number(truth) = _ft_flag(estimate, threshold)
            ELSE _ft_is_same_label(truth, estimate)
        END::DOUBLE,
        _ft_weight(truth, estimate, weight)
    )
);

-- Mean recall of the classes in the truth.
CREATE OR REPLACE MACRO ft_balanced_accuracy(truth, estimate, weight := true, threshold := NULL) AS
    _ft_from_classes(truth, estimate, weight, threshold, lambda _classes: _ft_balanced_accuracy(_classes));

-- Matthews' correlation coefficient.
CREATE OR REPLACE MACRO ft_mcc(truth, estimate, weight := true, threshold := NULL) AS
    _ft_from_classes(truth, estimate, weight, threshold, lambda _classes: _ft_mcc(_classes));

-- Cohen's kappa.
CREATE OR REPLACE MACRO ft_kappa(truth, estimate, weight := true, threshold := NULL) AS
    _ft_from_classes(truth, estimate, weight, threshold, lambda _classes: _ft_kappa(_classes));

---------------------------------------------------------------------------------------------------------------
-- Metrics that are binary, or averaged over classes

-- Share of the positives that were predicted positive.
CREATE OR REPLACE MACRO ft_recall(
    truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL
) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_recall(_c));

-- Another name for recall.
CREATE OR REPLACE MACRO ft_sensitivity(
    truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL
) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_recall(_c));

-- Share of the negatives that were predicted negative.
CREATE OR REPLACE MACRO ft_specificity(
    truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL
) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_specificity(_c));

-- Share of the predicted positives that are positive.
CREATE OR REPLACE MACRO ft_precision(
    truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL
) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_precision(_c));

-- Share of the predicted negatives that are negative.
CREATE OR REPLACE MACRO ft_npv(truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_npv(_c));

-- Share of the negatives that were predicted positive.
CREATE OR REPLACE MACRO ft_false_positive_rate(
    truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL
) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_false_positive_rate(_c));

-- Share of the positives that were predicted negative.
CREATE OR REPLACE MACRO ft_false_negative_rate(
    truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL
) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_false_negative_rate(_c));

-- Harmonic mean of precision and recall.
CREATE OR REPLACE MACRO ft_f1(truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_f_beta(_c, 1));

-- The F score in which recall counts `beta` times as much as precision.
CREATE OR REPLACE MACRO ft_f_beta(
    truth, estimate, weight := true, average := NULL, labels := NULL, beta := 1, threshold := NULL
) AS
    _ft_require(
        _ft_is_positive(beta), 'beta must be a positive number.',
        _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_f_beta(_c, _ft_number(beta)))
    );

-- Youden's J: sensitivity + specificity - 1.
CREATE OR REPLACE MACRO ft_j_index(
    truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL
) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_j_index(_c));

-- Precision + NPV - 1.
CREATE OR REPLACE MACRO ft_markedness(
    truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL
) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_markedness(_c));

-- Share of the rows that were predicted positive.
CREATE OR REPLACE MACRO ft_detection_prevalence(
    truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL
) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_flagged(_c));

-- Precision over the share of positives.
CREATE OR REPLACE MACRO ft_lift(truth, estimate, weight := true, average := NULL, labels := NULL, threshold := NULL) AS
    _ft_from_cells(truth, estimate, weight, average, labels, threshold, lambda _c: _ft_lift(_c));

-- Share of the rows that are positive. It takes no prediction.
CREATE OR REPLACE MACRO ft_prevalence(truth, weight := true) AS _ft_guard_rows(
    _ft_score_problem(truth, 0, weight, NULL), _ft_mean(_ft_number(truth), _ft_weight(truth, 0, weight))
);
