// The page's connection to the server: authentication, reconnection and requests.
import { cardGrid, getPinnedCards, getSearchText, renderSessions } from "./cards.js";
import { $, setText } from "./dom.js";
import { renderOverview } from "./overview.js";

const SILENCE_TIMEOUT_MS = 8000, TOAST_DURATION_MS = 4000;
const MIN_RECONNECT_DELAY_MS = 250, MAX_RECONNECT_DELAY_MS = 3000;

const serverUrl = new URL(".", location.href).href.replace(/^http/, "ws").slice(0, -1);
let socket, token, connectionTimer, toastTimer, previousSnapshot, reconnectCount = 0;

function showConnectionStatus(status) {
  setText($("#connection-status"), status);
  document.body.classList.toggle("live", status === "Live");
}

function showToast(text) {
  setText($("#toast"), text);
  $("#toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("#toast").hidden = true), TOAST_DURATION_MS);
}

function restartConnectionTimer(delayMs, callback) {
  clearTimeout(connectionTimer);
  connectionTimer = setTimeout(callback, delayMs);
}

function openSocket() {
  previousSnapshot = undefined;
  socket = new WebSocket(`${serverUrl}/v1/monitor`);
  socket.onopen = () => {
    sendMessage({ type: "hello", token });
    sendViewState();
  };
  socket.onclose = scheduleReconnect;
  socket.onmessage = ({ data }) => {
    restartConnectionTimer(SILENCE_TIMEOUT_MS, scheduleReconnect);
    const message = JSON.parse(data);
    if (message.type === "snapshot") renderSnapshot(message);
    else if (message.code === "unauthorized") promptForToken();
    else showToast(message.message);
  };
  restartConnectionTimer(SILENCE_TIMEOUT_MS, scheduleReconnect);
}

function closeSocket() {
  clearTimeout(connectionTimer);
  socket.onopen = socket.onmessage = socket.onclose = null;
  socket.close();
}

function scheduleReconnect() {
  closeSocket();
  showConnectionStatus("Reconnecting");
  const delayMs = Math.min(MIN_RECONNECT_DELAY_MS * 2 ** reconnectCount++, MAX_RECONNECT_DELAY_MS);
  restartConnectionTimer(delayMs, openSocket);
}

function promptForToken() {
  closeSocket();
  showConnectionStatus("Locked");
  $("main").hidden = true;
  $("#login").hidden = false;
  setText($("#login-error"), token ? "The server refused that token." : "");
  $("#token").focus();
}

function submitToken(event) {
  event.preventDefault();
  token = $("#token").value.trim();
  $("#token").value = "";
  closeSocket();
  openSocket();
}

// Returns whether the message was sent.
function sendMessage(message) {
  const isOpen = socket.readyState === WebSocket.OPEN;
  if (isOpen) socket.send(JSON.stringify(message));
  return isOpen;
}

function sendViewState() {
  const pinnedIds = getPinnedCards().map((card) => card?.sessionId ?? null);
  sendMessage({ type: "watch", text: getSearchText().toWellFormed() || null, held: pinnedIds });
}

function forceIntent({ detail: { session, goal } }) {
  if (!sendMessage({ type: "force", session, goal })) showToast("The server is not connected");
}

function renderSnapshot(snapshot) {
  reconnectCount = 0;
  showConnectionStatus("Live");
  $("#login").hidden = true;
  $("main").hidden = false;
  renderOverview(snapshot, previousSnapshot);
  renderSessions(snapshot);
  previousSnapshot = snapshot;
  sendViewState();
}

setText($("#address"), serverUrl);
setText($("#replay"), `goalie replay goalie-demo/recordings --to ${serverUrl} --speed 1`);
$("#login").onsubmit = submitToken;
$("#search").oninput = sendViewState;
cardGrid.addEventListener("pin", sendViewState);
cardGrid.addEventListener("force", forceIntent);
openSocket();
