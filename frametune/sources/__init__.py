"""Every input becomes a Polars LazyFrame, or is reduced to one."""

from frametune.sources.file import File
from frametune.sources.frames import Data, is_spark, open_table, with_text_as_written
from frametune.sources.pandas_tables import as_pandas, index_names

__all__ = ["Data", "File", "as_pandas", "index_names", "is_spark", "open_table", "with_text_as_written"]
