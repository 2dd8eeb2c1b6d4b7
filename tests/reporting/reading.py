"""A report's text, without a browser."""

import base64
import gzip
import html
import json
import re


def sections(path):
    """What the page holds for each address."""
    found = re.findall(r'data-address="(.*?)">(.*?)<', path.read_text(encoding="utf-8"))
    return {address: json.loads(gzip.decompress(base64.b64decode(packed))) for address, packed in found}


def panels(path, address=None):
    """The HTML of each panel of the overview, or of a run, by title."""
    text = sections(path)[address]["html"] if address else path.read_text(encoding="utf-8").partition("</main>")[0]
    return dict(re.findall(r"<article.*?<h2>(.*?)</h2>(.*?)</article>", text, re.DOTALL))


def words(panel):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", panel)).split())


def rows(panel):
    """The rows of its table, as the text of each cell by heading."""
    headings = [words(cell) for cell in re.findall(r"<th\b.*?</th>", panel)]
    lines = re.findall(r"<tr>(.*?)</tr>", panel.partition("<tbody>")[2], re.DOTALL)
    return [dict(zip(headings, map(words, re.findall(r"<td.*?</td>", line, re.DOTALL)), strict=True)) for line in lines]


def source(panel):
    return html.unescape(re.search(r"<code>(.*?)</code>", panel, re.DOTALL)[1])
