"""A fitted linear model as DuckDB expressions over its feature columns."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from frametune.linear.encoding import Number, Text
from frametune.linear.estimators import LinearReg, LogisticReg
from frametune.linear.features import MICROSECONDS_A_DAY, Floats
from frametune.store.tables import identifier, literal

_MOST_ADDED = 50
"""In a row, since a parser refuses an expression that is a thousand deep."""


def linear_predictors(model: LinearReg | LogisticReg, coded: Collection[str]) -> list[str]:
    """One for each row of `coef_`. The `coded` columns hold numbers that the model took as levels."""
    pairs = zip(np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_), strict=True)
    return [_sum([number(intercept), *_terms(model, slopes, coded)]) for intercept, slopes in pairs]


def probability(logits: Sequence[str], place: int) -> str:
    """Of the class at this place. A single logit is that of the second of two classes."""
    logits = ["0e0", *logits] if len(logits) == 1 else logits
    # Some engines raise an error where exp overflows.
    odds = [f"exp(least({other} - {logits[place]}, 700e0))" for at, other in enumerate(logits) if at != place]
    return f"(1e0 / {_sum(['1e0', *odds])})"


def likeliest(logits: Sequence[str], labels: Sequence[object]) -> str:
    """The label with the highest logit, or the first of them."""
    cases = " ".join(f"WHEN {place} THEN {value(label)}" for place, label in enumerate(labels, 1))
    return bound(f"[{', '.join(logits)}]", "_ft_z", f"CASE list_position(_ft_z, list_max(_ft_z)) {cases} END")


def bound(expression: str, name: str, body: str) -> str:
    """`body`, in which `name` stands for an expression that is written and computed once."""
    return f"list_transform([{expression}], lambda {name}: {body})[1]"


def number(x: float) -> str:
    """With an exponent, or it would be read as a DECIMAL."""
    text = repr(float(x))
    return text if "e" in text else f"{text}e0"


def value(x: object) -> str:
    return " || chr(0) || ".join(map(literal, x.split("\0"))) if isinstance(x, str) else repr(x)


def _terms(model: LinearReg | LogisticReg, slopes: Floats, coded: Collection[str]) -> Iterator[str]:
    start = 0
    for encoder in model._encoding.encoders:
        own, start = slopes[start : start + len(encoder.terms)], start + len(encoder.terms)
        if not own.any():
            continue
        if isinstance(encoder, Number):
            yield f"{number(own[0])} * {_filled(encoder)}"
        else:
            yield _by_level(encoder, encoder.effects(own[None])[0], is_coded=encoder.name in coded)


def _as_number(name: str) -> str:
    return f"nullif(CAST({identifier(name)} AS DOUBLE), CAST('NaN' AS DOUBLE))"


def _filled(encoder: Number) -> str:
    days = f"epoch_us({identifier(encoder.name)}) / {number(MICROSECONDS_A_DAY)}"
    return f"coalesce({_as_number(encoder.name) if encoder.kind == 'numbers' else days}, {number(encoder.mean)})"


def _by_level(encoder: Text, effects: Floats, *, is_coded: bool) -> str:
    """`effects` ends with that of a missing level, if there was one, and that of a level not seen."""
    column = _as_number(encoder.name) if is_coded else f"CAST({identifier(encoder.name)} AS VARCHAR)"
    tests = (
        "IS NULL" if level is None else f"= {number(float(level)) if is_coded else value(level)}"
        for level in encoder.levels
    )
    cases = (f"WHEN {column} {test} THEN {number(effect)}" for test, effect in zip(tests, effects, strict=False))
    return f"CASE {' '.join(cases)} ELSE {number(effects[-1])} END"


def _sum(terms: Sequence[str]) -> str:
    if len(terms) > _MOST_ADDED:
        return _sum([_sum(terms[start : start + _MOST_ADDED]) for start in range(0, len(terms), _MOST_ADDED)])
    return f"({' + '.join(terms)})"
