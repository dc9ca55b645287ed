import csv
import json
import pickle

import pytest

from goalie_sdk import corpus
from goalie_sdk.corpus import UnknownLayout
from goalie_sdk.corpus.logs.mapping import read_mapping
from tests.support.corpus_samples import CLEAN_CSV, get_event_rows, get_load_error, write_file

THIRD_PARTY_CSV = """\
Run ID;ms;Event;Data
r1;0;begin;{}
r1;500;click;"{""on"": ""door"", ""at"": {""x.y"": [3.0, 4]}}"
r1;700;debug;
r1;900;done;"{""quest"": 2, ""ok"": false}"
r1;1000;done;{'quest': 2, 'ok': True}
"""
MAPPING = {
    "session": "run_id",
    "time": "ms",
    "time_unit": "ms",
    "action": "{event} {data.on}",
    "goal": "quest {data.name|data.quest}",
    "goal_when": {"event": ["done", "won"], "data.ok": True},
    "skip_when": {"event": "debug"},
    "props": {"x": 'data.at."x.y".0'},
}


def test_mapping_applies_templates_json_paths_and_conditions(tmp_path):
    loaded = corpus.load(write_file(tmp_path, THIRD_PARTY_CSV), mapping=MAPPING)
    assert get_event_rows(loaded, "player", "seq", "time", "action", "goal", "props.x") == [
        ("action", "r1", 0, 0.0, "begin", None, None),
        ("action", "r1", 1, 0.5, "click door", None, "3"),
        ("action", "r1", 2, 0.9, "done", None, None),
        ("achieved", "r1", 3, 1.0, None, "quest 2", None),
    ]
    assert (loaded.properties, loaded.left_out.skipped) == (("x",), 1)


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"player": "user"}, "no column `user`. Its columns are: Run ID, ms, Event, Data."),
        ({"goal_when": {"kind": "done"}}, "no column `kind`"),
        ({"props": {"x": "data.typo"}}, "has a value at `data.typo`"),
        ({"goal": "data.typo"}, "row 6: it has no goal"),
        ({"action": "data.on"}, "row 2: it has no action"),
        ({"session": "data.typo"}, "is empty. So it is in the next rows; check the column"),
    ],
)
def test_mismatched_mapping_error_names_the_column_or_row(tmp_path, overrides, expected_message):
    assert expected_message in get_load_error(
        write_file(tmp_path, THIRD_PARTY_CSV), mapping=MAPPING | overrides
    )


def test_invalid_json_cell_error_names_the_row(tmp_path):
    path = write_file(tmp_path, THIRD_PARTY_CSV.replace("{}", "{oops"))
    assert "row 2: in `data.ok`, '{oops' is not JSON" in get_load_error(
        path, mapping=MAPPING | {"action": "event", "props": {}, "goal": "event"}
    )


def test_deeply_nested_json_cell_is_rejected(tmp_path):
    path = write_file(tmp_path, "session,data\ns," + "[" * 5000 + "]" * 5000)
    assert "row 2: in `data.0`, the JSON is nested over 200 levels" in get_load_error(
        path, mapping={"action": "data.0"}
    )


def test_unknown_layout_suggests_a_working_mapping(tmp_path):
    path = write_file(
        tmp_path, "Playtest\nSession ID,Timestamp,Event Name,Goal Reached\ns,1,a,\ns,2,,x\n"
    )
    with pytest.raises(UnknownLayout) as error_info:
        corpus.load(path)
    error = pickle.loads(pickle.dumps(error_info.value))
    assert "Its columns are: Session ID, Timestamp, Event Name, Goal Reached." in str(error)
    loaded = corpus.load(path, mapping=write_file(tmp_path, error.mapping, "mapping.toml"))
    assert get_event_rows(loaded, "time") == [("action", 1.0), ("achieved", 2.0)]


def test_achieved_row_keeps_only_goal_and_time(tmp_path):
    text = "session,time,action,location,goal,prediction,candidates\ns,1,open,lab,x,x,x\n"
    loaded = corpus.load(write_file(tmp_path, text))
    columns = ("time", "goal", "action", "props.location", "prediction", "candidates")
    assert get_event_rows(loaded, *columns) == [("achieved", 1.0, "x", None, None, None, None)]


def test_properties_option_replaces_default_props(tmp_path):
    path = write_file(tmp_path, CLEAN_CSV)
    assert corpus.load(path).properties == ("location",)
    assert corpus.load(path, mapping={"bins": {"hp": [5]}}).properties == ("location", "hp")
    assert "props.location" not in corpus.load(path, properties=["hp"]).events
    assert "no column `mood`. Its columns are: session," in get_load_error(
        path, properties=["mood"]
    )
    assert "is the goal or label column" in get_load_error(path, properties=["Goal"])


def test_binned_prop_is_parsed_as_a_number(tmp_path):
    path = write_file(tmp_path, "session\taction\thp\tcell\ns\ta\t1,5\t3,4\ns\ta\tdead\t3,5\n")
    loaded = corpus.load(path, mapping={"bins": {"hp": [5]}}, properties=["hp", "cell"])
    assert get_event_rows(loaded, "props.hp", "props.cell") == [
        ("action", "1.5", "3,4"),
        ("action", "dead", "3,5"),
    ]


def test_predictions_option_loads_several_columns(tmp_path):
    path = write_file(tmp_path, "session,action,label,Ours,theirs\ns,a,x,x,y\n")
    loaded = corpus.load(path, predictions=["ours", "theirs"])
    assert loaded.predictions == ("ours", "theirs")
    assert get_event_rows(loaded, "predictions.ours", "predictions.theirs") == [
        ("action", "x", "y")
    ]
    assert "no column `mine`" in get_load_error(path, predictions=["mine"])


def test_blank_setting_reads_markers_as_null(tmp_path):
    path = write_file(tmp_path, "session,action,goal\ns,a,NA\ns,NA,x\n")
    loaded = corpus.load(path, mapping={"blank": ["NA"]})
    assert get_event_rows(loaded, "goal") == [("action", None), ("achieved", "x")]


def test_rounded_session_id_is_rejected(tmp_path):
    assert "row 3: in `session`, '9E+16'" in get_load_error(
        write_file(tmp_path, "session,action\n1,a\n9E+16,a\n")
    )


def test_xapi_preset_splits_by_registration_and_skips_failed_goals(tmp_path):
    def build_statement(second, registration, **result):
        return {
            "actor": {"mbox": "mailto:a@example.com"},
            "verb": {"id": "http://adlnet.gov/expapi/verbs/completed"},
            "object": {"id": "urn:level"},
            "result": result,
            "context": {"registration": registration},
            "timestamp": f"2024-03-14T12:00:0{second}Z",
        }

    rows = [
        build_statement(1, "r1", success=False),
        build_statement(2, "r1"),
        build_statement(3, "r2", success=True),
    ]
    loaded = corpus.load(write_file(tmp_path, json.dumps(rows), "a.json"), mapping="xapi")
    assert get_event_rows(loaded, "seq") == [("action", 0), ("achieved", 1), ("achieved", 0)]
    assert loaded.players == ["mailto:a@example.com"]


def read_dict_rows(path, delimiter):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def parse_waves(path):
    for row in read_dict_rows(path, "\t"):
        is_completed, level = (
            row["event_name"] == "COMPLETE.0",
            json.loads(row["event_data"])["level"],
        )
        yield row["session_id"], int(row["index"]), f"level {level}" if is_completed else None


def parse_jo_wilder(path):
    for row in read_dict_rows(path, ","):
        yield (
            row["session_id"],
            int(row["index"]),
            row["fqid"] if row["event_name"] == "checkpoint" else None,
        )


def parse_xapi(path):
    text = path.read_text("utf-8")
    for row in json.loads(text) if path.suffix == ".json" else map(json.loads, text.splitlines()):
        is_completed = row["verb"]["id"].endswith("/completed")
        yield row["actor"]["name"], row["timestamp"], row["object"]["id"] if is_completed else None


def read_documented_mapping(request, tmp_path, name):
    """Read the TOML block of docs/mappings.md whose first line is the comment `# <name>`."""
    page = (request.config.rootpath / "docs" / "mappings.md").read_text("utf-8")
    text = page.split(f"```toml\n# {name}\n")[1].split("```")[0]
    assert len(text.splitlines()) < 10
    return read_mapping(write_file(tmp_path, text, name))


@pytest.mark.parametrize(
    ("name", "mapping", "parse_reference"),
    [
        ("opengamedata_waves_events.tsv", "waves.toml", parse_waves),
        ("kaggle_jo_wilder_test.csv", "jo-wilder.toml", parse_jo_wilder),
        ("xapi_sg_statements.jsonl", "xapi", parse_xapi),
        ("xapi_sg_statements_array.json", "xapi", parse_xapi),
    ],
)
def test_public_logs_match_a_standard_library_parser(
    shared_data, request, tmp_path, name, mapping, parse_reference
):
    path = shared_data / "logs" / name
    if mapping.endswith(".toml"):
        mapping = read_documented_mapping(request, tmp_path, mapping)
    rows = sorted(parse_reference(path), key=lambda row: row[:2])
    expected_truths, next_goals = [], {}
    for session, _, goal in reversed(rows):
        expected_truths.insert(0, None if goal else next_goals.get(session))
        if goal:
            next_goals[session] = goal
    loaded = corpus.load(path, mapping=mapping).labelled
    assert loaded.select("session", "goal").rows() == [(session, goal) for session, _, goal in rows]
    assert loaded["truth"].to_list() == expected_truths


def test_file_name_column_gives_one_session_per_file(tmp_path):
    for name in ("ann/log.csv", "bob/log.csv"):
        write_file(tmp_path, "Title\naction,goal\na,\n,\naction,goal\n,x\n", name)
    loaded = corpus.load(tmp_path, mapping={"session": "@file"})
    assert loaded.players == ["ann/log.csv", "bob/log.csv"]
    assert (loaded.events.height, loaded.left_out.skipped) == (4, 4)
    assert "no column `x|`" in get_load_error(tmp_path, mapping={"session": "x|"})


def test_native_log_without_goal_is_rejected(tmp_path):
    assert "no column `goal`" in get_load_error(
        write_file(tmp_path, "session,action,goalie_event\ns,a,action\n")
    )


def test_non_numeric_confidence_is_rejected_only_if_mapped(tmp_path):
    path = write_file(tmp_path, "session,action,prediction,confidence\ns,dig,key,high\n")
    assert get_event_rows(corpus.load(path), "prediction", "confidence") == [
        ("action", "key", None)
    ]
    assert "is not a number" in get_load_error(path, mapping={"confidence": "confidence"})


def test_no_break_space_does_not_split_a_session(tmp_path):
    path = write_file(tmp_path, "session,action\nday 1,a\nday\u00a01,b\n")
    assert corpus.load(path).players == ["day 1"]


def test_prop_in_scientific_notation_equals_its_plain_spelling(tmp_path):
    path = write_file(tmp_path, "session,action,hp\ns,a,2.00E+01\ns,a,20\ns,a,2e1\n")
    assert corpus.load(path, properties=["hp"]).events["props.hp"].to_list() == ["20", "20", "2e1"]
