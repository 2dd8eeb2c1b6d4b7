// Vega-Lite charts, fitted to their place, whose values can be read by pointer, finger or keyboard.

const [INK, MUTED, GUIDE, GRID, ALARM] = ["#1F2933", "#52606D", "#9AA5B1", "#EBEEF1", "#B42318"];
const [NARROWEST, NARROWEST_FACET, AXIS_WIDTH, ERRORS_ONLY] = [200, 300, 84, 1];
const DASHES = [[1, 0], [7, 4], [2, 3]];
const AXIS = { gridColor: GRID, domain: false, ticks: false, labelColor: MUTED, labelFontSize: 11, labelPadding: 6 };
const TITLES = { titleColor: MUTED, titleFontSize: 12, titleFontWeight: "normal" };

/** A place for a chart. It is drawn by `drawFigures` once it is on the page and has a width. */
function figure(spec, { heading, caption, label = heading }) {
  const place = Object.assign(element("div.chart"), { spec, tabIndex: 0, role: "group" });
  place.ariaLabel = `${label}. The arrow keys read its values.`;
  place.style.minHeight = `${spec.layer ? spec.height + 30 : 0}px`;
  return element("figure", heading && element("h3", heading), place, caption && element("figcaption", caption));
}

async function drawFigures(root) {
  for (const place of root.querySelectorAll(".chart")) {
    const width = Math.max(place.clientWidth, NARROWEST);
    if (place.drawnAt === width || !place.isConnected) continue;
    place.drawnAt = width;
    place.embedded?.finalize();
    const isNarrow = width < 640;
    const legend = isNarrow ? { orient: "bottom", columns: Math.max(1, Math.floor(width / 110)) } : {};
    const config = { font: getComputedStyle(place).fontFamily, legend, view: { stroke: null } };
    // Vega warns of every layer without a defined value, which is ordinary here. Errors are still logged.
    const options = { mode: "vega-lite", renderer: "svg", actions: false, tooltip: false, logLevel: ERRORS_ONLY, config };
    place.embedded = await vegaEmbed(place, fitted(structuredClone(place.spec), width, isNarrow), options);
    addReader(place);
    place.dispatchEvent(new Event("drawn", { bubbles: true }));
  }
}

function fitted(spec, width, isNarrow) {
  if (spec.layer) return { ...spec, width, autosize: { type: "fit-x", contains: "padding" } };
  const count = spec.concat ? spec.columns : new Set(spec.data.values.map((row) => row.panel)).size;
  const room = width - (isNarrow ? 0 : 120);
  const most = Math.max(1, Math.min(count, Math.floor(room / NARROWEST_FACET)));
  spec.columns = spec.concat ? most : Math.ceil(count / Math.ceil(count / most));
  for (const view of spec.concat ?? [spec.spec]) view.width = room / spec.columns - AXIS_WIDTH;
  return spec;
}

/** The points that have a tooltip, with where each is in the chart. */
function pointsOf(place) {
  const frame = place.getBoundingClientRect();
  const marks = [...place.querySelectorAll(".role-mark.mark-symbol path")].filter((mark) => mark.__data__?.tooltip);
  return (place.points ??= marks.map((mark) => {
    const { left, top, width, height } = mark.getBoundingClientRect();
    return { x: left + width / 2 - frame.left, y: top + height / 2 - frame.top, item: mark.__data__ };
  }));
}

function dotAt(point, kind) {
  const dot = element(`i.${kind}`);
  Object.assign(dot.style, { left: `${point.x}px`, top: `${point.y}px` });
  return dot;
}

/** Show the values of the nearest point. Vega's own tooltips need a mouse, and an exact hit. */
function addReader(place) {
  place.points = null;
  const reading = Object.assign(element("div.reading"), { role: "status" });
  place.append(reading);
  let current = -1;
  const show = (at) => {
    const point = pointsOf(place)[(current = at)];
    if (!point) return reading.replaceChildren();
    const { tooltip } = point.item;
    const pairs = typeof tooltip === "string" ? JSON.parse(tooltip) : Object.entries(tooltip);
    const tip = element("dl.tip", ...pairs.flatMap(([name, text]) => [element("dt", name), element("dd", String(text))]));
    reading.replaceChildren(dotAt(point, "ring"), tip);
    const left = Math.max(0, Math.min(point.x - tip.offsetWidth / 2, place.clientWidth - tip.offsetWidth));
    const top = point.y > tip.offsetHeight + 16 ? point.y - tip.offsetHeight - 14 : point.y + 14;
    Object.assign(tip.style, { left: `${left}px`, top: `${top}px` });
  };
  place.onpointermove = place.onclick = ({ clientX, clientY }) => {
    const { left, top } = place.getBoundingClientRect();
    const distances = pointsOf(place).map(({ x, y }) => Math.hypot(left + x - clientX, (top + y - clientY) / 2));
    show(distances.reduce((best, distance, at) => (distance < distances[best] ? at : best), 0));
  };
  place.onpointerleave = ({ pointerType }) => pointerType === "mouse" && show(-1);
  place.onblur = () => show(-1);
  place.onkeydown = (event) => {
    const last = pointsOf(place).length - 1;
    const to = { ArrowRight: Math.min(current + 1, last), ArrowLeft: Math.max(current - 1, 0), Home: 0, End: last, Escape: -1 };
    if (!(event.key in to)) return;
    event.preventDefault();
    show(to[event.key]);
  };
}

function axis(field, title, scale = {}, options = {}) {
  const guide = { ...AXIS, ...TITLES, title, grid: true, tickCount: 5, format: ",.6~r", labelFlush: true, ...options };
  return { field, type: "quantitative", scale: { zero: false, ...scale }, axis: guide };
}

function timeAxis(times) {
  const days = (times.at(-1) - times[0]) / 864e5;
  const step = Math.min(...times.slice(1).map((time, at) => time - times[at])) / 864e5;
  const pattern = step > 360 ? "%Y" : days > 200 || step > 27 ? "%b %Y" : days > 3 || step >= 1 ? "%-d %b" : "%-d %b %H:%M";
  const ticks = times.length <= 14 && days < step * times.length * 1.15 ? { values: times } : { tickCount: { expr: "max(5, width / 110)" } };
  const labelExpr = `split(utcFormat(datum.value, '${pattern.replace(/ (%Y|%H)/, "|$1")}'), '|')`;
  const guide = { ...AXIS, ...ticks, title: null, grid: false, ticks: true, labelOverlap: "greedy", labelSeparation: 8, labelExpr };
  return { field: "x", type: "temporal", scale: { type: "utc", domain: [times[0], times.at(-1)], padding: 12 }, axis: guide };
}

/** Each line has `colour`, `dash` and `points` of `x`, `y` and `tip`, and perhaps `lower` and `upper`. A null `y` breaks it. */
function lineChart(lines, x, y, { height, dots = false, under = [] }) {
  const values = lines.flatMap(({ points, colour, faint }, line) =>
    points.map((point, order) => ({ ...point, tip: JSON.stringify(point.tip), line, order, colour, faint: !!faint })),
  );
  const colour = { field: "colour", type: "nominal", scale: null };
  const places = lines.map((_, line) => line);
  const dashes = { domain: places, range: lines.map(({ dash = 0 }) => DASHES[dash % DASHES.length]) };
  const band = {
    mark: { type: "area", opacity: 0.13, invalid: "break-paths-show-domains" },
    encoding: { x, y: { ...y, field: "lower" }, y2: { field: "upper" }, color: colour, detail: { field: "line" } },
  };
  const line = {
    mark: { type: "line", strokeWidth: 2, invalid: "break-paths-show-domains", strokeJoin: "round" },
    encoding: {
      ...{ x, y, color: colour, order: { field: "order" }, opacity: { condition: { test: "datum.faint", value: 0.4 }, value: 1 } },
      strokeDash: { field: "line", type: "nominal", scale: dashes, legend: null },
    },
  };
  const points = {
    mark: { type: "circle", size: 26, aria: false },
    encoding: { x, y, color: colour, opacity: { condition: { test: "datum.faint", value: 0 }, value: dots ? 1 : 0 }, tooltip: { field: "tip" } },
  };
  if (values.some((point) => point.size)) points.encoding.size = { field: "size", type: "quantitative", scale: { range: [12, 260] }, legend: null };
  const layer = [...under, ...(values.some((point) => point.lower != null) ? [band] : []), line, points];
  return { height, data: { values }, layer };
}

function diagonal() {
  const ends = { x: { datum: 0 }, y: { datum: 0 }, x2: { datum: 1 }, y2: { datum: 1 } };
  return { data: { values: [{}] }, mark: { type: "rule", color: GUIDE, strokeDash: [4, 4] }, encoding: ends };
}

/** Upright rules, each with a `time`, a `colour` and the number by which the text below knows it. */
function rules(marks, x) {
  const data = { values: marks.map(({ time, colour }, at) => ({ x: time, colour, text: at + 1 })) };
  const encoding = { x, color: { field: "colour", type: "nominal", scale: null } };
  const numbers = { type: "text", y: -8, fontWeight: "bold", fontSize: 12 };
  const joined = [{ aggregate: [{ op: "values", as: "all" }], groupby: ["x"] }, { calculate: "join(pluck(datum.all, 'text'), ',')", as: "text" }];
  return [
    { data, mark: { type: "rule", strokeDash: [3, 3], strokeWidth: 1.5 }, encoding },
    { data, transform: joined, mark: { ...numbers, color: INK }, encoding: { x, text: { field: "text" } } },
  ];
}

function legend(lines) {
  const entry = ({ name, colour, dash = 0, faint }) => {
    const made = element(faint ? "li.faint" : "li", name);
    made.style.setProperty("--stroke", `${["solid", "dashed", "dotted"][dash % DASHES.length]} ${colour}`);
    return made;
  };
  return lines.length > 1 && element("ul.legend", ...lines.map(entry));
}
