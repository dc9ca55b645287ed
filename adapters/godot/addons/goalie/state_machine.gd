## The client's side of the protocol, with no socket and no clock.
##
## The client, goalie.gd, supplies the settings, the socket, the log and the signals.

const ClientSession = preload("client_session.gd")
const Encoder = preload("encoder.gd")
const Keepalive = preload("keepalive.gd")
const ResendBufferPool = preload("resend_buffer_pool.gd")
const Sender = preload("sender.gd")
const Session = preload("session.gd")
const SessionSignals = preload("session_signals.gd")

const PROTOCOL_VERSION = 1

var keepalive = Keepalive.new()
var pool = ResendBufferPool.new()

var _client
var _sender
var _encoder = Encoder.new()
var _sessions_by_id = {}  # an id that is reused after `end` queues behind the ended session
var _signal_queue = []  # [session, reply]; the reply is null for a removed session
var _logged_keys = {}  # suppresses repeated log lines until the next outage ends
var _is_mismatch_logged = false


func _init(client):
	_client = client
	_sender = Sender.new(client, pool)


## Starts a session, or updates the open one that has this id. On an error, it logs the error and
## returns a session that ignores its events.
func start_session(options):
	var session = ClientSession.new()
	session.fixed_start_json = _encoder.encode_fields("start", {}, options, null)
	var id = options.get("session") if _encoder.error == null else null
	session.id = Crypto.new().generate_random_bytes(16).hex_encode() if id == null else str(id)
	session.id_json = ',"session":' + Encoder.quote_string(session.id)
	session.handle = Session.new(self, session)
	session.signals = SessionSignals.new(session.handle, _client)
	if _encoder.error != null:
		_client._log_error("Cannot start a session: %s." % _encoder.error)
		return session.handle
	session.player = null if options.get("player") == null else str(options["player"])
	session.handle.arm = null if options.get("arm") == null else str(options["arm"])
	for flag in session.flags:
		if options.get(flag) != null:
			session.flags[flag] = options[flag]
	if not _sessions_by_id.has(session.id):
		_sessions_by_id[session.id] = []
		_sender.add_session(session)
	elif not _sessions_by_id[session.id].back().is_closed:
		return _repeat_start(_sessions_by_id[session.id].back(), session)
	_sessions_by_id[session.id].append(session)
	return session.handle


## Gives an event the next index and buffers it. The index of an invalid event becomes a gap.
func add_event(id, session, type, fields, options):
	if session == null or session.is_closed:
		_warn_once("closed", "Session '%s' is closed, so its events are ignored." % id)
		return
	var index = session.next_index
	session.next_index += 1
	var fields_json = _encoder.encode_fields(type, fields, options, _client.game_time)
	if _encoder.error != null:
		_client._log_error("An `%s` event is discarded: %s." % [type, _encoder.error])
		return
	if type == "end":
		session.is_closed = true
		session.end_index = index
	if session.phase == ClientSession.Phase.ACTIVE:
		_sender.add_session(session)
	pool.add(session, index, type, fields_json)
	var previous_dropped_count = pool.dropped_count
	var evicted_session = pool.evict(session, _client.max_history, _client.max_total_history)
	if evicted_session != null:
		_remove_session(evicted_session)
	if pool.dropped_count > previous_dropped_count:
		var text = "The resend buffer reached max_history or max_total_history"
		_warn_once("eviction", text + ": unacknowledged events are dropped.")


## Emits the queued signals. No other method is running, so the handlers may call any of them.
func emit_queued_signals():
	var entries = _signal_queue
	_signal_queue = []
	for entry in entries:
		entry[0].emit_reply(entry[1])


func is_open():
	return keepalive.state == Keepalive.State.OPEN


func is_disconnected():
	return keepalive.state == Keepalive.State.DISCONNECTED


func has_pending_events():
	if is_open():
		return _sender.is_busy()
	for sessions in _sessions_by_id.values():
		if sessions[0].first_unacknowledged_index < sessions[0].next_index:
			return true
	return false


func handle_open(now, token):
	keepalive.record_activity(now)
	_sender.handle_open()
	var token_json = "null" if token == null else Encoder.quote_string(str(token))
	_client._send_frame('{"type":"hello","token":%s}' % token_json)


## Handles a closed connection or a failed attempt. `reason` may be empty.
func handle_disconnect(now, reason):
	# Godot 4 discards the frames that arrive with a close, so `reason` may be the only sign of a
	# rejected token.
	if keepalive.failure_count == 0 or (reason == "unauthorized" and not _logged_keys.has(reason)):
		_logged_keys[reason] = true
		var detail = "" if reason == "" else " (%s)" % reason
		var text = "No connection to %s%s. The client buffers events and retries."
		_client._log_warning(text % [_client.url, detail])
	reset_connection()
	keepalive.record_disconnect(now)


## Prepares every session for the next connection.
func reset_connection():
	if is_open():
		for sessions in _sessions_by_id.values():
			_restart_session(sessions[0], 0.0)
	keepalive.state = Keepalive.State.DISCONNECTED


## Connects, pings, times out and sends whatever is due.
func tick(now):
	var command = keepalive.tick(now)
	if command == Keepalive.Command.CONNECT:
		_client._open_socket()
	elif command == Keepalive.Command.CLOSE:
		_client._close_socket()
		handle_disconnect(now, "timed out")
	elif command == Keepalive.Command.PING:
		_client._send_frame('{"type":"ping"}')
	if not is_open():
		return
	for session in _sender.send_messages(now):
		_abort_session(session, "Its `start` exceeds max_frame_bytes=%d." % _sender.max_frame_bytes)


## Applies a parsed frame from the server.
func handle_frame(now, replies):
	if not is_open():
		return
	keepalive.record_activity(now)
	if not (replies is Array):
		_warn_once("frame", "%s sent a frame that is not in the GOALIE protocol." % _client.url)
		return
	_sender.grow_window(replies.size())
	var ended_sessions = {}
	for reply in replies:
		if not (reply is Dictionary):
			continue
		if reply.get("seq") is float:
			reply["seq"] = int(reply["seq"])  # Godot parses every JSON number as a float
		if reply.get("code") == "unauthorized" and reply.get("retry", false):
			_renew_token()
			break
		if reply.get("session") == null:
			_handle_connection_reply(reply, now)
			if not is_open():
				break
		elif _sessions_by_id.has(reply["session"]):
			var session = _sessions_by_id[reply["session"]][0]
			_handle_session_reply(session, reply, now)
			if session.end_index >= 0 and session.first_unacknowledged_index > session.end_index:
				ended_sessions[session] = true
	# After the loop, because an intent may follow the `ack` of `end` in the same frame.
	for session in ended_sessions:
		_remove_session(session)


## Applies a second `start` of the open `session`: only its `flags` can change.
func _repeat_start(session, repeated):
	if session.player != null and repeated.player != null and session.player != repeated.player:
		var text = "Cannot start session '%s' for player '%s': it is open for player '%s'."
		_client._log_error(text % [session.id, repeated.player, session.player])
		return repeated.handle
	repeated.flags["record"] = repeated.flags["record"] and session.flags["record"]
	if session.flags.values() != repeated.flags.values():
		session.flags = repeated.flags
		if session.phase != ClientSession.Phase.WAITING:
			_restart_session(session, 0.0)
	return session.handle


func _handle_connection_reply(reply, now):
	match reply.get("type"):
		"welcome":
			_handle_welcome(reply, now)
		"pong":
			_record_progress()
		"notice":
			_client._log_warning("%s (%s)." % [reply["message"], reply["code"]])
			if reply.get("welcome") != null:
				_sender.handle_welcome(reply["welcome"])
		"error":
			if reply["code"] != "unauthorized" or not _logged_keys.has("unauthorized"):
				_logged_keys[reply["code"]] = true
				_client._log_error("%s (%s)." % [reply["message"], reply["code"]])


func _handle_welcome(welcome, now):
	var version = welcome.get("protocol")
	if version is float:
		version = int(version)
	if not (version is int) or version != PROTOCOL_VERSION:
		_reject_protocol(version, now)
		return
	_is_mismatch_logged = false
	_sender.handle_welcome(welcome)


func _reject_protocol(version, now):
	if not _is_mismatch_logged:
		_is_mismatch_logged = true
		var text = "The GOALIE server uses protocol version %s, but this client supports only "
		text += "version %d. Install the client and the server from the same goalie-sdk release."
		_client._log_error(text % [version, PROTOCOL_VERSION])
	_client._close_socket()
	reset_connection()
	keepalive.record_disconnect(now)


## Replaces a connection whose token has expired. That is no failure, so there is no backoff.
func _renew_token():
	_client._close_socket()
	reset_connection()
	keepalive.reset_backoff()


func _handle_session_reply(session, reply, now):
	var type = reply.get("type")
	if type == "started" and session.phase == ClientSession.Phase.STARTING:
		_sender.acknowledge_message(session, Sender.START_SEQ)
		session.handle_started(int(reply["next_seq"]), reply.get("arm"))
		_sender.add_session(session)
	elif type == "error":
		_handle_error(session, reply, now)
	elif type == "ack" or type == "prediction":
		_handle_answer(session, reply["seq"])
	if session.seq_offset != null and type in ["prediction", "intent", "struggle", "snapshot"]:
		session.has_received_update = session.has_received_update or type != "prediction"
		_signal_queue.append([session, reply])


func _handle_error(session, error, now):
	var code = error["code"]
	var seq = error.get("seq")
	var text = "%s (%s, session '%s')." % [error["message"], code, session.id]
	# Replies are ordered, so an event's error between `start` and `started` is stale.
	var expected_phase = ClientSession.Phase.STARTING if seq == null else ClientSession.Phase.ACTIVE
	var is_stale = session.phase != expected_phase
	if error.get("retry", false):
		if not is_stale:
			_warn_once(code, text + " The client retries after a backoff.")
			_restart_session(session, now + keepalive.compute_backoff_s(session.retry_count))
			session.retry_count += 1
	elif code == "unknown_session":
		if not is_stale:
			_restart_session(session, now)
	elif code == "forbidden" or seq == null:
		_abort_session(session, text)
	else:
		_client._log_error("An event is discarded: " + text)
		_handle_answer(session, seq)


func _handle_answer(session, seq):
	if session.seq_offset != null:
		_sender.acknowledge_message(session, seq)
		session.acknowledge_events(seq)
		session.retry_count = 0
		_record_progress()


func _record_progress():
	if keepalive.failure_count > 0:
		keepalive.failure_count = 0
		_logged_keys.clear()


func _restart_session(session, restart_time):
	_sender.stop_session(session)
	session.restart_time = restart_time
	_sender.add_session(session)


func _abort_session(session, reason):
	_client._log_error("A session is aborted: " + reason)
	_remove_session(session)


func _remove_session(session):
	_sender.stop_session(session)
	session.is_closed = true
	pool.clear(session)
	if session.seq_offset != null:  # the server's own messages may have been lost
		_signal_queue.append([session, null])
	var sessions = _sessions_by_id.get(session.id, [])
	sessions.erase(session)
	if sessions.size() == 0:
		_sessions_by_id.erase(session.id)
	elif sessions[0].phase == ClientSession.Phase.WAITING:
		_sender.add_session(sessions[0])


func _warn_once(key, text):
	if not _logged_keys.has(key):
		_logged_keys[key] = true
		_client._log_warning(text)
