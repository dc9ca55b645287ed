// Usage: node live-game.js URL TOKENS_JSON
// The game of tests/support/live_games.py: each line of stdin is a step, answered by a report.

import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../src/index.js";
import { ScriptedGame } from "./scripted-game.js";

const tokens = JSON.parse(process.argv[3]);
const callbacks = [];
const log = [];
const client = new Client(process.argv[2], {
  token: () => (tokens.length > 1 ? tokens.shift() : tokens[0]),
  log: { warn: (line) => log.push(line), error: (line) => log.push(line) },
});
const game = new ScriptedGame(
  (options) => client.start(options),
  (callback) => callbacks.push(callback),
);
for await (const line of createInterface({ input: process.stdin })) {
  const step = JSON.parse(line);
  for (const call of step.game) game.applyCall(call);
  while (step.until && client.pending) await sleep(2);
  const sessions = {};
  for (const { id, arm, intent, struggling } of Object.values(game.sessions)) {
    sessions[id] = { arm, intent, struggling };
  }
  console.log(JSON.stringify({ callbacks: callbacks.splice(0), log: log.splice(0), sessions }));
}
await client.close({ timeoutS: 0 });
