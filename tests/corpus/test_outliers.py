import random
from functools import partial

import polars as pl
import pytest

from goalie_sdk import corpus, export, inspect, score, train
from goalie_sdk.corpus import ExclusionCounts, Projection
from goalie_sdk.recording.records import Record
from tests.support.corpus_samples import create_limited_source, write_recording

GOALS = ["fish", "mine", "farm", "hunt"]


def play_session(rng, sequence_count, goals=GOALS, relabel=lambda goal: goal):
    """Return records in which most actions fit their goal and 80% of the predictions are right."""
    records = []
    for goal in rng.choices(goals, k=sequence_count):
        for _ in range(rng.randint(4, 12)):
            action = "do " + (goal if rng.random() < 0.6 else rng.choice(GOALS))
            prediction = goal if rng.random() < 0.8 else rng.choice(GOALS)
            fields = {"prediction": prediction, "props": {"hp": rng.randrange(3)}}
            records.append(Record("action", len(records), name=action, **fields))
        records.append(Record("achieved", len(records), name=relabel(goal)))
    return records


def repeat_label(label, action_count):
    return [
        Record("action", seq, name="do fish", label=label, prediction="mine")
        for seq in range(action_count)
    ]


def write_players(directory, player_count, sessions_of_eve=()):
    rng = random.Random(0)
    for index in range(player_count):
        sessions = {f"s{index}": play_session(rng, rng.randint(8, 16))}
        write_recording(directory / f"{index}.goalie", sessions, f"p{index}")
    if sessions := {f"e{index}": records for index, records in enumerate(sessions_of_eve)}:
        write_recording(directory / "eve.goalie", sessions, "eve")
    return directory


ATTACKS = {
    "junk label": lambda rng: [repeat_label("junk", 15_000)],
    "junk label after real play": lambda rng: [play_session(rng, 30), repeat_label("junk", 900)],
    "junk label in short sessions": lambda rng: [repeat_label("junk", 5) for _ in range(120)],
    "junk goals": lambda rng: [play_session(rng, 25, relabel=lambda goal: str(rng.random()))],
    "one false label": lambda rng: [repeat_label("fish", 600)],
    "one false label in short sessions": lambda rng: [repeat_label("fish", 8)] * 400,
    "random valid goals": lambda rng: [
        play_session(rng, 3, relabel=lambda goal: rng.choice(GOALS)) for _ in range(60)
    ],
}


@pytest.mark.parametrize("attack", ATTACKS)
def test_hostile_labels_do_not_change_the_scores_of_others(tmp_path, attack):
    expected = score(write_players(tmp_path / "clean", 12), detail=False)
    sessions = ATTACKS[attack](random.Random(1))
    directory = write_players(tmp_path / "play", 12, sessions)
    action_count = sum(record.kind == "action" for records in sessions for record in records)
    actual = score(directory, detail=False)
    assert (actual.accuracy_rate, actual.goals) == (expected.accuracy_rate, expected.goals)
    assert actual.left_out == ExclusionCounts(outlier_actions=action_count)
    assert "--keep-outliers" in actual.warnings[0]
    assert not any("'eve'" in warning for warning in actual.warnings)
    assert list(inspect(directory).outliers) == ["eve"]


def test_label_flood_is_left_out_of_a_small_playtest(tmp_path):
    loaded = corpus.load(write_players(tmp_path, 4, [repeat_label("junk", 15_000)]))
    assert (len(loaded.players), loaded.left_out.outlier_actions) == (4, 15_000)


def test_outlier_is_left_out_of_every_part_and_of_an_export_that_is_read_back(tmp_path):
    directory = write_players(
        tmp_path / "play", 12, ATTACKS["random valid goals"](random.Random(1))
    )
    expected = corpus.load(directory)
    everything = corpus.load(directory, keep_outliers=True)
    log_path = tmp_path / "play.csv"
    assert export(directory, log_path) == everything.events.height
    limits = {"shard_records": 500, "shard_sessions": 1, "min_records_per_read": 1}
    for path in (directory, log_path):
        source = create_limited_source(path, memory_bytes=200_000, chunk_bytes=20_000, **limits)
        parts = list(corpus.Source.of(source, properties=()).scan(Projection.SCORING))
        assert len(parts) > 2
        assert sorted({player for part in parts for player in part.players}) == expected.players
        assert sum((part.left_out for part in parts), ExclusionCounts()) == expected.left_out
    assert set(everything.players) - set(expected.players) == {"eve"}


def test_junk_prop_names_are_left_out_and_their_player_is_named(tmp_path):
    records = [Record("action", seq, name="a", props={f"junk{seq}": 1}) for seq in range(300)]
    directory = write_players(tmp_path / "play", 5, [records])
    export(directory, log_path := tmp_path / "play.csv")
    for path in (directory, log_path):
        loaded, inspection = corpus.load(path), inspect(path)
        assert (loaded.properties, loaded.left_out.outlier_props) == (("hp",), 300)
        assert (list(inspection.properties), inspection.unused_columns) == (["hp"], [])
        assert any("'eve'" in warning for warning in inspection.warnings)
    assert train(directory, tmp_path / "m.onnx", recognizer="majority")
    assert list(inspect(tmp_path / "m.onnx").info.vocabulary.props) == ["hp"]
    assert corpus.load(directory, properties=["junk7"]).events["props.junk7"].count() == 1


LATE_GOALS = [f"level {number}" for number in range(30)]
REAL_PLAYERS = {
    "keen": lambda rng: [play_session(rng, 20) for _ in range(100)],
    "specialist": lambda rng: [play_session(rng, 120, ["fish"])],
    "far ahead": lambda rng: [play_session(rng, 15), play_session(rng, 120, LATE_GOALS)],
    "stuck": lambda rng: [repeat_label("fish", 400)],
    "long rare goal": lambda rng: [repeat_label("secret", 300)],
    "rare goal": lambda rng: [play_session(rng, 2, ["secret"])],
}


@pytest.mark.parametrize("player_count", [0, 4, 10])
@pytest.mark.parametrize("behaviour", REAL_PLAYERS)
def test_real_player_is_kept(tmp_path, behaviour, player_count):
    write_players(tmp_path, player_count, REAL_PLAYERS[behaviour](random.Random(1)))
    loaded = corpus.load(tmp_path)
    assert ("eve" in loaded.players, loaded.left_out) == (True, ExclusionCounts())


@pytest.mark.parametrize("seed", range(5))
def test_keen_player_is_kept_where_actions_do_not_predict_goals(seed):
    rng = random.Random(seed)
    rows = [
        {"session": f"s{player}", "action": action, "label": goal}
        for player in range(12)
        for goal in rng.choices(GOALS, k=6 if player else 400)
        for action in [rng.choice("abcde")] * 8
    ]
    assert corpus.load(pl.DataFrame(rows)).left_out == ExclusionCounts()


def test_players_with_their_own_goal_names_are_kept():
    build_rows = partial(pl.DataFrame, schema=["session", "action", "label"], orient="row")
    rows = [
        (f"s{n}", "a", f"quest {n} {i // 5}") for n in range(6) for i in range(50 if n else 900)
    ]
    assert corpus.load(build_rows(rows)).left_out == ExclusionCounts()
