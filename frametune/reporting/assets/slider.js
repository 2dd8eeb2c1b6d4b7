// The threshold slider, which moves through stored counts of true and false positives.

const COUNT = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const THRESHOLD = new Intl.NumberFormat("en", { maximumSignificantDigits: 6 });

function showSlider(panel, data, view) {
  const input = panel.querySelector("input");
  // Another group opens at the threshold that the reader has reached.
  const wanted = data.start ?? view.threshold[view.threshold.length >> 1];
  const distances = view.threshold.map((threshold) => Math.abs(threshold - wanted));
  input.max = view.threshold.length - 1;
  input.value = distances.indexOf(Math.min(...distances));
  input.oninput = () => {
    data.start = view.threshold[input.valueAsNumber];
    showOutcome(panel, view, input.valueAsNumber);
  };
  showOutcome(panel, view, input.valueAsNumber);
}

function showOutcome(panel, { threshold, positives, negatives, ...counts }, at) {
  const [tp, fp] = [counts.tp[at], counts.fp[at]];
  const [fn, tn] = [Math.max(positives - tp, 0), Math.max(negatives - fp, 0)];
  const label = THRESHOLD.format(threshold[at]);
  panel.querySelector("output").value = label;
  panel.querySelector("input").ariaValueText = label;

  const cells = { tp: [tp, positives], fn: [fn, positives], fp: [fp, negatives], tn: [tn, negatives] };
  for (const [name, [count, total]] of Object.entries(cells)) {
    showShare(panel.querySelector(`[data-cell="${name}"]`), COUNT.format(count), count / total);
  }
  const rates = {
    sensitivity: tp / positives,
    specificity: tn / negatives,
    precision: tp / (tp + fp),
    accuracy: (tp + tn) / (positives + negatives),
    f1: (2 * tp) / (2 * tp + fp + fn),
    flagged: (tp + fp) / (positives + negatives),
  };
  for (const [name, rate] of Object.entries(rates)) {
    const text = Number.isNaN(rate) ? "n/a" : `${(100 * rate).toFixed(1)}%`;
    showShare(panel.querySelector(`[data-rate="${name}"]`), text, rate);
  }
}

function showShare(place, text, share) {
  place.querySelector("b").textContent = text;
  place.style.setProperty("--share", share || 0);
}
