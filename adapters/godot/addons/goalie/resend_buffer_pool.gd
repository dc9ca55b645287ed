## Enforces `max_history` on each session's resend buffer and `max_total_history` on their sum.
##
## Dictionaries serve as queues: they keep insertion order, and erase any key in constant time.
## An event is referred to as [session, index].

## In eviction order. GOAL covers `achieved`, `abandoned` and `candidates`.
enum EventKind { ACTION, GOAL, END }

const EVENT_KINDS = {"action": EventKind.ACTION, "end": EventKind.END}

## How many events were evicted before any server had acknowledged them.
var dropped_count = 0

var _queues_by_kind = [{}, {}, {}]  # serial number -> session, oldest event first
var _last_serial = 0


func add(session, index, type, fields_json):
	var kind = EVENT_KINDS.get(type, EventKind.GOAL)
	_last_serial += 1
	_queues_by_kind[kind][_last_serial] = session
	session.resend_buffer[kind][index] = [_last_serial, fields_json]


## Evicts one event if a limit is exceeded. Returns the session whose `end` was evicted, or null.
func evict(session, max_history, max_total_history):
	var oldest_events = []
	var event = null
	if session.count_buffered_events() > max_history:
		for kind in EventKind.size():
			oldest_events.append(_get_oldest_in_session(session, kind))
		var goal_count = session.resend_buffer[EventKind.GOAL].size()
		event = _select_eviction(oldest_events, goal_count, max_history)
	elif _count_events() > max_total_history:
		for kind in EventKind.size():
			oldest_events.append(_get_oldest_in_pool(kind))
		var goal_count = _queues_by_kind[EventKind.GOAL].size()
		event = _select_eviction(oldest_events, goal_count, max_total_history)
	if event == null:
		return null
	discard(event[0], event[1])
	if not _is_acknowledged(event):
		dropped_count += 1
	return event[0] if event[1] == event[0].end_index else null


func discard(session, index):
	for kind in EventKind.size():
		var events = session.resend_buffer[kind]
		if events.has(index):
			_queues_by_kind[kind].erase(events[index][0])
			events.erase(index)


func clear(session):
	for kind in EventKind.size():
		for entry in session.resend_buffer[kind].values():
			_queues_by_kind[kind].erase(entry[0])
		session.resend_buffer[kind].clear()


## Chooses among the oldest event of each kind. Actions are evicted first, unless acknowledged goal
## events fill half of `limit`: they would otherwise displace each new action.
func _select_eviction(oldest_events, goal_count, limit):
	var action = oldest_events[EventKind.ACTION]
	var goal = oldest_events[EventKind.GOAL]
	if action == null:
		return oldest_events[EventKind.END] if goal == null else goal
	if 2 * goal_count > limit and _is_acknowledged(goal) and not _is_acknowledged(action):
		return goal
	return action


func _count_events():
	return _queues_by_kind[0].size() + _queues_by_kind[1].size() + _queues_by_kind[2].size()


func _is_acknowledged(event):
	return event != null and event[1] < event[0].first_unacknowledged_index


func _get_oldest_in_session(session, kind):
	for index in session.resend_buffer[kind]:
		return [session, index]
	return null


func _get_oldest_in_pool(kind):
	for serial in _queues_by_kind[kind]:
		return _get_oldest_in_session(_queues_by_kind[kind][serial], kind)
	return null
