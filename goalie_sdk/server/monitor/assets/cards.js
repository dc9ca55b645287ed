// The grid of session cards. It reports the operator's input as the events `pin` and `force`.
import { $, createElement, formatCount, formatName, formatNumber, formatPercent, setChildren, setText } from "./dom.js";

const STALE_CARD_TIMEOUT_MS = 4000;

export const cardGrid = $("#cards");
export const getSearchText = () => $("#search").value.trim();
export const getPinnedCards = () => [$("article:hover"), $("article:focus-within")];

const cardsBySessionId = new Map();
const dispatchGridEvent = (type, detail) => cardGrid.dispatchEvent(new CustomEvent(type, { detail }));
let createdCardCount = 0;

function createCard(sessionId) {
  const card = Object.assign($("#card").content.firstElementChild.cloneNode(true), { sessionId });
  const goalInput = $("input", card), releaseButton = $(".release", card);
  const datalistId = `goals-${createdCardCount++}`;
  $("datalist", card).id = datalistId;
  goalInput.setAttribute("list", datalistId);
  $("form", card).onsubmit = (event) => {
    event.preventDefault();
    const goal = goalInput.value.trim();
    if (goal) dispatchGridEvent("force", { session: sessionId, goal });
  };
  releaseButton.onclick = () => {
    if (releaseButton.ariaDisabled === "false") dispatchGridEvent("force", { session: sessionId, goal: null });
  };
  for (const type of ["pointerenter", "focusin"]) card.addEventListener(type, () => dispatchGridEvent("pin"));
  cardsBySessionId.set(sessionId, card);
  return card;
}

function removeCard(card) {
  card.remove();
  cardsBySessionId.delete(card.sessionId);
}

function createGoalRow({ goal, label, probability, likely }) {
  const row = createElement("li", likely ? "likely" : "",
    createElement("span", "grow", label), createElement("span", "", formatPercent(probability)));
  row.style.setProperty("--percentage", `${100 * probability}%`);
  return Object.assign(row, { title: likely ? `${goal} (a likely goal)` : goal });
}

function createEventRow({ seq, kind, name, details = "" }) {
  const text = kind === "action" ? formatName(name) : `${kind} ${formatName(name)}`;
  const nameCell = Object.assign(createElement("span", kind, text), { title: text });
  const detailsCell = Object.assign(createElement("span", "muted grow", details), { title: details });
  return createElement("li", "", createElement("span", "muted", String(seq)), nameCell, detailsCell);
}

function formatIntent(session) {
  if (!session.intent) return "No opinion";
  const state = session.forced ? "Forced" : session.arm === "control" ? "Would commit" : "Committed";
  return `${state}: ${session.intent_label}`;
}

function formatRisk({ struggling, quit_risk: quitRisk }) {
  const riskText = quitRisk === null ? "" : `${formatPercent(quitRisk)} quit risk`;
  return [struggling && "Struggling", riskText].filter(Boolean).join(" · ");
}

function renderCard(card, session, modelGoals) {
  card.updateTime = performance.now();
  const intentClass = session.forced ? "forced" : session.intent && "committed";
  card.className = ["panel", intentClass, session.arm, session.struggling && "struggling"].filter(Boolean).join(" ");
  setText($(".player", card), session.player);
  setText($(".session", card), session.session);
  setText($(".arm", card), session.arm ?? "");
  setText($(".state", card), session.connected ? formatCount(session.next_seq, "event") : "disconnected");
  setText($(".intent", card), formatIntent(session), session.intent ?? "");
  setText($(".forced-hint", card), session.forced_hint ?? "");
  setText($(".risk", card), formatRisk(session), null);
  setText($(".likely-count", card), session.likely_goal_count ? formatCount(session.likely_goal_count, "likely goal") : "", null);
  $(".release", card).ariaDisabled = String(!session.forced);
  setChildren($(".goals", card), session.goals, createGoalRow);
  setChildren($(".events", card), session.events, createEventRow);
  if (document.activeElement !== $("input", card)) {
    const predictedGoals = session.goals.map(({ goal }) => goal);
    const endedGoals = session.events.filter(({ kind }) => kind !== "action").map(({ name }) => name);
    const suggestions = new Set([...modelGoals, ...predictedGoals, ...endedGoals]);
    setChildren($("datalist", card), [...suggestions].sort(), (goal) => new Option("", goal));
  }
}

// Orders the cards of a search: exact matches, partial matches, and the rest. No card moves while
// one has the focus.
function sortMatches(sessions) {
  const cards = [...cardGrid.children];
  const ranks = new Map(sessions.map(({ session, match }) => [session, ["none", "partial", "exact"].indexOf(match)]));
  const sortedCards = cards.toSorted((a, b) => (ranks.get(b.sessionId) ?? 0) - (ranks.get(a.sessionId) ?? 0));
  if (!$("article:focus-within") && sortedCards.some((card, index) => card !== cards[index])) cardGrid.append(...sortedCards);
}

function formatSessionCount({ sessions, open_sessions: openCount, searching }) {
  if (searching) return "searching…";
  const count = getSearchText() ? sessions.filter(({ match }) => match !== "none").length : sessions.length;
  if (getSearchText() && !count) return "none found";
  return count < openCount ? `${count} of ${formatNumber(openCount)}` : "";
}

// A card whose session is not in the snapshot is stale, and a new card takes its position. A pinned
// card must not move, so the stale cards before it are dimmed but not removed.
export function renderSessions(snapshot) {
  const { sessions, goals } = snapshot;
  const sessionIds = new Set(sessions.map(({ session }) => session));
  const previousCards = [...cardGrid.children], pinnedCards = getPinnedCards();
  const staleCards = previousCards.filter((card) => !sessionIds.has(card.sessionId));
  const replaceableCards = staleCards.filter((card) => !pinnedCards.includes(card));
  for (const card of staleCards) {
    card.className = `panel stale ${card.classList.contains("control") ? "control" : ""}`;
    setText($(".state", card), "no longer shown");
  }
  for (const session of sessions) {
    if (!cardsBySessionId.has(session.session)) {
      const replacedCard = replaceableCards.shift() ?? null;
      cardGrid.insertBefore(createCard(session.session), replacedCard);
      if (replacedCard) removeCard(replacedCard);
    }
    renderCard(cardsBySessionId.get(session.session), session, goals);
  }

  const hasSearchText = getSearchText() !== "";
  const lastPinnedIndex = Math.max(...pinnedCards.map((card) => previousCards.indexOf(card)));
  for (const card of replaceableCards) {
    const isExpired = hasSearchText || performance.now() - card.updateTime > STALE_CARD_TIMEOUT_MS;
    if (isExpired && previousCards.indexOf(card) > lastPinnedIndex) removeCard(card);
  }
  if (hasSearchText) sortMatches(sessions);

  cardGrid.classList.toggle("modelless", !snapshot.model);
  setText($("#count"), formatSessionCount(snapshot));
  $("#empty").hidden = cardsBySessionId.size > 0 || snapshot.open_sessions > 0;
}
