-- The kernels that all metrics share. Load this file first; names that start with _ft_ are private.
--
-- A macro pastes its arguments wherever they are named, and a type error in any branch stops the query before
-- our own message can. So values are read with try_cast, and nothing here fails on bad input but the guards.
--
-- A CASE on types or constants is decided when the query is planned, and the other branch's aggregates are dropped.
-- That is how a macro pays only for the options that it was given. Each mention of an argument costs planning time.

---------------------------------------------------------------------------------------------------------------
-- Values

CREATE OR REPLACE MACRO _ft_number(x) AS try_cast(x AS DOUBLE);

-- A decimal goes by way of its text: the direct cast can be one bit off, which moves a score across a threshold.
CREATE OR REPLACE MACRO _ft_exact_number(x) AS
    CASE WHEN starts_with(typeof(x), 'DECIMAL') THEN try_cast(x::VARCHAR AS DOUBLE) ELSE _ft_number(x) END;

CREATE OR REPLACE MACRO _ft_is_numeric_type(name) AS
    regexp_full_match(name, 'BOOLEAN|[A-Z]*INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\([0-9,]+\)|"NULL"');

CREATE OR REPLACE MACRO _ft_is_numeric(x) AS _ft_is_numeric_type(typeof(x));

CREATE OR REPLACE MACRO _ft_is_present(x) AS
    CASE WHEN typeof(x) IN ('FLOAT', 'DOUBLE') THEN NOT isnan(_ft_number(x)) ELSE x IS NOT NULL END;

CREATE OR REPLACE MACRO _ft_is_complete(truth, prediction, weight) AS
    _ft_is_present(truth) AND _ft_is_present(prediction) AND NOT isnan(_ft_number(weight));

-- The weight of a row that counts, and null for any other. Kernels take this as `w`.
-- DuckDB computes a repeated function call once, but a bare CASE at each mention: hence abs.
CREATE OR REPLACE MACRO _ft_weight(truth, prediction, weight) AS
    abs(CASE WHEN _ft_is_complete(truth, prediction, weight) THEN nullif(_ft_number(weight), 0) END);

-- Whether every row that counts weighs 1. Only a type can tell that before the rows are read, which is why an
-- aggregate's weight is true by default.
CREATE OR REPLACE MACRO _ft_is_unweighted(weight) AS typeof(any_value(weight)) = 'BOOLEAN';

CREATE OR REPLACE MACRO _ft_is_given(option) AS typeof(option) <> '"NULL"';

-- A label of any type as text, in which true, 1 and 1.0 are the same.
CREATE OR REPLACE MACRO _ft_label(x) AS
    CASE WHEN _ft_is_numeric(x) THEN try_cast(x AS HUGEINT)::VARCHAR ELSE x::VARCHAR END;

-- A threshold at the precision of the scores, so that a FLOAT 0.7 reaches the threshold 0.7.
CREATE OR REPLACE MACRO _ft_cut(threshold, score_type) AS
    coalesce(CASE WHEN score_type = 'FLOAT' THEN try_cast(threshold AS FLOAT) END, threshold);

CREATE OR REPLACE MACRO _ft_ratio(numerator, denominator) AS numerator::DOUBLE / nullif(denominator, 0);

-- The same for long expressions of aggregates, which nullif would have planned twice.
CREATE OR REPLACE MACRO _ft_quotient(numerator, denominator) AS
    list_transform([[numerator, denominator]], lambda _terms: _ft_ratio(_terms[1], _terms[2]))[1];

-- Keeps rounding from carrying a value out of its range. Null stays null, and so becomes the NaN of an overflow.
CREATE OR REPLACE MACRO _ft_clamp(x, low, high) AS
    list_transform([x], lambda _x: CASE WHEN NOT isnan(_x) THEN least(greatest(_x, low), high) END)[1];

-- DuckDB 1.x raises on these arguments, which rows that a guard is about to refuse may hold.
CREATE OR REPLACE MACRO _ft_ln(x) AS ln(CASE WHEN x > 0 THEN x END);

---------------------------------------------------------------------------------------------------------------
-- Guards. A problem is a message, or null when all is well. Looking for one costs more than a metric does, so a
-- quick test first lets the rows pass that are plainly good.

CREATE OR REPLACE MACRO _ft_raise(problem) AS error('frametune: ' || problem);

-- The number `value`, unless there is a problem. Casting the message fails and shows it. With error() instead,
-- DuckDB would refuse a metric's alias in HAVING and in later columns, and a metric in a window's ORDER BY.
CREATE OR REPLACE MACRO _ft_guard(problem, value) AS coalesce(('frametune: ' || problem)::DOUBLE, value);

CREATE OR REPLACE MACRO _ft_guard_rows(problem, value) AS _ft_guard(min(problem), value);

CREATE OR REPLACE MACRO _ft_require(condition, message, value) AS
    _ft_guard(CASE WHEN condition IS NOT TRUE THEN message END, value);

CREATE OR REPLACE MACRO _ft_is_positive(option) AS _ft_number(option) > 0 AND isfinite(_ft_number(option));

CREATE OR REPLACE MACRO _ft_is_count(option) AS _ft_is_positive(option) AND _ft_number(option) % 1 = 0;

-- Whether x is a condition, 0 or 1. A table's statistics can settle the test of integers without reading them.
CREATE OR REPLACE MACRO _ft_is_bit(x) AS CASE
    WHEN typeof(x) = 'BOOLEAN' THEN true
    WHEN typeof(x) IN ('TINYINT', 'SMALLINT', 'INTEGER', 'BIGINT') THEN try_cast(x AS BIGINT) BETWEEN 0 AND 1
    ELSE _ft_is_numeric(x) AND _ft_number(x) IN (0, 1)
END;

CREATE OR REPLACE MACRO _ft_is_weight(x) AS _ft_is_numeric(x) AND _ft_number(x) BETWEEN 0 AND 1e308;

-- Whether an option is a list with something in it, or was left out.
CREATE OR REPLACE MACRO _ft_is_list(option) AS
    option IS NULL OR (ends_with(typeof(option), ']') AND len(try_cast(option AS VARCHAR[])) > 0);

-- A string literal is named after itself, quotes included.
CREATE OR REPLACE MACRO _ft_literal_problem(role, x) AS CASE
    WHEN starts_with(alias(x), '''') AND alias(x) = '''' || replace(x::VARCHAR, '''', '''''') || ''''
    THEN role || ' is the string ' || alias(x) || ', not a column. Write the column''s name without single quotes.'
END;

CREATE OR REPLACE MACRO _ft_type_problem(role, x, fix) AS CASE
    WHEN _ft_is_numeric(x) THEN NULL
    WHEN starts_with(alias(x), '''')
    THEN role || ' is the string ' || alias(x) || ', not a column. Write the column''s name without single quotes.'
    ELSE role || ' ' || alias(x) || ' has type ' || typeof(x) || '. ' || fix
END;

-- Checks the weight, and reports `value_problem` for complete rows only.
CREATE OR REPLACE MACRO _ft_row_problem(truth, prediction, weight, value_problem) AS coalesce(
    _ft_type_problem('weight', weight, 'Cast it to a number.'),
    CASE WHEN _ft_is_complete(truth, prediction, weight) THEN CASE
        WHEN _ft_number(weight) < 0 OR isinf(_ft_number(weight))
        THEN 'weight holds ' || weight::VARCHAR || '. Weights must be finite and not negative.'
        ELSE value_problem
    END END
);

CREATE OR REPLACE MACRO _ft_range_problem(score, fix) AS CASE
    WHEN _ft_number(score) NOT BETWEEN 0 AND 1 THEN 'score holds ' || score::VARCHAR || ', outside [0, 1]. ' || fix
END;

-- `range_fix` is the advice for a score outside [0, 1], or null where any score will do.
CREATE OR REPLACE MACRO _ft_score_problem(truth, score, weight, range_fix) AS CASE
    WHEN NOT (
        _ft_is_bit(truth) AND _ft_is_numeric(score) AND _ft_is_weight(weight)
        AND (range_fix IS NULL OR _ft_number(score) BETWEEN 0 AND 1)
    ) THEN coalesce(
        _ft_type_problem('truth', truth, 'Say which label is the event with a condition, such as churn = ''yes''.'),
        _ft_type_problem('score', score, 'Cast it to a number.'),
        _ft_row_problem(truth, score, weight, CASE
            WHEN _ft_number(truth) NOT IN (0, 1) THEN 'truth holds ' || truth::VARCHAR
                || ', not 0 or 1. Say which label is the event with a condition, such as y = 1.'
            ELSE _ft_range_problem(score, range_fix)
        END)
    )
END;

CREATE OR REPLACE MACRO _ft_fraction_problem(role, x) AS CASE
    WHEN _ft_is_numeric(x) AND (_ft_number(x) <> floor(_ft_number(x)) OR abs(_ft_number(x)) > 1e38)
    THEN role || ' holds ' || x::VARCHAR || ', which is not a label. Give a score a cut: threshold := 0.5.'
END;

---------------------------------------------------------------------------------------------------------------
-- Sums and means

CREATE OR REPLACE MACRO _ft_sum_where(condition, w) AS coalesce(sum(CASE WHEN condition THEN w END), 0);

CREATE OR REPLACE MACRO _ft_mean(x, w) AS sum(x * w) / sum(w);

---------------------------------------------------------------------------------------------------------------
-- Lists, for what needs a group's rows in order. `list_transform([x], lambda _x: ...)[1]` names x, so that it is
-- computed once. A lambda may index an outer list, but slicing one per element takes quadratic time and memory.
-- A slice with a step can crash DuckDB 1.4. HAVING takes _x.field for a column, so it is (_x).field.

-- The weighted mean of a list of (value, weight) pairs, skipping null values.
CREATE OR REPLACE MACRO _ft_list_mean(pairs) AS list_transform([pairs], lambda _pairs: _ft_ratio(
    list_sum(list_transform(_pairs, lambda _pair: _pair[1] * _pair[2])),
    list_sum(list_transform(_pairs, lambda _pair: CASE WHEN _pair[1] IS NOT NULL THEN _pair[2] END))
))[1];

CREATE OR REPLACE MACRO _ft_doublings(items) AS ceil(log2(coalesce(len(items), 0) + 1))::BIGINT;

-- Running sums in log n passes, each adding the list to itself shifted by 1, 2, 4... places.
CREATE OR REPLACE MACRO _ft_sum_by_shifting(items) AS list_reduce(
    list_prepend(items, list_transform(range(_ft_doublings(items)), lambda _pass: [2 ** _pass])),
    lambda _sums, _shift: list_transform(
        list_zip(_sums, repeat([0::DOUBLE], _shift[1]::BIGINT) || _sums, true), lambda _two: _two[1] + _two[2]
    )
);

-- The running sums within each block of eight. Those past the end of the list are null.
CREATE OR REPLACE MACRO _ft_blocks(x) AS list_transform(
    list_transform(range(0, len(x), 8), lambda _i: row(
        x[_i + 1], x[_i + 2], x[_i + 3], x[_i + 4], x[_i + 5], x[_i + 6], x[_i + 7], x[_i + 8]
    )),
    lambda _b: [
        _b[1], _b[1] + _b[2], _b[1] + _b[2] + _b[3], _b[1] + _b[2] + _b[3] + _b[4],
        _b[1] + _b[2] + _b[3] + _b[4] + _b[5], _b[1] + _b[2] + _b[3] + _b[4] + _b[5] + _b[6],
        _b[1] + _b[2] + _b[3] + _b[4] + _b[5] + _b[6] + _b[7],
        _b[1] + _b[2] + _b[3] + _b[4] + _b[5] + _b[6] + _b[7] + _b[8]
    ]
);

-- Only the blocks' totals go through the passes, which makes them eight times shorter.
CREATE OR REPLACE MACRO _ft_running_sum(weights) AS list_transform(
    list_transform(
        list_transform([weights], lambda _weights: {size: len(_weights), blocks: _ft_blocks(_weights)}),
        lambda _in: {
            sums: flatten((_in).blocks)[:(_in).size],
            before: _ft_sum_by_shifting(list_transform((_in).blocks, lambda _block: _block[8]))
        }
    ),
    lambda _in: list_transform((_in).sums, lambda _sum, _at: coalesce((_in).before[(_at - 1) >> 3], 0) + _sum)
)[1];

-- The fields of a null struct that list_zip pads with can hold another group's values, so null is tested first.
CREATE OR REPLACE MACRO _ft_are_paired(one, other) AS
    other IS NOT NULL AND (one).slot = (other).slot AND (one).key = (other).key;

-- One pass of _ft_totals_by_key: neighbours with the same key and slot become one entry, and slots are halved.
CREATE OR REPLACE MACRO _ft_merge_neighbours(entries) AS list_transform(
    list_filter(
        list_zip(entries, list_prepend(NULL, entries), entries[2:]),
        lambda _near: _near[1] IS NOT NULL AND _ft_are_paired(_near[1], _near[2]) IS NOT TRUE
    ),
    lambda _near: CASE
        WHEN _ft_are_paired(_near[1], _near[3]) THEN {
            key: _near[1].key, slot: _near[1].slot // 2,
            a: _near[1].a + _near[3].a, b: _near[1].b + _near[3].b, c: _near[1].c + _near[3].c
        }
        ELSE {key: _near[1].key, slot: _near[1].slot // 2, a: _near[1].a, b: _near[1].b, c: _near[1].c}
    END
);

-- GROUP BY for a list of {key, a, b, c}: one entry per key, in key order, with the sums of a, b and c.
-- Sorted entries are added in pairs, then pairs of pairs, so the list shrinks by half with each pass.
CREATE OR REPLACE MACRO _ft_totals_by_key(entries) AS list_transform([list_sort(entries)], lambda _sorted: list_reduce(
    list_resize(
        [list_transform(_sorted, lambda _e, _at: {key: (_e).key, slot: _at // 2, a: (_e).a, b: (_e).b, c: (_e).c})],
        _ft_doublings(_sorted) + 1
    ),
    lambda _entries, _pass: _ft_merge_neighbours(_entries)
))[1];
