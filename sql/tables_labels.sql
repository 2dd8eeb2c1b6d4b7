-- Tables of predicted labels: FROM ft_<table>(source, truth, estimate, per := NULL, weight := 1).
-- With `threshold`, the estimate is a score, and a row is predicted positive when score >= threshold.

-- The estimate, or with a threshold the flag in the truth's type. A CASE would give the two one type.
CREATE OR REPLACE MACRO _ft_predicted(truth, estimate, threshold) AS struct_extract(
    row(estimate, cast_to_type(_ft_reaches(estimate, threshold)::INTEGER::VARCHAR, truth)),
    CASE WHEN _ft_is_given(threshold) THEN 2 ELSE 1 END
);

-- Weight and rows per pair of labels: key y p w n. Incomplete rows gather under null labels.
CREATE OR REPLACE MACRO _ft_label_counts(source, truth, estimate, per, weight, threshold := NULL) AS TABLE
    SELECT key, CASE WHEN w >= 0 THEN y END AS y, CASE WHEN w >= 0 THEN p END AS p, sum(w) AS w, count(w) AS n
    FROM (
        SELECT
            per, truth, _ft_predicted(truth, estimate, threshold),
            CASE WHEN _ft_is_complete(truth, estimate, weight) THEN _ft_number(weight) END
        FROM query_table(source)
        WHERE _ft_raise(coalesce(
            _ft_literal_problem('per', per), _ft_labels_problem(truth, estimate, weight, threshold := threshold)
        )) IS NULL
    ) AS _ft_read(key, y, p, w)
    GROUP BY 1, 2, 3;

-- The weight of every pair of labels, empty cells included. Conditions and 0/1 always give four cells.
CREATE OR REPLACE MACRO ft_confusion_matrix(
    source, truth, estimate, per := NULL, weight := 1, threshold := NULL
) AS TABLE
    WITH _ft_counts AS MATERIALIZED (
        FROM _ft_label_counts(source, truth, estimate, per, weight, threshold := threshold)
    ),
    _ft_seen AS (SELECT y AS label FROM _ft_counts UNION SELECT p FROM _ft_counts),
    _ft_labels AS (
        SELECT label FROM _ft_seen WHERE label IS NOT NULL
        UNION
        SELECT cast_to_type(bit, label) FROM _ft_seen, (VALUES ('0'), ('1')) AS bits(bit)
        WHERE (SELECT bool_and(_ft_is_numeric(label) AND coalesce(_ft_number(label), 0) IN (0, 1)) FROM _ft_seen)
    ),
    _ft_cells AS (
        SELECT key, y, p, w FROM _ft_counts WHERE w > 0
        UNION ALL
        SELECT key, a.label, b.label, 0 FROM (SELECT DISTINCT key FROM _ft_counts), _ft_labels AS a, _ft_labels AS b
    )
    SELECT key AS per, y AS truth, p AS estimate, sum(w) AS n
    FROM _ft_cells
    GROUP BY key, y, p
    ORDER BY key ASC NULLS LAST, y ASC, p ASC;

-- Precision, recall, specificity and F1 of each class in the group against the rest.
CREATE OR REPLACE MACRO ft_class_metrics(
    source, truth, estimate, per := NULL, weight := 1, threshold := NULL
) AS TABLE
    WITH _ft_counts AS MATERIALIZED (
        FROM _ft_label_counts(source, truth, estimate, per, weight, threshold := threshold)
    ),
    _ft_sides AS (
        SELECT key, y AS label, _ft_is_same_label(y, p) AS is_right, true AS is_truth, w, n FROM _ft_counts
        UNION ALL
        SELECT key, p, _ft_is_same_label(y, p), false, w, 0 FROM _ft_counts
    ),
    _ft_classes AS (
        SELECT
            key, CASE WHEN w > 0 THEN label END AS label,
            _ft_sum_where(is_truth AND is_right, w) AS tp,
            _ft_sum_where(NOT is_truth AND NOT is_right, w) AS fp,
            _ft_sum_where(is_truth AND NOT is_right, w) AS fn,
            sum(n) AS n
        FROM _ft_sides
        GROUP BY 1, 2
    ),
    _ft_cells AS (
        SELECT
            key, label, (sum(n) OVER whole)::BIGINT AS n,
            {
                'tp': tp, 'fp': fp, 'fn': fn,
                'tn': _ft_true_negatives(tp, fp, fn, sum(tp + fn) OVER whole, sum(tp + fp) OVER whole)
            } AS cells
        FROM _ft_classes
        WINDOW whole AS (PARTITION BY key)
        QUALIFY label IS NOT NULL OR count(*) OVER whole = 1
    )
    SELECT key AS per, label AS class, metric, _ft_label_metric(metric, cells) AS value, n
    FROM _ft_cells, (VALUES (1, 'precision'), (2, 'recall'), (3, 'specificity'), (4, 'f1')) AS wanted(place, metric)
    ORDER BY key ASC NULLS LAST, label ASC, place ASC;
