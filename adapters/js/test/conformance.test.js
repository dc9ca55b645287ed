// Runs the conformance transcripts against the JavaScript state machine.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { test } from "node:test";
import { ClientStateMachine } from "../src/state-machine.js";
import { ScriptedGame } from "./scripted-game.js";

const directory = new URL("../../conformance/", import.meta.url);
const fileNames = readdirSync(directory).filter((name) => name.endsWith(".json"));
assert.ok(fileNames.length);

function sortBySession(messages) {
  return messages.toSorted((a, b) => (a.session ?? "").localeCompare(b.session ?? ""));
}

/** Each actual message must have the fields of its expected one, and may have more. */
function assertMessagesMatch(actual, expected = [], stepLabel) {
  assert.equal(actual.length, expected.length, `${stepLabel}: ${JSON.stringify(actual)}`);
  const sortedExpected = sortBySession(expected);
  for (const [index, message] of sortBySession(actual).entries()) {
    for (const [name, value] of Object.entries(sortedExpected[index])) {
      assert.deepEqual(message[name] ?? null, value, `${stepLabel}: ${name}`);
    }
  }
}

function assertStepMatches(step, report, stepLabel) {
  const sentMessages = report.frames.flatMap((frame) => JSON.parse(frame));
  assertMessagesMatch(sentMessages, step.sent, stepLabel);
  assertMessagesMatch(report.callbacks, step.callbacks, stepLabel);
  assert.deepEqual(report.commands, [step.asks ?? []].flat(), stepLabel);
  for (const [id, state] of Object.entries(step.sessions ?? {})) {
    assertMessagesMatch([report.sessions[id]], [state], stepLabel);
  }
  if (step.log !== "any") assert.equal(report.logCount, step.log ?? 0, stepLabel);
  if ("frames" in step) assert.equal(report.frames.length, step.frames, stepLabel);
  if ("dropped" in step) assert.equal(report.droppedCount, step.dropped, stepLabel);
  for (const frame of report.frames) {
    assert.ok(Buffer.byteLength(frame) <= (step.max_frame_bytes ?? Infinity), stepLabel);
  }
}

function runTranscript({ options, steps }) {
  let report;
  let now = 0;
  const countLogLine = () => report.logCount++;
  const stateMachine = new ClientStateMachine({
    log: { warn: countLogLine, error: countLogLine },
    scheduleUpdate() {},
    maxHistory: options.max_history,
    maxTotalHistory: options.max_total_history,
    maxUnanswered: options.max_unanswered,
  });
  const game = new ScriptedGame(
    (fields) => stateMachine.startSession(fields),
    (callback) => report.callbacks.push(callback),
  );
  function advanceTime(seconds) {
    now += seconds;
    for (let command; (command = stateMachine.tick(now)); ) report.commands.push(command);
    report.frames.push(...stateMachine.takeFrames());
  }

  for (const [index, step] of steps.entries()) {
    report = { sessions: game.sessions, callbacks: [], frames: [], commands: [], logCount: 0 };
    for (const call of step.game ?? []) game.applyCall(call);
    if (step.server) stateMachine.handleFrame(JSON.stringify(step.server), now);
    if (step.link === "open") stateMachine.handleOpen(options.tokens?.shift(), now);
    if (step.link === "drop") stateMachine.handleDisconnect("Dropped", now);
    const { wait = 0, pause = 0 } = step;
    for (let second = 1; second <= wait; second++) advanceTime(1);
    advanceTime((wait % 1) + pause);
    report.droppedCount = stateMachine.droppedCount;
    assertStepMatches(step, report, `step ${index}`);
  }
}

for (const fileName of fileNames) {
  test(fileName, () => runTranscript(JSON.parse(readFileSync(new URL(fileName, directory)))));
}
