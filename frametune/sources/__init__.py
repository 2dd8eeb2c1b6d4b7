"""Every input becomes a Polars LazyFrame, or is reduced to one."""

from frametune.sources.file import File
from frametune.sources.frames import Data, is_spark, open_table

__all__ = ["Data", "File", "is_spark", "open_table"]
