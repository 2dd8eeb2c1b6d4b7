// The threshold slider, which moves through stored counts of true and false positives.

const COUNT = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

async function showSlider(panel, data, view) {
  const outcomes = view.threshold.map((_, at) => outcomeAt(view, at));
  const input = panel.querySelector("input");
  // Open at the threshold that was recorded or that the reader has reached, or else where it separates best.
  const separation = ({ rates }) => rates.sensitivity + rates.specificity;
  const wanted = data.start ?? outcomes.reduce((a, b) => (separation(b) > separation(a) ? b : a)).threshold;
  const distances = view.threshold.map((threshold) => Math.abs(threshold - wanted));
  input.max = view.threshold.length - 1;
  input.value = distances.indexOf(Math.min(...distances));

  const rates = withSeries(data.templates.rates, data.drawn);
  drawLegend(panel, rates, data.drawn);
  const specs = [rates, withSeries(data.templates.roc, ["ROC"])];
  if (!view.positives || !view.negatives) specs[1].title.subtitle = ONE_CLASS;
  const charts = await drawCharts(
    panel,
    specs.map((spec) => ({ ...spec, data: { name: "rows" }, height: 210 })),
  );
  const move = () => {
    const chosen = outcomes[input.valueAsNumber];
    showOutcome(panel, chosen);
    const rows = [rateRows(outcomes, chosen, data.drawn), rocRows(outcomes, chosen)];
    return Promise.all(charts.map((chart, at) => chart.data("rows", rows[at]).resize().runAsync()));
  };
  input.oninput = () => {
    data.start = view.threshold[input.valueAsNumber];
    move();
  };
  await move();
}

/** The cells, each with the size of its true class, and the rates. An undefined rate is null. */
function outcomeAt({ threshold, positives, negatives, ...counts }, at) {
  const [tp, fp] = [counts.tp[at], counts.fp[at]];
  const [fn, tn] = [Math.max(positives - tp, 0), Math.max(negatives - fp, 0)];
  const ratio = (part, whole) => (whole ? part / whole : null);
  return {
    threshold: threshold[at],
    cells: { tp: [tp, positives], fn: [fn, positives], fp: [fp, negatives], tn: [tn, negatives] },
    rates: {
      sensitivity: ratio(tp, positives),
      specificity: ratio(tn, negatives),
      precision: ratio(tp, tp + fp),
      accuracy: ratio(tp + tn, positives + negatives),
      f1: ratio(2 * tp, 2 * tp + fp + fn),
      flagged: ratio(tp + fp, positives + negatives),
    },
  };
}

function rateRows(outcomes, chosen, names) {
  const rows = ({ threshold, rates }, extra) =>
    names.map((series) => ({ series, x: threshold, value: rates[series], ...extra }));
  return [...outcomes.flatMap((outcome) => rows(outcome)), ...rows(chosen, { chosen: true, note: "" })];
}

function rocRows(outcomes, chosen) {
  if (chosen.rates.sensitivity === null || chosen.rates.specificity === null) return [];
  const points = outcomes.map((outcome) => ({
    threshold: outcome.threshold,
    x: 1 - outcome.rates.specificity,
    y: outcome.rates.sensitivity,
    chosen: outcome === chosen,
  }));
  const curve = [{ threshold: -Infinity, x: 1, y: 1 }, ...points, { threshold: Infinity, x: 0, y: 0 }];
  return curve.map((point) => ({ series: "ROC", ...point }));
}

function showOutcome(panel, { threshold, cells, rates }) {
  // In full, since a rounded threshold could give other counts.
  panel.querySelector("output").value = threshold;
  panel.querySelector("input").ariaValueText = threshold;
  for (const [name, [count, total]] of Object.entries(cells)) {
    showShare(panel.querySelector(`[data-cell="${name}"]`), COUNT.format(count), count / total);
  }
  for (const [name, rate] of Object.entries(rates)) {
    const text = rate === null ? "n/a" : `${(100 * rate).toFixed(1)}%`;
    showShare(panel.querySelector(`[data-rate="${name}"]`), text, rate);
  }
}

function showShare(place, text, share) {
  place.querySelector("b").textContent = text;
  place.style.setProperty("--share", share || 0);
}
