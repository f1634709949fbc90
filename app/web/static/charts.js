// The charts, drawn with Chart.js. Those that a template declares with `data-chart` are drawn when this loads.

import { counted, figuresLike, percent } from "./figures.js";

const ROW_HEIGHT = 28;
const AXIS_HEIGHT = 40;
const HOUR_MS = 3_600_000;
const WEEK_MS = 7 * 24 * HOUR_MS;

const style = getComputedStyle(document.body);
const colour = (name) => style.getPropertyValue(`--${name}`).trim();

Object.assign(Chart.defaults, { animation: false, maintainAspectRatio: false, locale: "en-US", color: colour("muted") });
Chart.defaults.devicePixelRatio = Math.max(2, devicePixelRatio); // sharp on paper too
Object.assign(Chart.defaults.font, { family: style.fontFamily, size: 13 });
Object.assign(Chart.defaults.plugins.legend, { align: "end", onClick: null });
Object.assign(Chart.defaults.plugins.legend.labels, { boxWidth: 12, boxHeight: 12 });

function draw(place, height, config) {
  const canvas = place.querySelector("canvas");
  Chart.getChart(canvas)?.destroy();
  place.style.height = `${height}px`;
  new Chart(canvas, config);
}

function valueAxis(ticks = {}) {
  return {
    type: "linear",
    beginAtZero: false,
    grace: "8%",
    grid: { color: colour("line") },
    border: { display: false },
    ticks: { maxTicksLimit: 7, maxRotation: 0, ...ticks },
  };
}

/** For gains, where all depends on which side of 0 an interval lies. */
function gainAxis() {
  const color = (line) => colour(line.tick?.value === 0 ? "ink" : "line");
  return { ...valueAxis(), beginAtZero: true, grid: { color } };
}

/** Long names are cut to leave room for the bars. The tooltip and the table have them whole. */
function nameAxis() {
  function shortened(place) {
    const letters = [...this.getLabelForValue(place)];
    const most = Math.floor(this.chart.width / 22);
    return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : letters.join("");
  }
  const ticks = { autoSkip: false, color: colour("ink"), callback: shortened };
  return { type: "category", offset: true, grid: { display: false }, ticks };
}

function dots(data, tones) {
  const backgroundColor = tones.map(colour);
  return { type: "line", data, showLine: false, pointRadius: 5, borderWidth: 0, backgroundColor };
}

function ranges(rows) {
  return {
    type: "bar",
    data: rows.map((row) => [row.low, row.high]),
    backgroundColor: rows.map((row) => colour(`${row.tone}-soft`)),
    barThickness: 10,
    borderRadius: 5,
    borderSkipped: false,
  };
}

/** One tooltip for a row, however many marks it has. */
function tooltip(describe) {
  const callbacks = { label: (item) => describe(item.dataIndex) };
  return { displayColors: false, filter: (item) => item.datasetIndex === 0, callbacks };
}

/** A bar and a dot for each row of `{label, low, high, estimate, tone, description}`. */
export function drawRanges(place, rows, { axis = valueAxis(), marks = [] } = {}) {
  const estimates = dots(rows.map((row) => row.estimate), rows.map((row) => row.tone));
  const rowHeight = rows.length > 12 ? 0.7 * ROW_HEIGHT : 1.25 * ROW_HEIGHT;
  draw(place, AXIS_HEIGHT + rowHeight * rows.length, {
    data: { labels: rows.map((row) => row.label), datasets: [estimates, ...marks, ranges(rows)] },
    options: {
      indexAxis: "y",
      interaction: { mode: "index", axis: "y", intersect: false },
      scales: { x: axis, y: nameAxis() },
      plugins: { legend: { display: false }, tooltip: tooltip((index) => rows[index].description) },
    },
  });
}

function describeInterval({ estimate, low, high }) {
  const figure = figuresLike([estimate, low, high]);
  return `${figure(estimate)} (${figure(low)} to ${figure(high)})`;
}

function drawValues(place, [logged, expected], { subject }) {
  drawRanges(place, [
    { ...logged, label: "The log", tone: "log", description: describeInterval(logged) },
    { ...expected, label: subject, tone: "accent", description: describeInterval(expected) },
  ]);
}

function drawShares(place, actions, { subject }) {
  const bars = (label, field, tone) => ({
    label,
    data: actions.map((action) => action[field]),
    backgroundColor: colour(tone),
    borderRadius: 2,
    categoryPercentage: 0.7,
  });
  draw(place, 2 * AXIS_HEIGHT + 1.25 * ROW_HEIGHT * actions.length, {
    type: "bar",
    data: {
      labels: actions.map((action) => action.action),
      datasets: [bars("The log", "logged_share", "log"), bars(subject, "model_share", "accent")],
    },
    options: {
      indexAxis: "y",
      interaction: { mode: "index", axis: "y", intersect: false },
      scales: { x: { ...valueAxis({ callback: percent }), beginAtZero: true, grace: 0 }, y: nameAxis() },
      plugins: { tooltip: { callbacks: { label: (item) => `${item.dataset.label}: ${percent(item.raw)}` } } },
    },
  });
}

function drawHistory(place, versions) {
  const expected = { ...dots(versions.map((version) => version.estimate), ["accent"]), label: "The model" };
  const logged = { ...dots(versions.map((version) => version.logged), ["log"]), label: "The log" };
  Object.assign(logged, { pointStyle: "rect", showLine: true, borderWidth: 1.5, borderColor: colour("log") });
  draw(place, 280, {
    data: {
      labels: versions.map(({ version, live }) => (live ? `${version} (live)` : `${version}`)),
      datasets: [expected, logged, ranges(versions.map((version) => ({ ...version, tone: "accent" })))],
    },
    options: {
      interaction: { mode: "index", intersect: false },
      scales: {
        x: { offset: true, grid: { display: false }, title: { display: true, text: "Version" } },
        y: valueAxis(),
      },
      plugins: {
        legend: { labels: { filter: (item) => Boolean(item.text) } },
        tooltip: tooltip((index) => describeInterval(versions[index])),
      },
    },
  });
}

function drawGains(place, groups) {
  const rows = groups.map((group) => {
    return { ...group, tone: group.low > 0 || group.high < 0 ? "accent" : "log", description: describeInterval(group) };
  });
  drawRanges(place, rows, { axis: gainAxis() });
}

function drawPredictions(place, groups) {
  const figure = figuresLike(groups.map((group) => group.expected));
  const rows = groups.map((group) => {
    return { ...group, tone: "accent", description: `Predicted ${figure(group.expected)}, realised ${describeInterval(group)}` };
  });
  const predicted = { ...dots(groups.map((group) => group.expected), ["ink"]), pointStyle: "line", rotation: 90, pointRadius: 10 };
  drawRanges(place, rows, { marks: [{ ...predicted, borderWidth: 2, borderColor: colour("ink") }] });
}

/** A line through rows of `{x, estimate, low, high}`, within the band of its interval. */
function drawBand(place, rows, { x, title, heading, marks = [] }) {
  const line = (end, style) => ({ data: rows.map((row) => ({ x: row.x, y: row[end] })), pointRadius: 0, borderWidth: 0, ...style });
  const estimates = line("estimate", { borderColor: colour("accent"), backgroundColor: colour("accent"), borderWidth: 2, pointRadius: 3 });
  const band = [line("low"), line("high", { fill: "-1", backgroundColor: `${colour("accent-soft")}88` })];
  const tips = tooltip((index) => describeInterval(rows[index]));
  tips.callbacks.title = (items) => items.map((item) => heading(rows[item.dataIndex]));
  draw(place, 280, {
    type: "line",
    data: { datasets: [estimates, ...band, ...marks] },
    options: {
      interaction: { mode: "nearest", axis: "x", intersect: false },
      scales: { x: { ...x, grace: 0, grid: { display: false } }, y: { ...gainAxis(), title: { display: true, text: title } } },
      plugins: { legend: { labels: { filter: (item) => Boolean(item.text), boxHeight: 0 } }, tooltip: tips },
    },
  });
}

function drawCurve(place, points, { budget }) {
  const figure = figuresLike(points.map((point) => point.x));
  const ends = [Math.min(0, ...points.map((point) => point.low)), Math.max(...points.map((point) => point.high))];
  const yours = { label: "Your budget", data: ends.map((y) => ({ x: budget, y })), pointRadius: 0, borderWidth: 1.5, borderDash: [5, 4] };
  drawBand(place, points, {
    x: { ...valueAxis(), title: { display: true, text: "Budget" } },
    title: "Gain for the whole list",
    heading: (point) => `A budget of ${figure(point.x)}`,
    marks: budget !== null && budget <= points.at(-1).x ? [{ ...yours, borderColor: colour("ink") }] : [],
  });
}

function drawCourse(place, periods) {
  const [min, max] = [periods[0].x, periods.at(-1).x];
  const day = { day: "numeric", month: "short" };
  const parts = max - min > WEEK_MS ? day : max - min > HOUR_MS ? { ...day, hour: "2-digit", minute: "2-digit" } : { timeStyle: "medium" };
  const time = (x) => new Date(x).toLocaleString("en-GB", { ...parts, timeZone: "UTC" });
  drawBand(place, periods, {
    x: { ...valueAxis({ callback: time, count: 5 }), min, max, title: { display: true, text: "Time (UTC)" } },
    title: "Gain per decision",
    heading: (period) => `${time(period.x)}, after ${counted(period.decisions, "decision")}`,
  });
}

const DECLARED = {
  values: drawValues,
  shares: drawShares,
  history: drawHistory,
  gains: drawGains,
  predictions: drawPredictions,
  curve: drawCurve,
  course: drawCourse,
};

export function drawDeclared(root) {
  for (const place of root.querySelectorAll("[data-chart]")) {
    DECLARED[place.dataset.chart](place, JSON.parse(place.dataset.rows), JSON.parse(place.dataset.options));
  }
}

drawDeclared(document);
