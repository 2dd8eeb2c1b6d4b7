// Elements and text. Labels enter the page as text, never as HTML.

/** `tag` may end in classes, as in "p.note". Children that are null or false are left out. */
function element(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const made = document.createElement(name);
  if (classes.length) made.classList.add(...classes);
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

function link(text, href) {
  return Object.assign(element("a", text), { href });
}

/** Columns as rows. A column that is all null is not sent. */
function rowsOf(columns = {}) {
  const fields = Object.entries(columns);
  return (fields[0]?.[1] ?? []).map((_, at) => Object.fromEntries(fields.map(([name, values]) => [name, values[at]])));
}

/** As `number` in content.py, which has already rounded it. */
function number(value) {
  if (value == null) return "n/a";
  const size = Math.abs(value);
  if (size === Infinity) return value > 0 ? "∞" : "-∞";
  if (size === 0 || (size >= 0.01 && size <= 1)) return value.toFixed(4);
  if (size >= 1000 && size < 1e12) return value.toLocaleString("en");
  return size < 1e-4 ? value.toExponential(3) : value.toPrecision(4);
}

/** A count, or a sum of weights. */
function amount(value) {
  if (value == null) return "–";
  return Number.isInteger(value) ? value.toLocaleString("en") : number(value);
}

function counted(count, noun) {
  return `${amount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

function listed(names, most = 5) {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${amount(names.length - most)} more` : "");
}

function day(time) {
  return new Date(time).toISOString().slice(0, 19).replace("T", " ").replace(/ 00:00:00$|:00$/, "");
}

function tiles(entries) {
  const tile = ({ name, text, aside, chosen }) =>
    element(chosen ? "div.chosen" : "div", element("dt", ...name.split(/(?<=_)/).flatMap((part) => [part, element("wbr")])), element("dd", element("b", text), element("small", aside)));
  return element("dl.tiles", ...entries.map(tile));
}
