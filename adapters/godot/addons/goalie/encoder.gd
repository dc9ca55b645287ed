## Validates the game's arguments and encodes them as JSON.
##
## Godot's JSON writer is unsuitable: it emits NaN and raw control characters, which invalidate the
## whole frame, and in Godot 3 it rounds large integers.

const Platform = preload("platform.gd")

const MAX_NAME_CHARS = 256
const MAX_VALUE_CHARS = 1024
const MAX_PROPS = 64
const MAX_ARGS = 16
const MAX_CANDIDATES = 4096
const MAX_TIME_S = 1e18
const MAX_WORLD_DEPTH = 3
const MAX_PLAIN_FLOAT = 1e18
## Validated here, but encoded by client_session.gd.
const SESSION_OPTIONS = ["session", "distribution", "details", "record", "arm"]
const START_OPTIONS = [
	"session",
	"player",
	"candidates",
	"distribution",
	"record",
	"world",
	"context",
	"achieved",
	"details",
	"arm",
]
const OPTIONS_BY_TYPE = {
	"start": START_OPTIONS,
	"action": ["t", "label", "args"],
	"achieved": ["t"],
	"abandoned": ["t"],
	"candidates": [],
	"end": ["finished"],
}

## Why the last call of `encode_fields` failed, or null.
var error = null

var _field = ""


static func quote_string(text):
	var escaped = text.replace("\\", "\\\\").replace('"', '\\"')
	if escaped.strip_escapes() != escaped:
		for code in range(1, 32):
			escaped = escaped.replace(char(code), "\\" + "u%04x" % code)
	return '"' + escaped + '"'


## A message's fields as JSON, without the braces, `seq` and SESSION_OPTIONS. Sets `error`.
func encode_fields(type, fields, options, game_time):
	error = null
	var values = fields.duplicate()
	if "t" in OPTIONS_BY_TYPE[type]:
		values["t"] = game_time
	if not (options is Dictionary):
		error = "`options` must be a Dictionary"
		return ""
	for key in options:
		if not (str(key) in OPTIONS_BY_TYPE[type]):
			error = "`%s` is not one of the options %s" % [key, OPTIONS_BY_TYPE[type]]
		elif options[key] != null:
			values[str(key)] = options[key]
	var json = '"type":"%s"' % type
	for key in values:
		_field = key
		var value_json = _encode_field(values[key])
		if not SESSION_OPTIONS.has(key):
			json += ',"%s":%s' % [key, value_json]
	return json


func _encode_field(value):
	var json = ""
	match _field:
		"t":
			var is_time = (value is int or value is float) and abs(value) <= MAX_TIME_S
			json = "%.6f" % value if is_time else _reject_value("a finite number")
		"props", "context":
			json = "null" if value == null else _encode_props(value)
		"args":
			json = _encode_names(value, MAX_ARGS)
		"candidates", "goals", "achieved":
			json = "null" if value == null else _encode_names(value, MAX_CANDIDATES)
		"distribution", "details", "record", "finished":
			json = _encode_scalar(value) if value is bool else _reject_value("a bool")
		"arm":
			var is_arm = Platform.is_string(value) and str(value) in ["treatment", "control"]
			json = _encode_name(value) if is_arm else _reject_value('"treatment" or "control"')
		"world":
			json = _encode_nested(value, MAX_WORLD_DEPTH)
		_:
			json = _encode_name(value)
	return json


func _encode_name(value):
	var text = str(value) if Platform.is_string(value) or value is int else ""
	if text == "" or text.length() > MAX_NAME_CHARS:
		return _reject_value("named by a String of 1 to %d characters" % MAX_NAME_CHARS)
	return quote_string(text)


func _encode_names(values, max_count):
	if not Platform.is_array(values) or values.size() > max_count:
		return _reject_value("an Array of at most %d names" % max_count)
	var json = ""
	for value in values:
		json += "," + _encode_name(value)
	return "[" + json.trim_prefix(",") + "]"


func _encode_props(props):
	if not (props is Dictionary) or props.size() > MAX_PROPS:
		return _reject_value("a Dictionary of at most %d entries" % MAX_PROPS)
	var json = ""
	for key in props:
		json += "," + _encode_name(key) + ":" + _encode_scalar(props[key])
	return "{" + json.trim_prefix(",") + "}"


func _encode_scalar(value):
	if Platform.is_string(value) and str(value).length() <= MAX_VALUE_CHARS:
		return quote_string(str(value))
	if value is bool:
		return "true" if value else "false"
	if value is int:
		return str(value)
	if value is float and not is_nan(value) and not is_inf(value):
		return _encode_float(value)
	if value == null:
		return "null"
	return _reject_value("finite numbers, bools or Strings up to %d characters" % MAX_VALUE_CHARS)


## `str` writes a limited number of decimals and no exponent, so it would round a small value to 0.
func _encode_float(value):
	if value == 0.0 or (abs(value) >= 0.1 and abs(value) <= MAX_PLAIN_FLOAT):
		return str(value)
	var exponent = int(max(floor(log(abs(value)) / log(10.0)), -300))
	return "%se%d" % [value / pow(10.0, exponent), exponent]


func _encode_nested(value, max_depth):
	var json = ""
	if max_depth > 0 and value is Dictionary:
		for key in value:
			json += "," + _encode_name(key) + ":" + _encode_nested(value[key], max_depth - 1)
		return "{" + json.trim_prefix(",") + "}"
	if max_depth > 0 and Platform.is_array(value):
		for item in value:
			json += "," + _encode_nested(item, max_depth - 1)
		return "[" + json.trim_prefix(",") + "]"
	return _encode_scalar(value)


func _reject_value(expected):
	error = "`%s` must be %s" % [_field, expected]
	return "null"
