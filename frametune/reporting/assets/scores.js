// The panels for scores: the threshold slider, the curves and the bands.

const MOST_BLOCKS = 4;
const CELLS = { tp: "true positives", fn: "false negatives", fp: "false positives", tn: "true negatives" };
const RATES = {
  sensitivity: "of positives are flagged",
  specificity: "of negatives are not flagged",
  precision: "of the flagged are positive",
  accuracy: "of all are right",
  f1: "precision and recall in one",
  detection_prevalence: "of all are flagged",
};
const CURVES = [
  ["ROC", "false_positive_rate", "False positive rate", "sensitivity", "Sensitivity", "The diagonal is chance."],
  ["Precision and recall", "sensitivity", "Recall", "precision", "Precision", ""],
  ["Gain", "detection_prevalence", "Share flagged", "sensitivity", "Share of positives found", "The diagonal is chance."],
];

/** The chosen series of one of the tables of scores, or else a panel that says why there are none. */
function scoreSeries(view, part) {
  const { data } = view;
  const series = seriesOf(view, chosenRows(view, data.scores[part]));
  const partial = chosenRows(view, data.scores.partial).filter((row) => row.part === part);
  const notes = seriesOf(view, partial).map(({ name, rows: [{ size, whole }] }) => {
    const share = data.weighted ? `a weight of ${amount(size)} out of ${amount(whole)}` : `${amount(size)} of ${counted(whole, "row")}`;
    return `For ${name} this covers only ${share}. The others were stored without a summary of their scores; record them again.`;
  });
  if (view.segment > data.withCurves) return { absent: leftOut(view, data.withCurves) };
  if (series.length) return { series, notes };
  const hasRows = chosenRows(view, data.totals).some((row) => row.n > 0);
  return { absent: { notes: [hasRows ? "These rows were stored without a summary of their scores. Record them again." : NO_ROWS] } };
}

function blocks(series, notes, block) {
  if (series.length > MOST_BLOCKS) notes.push(`The first ${MOST_BLOCKS} of ${series.length}. Choose a model or class for the others.`);
  const titled = (each) => element("div.block", series.length > 1 && element("h3", each.name), ...block(each));
  return element("div.blocks", ...series.slice(0, MOST_BLOCKS).map(titled));
}

function stopsSource(view, series, calls) {
  const thresholds = [...new Set(series.flatMap(({ rows }) => rows.map((row) => row.threshold)))].filter(Number.isFinite);
  const own = `thresholds=[${thresholds.sort((a, b) => a - b).join(", ")}]`;
  return view.data.stopsInView ? cellsSource(view) : summarySource(view, calls ?? { threshold_metrics: own });
}

function sliderPanel(view) {
  const { data } = view;
  const { series, notes, absent } = scoreSeries(view, "stops");
  if (absent) return absent;
  const isAsRecorded = series.every(({ rows }) => rows.find((row) => row.opens).threshold == data.threshold);
  const opening = data.top
    ? "It opens near the recorded share, with one cut for all groups, where the metrics above cut each group by itself."
    : `It opens ${isAsRecorded ? `at ${data.threshold}, as last recorded` : "where sensitivity plus specificity is highest"}.`;
  notes.push(`A row is flagged when its score is at or above the threshold. ${opening}`);
  if (data.threshold != null && !isAsRecorded) notes.push(`Not all these rows were counted at the recorded threshold, ${data.threshold}.`);
  if (data.cutHistory) notes.push("Here one threshold holds throughout, so these values can differ from those above.");
  if (data.weighted) notes.push("The cells are sums of weights.");
  if (series.some(({ rows }) => rows.some((row) => !row.exact))) notes.push("≈ marks a threshold whose cells come from summaries of the scores.");
  return { body: [blocks(series, notes, (each) => slider(view, each))], notes, source: stopsSource(view, series) };
}

/** A threshold that the reader has moved to is kept for the next segment or range. */
function slider({ data, root }, { rows, key, name }) {
  const stops = rows.filter((row) => Number.isFinite(row.threshold)).reverse();
  if (!stops.length) return [element("p.note", "No threshold tells these scores apart.")];
  const input = Object.assign(element("input"), { type: "range", min: 0, max: stops.length - 1, ariaLabel: `Threshold for ${name}` });
  const [output, outcome] = [element("output"), element("div.outcome")];
  const wanted = data.moved[key];
  const kept = wanted == null ? stops.findIndex((row) => row.opens) : stops.findIndex((row) => row.threshold >= wanted);
  input.value = kept < 0 ? stops.length - 1 : kept;
  const show = () => {
    const stop = (data.stopped[key] = stops[input.value]);
    input.ariaValueText = output.textContent = stop.threshold;
    const mark = stop.exact ? "" : "≈ ";
    const cell = (which) => element(`td.${which}`, element("b", mark + amount(stop[which])), element("small", CELLS[which]));
    const heads = element("tr", element("td"), element("th", "Flagged"), element("th", "Not flagged"));
    const positives = element("tr", element("th", "Positive"), cell("tp"), cell("fn"));
    const negatives = element("tr", element("th", "Negative"), cell("fp"), cell("tn"));
    const rates = Object.entries(RATES).map(([rate, aside]) => ({
      name: rate.replace("detection_prevalence", "flagged"),
      text: number(stop[rate]),
      aside,
    }));
    outcome.replaceChildren(element("table.matrix", heads, positives, negatives), tiles(rates));
  };
  input.oninput = () => {
    data.moved[key] = stops[input.value].threshold;
    show();
    markThresholds(root, data);
  };
  show();
  return [element("label.threshold", element("span", "Threshold ", output), input), outcome];
}

/** Put a dot on each curve where its slider stands. */
function markThresholds(root, data) {
  for (const place of root.querySelectorAll("[data-panel=curves] .chart:has(svg)")) {
    const isAt = ({ item: { datum } }) => datum.stop != null && datum.stop === data.stopped[datum.key]?.threshold;
    for (const old of place.querySelectorAll(".stop")) old.remove();
    place.append(...pointsOf(place).filter(isAt).map((point) => dotAt(point, "stop")));
  }
}

function curvesPanel(view) {
  const { data } = view;
  const { series, notes, absent } = scoreSeries(view, "stops");
  if (absent) return absent;
  const unit = (field, title, domain = [0, 1]) => axis(field, title, { domain, nice: false });
  const figures = CURVES.map(([heading, across, acrossTitle, up, upTitle, chance]) => {
    const point = ({ name, key }, row) => ({
      ...{ x: row[across], y: row[up], key, stop: row.threshold },
      tip: [["Of", name], ["Threshold", row.threshold], [acrossTitle, number(row[across])], [upTitle, number(row[up])]],
    });
    const lines = series.map((each) => {
      const points = each.rows.filter((row) => row[across] != null && row[up] != null).map((row) => point(each, row));
      return { ...each, points: chance && points.length ? [{ x: 0, y: 0 }, ...points] : points };
    });
    if (!lines.some(({ points }) => points.length)) return element("figure", element("h3", heading), element("p.note", "Undefined without both classes."));
    // A rare event's precision would lie flat along an axis that reaches 1.
    const y = chance ? unit("y", upTitle) : axis("y", upTitle, { zero: true });
    return figure(lineChart(lines, unit("x", acrossTitle), y, { height: 200, under: chance ? [diagonal()] : [] }), { heading, caption: chance });
  });
  const bins = scoreSeries(view, "bins");
  const unscaled = series.filter(({ key }) => !bins.series?.some((each) => each.key === key)).map(({ name }) => name);
  if (bins.series) figures.push(calibration(data, bins.series));
  notes.push("A dark dot marks the slider's threshold.", ...(bins.notes ?? []).filter((note) => !notes.includes(note)));
  if (unscaled.length) notes.push(`There is no calibration for ${listed(unscaled)}, whose scores are not all probabilities.`);
  const calls = { roc_curve: "", pr_curve: "", gain_curve: "", ...(bins.series && !unscaled.length && { calibration_curve: "" }) };
  const source = data.scores.bands.length ? summarySource(view, calls) : cellsSource(view);
  return { body: [legend(series), element("div.figures", ...figures)], notes, source };
}

function calibration(data, series) {
  const point = (name, { predicted, observed, n }) => ({
    ...{ x: predicted, y: observed, size: n },
    tip: [["Of", name], ["Predicted", number(predicted)], ["Observed", number(observed)], [data.weighted ? "Weight" : "Rows", amount(n)]],
  });
  const lines = series.map((each) => ({ ...each, points: each.rows.map((row) => point(each.name, row)) }));
  const reach = Math.max(...lines.flatMap(({ points }) => points.flatMap(({ x, y }) => [x, y])));
  const scale = { domain: [0, reach > 0.3 || !reach ? 1 : reach * 1.15], nice: false };
  const guide = diagonal();
  guide.encoding.x2 = guide.encoding.y2 = { datum: scale.domain[1] };
  const spec = lineChart(lines, axis("x", "Predicted", scale), axis("y", "Observed", scale), { height: 200, dots: true, under: [guide] });
  return figure(spec, { heading: "Calibration", caption: "The size of a dot is the size of its bin." });
}

function bandsPanel(view) {
  const { data } = view;
  const { series, notes, absent } = scoreSeries(view, "bands");
  if (absent) return absent;
  const of = (title, field, spelled = number) => ({ title, cell: (row) => spelled(row[field]), order: (row) => row[field] });
  const columns = [
    of("Band", "band", amount),
    of("From", "low", String),
    of(data.weighted ? "Weight" : "Rows", "n", amount),
    of("Positives", "n_positive", amount),
    of("Predicted", "predicted"),
    of("Observed", "observed"),
    of("Lift", "lift"),
    of("Gain", "gain"),
  ];
  notes.push("Bands of equal size, from the highest scores down: each has its lowest score under From, and its mean score under Predicted. They are cut from summaries of the scores, so they are approximate.");
  const body = [blocks(series, notes, ({ name, rows }) => [table(`Score bands of ${name}`, columns, rows)])];
  return { body, notes, source: summarySource(view, { score_bands: "" }) };
}
