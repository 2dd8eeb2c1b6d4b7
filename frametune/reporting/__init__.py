"""A results file as one HTML page."""

from frametune.reporting.page import report

__all__ = ["report"]
