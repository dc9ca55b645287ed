// What all charts share, and the line charts. html.py joins this file and the others into one script.
// Plotly interprets some HTML tags in labels, so every name from the data passes through
// `formatLabel`, and axes are keyed by index, never by name.
"use strict";

const NARROW_WIDTH_PX = 480;
const PERCENT_AXIS = { tickformat: ".0%", hoverformat: ".1%", range: [0, 1.03] };
const TOOLTIP_LINE = /.{1,48}/gsu;

const data = JSON.parse(document.getElementById("data").textContent);
const style = getComputedStyle(document.body);
const getColour = (name) => style.getPropertyValue(`--${name}`).trim();
const formatPercent = (fraction) => `${(100 * fraction).toFixed(1)}%`;
const formatCount = (count) => count.toLocaleString("en");
const sumValues = (values) => values.reduce((total, value) => total + value, 0);
const sortByValueDescending = (entries) => [...entries].sort((a, b) => b[1] - a[1]);

// Escapes HTML, and wraps a long name.
function formatLabel(name) {
  const escapeHtml = (text) => text.replace(/[&<>]/g, (character) => `&#${character.charCodeAt(0)};`);
  return (name.match(TOOLTIP_LINE) ?? []).map(escapeHtml).join("<br>");
}

// Returns the distinct abbreviation of each of `goals` for a chart of this width.
function abbreviateGoals(card, goals, width) {
  const labels = new Map(card.labels[width < NARROW_WIDTH_PX ? "short" : "long"]);
  return goals.map((goal) => labels.get(goal) ?? goal);
}

function buildAxis(title, overrides) {
  return {
    title: { text: title, standoff: 8, font: { size: 12 } },
    gridcolor: getColour("line"), zeroline: false, fixedrange: true, automargin: true, ticklabelstandoff: 6,
    ...overrides,
  };
}

function buildTicks(labels) {
  return {
    tickvals: labels.map((_, index) => index), ticktext: labels.map(formatLabel),
    showgrid: false, ticks: "",
  };
}

function buildLineTrace(name, points, color, dash = "solid") {
  return {
    x: points.map(([x]) => x), y: points.map(([, y]) => y),
    text: points.map(([, y]) => `${formatLabel(name)}: ${formatPercent(y)}`), hoverinfo: "text",
    mode: "lines", line: { color, dash, width: dash === "solid" ? 2.5 : 1.5 },
  };
}

// Each `build...Chart` function returns Plotly's `[traces, layout]`.

function buildCurveChart(curveName, xaxis, yaxis) {
  const traces = data.cards.map((card) => buildLineTrace(card.name, card.detail.curves[curveName], getColour(card.colour)));
  if (data.show_majority) {
    const points = data.cards[0].detail.majority_curves[curveName];
    traces.unshift(buildLineTrace("Majority guess", points, getColour("majority"), "dash"));
  }
  return [traces, { xaxis: { ...xaxis, showgrid: false }, yaxis: buildAxis("", yaxis), hovermode: "x" }];
}

function buildLearningChart(metric) {
  const traces = data.cards.map((card) => {
    const points = data.learning_curve
      .filter((point) => point.recognizer === card.name)
      .map((point) => [point.players, point[metric]]);
    return { ...buildLineTrace(card.name, points, getColour(card.colour)), mode: "lines+markers" };
  });
  const xaxis = buildAxis("Training players", { rangemode: "tozero", showgrid: false });
  return [traces, { xaxis, yaxis: buildAxis("", { tickformat: ".0%" }), hovermode: "x" }];
}

function buildCalibrationChart(card) {
  const maxCount = Math.max(...card.detail.calibration.map(([, , count]) => count));
  const minCount = Math.min(10, maxCount / 10);  // the accuracy of a smaller bin is mostly noise
  const bins = card.detail.calibration.filter(([, , count]) => count >= minCount);
  const diagonal = { ...buildLineTrace("", [[0, 0], [1, 1]], getColour("majority"), "dash"), hoverinfo: "skip" };
  const measured = {
    ...buildLineTrace("", bins, getColour("series-0")), mode: "lines+markers", cliponaxis: false,
    text: bins.map(([confidence, accuracy, count]) =>
      `Confidence ${formatPercent(confidence)}, accuracy ${formatPercent(accuracy)}<br>${formatCount(count)} actions`),
    marker: { size: bins.map(([, , count]) => 5 + 13 * Math.sqrt(count / maxCount)), opacity: 1 },
  };
  const layout = { height: 340, xaxis: buildAxis("Confidence", PERCENT_AXIS), yaxis: buildAxis("Accuracy", PERCENT_AXIS) };
  return [[diagonal, measured], layout];
}
