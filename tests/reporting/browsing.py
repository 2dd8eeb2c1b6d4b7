"""A report as a reader meets it."""

import contextlib

import duckdb

import frametune as ft

_ROWS = """table => {
    const text = (cell) => cell.innerText.replace(/\\s+/g, " ").trim();
    const headings = [...table.querySelectorAll("thead th")].map((heading) => heading.textContent);
    const rows = [...table.querySelectorAll("tbody tr:not([hidden])")];
    return rows.map((row) => Object.fromEntries(headings.map((heading, at) => [heading, text(row.cells[at])])));
}"""


def value(text):
    """The number that a cell starts with."""
    return float(text.removeprefix("≈ ").split()[0].replace(",", ""))


class Page:
    def __init__(self, browser, path, address="", *, phone=False):
        # A zone behind UTC would show a period under the previous month if times were taken as local.
        self.tab = browser.new_page(
            viewport={"width": 375 if phone else 1280, "height": 800},
            has_touch=phone,
            offline=True,
            timezone_id="America/Los_Angeles",
        )
        self.tab.set_default_timeout(120_000)
        self.path, self.complaints = path, []
        self.tab.on("console", lambda message: self.complaints.append(message.text))
        self.tab.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.tab.on("dialog", lambda dialog: self.complaints.append(dialog.message))
        self.tab.on("request", lambda asked: asked.url.startswith("file:") or self.complaints.append(asked.url))
        self.go(address)

    def go(self, address):
        self.tab.goto(self.path.as_uri() + address)
        self.settle()

    def settle(self):
        self.tab.evaluate("new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)))")
        self.tab.wait_for_selector("body:not([aria-busy=true])")

    def follow(self, name):
        self.tab.get_by_role("link", name=name, exact=True).first.click()
        self.settle()

    def panel(self, title):
        return self.tab.locator(".panel:visible").filter(has=self.tab.get_by_role("heading", name=title, level=2))

    def text(self, title):
        return " ".join(self.panel(title).inner_text().split())

    def pick(self, **choices):
        for menu, choice in choices.items():
            self.tab.locator(f"select[name={menu}]").select_option(label=choice)
            self.settle()

    def rows(self, title):
        return self.panel(title).locator(".scroll table").first.evaluate(_ROWS)

    def tiles(self, title):
        tiles = self.panel(title).locator(".tiles").first
        return dict(zip(*(tiles.locator(tag).all_text_contents() for tag in ("dt", "b")), strict=True))

    def slide_to(self, threshold):
        slider = self.tab.get_by_role("slider").first
        while (now := self.threshold()) != threshold:
            slider.press("ArrowRight" if now < threshold else "ArrowLeft")
            assert self.threshold() != now
            assert (self.threshold() - threshold) * (now - threshold) >= 0, f"There is no stop at {threshold}."

    def threshold(self):
        return float(self.tab.locator("output").first.inner_text())

    def cells(self):
        return {name: value(self.tab.locator(f".{name} b").first.inner_text()) for name in ("tp", "fp", "fn", "tn")}

    def reading(self):
        """What a chart says of the point that was picked."""
        return dict(zip(*(self.tab.locator(f".tip {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))

    def read(self, chart, *keys):
        for key in keys:
            chart.press(key)
        return self.reading()

    def run_source(self, title):
        """The result of the SQL, or of the last line of the Python, that a panel shows."""
        code, language = (self.panel(title).locator(f".source {tag}").text_content() for tag in ("code", "summary"))
        if language == "SQL":
            with duckdb.connect(self.path.with_suffix(".duckdb"), read_only=True) as connection:
                return connection.sql(code).pl()
        *statements, last = code.splitlines()
        with contextlib.chdir(self.path.parent):
            exec("\n".join(statements), namespace := {"ft": ft})
            return eval(last, namespace)

    def overflows(self):
        return self.tab.evaluate("document.documentElement.scrollWidth > innerWidth")
