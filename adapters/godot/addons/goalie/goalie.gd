extends Node
## The autoload `Goalie`: one connection to a GOALIE server, for any number of sessions.
##
## It connects after the first `start`, so set its properties before that.

## The answer to an action: {session, seq, goal, confidence}. If `start` requested them, it also
## has `distribution`, or `likely_goals` and `quit_risk`.
signal predicted(prediction)
## A goal became stable enough to act on: {session, seq, state, goal, forced}.
signal committed(intent)
## The committed goal no longer applies. The fields are those of `committed`.
signal released(intent)
## The player's quit risk became steadily high: {session, seq, state}.
signal struggle_started(struggle)
## The struggle is over. The fields are those of `struggle_started`.
signal struggle_ended(struggle)

const ClientStateMachine = preload("state_machine.gd")
# Named as the global class: in a type hint, a game's own class would override another name.
const GoalieSession = preload("session.gd")
const Platform = preload("platform.gd")

const URL_SETTING = "goalie/server/url"
const DEFAULT_URL = "ws://127.0.0.1:8765"
const ENDPOINT_PATH = "/v1/json"

## The server's URL. Default: the project setting goalie/server/url.
var url: String = DEFAULT_URL
## A String, or a function that is called for one before each connection. It may be a coroutine.
var token = null
## An X509Certificate to trust for wss, instead of the default certificate authorities.
var certificate = null
## The most events in one session's resend buffer.
var max_history: int = 10000
## The most events in all resend buffers together.
var max_total_history: int = 100000
## The most unanswered messages in flight. Each counts as 1, plus 1 per KiB.
var max_unanswered: int = 256
## The timeout of the `flush` that runs when the application quits or is paused.
var quit_timeout_s: float = 1.0
## The default `t`, in seconds. It follows Engine.time_scale and stops while the tree is paused.
var game_time: float = 0.0
## The most recently started session, for use in later scenes.
var session: GoalieSession = null

var _state_machine = ClientStateMachine.new(self)
var _socket = null
var _has_started = false


func _init():
	Platform.enable_processing_while_paused(self)
	if ProjectSettings.has_setting(URL_SETTING):
		url = Platform.get_setting(URL_SETTING)


func _process(delta):
	if not get_tree().paused:
		game_time += delta
	if _has_started:
		_update()
		_state_machine.emit_queued_signals()


func _notification(notification_id):
	# Android and iOS may kill a paused application without letting it quit.
	if notification_id == Platform.APPLICATION_PAUSED:
		flush(quit_timeout_s)


func _exit_tree():
	if not flush(quit_timeout_s):
		_log_warning("Quitting with events that the server has not acknowledged.")
	_close_socket()
	_state_machine.reset_connection()


## Starts a session. Options: session (its id), player, candidates, distribution, record, world,
## context, achieved, details, arm.
func start(options = {}) -> GoalieSession:
	_has_started = true
	session = _state_machine.start_session(options)
	return session


## Whether the connection is open.
func is_online() -> bool:
	return _state_machine.is_open()


## How many events were evicted from the resend buffer before any server acknowledged them.
func dropped() -> int:
	return _state_machine.pool.dropped_count


## Blocks until every event is acknowledged, `timeout_s` has passed or the connection fails, and
## returns whether every event is acknowledged. In a web export it sends once and does not block,
## because a browser delivers no replies while a script runs.
func flush(timeout_s = 1.0) -> bool:
	var deadline = Platform.get_time_s() + timeout_s
	_state_machine.keepalive.reset_backoff()
	while _state_machine.has_pending_events():
		_update()
		if OS.has_feature(Platform.WEB_FEATURE) or _state_machine.is_disconnected():
			break
		if Platform.get_time_s() > deadline:
			break
		OS.delay_msec(1)
	return not _state_machine.has_pending_events()


func _update():
	var now = Platform.get_time_s()
	if _socket != null:
		for frame in _socket.poll_frames():
			_state_machine.handle_frame(now, frame)
	if _socket != null:  # `handle_frame` may have closed it
		if _socket.close_reason != null:
			_state_machine.handle_disconnect(now, _socket.close_reason)
			_socket = null
		elif _socket.is_open and not _state_machine.is_open():
			_state_machine.handle_open(now, _socket.token)
	_state_machine.tick(now)


# The state machine calls the methods below.


func _open_socket():
	_socket = Platform.new()
	var base_url = url.trim_suffix("/").trim_suffix(ENDPOINT_PATH)
	_socket.open(base_url + ENDPOINT_PATH, token, certificate)


func _send_frame(frame):
	_socket.send_frame(frame)


func _close_socket():
	if _socket != null:
		_socket.close()
	_socket = null


func _log_warning(text):
	push_warning("GOALIE: " + text)


func _log_error(text):
	push_error("GOALIE: " + text)
