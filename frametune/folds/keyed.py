"""A row's place from its key alone. Every step is elementwise, so it streams. sql/folds.sql is the twin.

Each key column becomes a 64-bit word that depends on the value and not on its type: 7, 7.0 and '7' are one
key, and so are a date, its midnight and its ISO text. The words are then mixed into the seed in turn.
"""

from collections.abc import Callable, Mapping, Sequence

import polars as pl

from frametune import unstable
from frametune.errors import FrametuneError
from frametune.folds.splitmix import GOLDEN, ROUNDS

_INTEGER = r"^-?[0-9]+$"
_NUMBER = r"^-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]{1,2})?$"
_LEADING_WORDS = 5

# Each step is a column of its own: nested in one expression, the steps would be repeated exponentially often.
_HASH, _TEXT, _NUMERAL, _BYTES = "_ft_hash", "_ft_text", "_ft_numeral", "_ft_bytes"


def with_places(
    table: pl.LazyFrame, key: Sequence[pl.Expr], seeds: Mapping[str, int], place: Callable[[pl.Expr], pl.Expr]
) -> pl.LazyFrame:
    """Add a column for each seed, holding `place` of the key's hash."""
    words = [f"_ft_word_{position}" for position in range(len(key))]
    for part, word in zip(key, words, strict=True):
        table = _with_word(table, part, word)
    for name, seed in seeds.items():
        state = _u64(seed)
        for word in words:
            table = _with_scrambled(table.with_columns(((state ^ pl.col(word)) + _u64(GOLDEN)).alias(_HASH)), [_HASH])
            state = pl.col(_HASH)
        table = table.with_columns(place(state).alias(name))
    return table.drop(_HASH, *words)


def fold_of(hashed: pl.Expr, k: int) -> pl.Expr:
    return (hashed % _u64(k)).cast(pl.Int32) + 1


def split_of(hashed: pl.Expr, train: float, validation: float) -> pl.Expr:
    chance = (hashed // _u64(2**11)).cast(pl.Float64) * 2.0**-53
    return (
        pl.when(chance < train)
        .then(pl.lit("train"))
        .when(chance < train + validation)
        .then(pl.lit("validation"))
        .otherwise(pl.lit("test"))
    )


def _with_word(table: pl.LazyFrame, part: pl.Expr, word: str) -> pl.LazyFrame:
    schema = table.select(part).collect_schema()
    if len(schema) != 1:
        raise FrametuneError(f"Each part of `key` is one column, but {part} gives {len(schema)}. List them by name.")
    [(name, dtype)] = schema.items()
    if dtype.is_integer():
        return table.with_columns(_wrapped(part).fill_null(_u64(GOLDEN)).alias(word))

    text, numeral = pl.col(_TEXT), pl.col(_NUMERAL)
    table = table.with_columns(_as_text(part, name, dtype).str.strip_suffix(" 00:00:00").alias(_TEXT))
    table = table.with_columns(pl.when(text.str.contains(_NUMBER)).then(text).alias(_NUMERAL))
    table = _with_text_word(table, word)
    integer = pl.when(numeral.str.contains(_INTEGER)).then(numeral).cast(unstable.Int128, strict=False)
    number = numeral.cast(pl.Float64)
    whole = pl.when(number == number.floor()).then(number).cast(pl.Int64, strict=False)
    value = pl.coalesce(_wrapped(integer), _wrapped(whole), number.reinterpret(dtype=pl.UInt64), word)
    missing = text.is_null() | text.is_in(["NaN", "nan"])
    return table.with_columns(pl.when(missing).then(_u64(GOLDEN)).otherwise(value).alias(word)).drop(_TEXT, _NUMERAL)


def _as_text(part: pl.Expr, name: str, dtype: pl.DataType) -> pl.Expr:
    """The value as DuckDB spells it."""
    if isinstance(dtype, pl.Datetime):
        moment = part.dt.convert_time_zone("UTC") if dtype.time_zone else part
        return moment.dt.to_string("%Y-%m-%d %H:%M:%S%.9f").str.strip_chars_end("0").str.strip_suffix(".")
    if dtype.is_float():
        return part.cast(pl.Float64).cast(pl.String)
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Date, pl.Decimal, pl.Null):
        return part.cast(pl.String)
    raise FrametuneError(
        f"The key {name!r} is of type {dtype}. A key is made of numbers, text, Booleans, dates or "
        "timestamps: cast it to one of these."
    )


def _with_text_word(table: pl.LazyFrame, word: str) -> pl.LazyFrame:
    """The sum of scrambled(chunk i) * (2 i + 1) over the text's 8-byte chunks, the last padded with zeros.

    Chunks of zeros add nothing, so the leading ones can be plain columns, which are much faster than lists.
    """
    padded, chunks = pl.col(_BYTES), [f"_ft_chunk_{position}" for position in range(_LEADING_WORDS)]
    table = table.with_columns((pl.col(_TEXT).cast(pl.Binary) + pl.lit(bytes(7))).alias(_BYTES))
    table = table.with_columns(
        padded.bin.slice(8 * position, 8)
        .bin.reinterpret(dtype=pl.UInt64, endianness="big")
        .fill_null(_u64(0))
        .alias(chunk)
        for position, chunk in enumerate(chunks)
    )
    is_long = padded.bin.size() >= 8 * (_LEADING_WORDS + 1)
    rest = pl.when(is_long).then(padded).bin.slice(8 * _LEADING_WORDS).bin.encode("hex").str.extract_all(".{16}")
    rest = rest.list.eval(pl.element().str.to_integer(base=16, dtype=pl.UInt64))
    for shift, factor in ROUNDS:
        rest = rest.list.eval(_round(pl.element(), shift, factor))
    positions = pl.int_range(pl.len(), dtype=pl.UInt64) + _u64(_LEADING_WORDS)
    total = rest.list.eval(pl.element() * (positions * _u64(2) + _u64(1))).list.sum().fill_null(_u64(0))
    for position, chunk in enumerate(chunks):
        total += pl.col(chunk) * _u64(2 * position + 1)
    return _with_scrambled(table, chunks).with_columns(total.alias(word)).drop(_BYTES, *chunks)


def _with_scrambled(table: pl.LazyFrame, names: Sequence[str]) -> pl.LazyFrame:
    for shift, factor in ROUNDS:
        table = table.with_columns(_round(pl.col(name), shift, factor) for name in names)
    return table


def _round(value: pl.Expr, shift: int, factor: int) -> pl.Expr:
    return (value ^ (value // _u64(2**shift))) * _u64(factor)


def _wrapped(integer: pl.Expr) -> pl.Expr:
    return integer.cast(pl.UInt64, wrap_numerical=True)


def _u64(value: int) -> pl.Expr:
    return pl.lit(value, pl.UInt64)
