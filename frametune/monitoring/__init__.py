"""Evaluations that are kept in a results file, and what can be asked of them later."""

from frametune.monitoring.loading import Record, load_record
from frametune.monitoring.recording import record

__all__ = ["Record", "load_record", "record"]
