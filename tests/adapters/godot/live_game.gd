extends Node
## The game of tests/support/live_games.py: it runs step0.json, step1.json and so on as they appear.

var config = JSON.parse_string(OS.get_environment("GAME_CONFIG"))
var client = preload("res://scripted_game.gd").new()
var step_index = 0
var step = null


func _ready():
	client.url = config["url"]
	client.token = Callable(self, "take_token")
	client.quit_timeout_s = 0
	add_child(client)


func _process(_delta):
	var path = "res://step%d.json" % step_index
	if step == null and FileAccess.file_exists(path):
		step = read_json(path)
		for message in step["game"]:
			client.make_game_call(message)
		if step.get("quit"):
			get_tree().quit()
	if step != null and not (step.get("until") and client._state_machine.has_pending_events()):
		print("report ", JSON.stringify([path.get_file(), client.take_report({})]))
		step_index += 1
		step = null


func take_token():
	return config["tokens"].pop_front() if config["tokens"].size() > 1 else config["tokens"][0]


func read_json(path):
	return JSON.parse_string(FileAccess.get_file_as_string(path))
