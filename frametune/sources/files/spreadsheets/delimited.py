"""CSV and its relatives as a grid of text.

Polars reads the cells. It pads short rows and does not see long ones in columns that a query skips, so the
shape of the file is checked here first.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import polars as pl

from frametune import unstable
from frametune.errors import FrametuneError, listing, warn
from frametune.sources.file import File, option
from frametune.sources.files.paths import is_part
from frametune.sources.files.spreadsheets.grid import HEAD_LINES, LINE, NUMBER, Grid, find_header
from frametune.sources.files.text import open_text, recoded, scannable, wrong_encoding

# In order of precedence: the commas of "1,5;2,5" are not separators.
_SEPARATORS = "\t;|,"
_SPACED_NAMES = re.compile(r'"[^"]+"( "[^"]+")+\n?')
"""The header that R's write.table gives by default."""


def read_delimited(path: Path, file: File, columns: Sequence[str]) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    with open_text(path, file.encoding) as stream:
        head = list(islice(stream, HEAD_LINES + (file.header_line or 0)))
        has_bare_returns = "\r" in (stream.newlines if isinstance(stream.newlines, tuple) else [stream.newlines])
    if head and head[0].count("\0") > len(head[0]) / 4:
        raise wrong_encoding(path, file.encoding)
    candidates = " " if head and _SPACED_NAMES.fullmatch(head[0]) else _SEPARATORS
    separator = file.separator or max(candidates, key=lambda separator: _regularity(head, separator))
    reader = csv.reader(head, delimiter=separator)
    rows, ends = zip(*((row, reader.line_num) for row in reader), strict=True) if head else ((), ())
    if has_row_names := file.header_line in (None, 1) and _has_row_names(head, rows, separator, path, file):
        rows = (["", *rows[0]], *rows[1:])
    at = find_header(rows, columns, file, path)
    header = _widened(rows[at], rows[at + 1 :])

    source = recoded(path, file.encoding) if has_bare_returns else scannable(path, file.encoding)
    try:
        regular, quoted = _survey(source, ends[at], separator, len(header))
    except (pl.exceptions.PolarsError, OSError):
        recoded(path, file.encoding)  # Raises the more telling error, if the cause is the encoding.
        raise
    may_escape = not regular and (is_part(path) or has_row_names or separator == " ")
    if may_escape and (doubled := _with_doubled_quotes(path, file.encoding, separator, ends[at], len(header))):
        source, regular = doubled, True
    skipped = [] if regular else _ragged_lines(path, file, separator, at + 1, len(header), quoted)
    cells = pl.scan_csv(
        source,
        glob=False,
        has_header=False,
        skip_lines=ends[at],
        separator=separator,
        quote_char='"' if quoted else None,
        schema={str(position): pl.String for position in range(len(header))},
        truncate_ragged_lines=True,
        extra_columns="ignore",
        missing_columns="insert",
        raise_if_empty=False,
    ).with_row_index(LINE, at + 2)
    if file.ragged:
        cells = cells.filter(~pl.col(LINE).is_in(skipped))
    if any(f'{separator} "' in line for line in head):
        cells = cells.with_columns(pl.exclude(LINE).str.replace(r'^ +"(.*)" *$', "$1"))
    return Grid(path, header, cells, separator)


def _regularity(lines: list[str], separator: str) -> float:
    """How many lines this separator cuts into the same number of fields."""
    widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator) if len(row) > 1)
    # With no separator in sight, it is a CSV of one column.
    return max(widths.values(), default=0.5 if separator == "," else 0)


def _has_row_names(head: list[str], rows: Sequence[list[str]], separator: str, path: Path, file: File) -> bool:
    """Whether each row starts with a name that the header has no field for, as R's write.table writes them."""
    body = [row for row in csv.reader((line.replace('\\"', "") for line in head[1:]), delimiter=separator) if row]
    if (
        not body
        or any(len(row) != len(rows[0]) + 1 for row in body[: HEAD_LINES // 2])
        or len({row[0] for row in body}) < len(body)
    ):
        return False
    is_quoted = head[0].rstrip("\n") == separator.join(f'"{name}"' for name in rows[0]) and head[1].startswith('"')
    has_last = any(row[-1].strip() for row in body)
    if is_quoted and (has_last or body[0][0] == "1"):
        return True
    if has_last and len(rows[0]) > 1 and not (file.ragged or file.header_line) and any(map(NUMBER.fullmatch, body[0])):
        raise FrametuneError(
            f"Line 2 of {path} has {len(body[0])} fields where the header (line 1) has {len(rows[0])}, as do the rows "
            "after it. If they start with R's row names, write the file with row.names = FALSE or col.names = NA. "
            "Otherwise add the missing name, or put quotes around numbers with decimal commas."
        )
    return False


def _with_doubled_quotes(path: Path, encoding: str, separator: str, skip: int, width: int) -> bytes | None:
    """The text with \\" inside quotes, which is how Spark and R's write.table write a quotation mark, as CSV has it.

    None unless that is what makes its rows whole.
    """

    def is_whole(text: bytes) -> bool:
        with suppress(csv.Error):
            rows = csv.reader(islice(io.StringIO(text.decode()), skip, None), delimiter=separator, strict=True)
            return all(len(row) in (0, width) for row in rows)
        return False

    def doubled(field: re.Match[bytes]) -> bytes:
        return re.sub(rb'\\(["\\])', lambda escape: b'""' if escape[1] == b'"' else escape[1], field[0])

    with open_text(path, encoding) as stream:
        if not any('\\"' in line for line in stream):
            return None
    edge, text = re.escape(separator.encode()), recoded(path, encoding)
    mended = re.sub(rb'(?<![^\n%b])"(?:[^"\\]|\\.)*+"(?![^\n%b])' % (edge, edge), doubled, text)
    return mended if not is_whole(text) and is_whole(mended) else None


def _widened(header: list[str], rows: Sequence[list[str]]) -> list[str]:
    """The header, with or without trailing separators as the rows have them."""
    header = [re.sub(r'^ +"(.*)" *$', r"\1", name) for name in header]
    named = max(at for at, name in enumerate(header, 1) if name.strip())
    widths = Counter(len(row) for row in rows if any(row))
    usual = max(widths, key=widths.__getitem__, default=len(header))
    if usual < named or any(any(row[len(header) :]) for row in rows if len(row) == usual):
        return header
    return [*header, *[""] * usual][:usual]


def _survey(source: Path | bytes, skip: int, separator: str, width: int) -> tuple[bool, bool]:
    """Whether each line is plainly one whole row, and whether any field is in quotes."""

    def is_whole(line: pl.Expr) -> pl.Expr:
        is_bare = ~line.str.contains_any(['"', "\r"])
        return is_bare & (line.str.count_matches(separator, literal=True) == width - 1)

    line = pl.col("line")
    others = unstable.scan_lines(source, glob=False).slice(skip).filter(~is_whole(line))
    # Polars drops the inner marks of "a "b" c" and of "a \"b\"" without a word.
    edge, in_quotes = pl.escape_regex(separator), '"[^"]*"'
    earlier_fields = f'^(([^"]|{in_quotes})*{edge})?'
    after_spaces = "" if separator == " " else f"| +[^ {edge}]"
    closes_early = line.str.contains(f'{earlier_fields}({in_quotes})+([^ "{edge}]{after_spaces})')
    regular = (is_whole(line.str.replace_all(in_quotes, "")) & ~closes_early) | (line == "")
    quoted = line.str.starts_with('"') | line.str.contains(f'{separator}"', literal=True)
    found = others.select(regular=regular.all(), quoted=quoted.any()).collect()
    return found["regular"].item(), found["quoted"].item()


def _ragged_lines(path: Path, file: File, separator: str, header_line: int, width: int, quoted: bool) -> list[int]:
    """The rows to leave out for their number of fields. Raises, unless an option says what to do."""
    skipped = []
    for line, row in _numbered_rows(path, file, separator, header_line, quoted):
        is_short, is_long = len(row) < width, len(row) > width
        if not (is_long or (is_short and file.ragged != "fill")) or not "".join(row).strip():
            continue
        if file.ragged != "skip":
            fill = ", or 'fill' to take the missing fields as empty" if is_short else ""
            raise FrametuneError(
                f"Line {line} of {path} has {len(row)} field{'s' * (len(row) > 1)} where the header (line "
                f"{header_line}) has {width}: {separator.join(row)[:80]!r}. Mend it, or pass "
                f"{option('ragged', 'skip')} to leave such rows out{fill}."
            )
        skipped.append(line)
    if skipped:
        warn(f"Left out the ragged rows of {path}, {len(skipped):,} in all: line {listing(skipped)}.")
    return skipped


def _numbered_rows(
    path: Path, file: File, separator: str, header_line: int, quoted: bool
) -> Iterator[tuple[int, list[str]]]:
    quotes = 0

    def counted(lines: Iterable[str]) -> Iterator[str]:
        nonlocal quotes
        for text in lines:
            quotes += text.count('"')
            yield text

    with open_text(path, file.encoding) as stream:
        line = sum(1 for _ in islice(csv.reader(stream, delimiter=separator), header_line))
        rows = csv.reader(counted(stream), delimiter=separator, strict=True)
        try:
            for row in islice(rows, file.last_line and max(file.last_line - line, 0)):
                if quoted and quotes % 2:
                    raise csv.Error  # Polars would take the lines up to the next mark for one field.
                line += 1
                yield line, row
        except csv.Error as error:
            raise FrametuneError(
                f"Line {line + 1} of {path} has a quotation mark that does not close with its field. "
                'Put the whole field in quotes, and double those inside it: "5"" pipe".'
            ) from error
