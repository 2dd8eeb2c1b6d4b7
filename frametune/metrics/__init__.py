"""Metrics as Polars expressions. Importing the families fills the catalogue, in this order."""

# isort: off
from frametune.metrics import regression, labels, probability, ranking

__all__ = ["labels", "probability", "ranking", "regression"]
