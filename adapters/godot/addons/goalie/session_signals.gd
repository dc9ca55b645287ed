## Updates a GoalieSession's `intent` and `struggling`. Emits a signal for each change, none twice.

var _handle
var _client
var _last_seqs = {"prediction": -1, "intent": -1, "struggle": -1}


func _init(handle, client):
	_handle = handle
	_client = client


## Applies a prediction, intent or struggle unless it repeats an earlier one, or applies a snapshot.
func handle_reply(reply):
	var type = reply["type"]
	var seq = reply["seq"]
	var is_forced = reply.get("forced", false)
	if type == "snapshot":
		_last_seqs["intent"] = seq
		_last_seqs["struggle"] = seq
		_set_intent(seq, reply.get("intent"), is_forced)
		_set_struggling(seq, reply.get("struggling", false))
		return
	if seq > _last_seqs[type]:
		_last_seqs[type] = seq
	elif not is_forced:
		return
	match type:
		"prediction":
			_emit_signals("predicted", reply)
		"intent":
			_set_intent(seq, reply["goal"] if reply["state"] == "committed" else null, is_forced)
		"struggle":
			_set_struggling(seq, reply["state"] == "started")


## Ends the intent and the struggle without a message from the server.
func reset(last_acknowledged_seq):
	var seq = [last_acknowledged_seq, _last_seqs["intent"] + 1, _last_seqs["struggle"] + 1].max()
	handle_reply({"type": "snapshot", "seq": seq})


func _set_intent(seq, goal, is_forced):
	var previous_goal = _handle.intent
	if goal == previous_goal:
		return
	_handle.intent = null
	if previous_goal != null:
		_emit_intent(seq, "released", previous_goal, is_forced)
	_handle.intent = goal
	if goal != null:
		_emit_intent(seq, "committed", goal, is_forced)


func _emit_intent(seq, state, goal, is_forced):
	var intent = {"type": "intent", "session": _handle.id, "seq": seq, "state": state, "goal": goal}
	intent["forced"] = is_forced
	_emit_signals(state, intent)


func _set_struggling(seq, is_struggling):
	if is_struggling != _handle.struggling:
		_handle.struggling = is_struggling
		var state = "started" if is_struggling else "ended"
		var struggle = {"type": "struggle", "session": _handle.id, "seq": seq, "state": state}
		_emit_signals("struggle_" + state, struggle)


func _emit_signals(signal_name, argument):
	_handle.emit_signal(signal_name, argument)
	_client.emit_signal(signal_name, argument)
