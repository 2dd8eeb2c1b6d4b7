"""Paths as tables."""

from frametune.sources.files.paths import HAND_SAVED, Kind, extension, find_files
from frametune.sources.files.spreadsheets.grid import fold
from frametune.sources.files.spreadsheets.saved import PLACING, Saved, read_saved

__all__ = ["HAND_SAVED", "PLACING", "Kind", "Saved", "extension", "find_files", "fold", "read_saved"]
