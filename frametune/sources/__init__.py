"""Every input becomes a Polars LazyFrame, or is reduced to one.

Other packages import from here, or from `files`, `spark` or `databases`. The last two load their engines.
"""

from frametune.sources.batches import PART, Batches, collect, local_batches, unchanged
from frametune.sources.dates import as_time
from frametune.sources.faults import QueryError, computing
from frametune.sources.file import File
from frametune.sources.frames import Data, column_names, is_spark, open_table, with_text_as_written
from frametune.sources.pandas_tables import as_pandas, index_names
from frametune.sources.stacking import IS_BASELINE, header_of, stacked
from frametune.sources.zones import earlier, first_moment, period_start

__all__ = [
    "IS_BASELINE",
    "PART",
    "Batches",
    "Data",
    "File",
    "QueryError",
    "as_pandas",
    "as_time",
    "collect",
    "column_names",
    "computing",
    "earlier",
    "first_moment",
    "header_of",
    "index_names",
    "is_spark",
    "local_batches",
    "open_table",
    "period_start",
    "stacked",
    "unchanged",
    "with_text_as_written",
]
