"""The time that a call of `tune` may take."""

import math
import re
import time
from datetime import timedelta
from typing import TypeAlias

from frametune.errors import FrametuneError
from frametune.tuning.models.describe import plain

Timeout: TypeAlias = str | float | timedelta

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3_600, "d": 86_400, "": 1}
_PART = r"(\d+(?:\.\d+)?)(ms|s|m|h|d|$)"


def deadline_of(timeout: Timeout | None) -> float:
    """When the time is up, by `time.monotonic`."""
    if timeout is None:
        return math.inf
    seconds = timeout.total_seconds() if isinstance(timeout, timedelta) else plain(timeout)
    if isinstance(seconds, str) and re.fullmatch(f"(?:{_PART})+", seconds):
        seconds = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, seconds))
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds >= 0:
        raise FrametuneError(f"timeout is {timeout!r}. Give seconds, or a span such as '90s', '10m' or '1h30m'.")
    return time.monotonic() + seconds
