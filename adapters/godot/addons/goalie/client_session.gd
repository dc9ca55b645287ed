## One session's protocol state: its `start`, its resend buffer and its send position.
##
## Events are indexed from 0 in logging order. An event's `seq` is its index plus `seq_offset`.

enum Phase { WAITING, STARTING, ACTIVE }

var id = ""
var id_json = ""  ## The `session` field of its messages, with a leading comma.
var fixed_start_json = ""  ## The fields of `start` that a repeated `start` cannot change.
var player = null
var flags = {"distribution": false, "details": false, "record": true}
var handle = null  ## The game's GoalieSession.
var signals = null  ## Its SessionSignals.
var is_closed = false  ## Ended by the game, or removed.

var phase = Phase.WAITING
var restart_time = 0.0
var retry_count = 0
var seq_offset = null  ## Set by the first `started`.
var has_received_update = false  ## After any intent or struggle, each `start` requests a snapshot.
var in_flight_weights = {}  ## By `seq`, for each unanswered message; -1 stands for `start`.

## By ResendBufferPool.EventKind: index -> [serial number, fields as JSON].
var resend_buffer = [{}, {}, {}]
var next_index = 0
var first_unacknowledged_index = 0
var end_index = -1

var _resend_indices = []  # in descending order
var _next_send_index = 0  # follows `_resend_indices`


## The fields of its `start` message, without braces.
func build_start_json():
	var json = fixed_start_json + id_json
	for flag in flags:
		json += ',"%s":%s' % [flag, "true" if flags[flag] else "false"]
	if handle.arm != null:
		json += ',"arm":"%s"' % handle.arm
	if has_received_update:
		# It follows the buffered events, since a server never receives invalid or evicted ones.
		var last_index = _get_buffered_indices().max()
		json += ',"snapshot_seq":%d' % (0 if last_index == null else seq_offset + last_index + 1)
	return json


func count_buffered_events():
	return resend_buffer[0].size() + resend_buffer[1].size() + resend_buffer[2].size()


## The fields of the event at `index`, or null if it is not buffered.
func get_event_json(index):
	for events in resend_buffer:
		if events.has(index):
			return events[index][1]
	return null


## Becomes active, keeps the server's `arm`, and sends from its `next_seq`.
func handle_started(next_seq, arm):
	if arm != null:
		handle.arm = arm
	if seq_offset == null:
		seq_offset = next_seq
	var first_index = next_seq - seq_offset
	_resend_indices = []
	if first_index < next_index:
		var indices = _get_buffered_indices()
		indices.sort()
		while indices.size() > 0 and indices.back() >= first_index:
			_resend_indices.append(indices.pop_back())
	_next_send_index = next_index
	phase = Phase.ACTIVE
	acknowledge_events(next_seq - 1)


## Marks every event up to and including `seq` as acknowledged.
func acknowledge_events(seq):
	if seq - seq_offset >= first_unacknowledged_index:
		first_unacknowledged_index = seq - seq_offset + 1


## The index of the next buffered event to send, or null.
func take_send_index():
	while _resend_indices.size() > 0 or _next_send_index < next_index:
		var index = _resend_indices.pop_back()
		if index == null:
			index = _next_send_index
			_next_send_index += 1
		if get_event_json(index) != null:
			return index
	return null


## Emits the signals for `reply`. Null ends the intent and the struggle of a removed session.
func emit_reply(reply):
	if reply == null:
		signals.reset(seq_offset + first_unacknowledged_index - 1)
	else:
		signals.handle_reply(reply)


func _get_buffered_indices():
	return resend_buffer[0].keys() + resend_buffer[1].keys() + resend_buffer[2].keys()
