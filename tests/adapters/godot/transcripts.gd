extends SceneTree
## Runs transcripts.json against the state machine, and reports each step's outputs.


class FakeSocketClient:
	extends "res://scripted_game.gd"

	var outputs = {}
	var now = 0.0
	var tokens = []

	func apply_step(step):
		outputs = {"frames": [], "asks": []}
		for message in step.get("game", []):
			make_game_call(message)
		if step.has("server"):
			_state_machine.handle_frame(now, step["server"])
		if step.get("link") == "open":
			_state_machine.handle_open(now, tokens.pop_front())
		if step.get("link") == "drop":
			_state_machine.handle_disconnect(now, "")
		for _second in range(int(step.get("wait", 0))):
			advance_time(1)
		advance_time(fmod(step.get("wait", 0), 1) + step.get("pause", 0))
		outputs["dropped"] = dropped()
		return take_report(outputs)

	func advance_time(seconds):
		now += seconds
		_state_machine.tick(now)
		_state_machine.emit_queued_signals()

	func _open_socket():
		outputs["asks"].append("connect")

	func _close_socket():
		outputs["asks"].append("close")

	func _send_frame(frame):
		outputs["frames"].append(frame)


func _init():
	var transcripts = JSON.parse_string(FileAccess.get_file_as_string("res://transcripts.json"))
	for title in transcripts:
		var client = FakeSocketClient.new()
		for key in transcripts[title]["options"]:
			client.set(key, transcripts[title]["options"][key])
		var step_outputs = []
		for step in transcripts[title]["steps"]:
			step_outputs.append(client.apply_step(step))
		print("report ", JSON.stringify([title, step_outputs]))
		client.free()
	quit()
