// What the conformance vectors do not cover of the local runtime.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { computeSha256 } from "../src/local/hashes.js";
import { LocalRuntime } from "../src/local/index.js";
import { parseModelInfo } from "../src/local/pipeline/model-info.js";

const MODEL = readFileSync(new URL("../../../goalie_sdk/demo/island.onnx", import.meta.url));

async function loadRuntime(context, modelBytes = MODEL) {
  const logLines = [];
  const addLogLine = (line) => logLines.push(line);
  const log = { warn: addLogLine, error: addLogLine };
  const runtime = await LocalRuntime.load(modelBytes, { log, clock: () => null });
  context.after(() => runtime.close());
  return { runtime, logLines };
}

test("SHA-256 matches Node's at every padding length", () => {
  for (let length = 0; length < 130; length++) {
    const bytes = MODEL.subarray(0, length);
    assert.ok(createHash("sha256").update(bytes).digest().equals(computeSha256(bytes)));
  }
});

test("props keep their column order when their names are integers", () => {
  const vocabulary = '{"goals": ["a\\":"], "props": {"z": [], "2": [], "__proto__": [], "1": []}}';
  const { props, goals } = parseModelInfo(`{"format": 2, "vocabulary": ${vocabulary}}`);
  assert.deepEqual([[...props.keys()], goals], [["z", "2", "__proto__", "1"], ['a":']]);
});

test("close follows all callbacks, despite invalid events and failing callbacks", async (t) => {
  const { runtime, logLines } = await loadRuntime(t);
  const session = runtime.start();
  const seqs = [];
  session.onPrediction = ({ seq }) => {
    if (seqs.push(seq) === 1) throw new Error("game bug");
  };
  for (const action of ["dig", "", "dig"]) session.action(action);
  const closed = runtime.close();
  session.action("dig");
  assert.deepEqual(seqs, []);
  await closed;
  assert.deepEqual(seqs, [0, 2]);
  assert.match(logLines.join("\n"), /Event 1 .* is discarded.*is closed.*game bug/s);
});

test("a callback that always logs an action does not block timers", async (t) => {
  const session = (await loadRuntime(t)).runtime.start();
  session.onPrediction = () => session.action("dig");
  session.action("dig");
  await new Promise((resolve) => setTimeout(resolve, 20));
});

test("save has the events before the call, and none after it", async (t) => {
  const { runtime } = await loadRuntime(t);
  const session = runtime.start();
  session.action("dig");
  const savedState = session.save();
  const expected = await session.save();
  assert.deepEqual(await savedState, expected);
  const laterState = session.save();
  session.achieved("find_treasure");
  assert.deepEqual(await laterState, expected);
  assert.notDeepEqual(await session.save(), expected);
});

test("every damaged byte and truncation of a saved state is detected", async (t) => {
  const { runtime } = await loadRuntime(t);
  const savedState = await runtime.start({ context: { gold: 1e19 } }).save();
  const progressBytes = 8 + new DataView(savedState.buffer).getUint32(0, true);
  assert.equal(runtime.start({ savedState }).restored, "exact");
  assert.equal(runtime.start({ savedState: "text" }).restored, "failed");
  savedState.forEach((byte, index) => {
    const expected = index < progressBytes ? "failed" : "from_achieved_goals";
    for (const damaged of [savedState.with(index, byte ^ 16), savedState.subarray(0, index)]) {
      assert.equal(runtime.start({ savedState: damaged }).restored, expected);
    }
  });
});

test("with a path as the model, a session keeps its goals for a later model", async (t) => {
  const { runtime, logLines } = await loadRuntime(t, "island.onnx");
  assert.deepEqual(logLines, [`GOALIE: ${runtime.error}`]);
  assert.match(runtime.error, /must be a Uint8Array or an ArrayBuffer, got a String/);
  const session = runtime.start();
  session.achieved("find_treasure");

  const working = (await loadRuntime(t)).runtime;
  const confidences = [];
  const savedState = await session.save();
  for (const options of [{ savedState }, { achieved: ["find_treasure"] }, {}]) {
    const restored = working.start(options);
    restored.onPrediction = ({ confidence }) => confidences.push(confidence);
    restored.action("dig");
  }
  await working.flush();
  assert.equal(confidences[0], confidences[1]);
  assert.notEqual(confidences[0], confidences[2]);
});

test("an invalid option rejects", async () => {
  for (const options of [{ holdout: 2 }, { url: "example.com" }, { experiment: "" }]) {
    await assert.rejects(LocalRuntime.load(MODEL, options), TypeError);
  }
});
