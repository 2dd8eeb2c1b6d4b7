"""The page's HTML, style and script."""

from importlib.resources import files
from typing import Any

import jinja2
from markupsafe import Markup

from frametune.reporting.content import clipped, counted

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("frametune.reporting", "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"counted": counted, "clipped": clipped}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def asset(name: str) -> Markup:
    return Markup(files("frametune.reporting").joinpath("assets", name).read_text(encoding="utf-8"))
