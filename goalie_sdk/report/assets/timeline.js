// A session's timeline: one lane per goal, and one for the quit risk.

const MAX_TIMELINE_LANES = 16;
const MIN_SEQUENCE_WIDTH_PX = 45;
// Offsets from a timeline lane's index, and heights, in units of the y axis.
const LANE = { baseline: -0.32, height: 0.72, intentBaseline: -0.46, intentHeight: 0.08 };

// Returns the lanes from bottom to top. The true goals of the first `visibleCount` actions have
// priority, then later true goals, then likely predictions. The remaining goals share one lane.
function selectLanes(timeline, visibleCount) {
  const weights = new Map();
  const addWeight = (goal, amount) => goal !== null && weights.set(goal, (weights.get(goal) ?? 0) + amount);
  timeline.truth.forEach((goal, index) => addWeight(goal, index < visibleCount ? 100 : 10));
  for (const { goal } of timeline.commitments) addWeight(goal, 1);
  for (const [goal, probability] of timeline.probabilities.flatMap(Object.entries)) {
    if (probability > 0.2) addWeight(goal, probability);
  }
  const topGoals = new Set(sortByValueDescending(weights).slice(0, MAX_TIMELINE_LANES).map(([goal]) => goal));
  const lanes = [...weights.keys()]
    .filter((goal) => topGoals.has(goal))
    .map((label) => ({ label, hasGoal: (goal) => goal === label }));
  if (weights.size > topGoals.size) {
    lanes.push({ label: "(other goals)", hasGoal: (goal) => goal !== null && !topGoals.has(goal) });
  }
  return lanes.reverse();
}

// A filled step curve above `baseline`, with one of `values` (0 to 1) per action.
function buildAreaTrace(baseline, height, values, colourName) {
  const tops = values.map((value) => baseline + height * value);
  return {
    x: [0.5, ...tops.flatMap((_, index) => [index + 0.5, index + 1.5]), tops.length + 0.5],
    y: [baseline, ...tops.flatMap((top) => [top, top]), baseline],
    mode: "none", fill: "toself", fillcolor: getColour(colourName), hoverinfo: "skip",
  };
}

function buildLaneTraces(timeline, { hasGoal }, laneIndex) {
  const { truth, intent, is_intent_correct: isIntentCorrect } = timeline;
  const laneProbabilities = timeline.probabilities.map((distribution) =>
    sumValues(Object.entries(distribution).map(([goal, probability]) => (hasGoal(goal) ? probability : 0))));
  const trueGoalProbabilities = timeline.probabilities.map((distribution, index) =>
    (hasGoal(truth[index]) && Object.hasOwn(distribution, truth[index]) ? distribution[truth[index]] : 0));
  const buildArea = (values, colourName) => buildAreaTrace(laneIndex + LANE.baseline, LANE.height, values, colourName);
  const buildBar = (values, colourName) => buildAreaTrace(laneIndex + LANE.intentBaseline, LANE.intentHeight, values, colourName);
  return [
    buildArea(truth.map(hasGoal), "truth"),
    buildArea(laneProbabilities.map((probability, index) => (truth[index] === null ? probability : 0)), "majority"),
    buildArea(laneProbabilities.map((probability, index) => (truth[index] === null ? 0 : probability)), "wrong"),
    buildArea(trueGoalProbabilities, "series-0"),
    buildBar(intent.map((goal, index) => hasGoal(goal) && isIntentCorrect[index] !== false), "text"),
    buildBar(intent.map((goal, index) => hasGoal(goal) && isIntentCorrect[index] === false), "wrong-intent"),
  ];
}

function buildRiskTraces(timeline, laneIndex) {
  return [
    buildAreaTrace(laneIndex + LANE.baseline, LANE.height, timeline.quit_risk, "risk"),
    buildAreaTrace(laneIndex + LANE.intentBaseline, LANE.intentHeight, timeline.struggle, "struggle"),
  ];
}

function formatActionTooltip(timeline, index) {
  const truth = timeline.truth[index], intent = timeline.intent[index], quitRisk = timeline.quit_risk[index] ?? null;
  const topGoals = sortByValueDescending(Object.entries(timeline.probabilities[index])).slice(0, 3);
  const causes = timeline.commitments.find((commitment) => commitment.index === index)?.causes ?? [];
  return [
    `<b>${index + 1}. ${formatLabel(timeline.action[index])}</b>`,
    truth === null ? "Not scored" : `True goal: ${formatLabel(truth)}`,
    ...topGoals.map(([goal, probability]) => `${formatPercent(probability)} ${formatLabel(goal)}`),
    intent !== null && `Intent: ${formatLabel(intent)}`,
    causes.length > 0 && `Committed because of ${formatLabel(causes.slice(0, 3).map(({ name }) => name).join(", "))}`,
    quitRisk !== null && `Quit risk: ${formatPercent(quitRisk)}`,
    timeline.struggle[index] && "Struggling",
  ].filter(Boolean).join("<br>");
}

// Invisible markers that carry each action's tooltip.
function buildTooltipTrace(timeline, lanes) {
  return {
    x: timeline.truth.map((_, index) => index + 1),
    y: timeline.truth.map((goal) => Math.max(lanes.findIndex((lane) => lane.hasGoal(goal)), 0)),
    mode: "markers", marker: { opacity: 0 }, hoverinfo: "text",
    text: timeline.truth.map((_, index) => formatActionTooltip(timeline, index)),
  };
}

// Each goal's probability is an area, over a band that marks where it is the true goal.
function buildTimelineChart(card, width, element) {
  const timeline = card.detail.timelines[element.closest("section").querySelector("select").value];
  const actionCount = timeline.truth.length;
  const visibleSequenceCount = width / MIN_SEQUENCE_WIDTH_PX;  // at the initial zoom level
  const visibleCount = Math.min(actionCount, Math.ceil(visibleSequenceCount * actionCount / timeline.sequences));
  const lanes = selectLanes(timeline, visibleCount);
  const traces = lanes.flatMap((lane, index) => buildLaneTraces(timeline, lane, index));
  const labels = abbreviateGoals(card, lanes.map((lane) => lane.label), width);
  if (timeline.quit_risk.length || timeline.struggle.length) {
    traces.push(...buildRiskTraces(timeline, labels.length));
    labels.push("(quit risk)");
  }
  const baselines = labels.map((_, index) => ({
    type: "line", xref: "paper", x0: 0, x1: 1, y0: index + LANE.baseline, y1: index + LANE.baseline, layer: "below",
    line: { color: getColour("line"), width: 1 },
  }));
  return [[...traces, buildTooltipTrace(timeline, lanes)], {
    height: 56 + 38 * labels.length, hovermode: "x", shapes: baselines,
    xaxis: buildAxis(visibleCount < actionCount ? `Action, of ${formatCount(actionCount)}` : "Action", {
      fixedrange: false, showgrid: false, tickformat: ",d",
      range: [0.5, visibleCount + 0.5], minallowed: 0.5, maxallowed: actionCount + 0.5,
    }),
    yaxis: buildAxis("", { ...buildTicks(labels), range: [-0.55, labels.length - 0.5] }),
  }];
}

// The slider pans a zoomed timeline. A swipe cannot, because it scrolls the page.
function connectPositionSlider(chart) {
  const slider = chart.closest("section").querySelector(".position");
  const updateSlider = () => {
    const { range: [start, end], minallowed, maxallowed } = chart.layout.xaxis;
    const hiddenCount = Math.round(maxallowed - minallowed - (end - start));
    Object.assign(slider, { max: hiddenCount, value: start - minallowed, hidden: hiddenCount < 1 });
  };
  slider.oninput = () => {
    const { range: [start, end], minallowed } = chart.layout.xaxis;
    const newStart = minallowed + slider.valueAsNumber;
    Plotly.relayout(chart, { "xaxis.range": [newStart, newStart + end - start] });
  };
  chart.on("plotly_relayout", updateSlider);
  updateSlider();
}
