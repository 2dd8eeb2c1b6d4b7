"""The metric reference and the table of names keep up with the catalogue."""

import re

from docs.generate_metrics import PAGE, page
from tests.inside import CATALOGUE
from tests.sql.bare import query


def test_the_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python -m docs.generate_metrics"


def test_each_sql_form_is_the_metrics_own_and_runs():
    forms = re.findall(r"`(ft_(\w+)\(.*\))` \|$", page(), re.MULTILINE)
    assert [name for _, name in forms] == list(CATALOGUE)
    calls = ", ".join(form for form, _ in forms)
    table = "(VALUES (1, 1, 0.9, 1), (0, 1, 0.6, 2), (0, 0, 0.1, 3)) AS t(truth, estimate, score, day)"
    assert query(f"SELECT {calls} FROM {table}").shape == (1, len(CATALOGUE))


def test_every_metric_is_in_the_table_of_names():
    text = PAGE.with_name("names.md").read_text(encoding="utf-8")
    table = text.partition("## Metrics")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE) == list(CATALOGUE)
