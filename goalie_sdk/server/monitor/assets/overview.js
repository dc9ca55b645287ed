// The server's totals above the cards, and the unseen names below them.
import { $, createElement, formatCount, formatName, formatNumber, setChildren, setText } from "./dom.js";

const RATE_SAMPLE_COUNT = 120, AVERAGED_RATE_COUNT = 4;

let eventRates = Array(RATE_SAMPLE_COUNT).fill(0);

function renderEventRate(snapshot, previousSnapshot) {
  if (previousSnapshot) {
    const elapsedS = snapshot.clock_s - previousSnapshot.clock_s;
    eventRates = [...eventRates.slice(1), (snapshot.events - previousSnapshot.events) / elapsedS];
  }
  const recentSum = eventRates.slice(-AVERAGED_RATE_COUNT).reduce((sum, rate) => sum + rate);
  setText($("#rate"), formatNumber(recentSum / AVERAGED_RATE_COUNT));
  const maxRate = Math.max(1, ...eventRates);
  const points = eventRates.map((rate, index) => `${index},${1 - rate / maxRate}`);
  $("polyline").setAttribute("points", points.join(" "));
}

function renderMetrics(snapshot) {
  setText($("#open"), formatNumber(snapshot.open_sessions));
  setText($("#total"), `${formatCount(snapshot.events, "event")} so far`);
  setText($("#model"), snapshot.model ?? "None");
  setText($("#model-note"), snapshot.model ? "" : "Intents can be forced");

  const failure = snapshot.recording_failure;
  setText($("#recording"), failure ? "Failing" : snapshot.recording ? "On" : "Off");
  setText($("#lost"), snapshot.lost ? `${formatCount(snapshot.lost, "event")} lost` : "");
  setText($("#recording-failure"), failure ? `The recording is failing: ${failure}` : "");
  $("#recording-failure").hidden = !failure;
  $("#recording").parentElement.classList.toggle("failing", Boolean(failure));

  const errorCounts = Object.entries(snapshot.errors).sort((a, b) => b[1] - a[1]);
  setText($("#errors"), formatNumber(errorCounts.reduce((sum, [, count]) => sum + count, 0)));
  setText($("#codes"), errorCounts.map(([code, count]) => `${formatNumber(count)} ${code}`).join(", "));
}

function createUnseenColumn([column, nameCounts]) {
  const rows = nameCounts.map(([name, count]) =>
    createElement("li", "", createElement("span", "grow", formatName(name)), createElement("span", "muted", formatNumber(count))));
  return createElement("div", "", createElement("h3", "clip", column), createElement("ol", "", ...rows));
}

// `previousSnapshot` is the last one from the same connection, if any.
export function renderOverview(snapshot, previousSnapshot) {
  renderEventRate(snapshot, previousSnapshot);
  renderMetrics(snapshot);
  $("#unseen").hidden = $("#to-unseen").hidden = !snapshot.unseen.length;
  setChildren($("#columns"), snapshot.unseen, createUnseenColumn);
}
