"""A report as a reader meets it."""


class Page:
    def __init__(self, browser, path, *, width=1280):
        # A zone behind UTC would show a period under the previous month if times were taken as local.
        self.tab = browser.new_page(
            viewport={"width": width, "height": 900}, offline=True, timezone_id="America/Los_Angeles"
        )
        self.tab.set_default_timeout(120_000)
        self.complaints = []
        address = path.as_uri()
        self.tab.on("console", lambda message: self.complaints.append(message.text))
        self.tab.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.tab.on("dialog", lambda dialog: self.complaints.append(dialog.message))
        self.tab.on("request", lambda asked: asked.url == address or self.complaints.append(asked.url))
        self.tab.goto(address)
        self.settle()

    def settle(self):
        self.tab.wait_for_selector("body:not([aria-busy=true])")

    def panel(self, title):
        return self.tab.locator(".panel", has=self.tab.get_by_role("heading", name=title))

    def pick(self, panel, **choices):
        for menu, choice in choices.items():
            panel.get_by_role("combobox", name=menu).select_option(choice)
        self.settle()

    def slide_to(self, panel, threshold):
        slider = panel.get_by_role("slider")
        slider.press("Home")
        for _ in range(int(slider.get_attribute("max"))):
            if float(panel.locator("output").inner_text()) >= threshold:
                break
            slider.press("ArrowRight")

    def cells(self, panel):
        texts = {name: panel.locator(f"[data-cell={name}] b").inner_text() for name in ("tp", "fp", "fn", "tn")}
        return {name: float(text.replace(",", "")) for name, text in texts.items()}

    def overflows(self):
        return self.tab.evaluate("document.documentElement.scrollWidth > innerWidth")
