"""The errors and warnings that users see, and the phrases they share."""

import difflib
import inspect
import warnings
from collections.abc import Container, Iterable


class FrametuneError(ValueError):
    """Input that cannot give a right answer. The message names the cause and the fix."""


class FrametuneWarning(UserWarning):
    """Something about a result that its reader should know, such as rows left out."""


class AdviceWarning(FrametuneWarning):
    """A result that is right but easily misread, such as an accuracy no better than guessing."""


def warn(message: str, category: type[FrametuneWarning] = FrametuneWarning) -> None:
    """Warn, pointing at the user's line however deep in the package the call is."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "frametune":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def listing(values: Iterable[object], *, most: int = 8) -> str:
    """Values as a phrase, cut short when there are many.

    >>> listing(["no", "yes"]), listing(range(5), most=3)
    ("'no' and 'yes'", '0, 1, 2 and 2 more')
    """
    shown = [repr(value) for value in values]
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]])) or "nothing"


def unknown(
    kind: str,
    name: object,
    known: Iterable[str],
    *,
    most: int = 20,
    meant: str | None = None,
    taken: Container[str] = (),
) -> FrametuneError:
    """The error for a name that is not among the known ones. Those `taken` for other uses are not suggested.

    >>> print(unknown("metric", "rsme", ["rmse", "mae"]))
    There is no metric 'rsme'. Did you mean 'rmse'? The choices are 'rmse' and 'mae'.
    """
    choices = list(known)
    by_spelling = {choice.casefold(): choice for choice in choices if choice not in taken}
    close = difflib.get_close_matches(str(name).casefold(), by_spelling, n=1)
    meant = meant or (by_spelling[close[0]] if close else None)
    hint = f" Did you mean {meant!r}?" if meant else ""
    return FrametuneError(f"There is no {kind} {name!r}.{hint} The choices are {listing(choices, most=most)}.")
