"""Redraw the pictures by running the examples in the docs: ``python docs/images/draw.py``.

It needs the `test` extra, and chromium on the PATH.
"""

import ast
import contextlib
import re
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

IMAGES = Path(__file__).resolve().parent
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:!\[[^]]*\]\(images/(.*?)\))?", re.DOTALL)


def run_page(name: str) -> None:
    """Run a page's examples. One that a picture follows ends in the chart to save there."""
    namespace: dict[str, object] = {}
    for source, picture in EXAMPLE.findall((IMAGES.parent / name).read_text(encoding="utf-8")):
        *statements, last = ast.parse(source).body
        exec(ast.unparse(statements if picture else [*statements, last]), namespace)
        if picture:
            eval(ast.unparse(last), namespace).save(IMAGES / picture, scale_factor=1.5)


def photograph(page: Path, address: str, height: int, picture: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1280, "height": height}, offline=True)
        tab.goto(page.resolve().as_uri() + address)
        tab.wait_for_selector("body[aria-busy=false]")
        tab.screenshot(path=picture)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_page("charts.md")
        run_page("monitoring.md")
        run_page("report.md")
        photograph(Path("report.html"), "#evaluation/live", 1250, IMAGES / "report.png")
        photograph(Path("report.html"), "", 800, IMAGES / "report_overview.png")
