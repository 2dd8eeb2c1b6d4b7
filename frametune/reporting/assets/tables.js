// Tables that sort, and that say how many rows they hold back.

const FIRST_ROWS = 12;
const byWords = new Intl.Collator("en", { numeric: true }).compare;

/** Each column has a `title`, and `cell(row)` gives its children. With `order(row)` it holds numbers. */
function table(title, columns, rows, isChosen = () => false) {
  const cell = (column, row) => {
    const made = element(column.order ? "td" : "td.words", ...[column.cell(row)].flat());
    if (column.order?.(row) != null) made.dataset.order = column.order(row);
    return made;
  };
  const line = (row) => element(isChosen(row) ? "tr.chosen" : "tr", ...columns.map((column) => cell(column, row)));
  const head = element("tr", ...columns.map((column) => element(column.order ? "th" : "th.words", column.title)));
  const scroll = element("div.scroll", element("table", element("thead", head), element("tbody", ...rows.map(line))));
  Object.assign(scroll, { tabIndex: 0, role: "region", ariaLabel: title });
  const holder = element("div", scroll);
  equip(scroll);
  return holder;
}

/** Add sorting and the button for more rows. Gives the table `search(words)`. */
function equip(scroll) {
  const body = scroll.querySelector("tbody");
  const more = element("button.more");
  let [isWhole, words] = [false, []];
  const refresh = () => {
    const found = [...body.rows].filter((row) => words.every((word) => searched(row).includes(word)));
    const kept = new Set(found.filter((row, at) => isWhole || at < FIRST_ROWS || row.classList.contains("chosen")));
    for (const row of body.rows) row.hidden = !kept.has(row);
    more.hidden = found.length <= FIRST_ROWS;
    more.textContent = isWhole ? `Show only ${FIRST_ROWS} rows` : `Show all ${amount(found.length)} rows`;
    scroll.classList.toggle("empty", !found.length);
  };
  more.onclick = () => {
    isWhole = !isWhole;
    refresh();
  };
  scroll.search = (text) => {
    words = text.toLowerCase().split(/\s+/);
    refresh();
  };
  const headings = [...scroll.querySelectorAll("th")];
  headings.forEach((heading, at) => {
    if (!heading.textContent) return;
    const button = element("button", heading.textContent);
    heading.replaceChildren(button);
    button.onclick = () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      body.append(...[...body.rows].sort((a, b) => compareCells(a.cells[at], b.cells[at], sign)));
      refresh();
    };
  });
  scroll.after(more);
  refresh();
}

/** A long name is shown without its middle, and its address has all of it. */
function searched(row) {
  const whole = decodeURIComponent(row.querySelector("a")?.hash.split("?")[0].replace(/^#\w+\//, "") ?? "");
  return (row.words ??= [...[...row.cells].map((cell) => cell.textContent), whole].join(" ").toLowerCase());
}

/** Cells without a number come last either way. */
function compareCells(a, b, sign) {
  const [x, y] = [a, b].map((cell) => cell.dataset.order?.replace("inf", "Infinity"));
  if (x == null && y == null) return sign * byWords(a.textContent, b.textContent);
  return x == null || y == null ? (x == null) - (y == null) : sign * (x - y);
}
