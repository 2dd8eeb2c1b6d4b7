"""`Record`: what can be asked of a stored evaluation."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from frametune.engine.grouping import Span
from frametune.errors import FrametuneError, unknown
from frametune.metrics.catalogue import Metrics
from frametune.monitoring import rolling
from frametune.monitoring.selection import Columns, Selection, When, Where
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
