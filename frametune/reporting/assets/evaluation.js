// An evaluation: one choice of metric, model, class, segment and range, and the panels that follow it.
// In a `view`, each choice is a place among the options. A null model or class, and segment 0, mean all.

const NO_ROWS = "There are no rows with a truth here.";
const NO_ROLL_UP =
  "A value marked – cannot be rolled up from what is stored: a median, a metric of your own, or groups recorded without a summary. " +
  "Single groups have it: choose a segment and the latest period.";
const APPROXIMATE =
  "≈ marks a value that is not exact. From summaries of the scores, roc_auc is within 0.001 and other metrics of scores within 0.01.";
const MIXED_CUTS =
  "A metric of labels has ≈ where it adds up decisions made at different cuts. It can then be far from its value at any one of them.";
const MOST_MARKS = 6;
const CHOICES = {
  metric: { title: "Metric", options: "metrics" },
  model: { title: "Model", options: "models", all: "All models" },
  class: { title: "Class", options: "classes", all: "All classes" },
  segment: { title: "Segment", options: "segments" },
  range: { title: "Time", options: "ranges" },
};

/** Set up the menus, and give the function that shows what an address asks for. */
function openEvaluation(root, data, address) {
  for (const name of ["totals", "waiting", "cuts", "declines"]) data[name] = rowsOf(data[name]);
  for (const trend of data.trends) trend.rows = rowsOf(trend.rows);
  for (const name in data.scores) data.scores[name] = rowsOf(data.scores[name]);
  data.moved = {};
  const usual = { model: null, class: null, segment: 0, ...data.opening };
  let chosen = usual;
  const addressOf = (changes) => {
    const changed = Object.entries({ ...chosen, ...changes }).filter(([name, at]) => at !== usual[name]);
    const query = new URLSearchParams(changed.map(([name, at]) => [name, data[CHOICES[name].options][at].key]));
    return address + (changed.length ? `?${query}` : "");
  };

  const menus = Object.entries(CHOICES).map(([name, { title, options, all }]) => {
    const entries = data[options].map(({ label }, at) => new Option(label, at));
    if (name === "segment") entries.push(...entries.splice(1).sort((a, b) => byWords(a.text, b.text)));
    const menu = Object.assign(element("select", all && new Option(all, ""), ...entries), { name });
    menu.onchange = () => location.replace(addressOf({ [name]: menu.value === "" ? null : Number(menu.value) }));
    if (entries.length > 1) root.querySelector(".choices").append(element("label", element("span", title), menu));
    return menu;
  });
  root.querySelector("[data-panel=curves]").addEventListener("drawn", () => markThresholds(root, data));

  return (query) => {
    const asked = [...query].filter(([name]) => Object.hasOwn(CHOICES, name));
    const places = asked.map(([name, key]) => [name, data[CHOICES[name].options].findIndex((each) => each.key === key), key]);
    chosen = { ...usual, ...Object.fromEntries(places.filter(([, at]) => at >= 0)) };
    const lost = places.filter(([, at]) => at < 0).map(([name, , key]) => `${name} ${key}`);
    Object.assign(root.querySelector("[data-lost]"), { hidden: !lost.length, textContent: `This page has no ${listed(lost)}, so that choice is left out.` });
    for (const menu of menus) menu.value = chosen[menu.name] ?? "";
    data.stopped = {};
    showPanels({ ...chosen, data, root, addressOf });
  };
}

function showPanels(view) {
  const { data, root } = view;
  const panels = {
    overall: overallPanel,
    trend: data.trends.length && trendPanel,
    segments: data.segmentCount && segmentsPanel,
    slider: data.scores && sliderPanel,
    curves: data.scores && curvesPanel,
    bands: data.scores?.bands.length && bandsPanel,
  };
  for (const [name, fill] of Object.entries(panels)) {
    const panel = root.querySelector(`[data-panel=${name}]`);
    panel.hidden = !fill;
    if (!fill) continue;
    const { body = [], notes = [], source, scope = scopeOf(view) } = fill(view);
    for (const place of panel.querySelectorAll(".chart")) place.embedded?.finalize();
    panel.querySelector(".scope").textContent = scope;
    panel.querySelector(".body").replaceChildren(...body.filter(Boolean));
    panel.querySelector(".notes").replaceChildren(...notes.filter(Boolean).map((note) => element("p.note", note)));
    panel.querySelector(".source").hidden = !source;
    panel.querySelector(".source summary").textContent = source?.language;
    panel.querySelector(".source code").textContent = source?.text;
  }
}

function scopeOf({ data, ...chosen }, ...first) {
  const named = Object.entries(CHOICES).filter(([name, { options }]) => name !== "metric" && chosen[name] != null && data[options].length > 1);
  const { since } = data.ranges[chosen.range];
  const labels = named.map(([name, { options }]) => data[options][chosen[name]].label);
  return [...first, ...labels].join(" · ") + (since && chosen.range < data.ranges.length - 1 ? `, from ${since}` : "");
}

/** The rows that agree with the view. Those without a class, being averages, agree with any. */
function chosenRows(view, rows) {
  const agrees = (row, name) => view[name] == null || row[name] == null || row[name] === view[name];
  return rows.filter((row) => ["range", "segment", "model", "class"].every((name) => agrees(row, name)));
}

function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) (groups.get(keyOf(row)) ?? groups.set(keyOf(row), []).get(keyOf(row))).push(row);
  return [...groups];
}

/** The rows of each model and class, with a name and a colour that stay the same in every panel. */
function seriesOf({ data }, rows) {
  return grouped(rows, (row) => `${row.model} ${row.class}`).map(([key, own]) => {
    const [{ model, class: label }] = own;
    const place = label == null ? model : model * data.classes.length + label;
    const names = [(label == null || data.models.length > 1) && data.models[model].label, label != null && data.classes[label].label];
    const [colour, dash] = [data.palette[place % data.palette.length], Math.floor(place / data.palette.length)];
    return { key, name: names.filter(Boolean).join(" · "), colour, dash, rows: own };
  });
}

function leftOut({ data }, count) {
  return { notes: [`To stay small, the page has this for only the worst ${amount(count)} of ${counted(data.segmentCount, "segment")}. A page for this record alone, with names= or --name, has more room.`] };
}

function isLacking(row) {
  return row.lacking;
}

function valueText(row) {
  if (!row || isLacking(row)) return "–";
  return (row.value == null || row.exact ? "" : "≈ ") + number(row.value);
}

function interval(row) {
  return row?.lower == null ? "" : `${number(row.lower)} to ${number(row.upper)}`;
}

function valueNotes({ data }, rows) {
  const isInexact = rows.some((row) => row.value != null && !row.exact);
  return [
    isInexact && APPROXIMATE,
    isInexact && data.cutHistory && MIXED_CUTS,
    rows.some(isLacking) && NO_ROLL_UP,
    rows.some((row) => row.value == null && !isLacking(row) && row.n > 0) && "n/a is undefined, as when the truth has one class or nothing is flagged.",
    rows.some((row) => row.lower != null) && (data.ci ? "Intervals are at 95%, or as recorded for a single group." : "Intervals are as recorded, for single groups."),
  ];
}

/** Columns for entries that have `rows`, one for each metric: the chosen metric, the sizes, and the other metrics. */
function valueColumns({ data, metric }, entries) {
  const of = ({ label }, at) => {
    const own = ({ rows }) => rows.find((row) => row.metric === at);
    const cell = (entry) => [element(at === metric ? "b" : "span", valueText(own(entry))), element("small.below", interval(own(entry)))];
    return { title: label, cell, order: (entry) => own(entry)?.value };
  };
  const size = (title, field) => ({ title, cell: ({ rows }) => amount(rows[0]?.[field]), order: ({ rows }) => rows[0]?.[field] });
  const sizes = [size(data.perClass ? "Rows, all classes" : "Rows", "n")];
  const inClass = data.weighted ? "Weight of the class" : "Rows of the class";
  if (entries.some(({ rows }) => rows[0]?.n_positive != null)) sizes.push(size(data.perClass ? inClass : "Positives", "n_positive"));
  const others = data.metrics.map(of);
  return [...others.splice(metric, 1), ...sizes, ...others];
}

function seriesColumn({ data }) {
  const title = [data.models.length > 1 && "Model", data.perClass && "Class"].filter(Boolean).join(" · ");
  return { title, cell: ({ name }) => element("span.prose", name) };
}

function overallPanel(view) {
  const { data } = view;
  const rows = chosenRows(view, data.totals);
  const series = seriesOf(view, rows);
  const { label, last } = data.segments[view.segment];
  const waiting = Math.max(0, ...chosenRows(view, data.waiting).map((row) => row.n_unlabelled ?? 0));
  const notes = [
    last && `${label} has no rows after the period ${last}.`,
    waiting && `${counted(waiting, "row")} without a truth yet ${waiting > 1 ? "are" : "is"} left out.`,
    new Set(rows.map((row) => row.n)).size > 1 && "The models are not measured on the same rows.",
    data.cutHistory,
  ];
  if (!rows.some((row) => row.n > 0)) return { notes: [NO_ROWS, ...notes] };
  notes.push(...valueNotes(view, rows));
  const source = metricsSource(view);
  const columns = valueColumns(view, series);
  if (series.length > 1) return { body: [table("Overall", [seriesColumn(view), ...columns], series)], notes, source };
  const values = rows.map((row) => ({ name: data.metrics[row.metric].label, text: valueText(row), aside: interval(row), chosen: row.metric === view.metric }));
  const sizes = columns.slice(1, columns.length - data.metrics.length + 1).map(({ title, cell }) => `${title}: ${cell(series[0])}.`);
  return { body: [tiles(values)], notes: [sizes.join(" "), ...notes], source };
}

function trendPanel(view) {
  const { data } = view;
  // A single period is shown at the end of the shortest range that has a trend.
  const range = Math.min(view.range, Math.max(...data.trends.map((trend) => trend.range)));
  const [overall, own] = [true, view.segment === 0].map((wanted) => data.trends.find((each) => each.range === range && each.overall === wanted));
  if (view.segment > data.withTrends) return leftOut(view, data.withTrends);
  const metric = data.metrics[view.metric].label;
  const linesOf = (trend, segment) => {
    const rows = chosenRows({ ...view, segment }, trend.rows).filter((row) => row.metric === view.metric);
    return seriesOf(view, rows).map((series) => {
      const name = view.segment ? `${data.segments[segment].label} · ${series.name}` : series.name;
      const points = trend.times.map((x) => ({ x, y: null }));
      for (const row of series.rows) {
        const tip = [["Of", name], [`The ${trend.words} from`, day(trend.times[row.at])], [metric, valueText(row)], ["Interval", interval(row)], ["Rows", amount(row.n)]];
        const bounds = segment === view.segment && { lower: row.lower, upper: row.upper };
        Object.assign(points[row.at], { y: Number.isFinite(row.value) ? row.value : null, tip: tip.filter(([, text]) => text), ...bounds });
      }
      return { ...series, name, points, faint: segment !== view.segment };
    });
  };
  const lines = linesOf(own, view.segment);
  const rows = lines.flatMap((line) => line.rows);
  const scope = scopeOf({ ...view, range }, `${metric} by ${own.words}`);
  const lacking = rows.some(isLacking) && NO_ROLL_UP.replace("A value marked –", "In some periods this metric");
  const isBroken = lines.some(({ points }) => points.some(({ y }) => y == null));
  const notes = [
    own.every !== overall.every && `To stay small, the page has single segments by ${own.words}.`,
    isBroken && "A line breaks where a period has no value.",
    data.unjudged && `Declines were not looked for: that takes ${data.unjudged} periods with a value, and a metric with a direction.`,
    data.undated && "Rows without a period are not drawn.",
    lacking,
    rows.some((row) => row.lower != null) && "Bands are confidence intervals.",
  ];
  const source = metricsSource(view, { trend: own });
  if (!rows.some((row) => row.value != null)) return { scope, source, notes: [lacking || `${metric} has no value here.`] };

  if (view.segment) lines.push(...linesOf(overall, 0));
  const times = [...new Set([...own.times, ...overall.times])].sort((a, b) => a - b);
  const marks = trendMarks(view).filter(({ time }) => time >= times[0]);
  // A mark stands at the start of the period that holds it.
  const drawn = marks.slice(0, MOST_MARKS).map((mark) => ({ ...mark, time: own.times.findLast((time) => time <= mark.time) ?? times[0] }));
  const x = timeAxis(times);
  const spec = lineChart(lines, x, axis("y", null, { padding: 10 }), { height: 240, dots: true, under: rules(drawn, x) });
  const key = drawn.map(({ text, href }) => element("li", href ? link(text, href) : text));
  if (marks.length > MOST_MARKS) notes.unshift(`${counted(marks.length - MOST_MARKS, "more change")} not marked.`);
  return { scope, source, notes, body: [legend(lines), figure(spec, { label: scope }), key.length && element("ol.marks", ...key)] };
}

/** Changes of the cut, and declines: those of the chosen segment, or all of them in the overall trend. */
function trendMarks(view) {
  const { data } = view;
  const declines = chosenRows({ ...view, segment: view.segment || null }, data.declines).map((row) => {
    const href = row.segment != null && view.addressOf({ segment: row.segment, metric: row.metric });
    return { time: row.time, colour: ALARM, text: row.text, href: row.segment !== view.segment && href };
  });
  const cuts = data.cuts.map(({ time, words }) => ({ time, colour: MUTED, text: `Cut at ${words} from ${day(time)}.` }));
  return [...cuts.slice(-MOST_MARKS / 2), ...declines];
}

function segmentsPanel(view) {
  const { data } = view;
  const rows = chosenRows({ ...view, segment: null }, data.totals);
  const bySegment = new Map(grouped(rows, (row) => row.segment));
  const own = (entry) => entry.rows.find((row) => row.metric === view.metric);
  const entries = data.segments.flatMap((_, segment) =>
    (bySegment.has(segment) ? seriesOf(view, bySegment.get(segment)) : [{ rows: [] }]).map((series) => ({ ...series, segment })),
  );
  const segments = entries.filter(({ segment }) => segment > 0);
  const { label: metric, better } = data.metrics[view.metric];
  const merit = (entry) => {
    const value = own(entry)?.value;
    return value == null ? Infinity : better === "lower" ? -value : better === "zero" ? -Math.abs(value) : Number(value);
  };
  segments.sort((a, b) => merit(a) - merit(b) || 0);
  // Each model's worst in turn, or a weaker model would bury the segment in which a better one fails.
  for (const [, ranked] of grouped(segments, ({ key }) => key)) ranked.forEach((entry, at) => (entry.turn = merit(entry) < Infinity ? at : Infinity));
  segments.sort((a, b) => a.turn - b.turn || 0);

  const name = ({ segment }) => link(data.segments[segment].label, view.addressOf({ segment }));
  const remark = ({ segment, rows: [row] }) => {
    const fall = data.declines.find((each) => each.segment === segment && each.model === row?.model && each.class == row?.class);
    const { last } = data.segments[segment];
    return [fall && element("span.bad", "decline"), last && element("span.warning", `last period ${last}`)];
  };
  const [chosen, ...others] = valueColumns(view, segments);
  const overall = new Map(entries.filter(({ segment }) => segment === 0).map((entry) => [entry.key, own(entry)?.value]));
  const strip = strips(segments.map(own));
  const columns = [
    { title: data.segmentTitle, cell: (entry) => [name(entry), element("span.remarks", ...remark(entry))] },
    ...(overall.size > 1 ? [seriesColumn(view)] : []),
    chosen,
    { title: "", cell: (entry) => strip(own(entry), entry.colour, overall.get(entry.key)) },
    ...others,
  ];
  const without = [...new Set(segments.filter((entry) => own(entry)?.value == null).map(({ segment }) => data.segments[segment].label))];
  const notes = [
    without.length && `${counted(without.length, "segment")} without a value of ${metric} here: ${listed(without)}.`,
    !better && `Which way ${metric} is better was not stored, so the lowest come first.`,
    overall.size > 1 && `The worst of each ${seriesColumn(view).title.toLowerCase().replace("·", "and")} come first.`,
    "The upright stroke is the value over all segments.",
    ...valueNotes(view, rows),
  ];
  const body = [table("Segments", columns, segments, ({ segment }) => segment === view.segment)];
  return { body, notes, scope: scopeOf({ ...view, segment: null }, `By ${metric}`), source: metricsSource(view, { each: true }) };
}

/** Gives the function that draws one row's value and interval, on a scale that all the rows share. */
function strips(rows) {
  const values = rows.map((row) => row?.value).filter(Number.isFinite);
  const [low, high] = [values.reduce((a, b) => Math.min(a, b), Infinity), values.reduce((a, b) => Math.max(a, b), -Infinity)];
  const place = (value) => `${Math.max(0, Math.min(100, high > low ? 15 + (70 * (value - low)) / (high - low) : 50))}%`;
  return (row, colour, overall) => {
    if (!Number.isFinite(row?.value)) return "";
    const strip = element("span.strip", element("i.range"), Number.isFinite(overall) && element("i.whole"), element("i.dot"));
    const places = { at: row.value, from: row.lower ?? row.value, to: row.upper ?? row.value, whole: overall };
    for (const [name, value] of Object.entries(places)) strip.style.setProperty(`--${name}`, place(value));
    strip.style.color = colour;
    return strip;
  };
}
