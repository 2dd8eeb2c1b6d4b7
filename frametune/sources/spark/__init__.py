"""Spark DataFrames. Importing this needs PySpark."""

from frametune.sources.spark.rows import open_spark, with_columns

__all__ = ["open_spark", "with_columns"]
