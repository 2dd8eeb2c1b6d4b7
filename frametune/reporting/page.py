"""The page as a whole: what it holds, how it stays small, and writing it."""

import datetime as dt
import os
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

from duckdb import DuckDBPyConnection
from markupsafe import Markup

from frametune.errors import FrametuneError, FrametuneWarning, unknown
from frametune.plot.embedding import javascript
from frametune.reporting import overview
from frametune.reporting.content import labels, pack
from frametune.reporting.evaluation import Evaluation
from frametune.reporting.overview import Item
from frametune.reporting.runs import RunSection
from frametune.reporting.templates import asset, render
from frametune.store import Db, read
from frametune.store.records import StoredRecord
from frametune.store.tables import fetch

_MOST_BYTES = 2_950_000
_MOST_LISTED, _MOST_NAMED = 300, 1_000
_DETAILS = [2**-halvings for halvings in range(9)]
_SCRIPTS = ["elements.js", "tables.js", "charts.js", "sources.js", "scores.js", "evaluation.js", "page.js"]


class _Section(Protocol):
    def data(self, detail: float) -> dict[str, Any]: ...


def report(
    db: Db, path: str | os.PathLike[str], *, title: str | None = None, names: str | Iterable[str] | None = None
) -> Path:
    """Write the results file `db` as one HTML page that works offline, and return its path.

    It opens on what needs attention, and has an address for each tuning run and each recorded evaluation. It stays
    under 3 MB: where there is too much, time is coarsened, the worst segments are kept, and the rest is named.

    Args:
        title: The heading, by default the name of the results file.
        names: The runs and records to show, by default all.
    """
    if not isinstance(path, str | os.PathLike):
        raise FrametuneError(f"`path` is where to write the page, such as 'report.html', not {path!r}.")
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise FrametuneError(f"A report is a web page, and '{target}' is not named like one. End the path with .html.")
    # What the library would warn of is said on the page, beside the numbers.
    with read(db) as connection, warnings.catch_warnings(action="ignore", category=FrametuneWarning):
        items, sections, unlisted = _contents(connection, names, Path(db).name)
    scripts = [Markup(javascript()), *map(asset, _SCRIPTS)] if items else []

    def page(packed: Mapping[str, str]) -> str:
        return render(
            "page.html",
            title=title or Path(db).stem,
            file=Path(db).name,
            written=dt.datetime.now(dt.UTC),
            is_chosen=names is not None,
            **overview.tables(items, packed),
            sql={"runs": overview.RUNS, "evaluations": overview.EVALUATIONS},
            left_out=len(items) - len(packed),
            unlisted=labels(unlisted[:_MOST_NAMED]),
            unnamed=max(len(unlisted) - _MOST_NAMED, 0),
            sections=packed,
            style=asset("style.css"),
            scripts=scripts,
        )

    _write(page(_fit(sections, _MOST_BYTES - len(page(dict.fromkeys(sections, "")).encode()))), target)
    return target


def _contents(
    connection: DuckDBPyConnection, names: str | Iterable[str] | None, file: str
) -> tuple[list[Item], dict[str, _Section], list[str]]:
    """The rows of the overview, their sections from the most wanted down, and the names that have no row."""
    runs = fetch(connection, overview.RUNS).to_dicts()
    records = fetch(connection, "SELECT name, updated_at FROM ft_records ORDER BY updated_at DESC, name").to_dicts()
    wanted = _wanted(names, [*(run["run"] for run in runs), *(record["name"] for record in records)])
    runs, records = [run for run in runs if run["run"] in wanted], [each for each in records if each["name"] in wanted]
    newest = [run["run"] for run in sorted(runs, key=lambda run: run["created_at"], reverse=True)]
    unlisted = [*(record["name"] for record in records[_MOST_LISTED:]), *newest[_MOST_LISTED:]]
    runs, records = [run for run in runs if run["run"] in newest[:_MOST_LISTED]], records[:_MOST_LISTED]

    found: list[tuple[dt.datetime, Item, _Section]] = []
    for record, label in zip(records, labels([record["name"] for record in records]), strict=True):
        evaluation = Evaluation(StoredRecord(connection, record["name"]), label, file)
        found.append((record["updated_at"], evaluation.item, evaluation))
    for run, item in zip(runs, overview.run_items(connection, runs), strict=True):
        found.append((run["created_at"], item, RunSection(connection, run, item.label)))
    by_need = sorted(found, key=lambda each: (bool(each[1].findings), each[0]), reverse=True)
    return [item for _, item, _ in found], {item.address: section for _, item, section in by_need}, unlisted


def _wanted(names: str | Iterable[str] | None, known: list[str]) -> set[str]:
    if names is None:
        return set(known)
    given = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not given:
        raise FrametuneError("The list of names is empty. Name a run or a record, or leave it out for all of them.")
    for name in given:
        if name not in known:
            raise unknown("run or record", name, dict.fromkeys(known))
    return set(given)


def _fit(sections: Mapping[str, _Section], room: int) -> dict[str, str]:
    """The sections, packed. While they are too large the largest gives up half its detail, and then the last go."""
    details = {address: list(_DETAILS) for address in sections}
    packed = {address: pack(section.data(details[address].pop(0))) for address, section in sections.items()}
    while packed and sum(map(len, packed.values())) > room:
        # A section within an even share of the room has too little to give.
        large = [address for address in packed if details[address] and len(packed[address]) > room / len(packed)]
        if large:
            largest = max(large, key=lambda address: len(packed[address]))
            packed[largest] = pack(sections[largest].data(details[largest].pop(0)))
        else:
            packed.popitem()
    return packed


def _write(page: str, target: Path) -> None:
    """Write the page whole or not at all."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".report-") as folder:
            draft = Path(folder, target.name)
            draft.write_text(page, encoding="utf-8", newline="\n")
            draft.replace(target)
    except OSError as error:
        raise FrametuneError(
            f"Cannot write the report to '{target}': {error}. Give a file in a folder that may be written to."
        ) from error
