class_name GoalieSession
## One player's play-through, returned by `Goalie.start`.
##
## Each method copies its arguments and returns immediately. An invalid event logs an error and
## leaves a gap in the session, which continues.

## The same signals as on `Goalie`, for this session only.
signal predicted(prediction)
signal committed(intent)
signal released(intent)
signal struggle_started(struggle)
signal struggle_ended(struggle)

## The session's id.
var id: String = ""
## The committed goal as a String, or null if there is none.
var intent = null
## Whether the player's quit risk is steadily high.
var struggling: bool = false
## "treatment" or "control". Null if there is no experiment, or until the server has assigned one.
var arm = null

# Weak references: both objects refer to this one, and reference cycles are never freed.
var _state_machine
var _client_session


func _init(state_machine, client_session):
	_state_machine = weakref(state_machine)
	_client_session = weakref(client_session)
	id = client_session.id


## Logs an action, as in `action("talk", {"location": "lab"})`. Options: t, label, args.
func action(action_name, props = {}, options = {}):
	_add_event("action", {"action": action_name, "props": props}, options)


## Logs that the player achieved `goal`. Options: t.
func achieved(goal, options = {}):
	_add_event("achieved", {"goal": goal}, options)


## Logs that the player gave up or failed `goal`. Options: t.
func abandoned(goal, options = {}):
	_add_event("abandoned", {"goal": goal}, options)


## Restricts later predictions to `goals`; null allows all goals.
func candidates(goals):
	_add_event("candidates", {"goals": goals}, {})


## Ends the session. Options: finished, which is true if the player completed the game.
func end(options = {}):
	_add_event("end", {}, {"finished": options} if options is bool else options)


func _add_event(type, fields, options):
	var state_machine = _state_machine.get_ref()
	if state_machine != null:
		state_machine.add_event(id, _client_session.get_ref(), type, fields, options)
