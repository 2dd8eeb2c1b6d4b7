"""The names of a table's columns, against those that were asked for."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from frametune.errors import FrametuneError, listing, unknown


def require_columns(columns: Sequence[str], names: Collection[str]) -> None:
    for name in columns:
        if name not in names:
            raise unknown("column", name, names, taken=columns)


def numbered_repeats(
    names: dict[int, str], columns: Sequence[str], owner: object, fold: Callable[[str], str] = str
) -> dict[int, str]:
    """The names by position, with a number after any that repeats. It is an error to ask for such a name.

    >>> numbered_repeats({0: "p", 1: "y", 2: "p"}, ["y"], "The table")
    {0: 'p_1', 1: 'y', 2: 'p_2'}
    """
    for repeated, count in Counter(names.values()).items():
        if count == 1:
            continue
        places = [at for at, name in names.items() if name == repeated]
        free = (f"{repeated}_{n}" for n in range(1, len(names) + 2) if f"{repeated}_{n}" not in names.values())
        renamed = dict(zip(places, free, strict=False))
        if fold(repeated) in map(fold, columns):
            raise FrametuneError(
                f"{owner} has {count} columns named {repeated!r}. Ask for one of them: from left to "
                f"right they are read as {listing(renamed.values())}."
            )
        names = names | renamed
    return names
