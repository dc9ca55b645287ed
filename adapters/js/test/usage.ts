// Uses the package from TypeScript. `tsc` type-checks this file; it is never run.

import { Client, type Intent, type Session } from "goalie-sdk";
import { LocalRuntime } from "goalie-sdk/local";

const client = new Client("wss://goalie.example.com", { token: async () => "token", WebSocket });
const session = client.start({ player: "ann", candidates: new Set(["cave"]) });
session.onIntent = ({ state, goal }: Intent) => console.log(state, goal.toUpperCase());
session.action("talk", { location: "lab", level: 3 }, { t: 1.5 });
// @ts-expect-error A prop is a scalar, not an object.
session.action("talk", { position: { x: 1 } });
// @ts-expect-error A prediction may have no goal.
session.onPrediction = ({ goal }) => goal.toUpperCase();
const mage = client.start({ context: { level: 3 }, achieved: ["cave"], details: true });
mage.onPrediction = ({ likelyGoals, quitRisk }) => console.log(likelyGoals?.[0], quitRisk ?? 0);
mage.onStruggle = ({ state }) => console.log(state === "started", mage.struggling, mage.arm);
mage.abandoned("lab");
mage.end({ finished: true });
// @ts-expect-error There are two arms.
client.start({ arm: "placebo" });
await client.close();

const runtime = await LocalRuntime.load(new Uint8Array(), { url: "wss://example.com", queue: "q" });
const savedState: Uint8Array = await runtime.start({ player: "ann" }).save();
const restoredSession: Session = runtime.start({ savedState });
console.log(runtime.error?.length, runtime.start().restored === "exact", restoredSession.intent);
// @ts-expect-error The model is bytes, not a path.
await LocalRuntime.load("game.onnx");
// @ts-expect-error Only a local session can be saved.
session.save();
await runtime.close();
