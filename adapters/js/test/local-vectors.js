// Runs and times conformance vectors of the local runtime; see adapters/conformance/README.md.

import { LocalRuntime } from "../src/local/index.js";
import { ScriptedGame } from "./scripted-game.js";

const TIMING_PASS_COUNT = 3;

/** Return a result for each vector. `readFile` gives the bytes of a file of their directory. */
export async function runVectors(mode, readFile) {
  const runVector = mode === "time" ? timeActions : buildReport;
  const results = [];
  for (const line of new TextDecoder().decode(await readFile("vectors.jsonl")).trim().split("\n")) {
    results.push(await runVector(JSON.parse(line), readFile));
  }
  return results;
}

async function buildReport({ model, game: calls, holdout, experiment }, readFile) {
  const report = { callbacks: [], arms: {}, restored: [], log: [] };
  const addLogLine = (line) => report.log.push(line);
  const options = { holdout, experiment, log: { warn: addLogLine, error: addLogLine } };
  let runtime = await LocalRuntime.load(await readFile(model), options);
  const game = new ScriptedGame(
    (startOptions) => runtime.start(startOptions),
    (callback) => report.callbacks.push(callback),
  );
  for (const call of calls) {
    if (call.type !== "restore") {
      game.applyCall({ t: null, ...call });
      continue;
    }
    const savedState = await game.sessions[call.from].save();
    await runtime.close();
    runtime = await LocalRuntime.load(await readFile(call.model), options);
    const callbackCount = report.callbacks.length;
    game.applyCall({ ...call, type: "start", savedState });
    report.restored.push(game.sessions[call.session].restored);
    await runtime.flush();
    report.callbacks.length = callbackCount; // the vectors omit the restored intent and struggle
  }
  await runtime.close();
  for (const { id, arm } of Object.values(game.sessions)) report.arms[id] = arm;
  return report;
}

/** Time whole passes, which await the callbacks after every event. */
async function timeActions({ model, game: calls }, readFile) {
  const runtime = await LocalRuntime.load(await readFile(model));
  const actionCount = calls.filter(({ type }) => type === "action").length;
  const startSession = (call) => runtime.start({ ...call, distribution: false, details: false });
  const passTimesMs = [];
  for (let pass = 0; pass < TIMING_PASS_COUNT; pass++) {
    const game = new ScriptedGame(startSession, () => {});
    const startMs = performance.now();
    for (const call of calls) {
      game.applyCall({ ...call, session: `${pass} ${call.session}` });
      await runtime.flush();
    }
    passTimesMs.push(performance.now() - startMs);
  }
  await runtime.close();
  return { us_per_action: (Math.min(...passTimesMs) * 1000) / actionCount };
}
