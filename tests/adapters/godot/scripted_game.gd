extends "res://addons/goalie/goalie.gd"
## A client that makes the calls in a transcript's `game` list, and reports its signals and log.

var sessions = {}

var _callbacks = []
var _log_lines = []


func _init():
	self.predicted.connect(_on_signal)
	self.committed.connect(_on_signal)
	self.released.connect(_on_signal)
	self.struggle_started.connect(_on_signal)
	self.struggle_ended.connect(_on_signal)


## Adds the sessions' state, and the signals and log since the last call, to `report`.
func take_report(report):
	report["callbacks"] = _callbacks
	report["log"] = _log_lines
	report["sessions"] = {}
	_callbacks = []
	_log_lines = []
	for id in sessions:
		report["sessions"][id] = {}
		for key in ["arm", "intent", "struggling"]:
			report["sessions"][id][key] = sessions[id].get(key)
	return report


func make_game_call(message):
	var options = message.duplicate()
	options.erase("type")
	if message["type"] == "start":
		var started = start(options)
		if started._client_session.get_ref() != null:  # a rejected start has none
			sessions[message["session"]] = started
		return
	for key in ["session", "action", "props", "goal"]:
		options.erase(key)
	if options.get("t") is String:
		options["t"] = NAN
	var handle = sessions[message["session"]]
	match message["type"]:
		"action":
			handle.action(message["action"], message.get("props", {}), options)
		"achieved":
			handle.achieved(message["goal"], options)
		"abandoned":
			handle.abandoned(message["goal"], options)
		"candidates":
			handle.candidates(message["goals"])
		"end":
			handle.end(options)


func _on_signal(message):
	_callbacks.append(message)


func _log_warning(text):
	_log_lines.append(text)


func _log_error(text):
	_log_lines.append(text)
