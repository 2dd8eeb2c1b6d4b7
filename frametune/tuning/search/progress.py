"""A progress bar for people; nothing for logs."""

import sys
from typing import Any

from tqdm import tqdm


def progress_bar(name: str, fits: int) -> Any:
    """The text bar, which unlike the widget needs nothing more in a notebook."""
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(desc=name, total=fits, unit="fit", leave=False, disable=not watched)
