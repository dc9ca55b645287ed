// Draws each `.chart` element of the report, and connects the selectors.

// By the element's `data-chart` attribute.
const chartBuilders = {
  progress: () => buildCurveChart("progress", buildAxis("Fraction of the sequence observed", PERCENT_AXIS), PERCENT_AXIS),
  early: () => buildCurveChart("early", buildAxis("N, in actions", { dtick: 2 }), PERCENT_AXIS),
  penalty: () => buildCurveChart("penalty", buildAxis("Penalty, in actions", { dtick: 2 }), { tickformat: ".0%", rangemode: "tozero" }),
  learningAccuracy: () => buildLearningChart("accuracy_rate"),
  learningPoint: () => buildLearningChart("standardized_convergence_point"),
  calibration: buildCalibrationChart,
  confusion: buildConfusionChart,
  timeline: buildTimelineChart,
};

function drawChart(element) {
  const width = element.clientWidth;
  if (!width) return;
  element.dataset.width = width;
  const [traces, layout] = chartBuilders[element.dataset.chart](data.cards[element.dataset.card], width, element);
  Plotly.newPlot(element, traces, {
    width, height: 260, margin: { l: 8, r: 14, t: 10, b: 8 }, showlegend: false,
    font: { family: style.fontFamily, size: 12, color: getColour("muted") },
    hoverlabel: { bgcolor: "#fff", bordercolor: getColour("line"), font: { color: getColour("text") }, align: "left" },
    ...layout,
  }, { displayModeBar: false, showTips: false, doubleClick: "autosize" });
  if (element.dataset.chart === "timeline") connectPositionSlider(element);
}

// A chart is drawn when its element first has a non-zero width, and whenever the width changes.
const resizeObserver = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (target.clientWidth !== Number(target.dataset.width)) setTimeout(drawChart, 0, target);
  }
});

for (const chart of document.querySelectorAll(".chart")) {
  resizeObserver.observe(chart);
  // Plotly would take a touch for a drag, and prevent scrolling. A tap still shows a tooltip.
  for (const type of ["touchstart", "touchmove"]) {
    chart.addEventListener(type, (event) => event.stopPropagation(), { capture: true, passive: true });
  }
}

// The selectors have `autocomplete="off"`: a value that the browser restores fires no `change`.
function showOnly(elements, select) {
  elements.forEach((element, index) => (element.hidden = index !== select.selectedIndex));
}

for (const select of document.querySelectorAll("select.session")) {
  const section = select.closest("section");
  select.addEventListener("change", () => {
    showOnly(section.querySelectorAll(".commitments"), select);
    drawChart(section.querySelector(".chart"));
  });
}
document.getElementById("card")?.addEventListener("change", ({ target }) => showOnly(document.querySelectorAll(".card"), target));
