// Makes the calls in a transcript's `game` list, and reports each callback as its wire message.

export class ScriptedGame {
  sessions = {};

  constructor(startSession, onCallback) {
    this.startSession = startSession;
    this.onCallback = onCallback;
  }

  applyCall(call) {
    const { type, action, props, goal, goals } = call;
    const t = call.t === "NaN" ? NaN : call.t;
    const session = this.sessions[call.session];
    if (type === "start") this.#start(call);
    else if (type === "action") session.action(action, props, { ...call, t });
    else if (type === "candidates") session.candidates(goals);
    else if (type === "end") session.end(call);
    else session[type](goal, { t });
  }

  #start(options) {
    const session = this.startSession(options);
    if (session.id !== options.session) return; // rejected: the open session remains in use
    this.sessions[session.id] = session;
    session.onPrediction = ({ likelyGoals, quitRisk, ...fields }) =>
      this.onCallback({ ...fields, likely_goals: likelyGoals, quit_risk: quitRisk });
    session.onIntent = (intent) => this.onCallback({ type: "intent", ...intent });
    session.onStruggle = (struggle) => this.onCallback({ type: "struggle", ...struggle });
  }
}
