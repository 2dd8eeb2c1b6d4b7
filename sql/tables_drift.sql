-- How far a column has moved from a baseline.

-- A number, or a date or time in seconds. Null for text and for NaN.
CREATE OR REPLACE MACRO _ft_position(x) AS CASE
    WHEN _ft_is_numeric(x) THEN nullif(_ft_exact_number(x), 'NaN'::DOUBLE)
    WHEN regexp_full_match(typeof(x), 'DATE|TIMESTAMP[A-Z_]*') THEN epoch(try_cast(x AS TIMESTAMP))
    WHEN typeof(x) = 'TIMESTAMP WITH TIME ZONE' THEN epoch_us(try_cast(x AS TIMESTAMPTZ)) / 1e6
    WHEN typeof(x) IN ('TIME', 'TIME_NS') THEN epoch(try_cast(x AS TIME))
    WHEN typeof(x) = 'INTERVAL' THEN epoch(try_cast(x AS INTERVAL))
END;

CREATE OR REPLACE MACRO _ft_drift_problem(value, is_baseline, per, weight, bins) AS coalesce(
    _ft_literal_problem('value', value),
    _ft_literal_problem('per', per),
    CASE WHEN regexp_matches(typeof(value), '^(STRUCT|MAP|UNION|BLOB)|\]$')
        THEN 'value has type ' || typeof(value) || '. ft_drift takes numbers, text and dates.' END,
    CASE WHEN NOT _ft_is_bit(is_baseline)
        THEN 'is_baseline must be a condition, such as day < DATE ''2026-01-01''.' END,
    CASE WHEN (_ft_is_count(bins) AND _ft_number(bins) BETWEEN 2 AND 1000) IS NOT TRUE
        THEN 'bins must be a whole number from 2 to 1,000.' END,
    _ft_row_problem(is_baseline, 0, weight, NULL)
);

-- Where each bin after the first starts: key cut. `steps` has the baseline's weight `earlier` than each value x.
-- Quantiles are interpolated linearly, and weights count rows unless they average below 1.
CREATE OR REPLACE MACRO _ft_quantile_cuts(steps, bins) AS TABLE
    WITH _ft_places AS (
        SELECT key, k, total / size AS one_row, size, (size - 1) * k AS parts
        FROM (
            SELECT key, sum(was) AS total, greatest(sum(was), sum(used)) AS size FROM query_table(steps) GROUP BY key
        ), (SELECT unnest(range(least(try_cast(bins AS BIGINT), 1000))) AS k)
    ),
    _ft_middles AS (
        SELECT
            key, k, parts,
            (unnest([floor(parts / bins), least(ceil(parts / bins), size - 1)]) + 0.5) * one_row AS middle
        FROM _ft_places
    ),
    _ft_quantiles AS (
        SELECT place.key, k, min(x) AS low, min(x) + (max(x) - min(x)) * (any_value(parts) % bins) / bins AS cut
        FROM _ft_middles AS place
        ASOF JOIN query_table(steps) AS step ON place.key = step.key AND middle >= earlier
        GROUP BY place.key, k
    ),
    _ft_defined AS (SELECT key, k, CASE WHEN isnan(cut) THEN low ELSE cut END AS cut FROM _ft_quantiles)
    -- Where one bin would hold the whole baseline and all that is higher, no rise could show.
    SELECT DISTINCT key, CASE
        WHEN k = bins - 1 AND cut = min(cut) OVER (PARTITION BY key) THEN nextafter(cut, 'inf'::DOUBLE) ELSE cut
    END AS cut
    FROM _ft_defined
    QUALIFY row_number() OVER (PARTITION BY key ORDER BY k ASC) > 1;

CREATE OR REPLACE MACRO _ft_psi_term(p, q) AS
    (greatest(p, 1e-4) - greatest(q, 1e-4)) * ln(greatest(p, 1e-4) / greatest(q, 1e-4));

-- The population stability index and the Kolmogorov-Smirnov distance of the other rows from the baseline's.
CREATE OR REPLACE MACRO ft_drift(source, value, is_baseline, bins := 10, per := NULL, weight := 1) AS TABLE
    WITH _ft_values AS MATERIALIZED (
        SELECT
            key, x, level, any_value(title) AS title,
            _ft_sum_where(NOT old, w) AS now, _ft_sum_where(old, w) AS was, _ft_sum_where(old AND w > 0, 1) AS used,
            _ft_sum_where(NOT old, 1) AS rows_now, _ft_sum_where(old, 1) AS rows_was
        FROM (
            SELECT
                per, _ft_position(value),
                CASE WHEN _ft_position(value) IS NULL AND NOT _ft_is_numeric(value) THEN value::VARCHAR END,
                alias(value), _ft_number(is_baseline) = 1, _ft_number(weight)
            FROM query_table(source)
            WHERE CASE
                WHEN _ft_drift_problem(value, is_baseline, per, weight, bins) IS NULL
                THEN _ft_is_complete(is_baseline, 0, weight)
                ELSE _ft_raise(_ft_drift_problem(value, is_baseline, per, weight, bins))
            END
        ) AS _ft_read(key, x, level, title, old, w)
        GROUP BY key, x, level
    ),
    -- From here on a key is a number: an ASOF join in DuckDB 1.4 does not match null keys.
    _ft_groups AS MATERIALIZED (
        SELECT
            key AS own_key, row_number() OVER () AS number, any_value(title) AS title,
            sum(rows_now)::BIGINT AS n, sum(rows_was)::BIGINT AS baseline_n
        FROM _ft_values GROUP BY key
    ),
    _ft_numbered AS NOT MATERIALIZED (
        SELECT number AS key, x, level, now, was, used
        FROM _ft_values JOIN _ft_groups ON key IS NOT DISTINCT FROM own_key
    ),
    _ft_steps AS MATERIALIZED (
        SELECT key, x, now, was, used, sum(now) OVER up AS now_through, sum(was) OVER up AS was_through
        FROM _ft_numbered WHERE x IS NOT NULL
        WINDOW up AS (PARTITION BY key ORDER BY x ASC ROWS UNBOUNDED PRECEDING)
    ),
    _ft_gaps AS (
        SELECT step.key, max(abs(_ft_ratio(now_through, total.now) - _ft_ratio(was_through, total.was))) AS ks
        FROM _ft_steps AS step
        JOIN (SELECT key, sum(now) AS now, sum(was) AS was FROM _ft_steps GROUP BY key) AS total USING (key)
        GROUP BY step.key
    ),
    _ft_baseline AS (SELECT key, x, was, used, was_through - was AS earlier FROM _ft_steps WHERE was > 0),
    _ft_bins AS (
        SELECT step.key, false AS is_missing, sum(now) AS now, sum(was) AS was
        FROM _ft_steps AS step
        ASOF LEFT JOIN _ft_quantile_cuts(_ft_baseline, bins) AS bin ON step.key = bin.key AND x >= cut
        GROUP BY step.key, cut
        UNION ALL
        SELECT key, level IS NULL, now, was FROM _ft_numbered WHERE x IS NULL
    ),
    _ft_shares AS (
        SELECT key, is_missing, _ft_ratio(now, sum(now) OVER own) AS p, _ft_ratio(was, sum(was) OVER own) AS q
        FROM _ft_bins WINDOW own AS (PARTITION BY key)
    ),
    _ft_indexes AS (
        SELECT
            key, sum(CASE WHEN p + q IS NOT NULL THEN _ft_psi_term(p, q) END) AS psi,
            sum(p * is_missing::INTEGER) AS missing, sum(q * is_missing::INTEGER) AS baseline_missing
        FROM _ft_shares GROUP BY key
    )
    SELECT own_key AS per, title AS "column", psi, _ft_clamp(ks, 0, 1) AS ks, missing, baseline_missing, n, baseline_n
    FROM _ft_indexes LEFT JOIN _ft_gaps USING (key) JOIN _ft_groups ON key = number
    WHERE n > 0
    ORDER BY own_key ASC NULLS LAST;
