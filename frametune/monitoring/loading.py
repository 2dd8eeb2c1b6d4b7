"""`Record`: what can be asked of a stored evaluation."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta

import polars as pl

from frametune.engine.grouping import Span
from frametune.errors import FrametuneError, unknown
from frametune.metrics.catalogue import Metrics
from frametune.monitoring import checks, declines, rolling
from frametune.monitoring.selection import Columns, Selection, When, Where
from frametune.monitoring.watching import Watch
from frametune.store.database import Db, FileStore, check_name
from frametune.store.records import StoredRecord
from frametune.store.tables import fetch


class Record:
    """An evaluation in a results file, from `load_record`. Each call reads the file as it then is."""

    def __init__(self, db: Db, name: str) -> None:
        check_name(name)
        self._store, self.name = FileStore(db), name
        with self._selected():
            pass

    def __repr__(self) -> str:
        return f"<Record {self.name!r} in {self._store}>"

    def metrics(
        self,
        names: Metrics | None = None,
        *,
        by: Columns = None,
        every: Span = None,
        since: When = None,
        before: When = None,
        where: Where = None,
        threshold: float | None = None,
        ci: float | None = None,
    ) -> pl.DataFrame:
        """Metrics of the recorded groups taken together: `metric value n n_positive exact`.

        Args:
            names: By default the recorded metrics. Most others that suit the same columns work too.
            by: Some of the recorded segment columns. Without it and `every`, there is one total.
            every: A span that the recorded one fits into, such as "1mo" for days.
            since: A date or ISO text. Takes the periods that start then or later.
            before: Takes the periods that start earlier than this.
            where: For recorded segment columns, the value or list of values to take.
            threshold: Cut the scores here, in place of where they were cut when recorded.
            ci: The level of DeLong's and Wilson's intervals, such as 0.95. It adds `lower upper`.

        Where `exact` is false, `roc_auc` is within 0.001 of the value on the rows, and other metrics within 0.01.
        A value that cannot be rolled up is null, with a warning.
        """
        with self._selected(since, before, where) as selection:
            return rolling.metrics(selection, names, by, every, threshold, ci)

    def summary(self, *, since: When = None, before: When = None, where: Where = None) -> pl.DataFrame:
        """The scores as weighted rows for any table function: the segment columns, `period model truth score weight n`.

        `truth` is Boolean, and null while unknown. With a score per class there is `class` too, each against the rest.
        """
        with self._selected(since, before, where) as selection:
            return rolling.summary(selection)

    def declines(
        self,
        metric: Metrics | None = None,
        *,
        by: Columns = None,
        every: Span = None,
        since: When = None,
        before: When = None,
        where: Where = None,
        min_change: float = 0,
        alpha: float = 0.05,
    ) -> pl.DataFrame:
        """The groups whose metric has taken a lasting step for the worse, worst first.

        The columns are those of `by`, and `model metric since value baseline_value difference n p_value`. `since` is
        the first worse period. `value` pools the `n` rows from there on, and `baseline_value` those before.

        Args:
            metric: By default the first that was recorded. It may be a list.
            by: By default the recorded segment columns; `[]` is the total.
            every: The span of the periods that are compared, by default the recorded one.
            min_change: Leave out smaller differences.
            alpha: The chance of any row when nothing has changed, over all groups and dates together.

        A group needs eight periods with a value. The other arguments are those of `metrics`.
        """
        with self._selected(since, before, where) as selection:
            return declines.declines(selection, metric, by, every, min_change, alpha)

    def check(
        self,
        *,
        at_least: Mapping[str, float] | None = None,
        at_most: Mapping[str, float] | None = None,
        max_age: str | timedelta | None = None,
        declines: bool = True,
        by: Columns = None,
        every: Span = None,
        since: When = None,
        where: Where = None,
        ci: float | None = 0.95,
    ) -> pl.DataFrame:
        """What needs attention, or no rows: the `by` columns and `period model rule metric value limit message`.

        Args:
            at_least, at_most: Bounds such as `{"roc_auc": 0.8}` on each group's latest period with labels. `"psi"` is
                the drift of the latest scores from the earlier ones. A bound with no value to meet is `unchecked`.
            max_age: A group is `stale` if its latest period ended longer ago than this, such as "2d".
            declines: Whether each of `declines()` is a finding.
            by: By default each recorded segment, and the total too. `[]` is the total alone.
            ci: Where a metric has an interval, all of it must be beyond the bound. With None, the value alone counts.

        The other arguments are those of `metrics`.
        """
        with self._selected(since, None, where) as selection:
            watch = Watch(selection, by, every, with_total=by is None)
            return checks.check(watch, {"at_least": at_least, "at_most": at_most}, max_age, declines, ci)

    @contextmanager
    def _selected(self, since: When = None, before: When = None, where: Where = None) -> Iterator[Selection]:
        with self._store.read(self.name) as connection:
            if not (stored := StoredRecord(connection, self.name)).exists():
                names = fetch(connection, "SELECT name FROM _ft_records ORDER BY name")["name"]
                if names.is_empty():
                    raise FrametuneError(f"{self._store} has no records. Store one with record().")
                raise unknown("record", self.name, names)
            yield Selection(stored, since, before, where)


def load_record(db: Db, name: str) -> Record:
    """The evaluation that `record` stored in the results file `db` under `name`."""
    return Record(db, name)
