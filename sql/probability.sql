-- Metrics of predicted probabilities, as aggregates: ft_<metric>(truth, score, weight := true). Needs core.sql.

---------------------------------------------------------------------------------------------------------------
-- Kernels

CREATE OR REPLACE MACRO _ft_probability(truth, score, weight, value) AS
    _ft_guard_rows(_ft_score_problem(truth, score, weight, 'Pass probabilities.'), value);

-- The loss of having given probability p to what happened.
CREATE OR REPLACE MACRO _ft_surprise(p) AS
    -ln(CASE WHEN p BETWEEN 2 ** -52 AND 1 - 2 ** -52 THEN p WHEN p > 0.5 THEN 1 - 2 ** -52 ELSE 2 ** -52 END);

CREATE OR REPLACE MACRO _ft_log_loss(y, p) AS _ft_surprise(abs((1 - y) - p));

CREATE OR REPLACE MACRO _ft_brier(y, p) AS (p - y) * (p - y);

CREATE OR REPLACE MACRO _ft_require_bins(bins, value) AS
    _ft_require(_ft_is_count(bins), 'bins must be a whole number of at least 1.', value);

-- The bin of a probability, from 0. Comparing with the nearest edge is exact, where floor(p * bins) misplaces 0.29.
CREATE OR REPLACE MACRO _ft_bin(p, bins, score_type) AS
    least(round(p * bins) - (p < _ft_cut(round(p * bins) / bins, score_type))::INTEGER, bins - 1);

CREATE OR REPLACE MACRO _ft_require_binning(binning, value) AS
    _ft_require(binning::VARCHAR IN ('width', 'quantile'), 'binning must be ''width'' or ''quantile''.', value);

-- Tied rows go whole into the band, from 0, that holds their middle, which has so much weight above it.
CREATE OR REPLACE MACRO _ft_band(middle, total, bands) AS
    least(floor(middle / total * (bands * (1 + 1e-12))), bands - 1);

-- With a score per class, a MAP from label to score: null if any class's score is missing.
CREATE OR REPLACE MACRO _ft_all_scores(score) AS
    CASE WHEN list_bool_and(list_transform(map_values(score), lambda _p: _ft_is_present(_p) IS TRUE)) THEN 1 END;

CREATE OR REPLACE MACRO _ft_score_of(label, score) AS _ft_number(
    map_values(score)[list_position(list_transform(map_keys(score), lambda _key: _ft_label(_key)), _ft_label(label))]
);

CREATE OR REPLACE MACRO _ft_class_scores_problem(truth, score, weight, value_problem) AS coalesce(
    _ft_literal_problem('truth', truth),
    CASE WHEN NOT _ft_is_numeric(map_values(score)[1]) THEN 'score has type ' || typeof(score)
        || '. Map each label to a numeric column, written without single quotes: MAP {''a'': p_a, ''b'': p_b}.' END,
    _ft_row_problem(truth, _ft_all_scores(score), weight, coalesce(
        _ft_fraction_problem('truth', truth),
        CASE WHEN _ft_score_of(truth, score) IS NULL
            THEN 'truth holds ' || truth::VARCHAR || ', which has no score. Add it to the MAP.' END,
        value_problem
    ))
);

---------------------------------------------------------------------------------------------------------------
-- Metrics

-- Mean of -ln(probability given to what happened), clipped at 2⁻⁵².
CREATE OR REPLACE MACRO ft_log_loss(truth, score, weight := true) AS _ft_probability(
    truth, score, weight, _ft_mean(_ft_log_loss(_ft_number(truth), _ft_number(score)), _ft_weight(truth, score, weight))
);

-- Mean squared error of the probability.
CREATE OR REPLACE MACRO ft_brier(truth, score, weight := true) AS _ft_probability(
    truth, score, weight, _ft_mean(_ft_brier(_ft_number(truth), _ft_number(score)), _ft_weight(truth, score, weight))
);

CREATE OR REPLACE MACRO _ft_bin_gap(bin, gap, wanted) AS abs(sum(gap * (bin = wanted)::DOUBLE));

-- Up to ten bins have a sum each, so that the default holds no rows. `gap` is weighted.
CREATE OR REPLACE MACRO _ft_calibration_gaps(bin, gap, bins) AS CASE
    WHEN bins <= 10 THEN _ft_bin_gap(bin, gap, 0) + _ft_bin_gap(bin, gap, 1) + _ft_bin_gap(bin, gap, 2)
        + _ft_bin_gap(bin, gap, 3) + _ft_bin_gap(bin, gap, 4) + _ft_bin_gap(bin, gap, 5) + _ft_bin_gap(bin, gap, 6)
        + _ft_bin_gap(bin, gap, 7) + _ft_bin_gap(bin, gap, 8) + _ft_bin_gap(bin, gap, 9)
    ELSE list_sum(list_transform(
        _ft_totals_by_key(list({key: bin, a: gap, b: 0, c: 0}) FILTER (gap IS NOT NULL)), lambda _bin: abs((_bin).a)
    ))
END;

-- The same over bins of equal weight.
CREATE OR REPLACE MACRO _ft_quantile_gaps(s, gap, w, bins) AS list_transform(
    list_transform(
        [_ft_totals_by_key(list({key: 0 - s, a: gap, b: w, c: 0}) FILTER (w > 0))],
        lambda _ties: {ties: _ties, through: _ft_running_sum(list_transform(_ties, lambda _tie: (_tie).b))}
    ),
    lambda _down: list_sum(list_transform(
        _ft_totals_by_key(list_transform((_down).ties, lambda _tie, _place: {
            key: _ft_band((_down).through[_place] - (_tie).b / 2, (_down).through[-1], bins), a: (_tie).a, b: 0, c: 0
        })),
        lambda _bin: abs((_bin).a)
    ))
)[1];

-- Mean gap between predicted and observed rates, over `bins` bins of equal 'width' or, with 'quantile', weight.
CREATE OR REPLACE MACRO ft_calibration_error(truth, score, weight := true, bins := 10, binning := 'width') AS
    _ft_probability(truth, score, weight, _ft_require_bins(bins, _ft_require_binning(binning, _ft_clamp(CASE
        WHEN binning::VARCHAR = 'quantile' THEN _ft_quantile_gaps(
            _ft_number(score), (_ft_number(score) - _ft_number(truth)) * _ft_weight(truth, score, weight),
            _ft_weight(truth, score, weight), _ft_number(bins)
        )
        ELSE _ft_calibration_gaps(
            _ft_bin(_ft_exact_number(score), _ft_number(bins), typeof(score)),
            (_ft_number(score) - _ft_number(truth)) * _ft_weight(truth, score, weight), _ft_number(bins)
        )
    END / sum(_ft_weight(truth, score, weight)), 0, 1))));

-- Log loss with a probability per class: score is MAP {'a': p_a, 'b': p_b, ...}.
CREATE OR REPLACE MACRO ft_multiclass_log_loss(truth, score, weight := true) AS _ft_guard_rows(
    _ft_class_scores_problem(
        truth, score, weight,
        list_min(list_transform(map_values(score), lambda _p: _ft_range_problem(_p, 'Pass probabilities.')))
    ),
    _ft_mean(_ft_surprise(_ft_score_of(truth, score)), _ft_weight(truth, _ft_all_scores(score), weight))
);
