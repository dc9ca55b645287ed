## Decides which messages to send next, within the connection's window, and batches them in frames.

const ClientSession = preload("client_session.gd")
const Platform = preload("platform.gd")

const TARGET_FRAME_BYTES = 1 << 16
const MAX_FRAME_BYTES = 1 << 20
const INITIAL_WINDOW = 16  # grows by 1 per reply, so short-lived connections still make progress
const MAX_EARLY_START_BYTES = 1024  # a larger `start` waits for the frame limit in `welcome`
const PROBABILITY_BYTES = 26  # one entry of a distribution, apart from the goal's name
const START_SEQ = -1  # the key of `start` in ClientSession.in_flight_weights

var max_frame_bytes = MAX_FRAME_BYTES

var _client
var _pool
var _queue = {}  # as keys, the sessions that may have a message to send; round-robin
var _is_welcomed = false
var _window = INITIAL_WINDOW
var _in_flight_weight = 0
var _frame = ""
var _frame_bytes = 0
var _distribution_bytes = 0


func _init(client, pool):
	_client = client
	_pool = pool


func handle_open():
	_window = INITIAL_WINDOW
	_is_welcomed = false


func handle_welcome(welcome):
	_is_welcomed = true
	max_frame_bytes = min(welcome["limits"]["max_frame_bytes"], MAX_FRAME_BYTES)
	_distribution_bytes = 0
	for goal in welcome["goals"]:
		_distribution_bytes += Platform.encode_utf8(goal).size() + PROBABILITY_BYTES


func grow_window(reply_count):
	_window += reply_count


## Whether any message is queued or unanswered.
func is_busy():
	return _queue.size() > 0 or _in_flight_weight > 0


## Queues a session that may have a message to send.
func add_session(session):
	_queue[session] = true


## Dequeues `session`, takes its unanswered messages out of the window, and makes it WAITING.
func stop_session(session):
	_queue.erase(session)
	for seq in session.in_flight_weights.keys():
		acknowledge_message(session, seq)
	session.phase = ClientSession.Phase.WAITING


## Takes the message with this `seq`, or START_SEQ, out of the window.
func acknowledge_message(session, seq):
	_in_flight_weight -= session.in_flight_weights.get(seq, 0)
	session.in_flight_weights.erase(seq)


## Sends until the window is full. Returns the sessions whose `start` exceeds `max_frame_bytes`.
func send_messages(now):
	var oversized_sessions = []
	for _index in range(_queue.size()):
		if _is_window_full():
			break
		for session in _queue:  # only the first: `keys` would copy the whole queue
			_queue.erase(session)
			if session.phase == ClientSession.Phase.ACTIVE:
				_send_events(session)
			elif session.phase == ClientSession.Phase.WAITING and not _send_start(session, now):
				oversized_sessions.append(session)
			break
	_flush_frame()
	return oversized_sessions


func _is_window_full():
	return _in_flight_weight >= min(_window, _client.max_unanswered)


## If the window fills, the session goes to the back of `_queue`.
func _send_events(session):
	while not _is_window_full():
		var index = session.take_send_index()
		if index == null:
			return
		var seq = index + session.seq_offset
		var fields_json = session.get_event_json(index) + session.id_json + ',"seq":%d' % seq
		if not _send_message(session, seq, fields_json):
			_pool.discard(session, index)
			var text = "An event is discarded: it exceeds max_frame_bytes=%d."
			_client._log_error(text % max_frame_bytes)
	add_session(session)


## Sends the `start`, or queues it again if it is not due. Returns false if it is too large.
func _send_start(session, now):
	if now >= session.restart_time:
		var fields_json = session.build_start_json()
		if _is_welcomed or Platform.encode_utf8(fields_json).size() <= MAX_EARLY_START_BYTES:
			session.phase = ClientSession.Phase.STARTING
			return _send_message(session, START_SEQ, fields_json)
	add_session(session)
	return true


## Appends a message to the frame, or returns false if it exceeds `max_frame_bytes`. Its weight in
## the window is 1, plus 1 per KiB of the message and its answer, so the socket's buffers suffice.
func _send_message(session, seq, fields_json):
	var byte_count = Platform.encode_utf8(fields_json).size() + 3  # braces, and "," or "["
	if byte_count + 1 > max_frame_bytes:
		return false
	if _frame_bytes + byte_count + 1 > min(max_frame_bytes, TARGET_FRAME_BYTES):
		_flush_frame()
	_frame += ("[{" if _frame == "" else ",{") + fields_json + "}"
	_frame_bytes += byte_count
	var goal_list_count = int(session.flags["distribution"]) + int(session.flags["details"])
	var weight = 1 + ((byte_count + goal_list_count * _distribution_bytes) >> 10)
	session.in_flight_weights[seq] = weight
	_in_flight_weight += weight
	return true


func _flush_frame():
	if _frame != "":
		_client._send_frame(_frame + "]")
	_frame = ""
	_frame_bytes = 0
