// The SQL or Python that gives a panel's numbers for what is chosen. Each option brings its own quoted spelling.

function sql(view, columns, from, conditions, rest) {
  const own = [`name = ${view.data.record.sql}`, view.model != null && `model = ${view.data.models[view.model].sql}`];
  const where = [...own, ...conditions].filter(Boolean).join("\n  AND ");
  return { language: "SQL", text: `SELECT ${columns}\nFROM ${from}\nWHERE ${where}\n${rest}` };
}

function python(view, ...lines) {
  const { file, python: name } = view.data.record;
  return { language: "Python", text: [`record = ft.load_record(${file}, ${name})`, ...lines].join("\n") };
}

function call(name, ...given) {
  return `${name}(${given.filter(Boolean).join(", ")})`;
}

function selection({ data, segment, range }) {
  const { since } = data.ranges[range];
  return [since && `since='${since}'`, segment > 0 && `where=${data.segments[segment].python}`];
}

function ofModel({ data, model }) {
  return model != null && data.models.length > 1 ? `.filter(model=${data.models[model].python})` : "";
}

/** For the totals of the chosen segment or of `each` one, or for a `trend`. */
function metricsSource(view, { each = false, trend } = {}) {
  const { data } = view;
  const range = data.ranges[trend?.range ?? view.range];
  const metric = trend && data.metrics[view.metric];
  const every = (trend ?? range).view;
  if (!every) {
    const chosen = selection({ data, range: trend?.range ?? view.range, segment: each ? 0 : view.segment });
    const options = [metric?.python, each && `by=${data.record.by}`, trend && `every='${trend.every}'`, ...chosen];
    return python(view, call("record.metrics", ...options, data.ci && `ci=${data.ci}`) + ofModel(view));
  }
  const conditions = [
    `every = '${every}'`,
    range.since && `period ${trend ? ">=" : "="} '${range.since}'`,
    each ? "segment <> '{}'" : `segment = ${data.segments[view.segment].sql}`,
    metric && `metric = ${metric.sql}`,
  ];
  const keys = [each && "segment", "model", trend && "period", data.perClass && "class", "metric"].filter(Boolean).join(", ");
  return sql(view, `${keys}, value, n, exact`, "ft_rollups", conditions, `ORDER BY ${keys}`);
}

/** Table functions on the record's summary. `calls` maps each one's name to its own options. */
function summarySource(view, calls) {
  const by = view.data.classes.length ? "by=['model', 'class']" : "by='model'";
  const rows = `rows = ${call("record.summary", ...selection(view))}.drop_nulls('truth')${ofModel(view)}`;
  const lines = Object.entries(calls).map(([name, own]) => call(`ft.${name}`, "rows, 'truth', 'score'", own, by, "weight='weight'"));
  return python(view, rows, ...lines);
}

function cellsSource(view) {
  const { data, segment } = view;
  const { start } = data.ranges[view.range];
  const totals = "OVER (PARTITION BY model, class)";
  const cells = `sum(y) AS tp, sum(x) AS fp,\n       max(tp) ${totals} - tp AS fn,\n       max(fp) ${totals} - fp AS tn`;
  const conditions = ["curve = 'counts'", start && `period >= '${start}'`, segment > 0 && `segment = ${data.segments[segment].sql}`];
  const keys = "model, class, threshold";
  return sql(view, `${keys}, ${cells}`, "ft_curves", conditions, `GROUP BY ${keys}\nORDER BY ${keys}`);
}
