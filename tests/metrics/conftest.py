"""One fixture runs each test here on the Polars expressions and on the SQL macros."""

from collections.abc import Callable
from dataclasses import dataclass

import duckdb
import polars as pl
import pytest

from tests.conformance import engines
from tests.conformance.cases import Case
from tests.conformance.matrix import Engine
from tests.sql.bare import query


@dataclass(frozen=True)
class Language:
    grouped: Engine
    whole: Callable[[pl.DataFrame, Case], float | None]
    error: type[Exception]

    def value(self, metric, truth, prediction, weight=None, **options):
        """A metric of lists or Series."""
        columns = {"y": truth, "p": prediction} | ({} if weight is None else {"w": weight})
        return self.whole(pl.DataFrame(columns), Case(metric, "y", "p", options, None if weight is None else "w"))

    def by_name(self, table, case):
        return {name: value for _, name, value in self.grouped(table, [case])}

    def refusal(self, match):
        return pytest.raises(self.error, match=f"frametune: .*({match})")


LANGUAGES = {
    "polars": Language(
        engines.group_by, lambda table, case: table.select(engines.expression(case)).item(), pl.exceptions.PolarsError
    ),
    "sql": Language(
        engines.sql_group_by,
        lambda table, case: query(f"SELECT {engines.macro_call(case)} FROM t", t=table).item(),
        duckdb.Error,
    ),
}


@pytest.fixture(scope="session", params=LANGUAGES)
def engine(request):
    return LANGUAGES[request.param]
