-- Regression metrics, as aggregates: ft_<metric>(truth, estimate, weight := true). Needs core.sql.

---------------------------------------------------------------------------------------------------------------
-- Kernels

CREATE OR REPLACE MACRO _ft_error(truth, estimate) AS _ft_number(estimate) - _ft_number(truth);

-- `value`, once the rows have passed the checks of every regression metric and the metric's own.
CREATE OR REPLACE MACRO _ft_regression(truth, estimate, weight, value, problem := NULL::VARCHAR) AS _ft_guard_rows(
    CASE WHEN problem IS NOT NULL OR NOT (
        _ft_is_numeric(truth) AND _ft_is_numeric(estimate) AND _ft_is_weight(weight)
        AND isfinite(_ft_error(truth, estimate))
    ) THEN coalesce(
        _ft_type_problem('truth', truth, 'Cast it to a number.'),
        _ft_type_problem('estimate', estimate, 'Cast it to a number.'),
        _ft_row_problem(truth, estimate, weight, CASE
            WHEN isinf(_ft_number(truth)) OR isinf(_ft_number(estimate))
            THEN 'truth or estimate holds an infinite value. Filter those rows out, or make them null.'
            ELSE problem
        END)
    ) END,
    value
);

CREATE OR REPLACE MACRO _ft_mean_loss(truth, estimate, weight, loss, problem := NULL::VARCHAR) AS
    _ft_regression(truth, estimate, weight, _ft_mean(loss, _ft_weight(truth, estimate, weight)), problem := problem);

-- The rows that count, as a list of {x, y, w}. Those of weight 1 are folded into one entry at their means.
CREATE OR REPLACE MACRO _ft_points(x, y, w) AS list_append(
    list({'x': x, 'y': y, 'w': w}) FILTER (w <> 1),
    {'x': favg(x) FILTER (w = 1), 'y': favg(y) FILTER (w = 1), 'w': count(*) FILTER (w = 1)}
);

-- Weighted population covariance, centred: the spread within the folded entry plus the spread between entries.
-- The last term takes out the rounding of the means, which far from zero would grow with the number of rows.
CREATE OR REPLACE MACRO _ft_weighted_covariance(x, y, w) AS list_transform(
    [{points: _ft_points(x, y, w), within: coalesce(covar_pop(x, y) FILTER (w = 1), 0)}],
    lambda _all: list_transform(
        [{
            'x': _ft_list_mean(list_transform((_all).points, lambda _p: row((_p).x, (_p).w))),
            'y': _ft_list_mean(list_transform((_all).points, lambda _p: row((_p).y, (_p).w))),
            within: (_all).within,
            folded: len((_all).points)
        }],
        lambda _mean: _ft_list_mean(list_transform((_all).points, lambda _p, _at: row(
            ((_p).x - (_mean).x) * ((_p).y - (_mean).y) + CASE WHEN _at = (_mean).folded THEN (_mean).within ELSE 0 END,
            (_p).w
        )))
        - _ft_list_mean(list_transform((_all).points, lambda _p: row((_p).x - (_mean).x, (_p).w)))
        * _ft_list_mean(list_transform((_all).points, lambda _p: row((_p).y - (_mean).y, (_p).w)))
    )[1]
)[1];

-- Without weights w is 1 or null, so x * w leaves out the rows that do not count.
CREATE OR REPLACE MACRO _ft_comoment(x, y, w, unweighted) AS
    CASE WHEN unweighted THEN covar_pop(x * w, y * w) ELSE _ft_weighted_covariance(x, y, w) END;

CREATE OR REPLACE MACRO _ft_is_constant(x, w, unweighted) AS
    CASE WHEN unweighted THEN min(x * w) = max(x * w) ELSE min(x) FILTER (w > 0) = max(x) FILTER (w > 0) END;

CREATE OR REPLACE MACRO _ft_covariance(x, y, weight) AS
    _ft_comoment(_ft_number(x), _ft_number(y), _ft_weight(x, y, weight), _ft_is_unweighted(weight));

-- Of x, in the rows that have `other` too. Exactly 0 for a constant, which a rounded mean would not give.
CREATE OR REPLACE MACRO _ft_variance(x, other, weight) AS CASE
    WHEN _ft_is_constant(_ft_number(x), _ft_weight(x, other, weight), _ft_is_unweighted(weight)) THEN 0
    ELSE _ft_comoment(_ft_number(x), _ft_number(x), _ft_weight(x, other, weight), _ft_is_unweighted(weight))
END;

CREATE OR REPLACE MACRO _ft_correlation(x, y, weight) AS _ft_clamp(
    _ft_quotient(_ft_covariance(x, y, weight), sqrt(_ft_variance(x, y, weight)) * sqrt(_ft_variance(y, x, weight))),
    -1, 1
);

-- Weights count as repeated rows, but those that average below 1 are scaled to average 1.
CREATE OR REPLACE MACRO _ft_sample_size(w) AS greatest(sum(w), count(w));

-- (N - 1) / N: a population variance over the sample variance.
CREATE OR REPLACE MACRO _ft_bessel(w) AS nullif(1 - _ft_ratio(1, _ft_sample_size(w)), 0);

-- The sorted values laid end to end, each as long as its weight: a list of (value, start, end).
CREATE OR REPLACE MACRO _ft_spans(x, w) AS list_transform(
    [list_sort(list({'x': x, 'w': w}) FILTER (w > 0), 'ASC')],
    lambda _rows: list_transform(
        [_ft_running_sum(list_transform(_rows, lambda _row: (_row).w))],
        lambda _ends: list_zip(list_transform(_rows, lambda _row: (_row).x), list_prepend(0, _ends), _ends, true)
    )[1]
)[1];

CREATE OR REPLACE MACRO _ft_first_past(spans, reach) AS
    list_min(list_transform(spans, lambda _span: CASE WHEN _span[3] > reach THEN _span[1] END));

-- The mean of the lower and upper weighted medians.
CREATE OR REPLACE MACRO _ft_weighted_median(x, w) AS list_transform(
    [{spans: _ft_spans(x, w), half: sum(w) / 2}],
    lambda _all: list_transform([(_all).half], lambda _half:
        (_ft_first_past((_all).spans, _half * (1 - 1e-12)) + _ft_first_past((_all).spans, _half * (1 + 1e-12))) / 2
    )[1]
)[1];

CREATE OR REPLACE MACRO _ft_median(x, w, unweighted) AS
    CASE WHEN unweighted THEN median(x * w) ELSE _ft_weighted_median(x, w) END;

-- The mean of the spans over a stretch one row long, which for whole weights is linear interpolation.
CREATE OR REPLACE MACRO _ft_quantile(spans, total, size, q) AS list_transform(
    [{low: (size - 1) * q * (total / size), high: ((size - 1) * q + 1) * (total / size)}],
    lambda _stretch: _ft_list_mean(list_transform(spans, lambda _span: row(
        _span[1], greatest(least(_span[3], (_stretch).high) - greatest(_span[2], (_stretch).low), 0)
    )))
)[1];

CREATE OR REPLACE MACRO _ft_interquartile_range(x, w, unweighted) AS _ft_clamp(CASE
    WHEN unweighted THEN list_reduce(quantile_cont(x * w, [0.25, 0.75]), lambda _low, _high: _high - _low)
    ELSE list_transform([{spans: _ft_spans(x, w), total: sum(w), size: _ft_sample_size(w)}], lambda _all:
        _ft_quantile((_all).spans, (_all).total, (_all).size, 0.75)
        - _ft_quantile((_all).spans, (_all).total, (_all).size, 0.25)
    )[1]
END, 0, 'inf'::DOUBLE);

-- The smaller over the larger of the mean errors above and below the truth.
CREATE OR REPLACE MACRO _ft_error_balance(e, w) AS list_transform(
    [[_ft_mean(e, CASE WHEN e > 0 THEN w END), _ft_mean(-e, CASE WHEN e <= 0 THEN w END)]],
    lambda _sides: CASE WHEN list_count(_sides) = 2 THEN list_min(_sides) / list_max(_sides) END
)[1];

-- The mean absolute change over `period` steps, of a list of {at, y} whose y is null in rows of weight 0.
CREATE OR REPLACE MACRO _ft_naive_mae(series, period) AS list_transform([list_sort(series, 'ASC')], lambda _series:
    _ft_require(
        coalesce(list_unique(list_transform(_series, lambda _row: (_row).at)) = len(_series), true),
        'time repeats within a group. Group by whatever tells the series apart, or pass naive_mae.',
        list_transform(
            [list_filter(list_transform(_series, lambda _row: (_row).y), lambda _y: _y IS NOT NULL)],
            lambda _ys: list_avg(list_transform(
                list_zip(_ys, _ys[try_cast(period AS BIGINT) + 1:]), lambda _two: abs(_two[1] - _two[2])
            ))
        )[1]
    )
)[1];

CREATE OR REPLACE MACRO _ft_tweedie(y, mu, p) AS CASE
    WHEN p = 0 THEN (y - mu) ** 2
    WHEN p = 1 THEN 2 * (coalesce(y * _ft_ln(y / mu), 0) - y + mu)
    WHEN p = 2 THEN 2 * (_ft_ln(mu / y) + y / mu - 1)
    WHEN mu > 0 THEN 2 * (
        greatest(y, 0) ** (2 - p) / ((1 - p) * (2 - p)) - y * mu ** (1 - p) / (1 - p) + mu ** (2 - p) / (2 - p)
    )
END;

---------------------------------------------------------------------------------------------------------------
-- Metrics

-- Mean squared error.
CREATE OR REPLACE MACRO ft_mse(truth, estimate, weight := true) AS
    _ft_mean_loss(truth, estimate, weight, _ft_error(truth, estimate) * _ft_error(truth, estimate));

-- Root mean squared error.
CREATE OR REPLACE MACRO ft_rmse(truth, estimate, weight := true) AS sqrt(ft_mse(truth, estimate, weight := weight));

-- Mean absolute error.
CREATE OR REPLACE MACRO ft_mae(truth, estimate, weight := true) AS
    _ft_mean_loss(truth, estimate, weight, abs(_ft_error(truth, estimate)));

-- Median absolute error.
CREATE OR REPLACE MACRO ft_median_ae(truth, estimate, weight := true) AS _ft_regression(
    truth, estimate, weight,
    _ft_median(abs(_ft_error(truth, estimate)), _ft_weight(truth, estimate, weight), _ft_is_unweighted(weight))
);

-- Largest absolute error.
CREATE OR REPLACE MACRO ft_max_error(truth, estimate, weight := true) AS _ft_regression(
    truth, estimate, weight, max(abs(_ft_error(truth, estimate))) FILTER (_ft_weight(truth, estimate, weight) > 0)
);

-- Mean of estimate minus truth.
CREATE OR REPLACE MACRO ft_bias(truth, estimate, weight := true) AS
    _ft_mean_loss(truth, estimate, weight, _ft_error(truth, estimate));

-- The mean of |error| / scale, and null if any row's scale is 0.
CREATE OR REPLACE MACRO _ft_relative_error(truth, estimate, weight, scale) AS
    _ft_mean_loss(truth, estimate, weight, abs(_ft_error(truth, estimate)) / scale)
    * CASE WHEN min(scale) FILTER (_ft_weight(truth, estimate, weight) > 0) > 0 THEN 1 END;

-- Mean absolute error relative to the truth, as a fraction.
CREATE OR REPLACE MACRO ft_mape(truth, estimate, weight := true) AS
    _ft_relative_error(truth, estimate, weight, abs(_ft_number(truth)));

-- Mean absolute error relative to the mean size of truth and estimate.
CREATE OR REPLACE MACRO ft_smape(truth, estimate, weight := true) AS
    _ft_relative_error(truth, estimate, weight, (abs(_ft_number(truth)) + abs(_ft_number(estimate))) / 2);

-- Root mean squared error of ln(1 + value).
CREATE OR REPLACE MACRO ft_rmsle(truth, estimate, weight := true) AS sqrt(_ft_mean_loss(
    truth, estimate, weight, _ft_ln((1 + _ft_number(estimate)) / (1 + _ft_number(truth))) ** 2,
    problem := CASE WHEN _ft_number(truth) <= -1 OR _ft_number(estimate) <= -1
        THEN 'rmsle needs truth and estimate above -1. Clip them, or use ft_rmse.' END
));

-- 1 - SSE / SST.
CREATE OR REPLACE MACRO ft_r2(truth, estimate, weight := true) AS _ft_clamp(1 - _ft_quotient(
    ft_mse(truth, estimate, weight := weight), _ft_variance(truth, estimate, weight)
), '-inf'::DOUBLE, 1);

-- Pearson's correlation, squared.
CREATE OR REPLACE MACRO ft_squared_correlation(truth, estimate, weight := true) AS
    _ft_regression(truth, estimate, weight, _ft_correlation(truth, estimate, weight) ** 2);

-- Lin's concordance correlation, with sample variances.
CREATE OR REPLACE MACRO ft_ccc(truth, estimate, weight := true) AS _ft_clamp(_ft_quotient(
    2 * _ft_covariance(truth, estimate, weight),
    _ft_variance(truth, estimate, weight) + _ft_variance(estimate, truth, weight)
    + ft_bias(truth, estimate, weight := weight) ** 2 * _ft_bessel(_ft_weight(truth, estimate, weight))
), -1, 1);

-- The truth's sample standard deviation over the RMSE.
CREATE OR REPLACE MACRO ft_rpd(truth, estimate, weight := true) AS sqrt(_ft_quotient(
    _ft_variance(truth, estimate, weight),
    ft_mse(truth, estimate, weight := weight) * _ft_bessel(_ft_weight(truth, estimate, weight))
));

-- The truth's interquartile range over the RMSE.
CREATE OR REPLACE MACRO ft_rpiq(truth, estimate, weight := true) AS _ft_quotient(
    _ft_interquartile_range(_ft_number(truth), _ft_weight(truth, estimate, weight), _ft_is_unweighted(weight)),
    ft_rmse(truth, estimate, weight := weight)
);

-- Index of ideality of correlation: the correlation, shrunk as errors lean to one side.
CREATE OR REPLACE MACRO ft_iic(truth, estimate, weight := true) AS _ft_regression(
    truth, estimate, weight,
    _ft_correlation(truth, estimate, weight)
    * _ft_error_balance(_ft_error(truth, estimate), _ft_weight(truth, estimate, weight))
);

CREATE OR REPLACE MACRO _ft_mase_of_series(truth, estimate, weight, moment, period) AS _ft_quotient(
    ft_mae(truth, estimate, weight := CASE WHEN _ft_is_present(moment) THEN weight END),
    _ft_naive_mae(
        list({'at': moment, y: CASE WHEN _ft_number(weight) > 0 THEN _ft_number(truth) END})
            FILTER (_ft_is_complete(truth, estimate, weight) AND _ft_is_present(moment)),
        period
    )
);

-- MAE over that of the naive forecast, which repeats the value `period` rows earlier. Takes `time` or `naive_mae`.
CREATE OR REPLACE MACRO ft_mase(truth, estimate, weight := true, "time" := NULL, period := 1, naive_mae := NULL) AS
    _ft_guard_rows(_ft_literal_problem('time', "time"), CASE
        WHEN (naive_mae IS NULL) = any_value(typeof("time") = '"NULL"')
        THEN _ft_guard('ft_mase takes either "time" := a column or naive_mae := a number.', NULL)
        WHEN naive_mae IS NULL THEN _ft_require(
            _ft_is_count(period), 'period must be a whole number of at least 1.',
            _ft_mase_of_series(truth, estimate, weight, "time", period)
        )
        ELSE _ft_require(
            _ft_is_positive(naive_mae), 'naive_mae must be a positive number.',
            ft_mae(truth, estimate, weight := weight) / _ft_number(naive_mae)
        )
    END);

-- Half the squared error up to `delta`, and linear beyond.
CREATE OR REPLACE MACRO ft_huber_loss(truth, estimate, weight := true, delta := 1) AS
    _ft_require(_ft_is_positive(delta), 'delta must be a positive number.', _ft_mean_loss(truth, estimate, weight, CASE
        WHEN abs(_ft_error(truth, estimate)) <= _ft_number(delta) THEN _ft_error(truth, estimate) ** 2 / 2
        ELSE _ft_number(delta) * (abs(_ft_error(truth, estimate)) - _ft_number(delta) / 2)
    END));

-- delta² (sqrt(1 + (error / delta)²) - 1), rearranged so that small errors do not cancel.
CREATE OR REPLACE MACRO ft_pseudo_huber_loss(truth, estimate, weight := true, delta := 1) AS
    _ft_require(_ft_is_positive(delta), 'delta must be a positive number.', _ft_mean_loss(
        truth, estimate, weight,
        _ft_error(truth, estimate) ** 2 / (1 + sqrt(1 + (_ft_error(truth, estimate) / _ft_number(delta)) ** 2))
    ));

-- The loss that the given quantile minimises.
CREATE OR REPLACE MACRO ft_pinball_loss(truth, estimate, weight := true, quantile := 0.5) AS
    _ft_require(_ft_number(quantile) BETWEEN 0 AND 1, 'quantile must lie in [0, 1].', _ft_mean_loss(
        truth, estimate, weight,
        _ft_error(truth, estimate) * ((_ft_error(truth, estimate) > 0)::INTEGER - _ft_number(quantile))
    ));

-- Mean Tweedie deviance: normal for power 0, Poisson for 1, gamma for 2.
CREATE OR REPLACE MACRO ft_tweedie_deviance(truth, estimate, weight := true, power := 0) AS _ft_require(
    isfinite(_ft_number(power)) AND (_ft_number(power) <= 0 OR _ft_number(power) >= 1),
    'power must be at most 0 or at least 1.',
    _ft_clamp(_ft_mean_loss(
        truth, estimate, weight, _ft_tweedie(_ft_number(truth), _ft_number(estimate), _ft_number(power)),
        problem := CASE
            WHEN _ft_number(power) <> 0 AND _ft_number(estimate) <= 0
            THEN 'tweedie_deviance needs estimates above 0, unless power is 0.'
            WHEN _ft_number(power) >= 2 AND _ft_number(truth) <= 0
            THEN 'tweedie_deviance needs a truth above 0 when power is 2 or more.'
            WHEN _ft_number(power) >= 1 AND _ft_number(truth) < 0
            THEN 'tweedie_deviance needs a truth of at least 0 when power is 1 or more.'
        END
    ), 0, 'inf'::DOUBLE)
);
