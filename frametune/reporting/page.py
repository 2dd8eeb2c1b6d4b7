"""The page as a whole: what it holds, how it stays small, and writing it."""

import dataclasses
import datetime as dt
import os
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import jinja2
from markupsafe import Markup

from frametune.errors import FrametuneError
from frametune.plot.embedding import javascript
from frametune.reporting import queries
from frametune.reporting.content import Panel, clipped, counted, number, spread
from frametune.reporting.evaluations import EvaluationSection
from frametune.reporting.queries import query
from frametune.reporting.runs import RunSection
from frametune.store import Db, read

_SECTION_BYTES = 1_700_000  # what 3 MB leaves beside the chart library and the overview
_MOST_LISTED = 200
_MOST_RUNS, _MOST_EVALUATIONS = 40, 20
_DETAILS = [*(2**-halvings for halvings in range(8)), 0]

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("frametune.reporting", "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"number": number, "spread": spread, "counted": counted, "clipped": clipped}


def report(db: Db, path: str | os.PathLike[str], *, title: str | None = None) -> Path:
    """Write the results file `db` as one HTML page that works offline, and return its path.

    The page has an overview, each tuning run and each recorded evaluation, with the SQL behind every panel.
    It stays under 3 MB: where there is too much, a panel holds the best candidates, largest segments and
    latest periods, and says so. `title` is the heading, by default the name of the results file.
    """
    if not isinstance(path, str | os.PathLike):
        raise FrametuneError(f"`path` is where to write the page, such as 'report.html', not {path!r}.")
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        raise FrametuneError(f"A report is a web page, and '{target}' is not named like one. End the path with .html.")
    with read(db) as connection:
        runs = connection.sql(query(queries.RUNS)).pl().to_dicts()
        evaluations = connection.sql(query(queries.EVALUATIONS)).pl().to_dicts()
        sections: dict[str, RunSection | EvaluationSection] = {}
        for place, run in enumerate(runs[:_MOST_RUNS], 1):
            sections[f"run-{place}"] = RunSection(connection, run)
        for place, evaluation in enumerate(evaluations[:_MOST_EVALUATIONS], 1):
            sections[f"evaluation-{place}"] = EvaluationSection(connection, evaluation)
    rendered = _fit(sections)
    page = _TEMPLATES.get_template("page.html").render(
        title=title or Path(db).stem,
        file=Path(db).name,
        written=dt.datetime.now(dt.UTC),
        runs=runs,
        evaluations=evaluations,
        most_listed=_MOST_LISTED,
        runs_sql=query(queries.RUNS),
        evaluations_sql=query(queries.EVALUATIONS),
        sections=rendered,
        style=_asset("style.css"),
        scripts=[Markup(javascript()), *map(_asset, ["charts.js", "slider.js", "page.js"])] if rendered else [],
    )
    _write(page, target)
    return target


def _fit(sections: dict[str, RunSection | EvaluationSection]) -> dict[str, Markup]:
    """The sections as HTML. While they are too large, the largest gives up half its detail."""
    template = _TEMPLATES.get_template("section.html")
    details = {anchor: iter(_DETAILS) for anchor in sections}

    def render(anchor: str) -> bytes:
        if (detail := next(details[anchor], None)) is None:
            return b""
        section = sections[anchor]
        panels = _paired(section.panels(detail))
        return template.render(anchor=anchor, section=section, panels=panels, cut=not detail).encode()

    rendered = {anchor: render(anchor) for anchor in sections}
    while sum(map(len, rendered.values())) > _SECTION_BYTES:
        largest = max(rendered, key=lambda anchor: len(rendered[anchor]))
        rendered[largest] = render(largest)
    return {anchor: Markup(html.decode()) for anchor, html in rendered.items() if html}


def _paired(panels: list[Panel]) -> list[Panel]:
    """The first two panels stand side by side only if both are willing to."""
    if len(panels) > 1 and panels[0].half and panels[1].half:
        return panels
    return [dataclasses.replace(panel, half=False) for panel in panels]


def _asset(name: str) -> Markup:
    return Markup(files("frametune.reporting").joinpath("assets", name).read_text(encoding="utf-8"))


def _write(page: str, target: Path) -> None:
    """Write the page whole or not at all."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=target.parent, prefix=".report-") as folder:
            draft = Path(folder, target.name)
            draft.write_text(page, encoding="utf-8")
            draft.replace(target)
    except OSError as error:
        raise FrametuneError(
            f"Cannot write the report to '{target}': {error}. Give a file in a folder that may be written to."
        ) from error
