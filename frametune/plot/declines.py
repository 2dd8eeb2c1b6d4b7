"""The marks that `Record.declines` adds to a trend."""

from typing import Any

import altair as alt
import polars as pl

from frametune.errors import FrametuneError, listing
from frametune.plot import theme
from frametune.plot.results import Key, collect, read


def joined(rows: pl.DataFrame, keys: list[Key], declines: Any) -> pl.DataFrame:
    """The rows of a trend with their group's `since`, and the `level` that it had at their `time`."""
    frame = collect(declines)
    # Each call adds `_segment` to the segment columns that clash with its own.
    models = [key for key in keys if key.name in ("model", "model_segment")]
    if "model" in frame and len(models) <= ("model_segment" in frame) and frame["model"].n_unique() <= 1:
        frame = frame.drop("model")
    found, theirs = read(
        frame, "Record.declines", labels=["metric", "since"], numbers=["value", "baseline_value"], allow_empty=True
    )
    ours, fields = {key.name: key.field for key in keys}, {key.name: key.field for key in theirs}
    for name in ours.keys() - fields.keys():
        for other in {f"{name}_segment", name.removesuffix("_segment")} & (fields.keys() - ours.keys()):
            fields[name] = fields.pop(other)
    if ours.keys() != fields.keys():
        raise FrametuneError(
            f"The metrics are grouped by {listing(ours)}, and the declines by {listing(fields)}. Give both calls the "
            "same by=; for declines, the total is by=[]."
        )
    steps = found.select(
        *(pl.col(fields[name]).cast(rows.schema[field], strict=False).alias(field) for name, field in ours.items()),
        "metric",
        since=wall_clock(found["since"]).dt.epoch("ms"),
        after="value",
        before="baseline_value",
    )
    rows = rows.join(steps, on=[*ours.values(), "metric"], how="left", nulls_equal=True, maintain_order="left")
    level = pl.when(pl.col("time") >= pl.col("since")).then("after").otherwise("before")
    rows = rows.join(_words(rows), on=["panel", "series"], how="left", maintain_order="left")
    return rows.with_columns(level=level).drop("after", "before")


def _words(rows: pl.DataFrame) -> pl.DataFrame:
    """For each `panel` and `series` that is named. Of names that would overlap, the earliest stands for all."""
    rows = rows.with_columns(line_height=(pl.max("value") - pl.min("value")).over("panel") / 16)
    steps = rows.drop_nulls("since").unique(["panel", "series"])
    crowd = (pl.col("after").diff() > pl.col("line_height")).fill_null(True).cum_sum().over("panel")
    crowds = steps.sort("after", "series").with_columns(crowd=crowd).sort("since", "series").group_by("panel", "crowd")
    day = pl.from_epoch(pl.first("since"), "ms").dt.strftime("%d %b")
    others = pl.when(pl.len() > 1).then(pl.format(", and {} more", pl.len() - 1)).otherwise(pl.lit(""))
    return crowds.agg(pl.first("series"), words=pl.format("{} since {}{}", pl.first("series"), day, others)).drop(
        "crowd"
    )


def wall_clock(times: pl.Series) -> pl.Series:
    """For a UTC scale, or the reader's time zone would move a period into another day."""
    return times.cast(pl.Datetime) if times.dtype == pl.Date else times.dt.replace_time_zone(None)


def marks(values: alt.Chart, *, is_crowded: bool) -> list[Any]:
    """Over the `values` of a trend: each declined line's two levels and name, and in a crowd the line once more."""
    declined = values.transform_filter("isValid(datum.since)")
    words = declined.transform_filter("isValid(datum.words) && datum.time >= datum.since").transform_aggregate(
        time="min(since)", level="min(level)", groupby=["words"]
    )
    levels = declined.mark_line(color=theme.INK, strokeWidth=2, strokeDash=[5, 3], interpolate="step-after")
    return [
        *[declined.mark_line(color=theme.PALETTE[1], strokeWidth=1.5).encode(detail="series:N")] * is_crowded,
        levels.encode(y="level:Q", detail="series:N"),
        words.mark_text(color=theme.INK, align="right", dx=-6, fontWeight="bold").encode(y="level:Q", text="words:N"),
    ]
