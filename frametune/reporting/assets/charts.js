// Vega-Lite charts, fitted to the width of their panel.

const NARROWEST = 200;
const NARROWEST_FACET = 300;
const AXIS_WIDTH = 84;
const ERRORS_ONLY = 1;
const ONE_CLASS = "Undefined without both classes";

/** Replace the figures of a panel, and give their Vega views. Titles become HTML, which wraps on a phone. */
async function drawCharts(panel, specs) {
  const holder = panel.querySelector(".figures");
  for (const view of holder.views ?? []) view.finalize();
  const figures = specs.map(({ title }) => {
    const figure = element("figure");
    if (specs.length > 1) figure.append(element("h4", title.text));
    figure.append(element("div"), element("figcaption", title.subtitle));
    return figure;
  });
  // Holding the height stops the page from jumping while the new charts are drawn.
  holder.style.minHeight = `${holder.offsetHeight}px`;
  holder.replaceChildren(...figures);
  holder.views = await Promise.all(figures.map((figure, at) => embed(figure.querySelector("div"), specs[at])));
  holder.style.minHeight = "";
  return holder.views.map((embedded) => embedded.view);
}

function embed(place, { title, ...spec }) {
  const width = Math.max(place.clientWidth, NARROWEST);
  const below = width < 640;
  const config = {
    font: getComputedStyle(place).fontFamily,
    legend: below ? { orient: "bottom", columns: Math.max(1, Math.floor(width / 110)), columnPadding: 12 } : {},
  };
  if (spec.layer) {
    Object.assign(spec, { width, autosize: { type: "fit-x", contains: "padding" } });
  } else {
    const count = spec.concat ? spec.columns : new Set(spec.data.values.map((row) => row.panel)).size;
    const room = width - (below ? 0 : 120);
    const most = Math.max(1, Math.min(count, Math.floor(room / NARROWEST_FACET)));
    spec.columns = spec.concat ? most : Math.ceil(count / Math.ceil(count / most));
    for (const view of spec.concat ?? [spec.spec]) view.width = room / spec.columns - AXIS_WIDTH;
  }
  for (const layer of spec.layer ?? []) {
    const axis = layer.encoding?.y?.axis;
    if (axis?.labelLimit) Object.assign(axis, twoLineLabels(Math.min(axis.labelLimit, width * 0.4)));
  }
  // Vega warns of every layer without a defined value, which is ordinary here. Errors are still logged.
  return vegaEmbed(place, spec, { mode: "vega-lite", renderer: "svg", actions: false, logLevel: ERRORS_ONLY, config });
}

/** Axis options that break a label wider than `limit` pixels at a space, so that its end is seen too. */
function twoLineLabels(limit) {
  const letters = Math.floor(limit / 6.8);
  const space = `lastindexof(slice(datum.label, 0, ${letters}), ' ')`;
  const at = `${space} > ${letters / 2} ? ${space} : ${letters}`;
  const long = `length(datum.value) > ${letters}`;
  return {
    labelLimit: limit,
    labelLineHeight: 12,
    labelExpr: `${long} ? [slice(datum.label, 0, ${at}), slice(datum.label, ${at})] : datum.label`,
    labelOffset: { expr: `${long} ? -6 : 0` },
  };
}

/** A template with the lines of a view as its rows. `columnsOf` gives a line's fields, each as an array. */
function fill(template, view, columnsOf) {
  const spec = withSeries(template, view.names);
  spec.data.values = view.lines.flatMap((line, place) =>
    rowsOf(columnsOf(line) ?? {}).map((row) => ({ series: view.names[place], ...row })),
  );
  return spec;
}

function rowsOf(columns) {
  const fields = Object.entries(columns);
  return (fields[0]?.[1] ?? []).map((_, at) => Object.fromEntries(fields.map(([name, values]) => [name, values[at]])));
}

/** A copy of a template whose lines have these names, and as a rule no legend of its own. */
function withSeries(template, names, { keepLegend = false } = {}) {
  const spec = structuredClone(template);
  for (const channel of spec.layer.flatMap((layer) => Object.values(layer.encoding ?? {}))) {
    if (channel.field !== "series" || !channel.scale) continue;
    channel.scale.domain = names;
    if (!keepLegend) channel.legend = null;
  }
  return spec;
}

/** One legend for all the charts of a panel, in the colours of a template's lines. */
function drawLegend(panel, template, names) {
  const line = template.layer.find((layer) => layer.mark.type === "line").encoding;
  const colours = line.color.scale?.range ?? [];
  const entries = names.slice(0, colours.length).map((name, at) => {
    const entry = element("li", name);
    const lap = Math.floor(at / new Set(colours).size);
    entry.style.setProperty("--stroke", `${["solid", "dashed", "dotted"][lap]} ${colours[at]}`);
    return entry;
  });
  panel.querySelector(".legend").replaceChildren(...(names.length > 1 ? entries : []));
}

function showChart(panel, data, view) {
  return drawCharts(panel, [structuredClone(view.spec)]);
}

function showDots(panel, data, view) {
  const spec = withSeries(data.template, data.names, { keepLegend: true });
  const items = [...new Set(view.columns.item)];
  spec.data.values = rowsOf(view.columns).map((row) => ({ ...row, metric: view.keys[0] }));
  for (const { encoding } of spec.layer) {
    encoding.y.scale.domain = items;
    if (encoding.x.axis) encoding.x.axis.title = view.keys[0];
  }
  spec.title.subtitle = [view.note, spec.title.subtitle].filter(Boolean).join(". ");
  spec.height *= items.length / data.items;
  // A few rows of dots would look lost beside the chart over time.
  if (panel.classList.contains("half")) spec.height = Math.max(spec.height, Math.min(2.5 * spec.height, 310));
  return drawCharts(panel, [spec]);
}

function showTrend(panel, data, view) {
  const spec = fill(data.template, view, (line) => data.lines[line]);
  drawLegend(panel, data.template, view.names);
  for (const row of spec.data.values) row.period = data.periods[row.time];
  for (const { encoding } of spec.layer) {
    if (encoding.y.axis) encoding.y.axis.title = view.keys[0];
  }
  return drawCharts(panel, [spec]);
}

function showCurves(panel, data, view) {
  const specs = Object.entries(data.templates).map(([kind, template]) => ({
    ...fill(template, view, (line) => data.lines[line][kind]),
    height: 190,
  }));
  for (const { title, data } of specs) if (!data.values.length) title.subtitle = ONE_CLASS;
  drawLegend(panel, specs[0], view.names);
  return drawCharts(panel, specs);
}
