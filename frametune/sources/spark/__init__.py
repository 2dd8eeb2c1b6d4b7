"""Spark DataFrames. Importing this needs PySpark."""

from frametune.sources.spark.rows import header_of, open_spark, union, with_columns

__all__ = ["header_of", "open_spark", "union", "with_columns"]
