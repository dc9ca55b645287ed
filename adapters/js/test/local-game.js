// A game that a Python test drives step by step, in Node or in a page.

import { LocalRuntime } from "../src/local/index.js";
import { ScriptedGame } from "./scripted-game.js";

/** Return a function that makes calls, waits as `wait` says, and returns a report. */
export async function loadGame(modelBytes, options) {
  const [callbacks, log] = [[], []];
  const addLogLine = (line) => log.push(line);
  const runtime = await LocalRuntime.load(Uint8Array.from(modelBytes), {
    ...options,
    log: { warn: addLogLine, error: addLogLine },
  });
  const game = new ScriptedGame(
    (startOptions) => runtime.start(startOptions),
    (callback) => callbacks.push(callback),
  );
  return async ({ calls, wait }) => {
    for (const call of calls) game.applyCall(call);
    while (wait === "idle" && runtime.pending) await new Promise((wake) => setTimeout(wake, 5));
    await (wait === "close" ? runtime.close({ timeoutS: 60 }) : runtime.flush());
    return { callbacks, log, pending: runtime.pending, dropped: runtime.dropped };
  };
}
