"""What a pool leaves out or mixes, in words."""

from collections.abc import Iterator

import polars as pl

from frametune.engine.table import GROUP
from frametune.errors import listing
from frametune.monitoring.selection import day_or_time
from frametune.pooling.pools import Pools
from frametune.store.records import StoredRecord


def missing(record: StoredRecord, pools: Pools) -> Iterator[str]:
    """Why some values are null, or not exact."""
    never = [name for name in pools.lacking if record.recipes[name].pools is None]
    if never:
        yield (
            f"{listing(never)} cannot be rolled up, since no summary gives a median, mase, a 'hand_till' average or a "
            "function of your own. The value is null except for single groups; evaluate the rows for the others."
        )
    if gaps := {name: rows for name, rows in pools.lacking.items() if name not in never}:
        lines = record.lines[pl.concat(gaps.values())["line"].unique()]
        cause = " They were stored by an earlier release." if lines["n_unlabelled"].is_null().all() else ""
        again = f"Record {_periods(lines)} again" if record.details.every else "Record it again"
        yield (
            f"{listing(gaps)} cannot be rolled up over groups that have no summary for that, and are null there."
            f"{cause} {again}, with if_exists='update'."
        )
    if pools.mixed.height:
        lines = pools.mixed.hstack(record.lines[pools.mixed["line"]].select("clock")).sort("clock")
        cuts = [
            f"{cut or 'given labels'} in {_periods(rows)}"
            for (cut,), rows in lines.group_by("cut", maintain_order=True)
        ]
        yield (
            f"The scores were not always cut in the same way: {'; '.join(cuts[:4])}. Metrics of labels add up the "
            "decisions as they were made, and are not marked exact. For one cut throughout, give threshold=."
        )


def unsummarised(lines: pl.DataFrame, buckets: pl.DataFrame) -> Iterator[str]:
    if (lines := lines.filter(pl.col("weight_sum") > 0).join(buckets, on="line", how="anti")).height:
        yield f"The summary lacks {lines['n'].sum():,} rows, stored without one. Record {_periods(lines)} again."


def uneven(members: pl.DataFrame) -> Iterator[str]:
    """Where pools that look alike cover different rows. `members` are the lines with their GROUP."""
    if members[GROUP].is_unique().all():
        return
    if (waiting := members.filter(pl.col("n_unlabelled") > 0)).height:
        count = waiting.unique(["period", "segment"])["n_unlabelled"].sum()
        when = "" if waiting["clock"].is_null().all() else f", in {_periods(waiting)}"
        yield f"The values leave out {count:,} rows that have no truth yet{when}."
    groups = members.n_unique(["period", "segment"])
    if (short := members.group_by("model").len().filter(pl.col("len") < groups).sort("model")).height:
        model, count = short.row(0)
        yield (
            f"The model {model!r}{_and_others(short)} covers only {count:,} of the {groups:,} segments and periods, "
            "so the models are not measured on the same rows. Narrow them with since=, before= or where=."
        )
    periods = members["period"].drop_nulls().n_unique()
    covered = members.drop_nulls("period").group_by("segment").agg(pl.n_unique("period"))
    if (short := covered.filter(pl.col("period") < periods).sort("period", "segment")).height:
        segment, count = short.row(0)
        yield (
            f"The segment {segment}{_and_others(short)} covers only {count:,} of the {periods:,} periods, so a "
            "difference between values may come from which rows they hold."
        )


def _and_others(short: pl.DataFrame) -> str:
    return f", one of {short.height:,} with gaps," if short.height > 1 else ""


def _periods(lines: pl.DataFrame) -> str:
    periods = [day_or_time(period) for period in lines["clock"].drop_nulls().unique().sort()]
    if not periods:
        return "the rows without a period"
    if len(periods) > 4:
        return f"the {len(periods):,} periods from {periods[0]} to {periods[-1]}"
    return f"the period{'s' * (len(periods) > 1)} {', '.join(periods)}"
