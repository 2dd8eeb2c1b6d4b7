"""What a chart puts on the page, read from Vega's scene graph."""

import vl_convert

AWKWARD_NAMES = ["a.b[0]", 'it\'s "x"\\', "</script><b>", "^a$", "*", "constructor", "two\u2028lines", "x", "panel"]


class Drawing:
    def __init__(self, chart):
        self.marks = list(_marks(vl_convert.vegalite_to_scenegraph(chart.to_dict())["scenegraph"]))

    def texts(self, role=None):
        marks = [mark for mark in self.marks if mark["marktype"] == "text" and role in (None, mark["role"])]
        return [_visible(item["text"]) for mark in marks for item in mark["items"]]

    def ticks(self, orient):
        """The labels along the 'bottom' or 'left' axes."""
        axes = [item for mark in self.marks if mark["role"] == "axis" for item in mark["items"]]
        marks = [mark for axis in axes if axis["orient"] == orient for mark in axis["items"]]
        return [item["text"] for mark in marks if mark["role"] == "axis-label" for item in mark["items"]]

    def items(self, kind):
        """The visible marks of this kind that stand for data, not parts of axes or legends."""
        return [item for items in self._of(kind) for item in items if item.get("opacity") != 0]

    def lines(self):
        return [items for items in self._of("line") if items]

    def _of(self, kind):
        return [mark["items"] for mark in self.marks if mark["marktype"] == kind and mark["role"] == "mark"]


def _visible(text):
    if isinstance(text, list):
        return " · ".join(map(_visible, text))
    return text.replace("\N{WORD JOINER}", "") if isinstance(text, str) else text


def _marks(mark):
    yield mark
    for item in mark["items"]:
        for child in item.get("items", []):
            yield from _marks(child)
