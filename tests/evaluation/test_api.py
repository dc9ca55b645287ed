import polars as pl
import pytest
from msgspec.structs import asdict

from goalie_sdk import corpus
from goalie_sdk.errors import DataError, GoalieError
from goalie_sdk.evaluation import Comparison, replay, score
from goalie_sdk.events import Achieved
from goalie_sdk.intents import Policy
from goalie_sdk.metrics import METRICS
from goalie_sdk.runtime.embedded import SyncRuntime
from tests.support.corpus_samples import create_limited_source
from tests.support.evaluation_logs import build_log, compute_reference_scores
from tests.support.recognizers import FakeRecognizer, write_fake_model


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_fake_model(tmp_path_factory.mktemp("model") / "fake.onnx")


@pytest.fixture
def log_path(tmp_path):
    build_log(players=30).write_csv(path := tmp_path / "log.csv")
    return path


@pytest.fixture
def partitioned_source(log_path):
    source = create_limited_source(log_path, memory_bytes=60_000)
    assert len(list(source.parts())) > 2
    return source


def record_log(table, directory, model, *, send_props=True):
    """Send the events of `table` to a runtime that records into `directory`; return that."""
    with SyncRuntime(model, record=directory) as runtime:
        for start, events in corpus.iter_sessions(corpus.load(table)):
            session = runtime.start(start.session, player=start.player)
            for event in events:
                if isinstance(event, Achieved):
                    session.achieved(event.goal)
                else:
                    session.action(event.action, **(event.props if send_props else {}))
            session.end()
    return directory


def test_score_of_stored_predictions_matches_reference():
    table, sequences, predictions = build_log(prediction=0.7), [], []
    for goal, prediction in table["goal", "prediction"].rows():
        if goal:
            sequences.append((goal, predictions))
        predictions = [] if goal else [*predictions, prediction]
    expected = compute_reference_scores(sequences, penalty=3, early=2)
    actual = asdict(score(table, penalty=3, early=2))
    assert {key: actual[key] for key in expected} == pytest.approx(expected)


def test_score_of_recording_matches_offline_replay(tmp_path, model):
    expected = score(build_log(), model).to_dict()
    recording = record_log(build_log(), tmp_path, model)
    assert score(recording, model).to_dict() == expected
    # A session without `details` records no likely goals.
    assert score(recording).to_dict() == expected | {"likely_goals": None}


def test_score_without_model_uses_recorded_intents(tmp_path, model):
    never_committing = write_fake_model(tmp_path / "strict.onnx", policy=Policy(enter=1))
    recording = record_log(build_log(), tmp_path / "recording", never_committing)
    assert score(recording).intents.coverage == 0 < score(recording, model).intents.coverage


def test_score_of_recording_without_model_prop_warns(tmp_path, model):
    (warning,) = score(record_log(build_log(), tmp_path, None, send_props=False), model).warnings
    assert "reads `location`" in warning


def test_score_of_partitioned_source_matches_single_part(log_path, partitioned_source, model):
    expected, fractions = score(log_path, model), []
    actual = score(partitioned_source, model, jobs=1, progress=fractions.append)
    for metric in METRICS:
        assert getattr(actual, metric) == pytest.approx(getattr(expected, metric))
        assert actual.intervals[metric] == pytest.approx(expected.intervals[metric])
    assert fractions == sorted(fractions) and fractions[-1] == pytest.approx(1)


def test_score_is_independent_of_job_count(partitioned_source, model):
    assert score(partitioned_source, model, jobs=2) == score(partitioned_source, model, jobs=1)


def test_score_with_model_and_columns_returns_comparison(model):
    table = build_log(players=20, prediction=0.5, theirs=1).with_columns(confidence=0.5)
    result = score(table, model, predictions=["prediction", "theirs"])
    assert isinstance(result, Comparison) and result.recommended == "theirs"
    cards = result.recognizers
    assert list(cards) == ["fake.onnx", "prediction", "theirs"]
    assert cards["prediction"].to_dict() == score(table).to_dict()
    assert cards["theirs"].expected_calibration_error is None
    assert cards["theirs"].to_dict() == score(table, predictions=["theirs"]).to_dict()


def test_score_with_model_excludes_its_ignored_actions_from_columns(tmp_path):
    model = write_fake_model(tmp_path / "fake.onnx", ignore=("go_cave",))
    comparison = score(build_log(theirs=0.8), model, predictions=["theirs"])
    model_card, column_card = comparison.recognizers.values()
    assert model_card.actions == column_card.actions < score(build_log(prediction=0.8)).actions


def test_score_counts_goal_outside_vocabulary_as_wrong(model):
    table = pl.DataFrame({"session": "s", "action": ["go_lab", None], "goal": [None, "moon"]})
    card = score(table.with_columns(location=pl.lit("pier")), model)
    assert card.accuracy_rate == 0
    assert card.unseen == {"goal": {"moon": 1}, "location": {"pier": 1}}


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_replay_output_scores_same_as_model(tmp_path, name):
    model = write_fake_model(tmp_path / "fake.onnx", ignore=("go_cave",))
    summary = replay(build_log(), model, tmp_path / name)
    card = score(build_log(), model)
    assert score(tmp_path / name).to_dict() == card.to_dict()
    assert (summary.sessions, summary.predictions) == (8, card.actions)
    assert card.left_out.ignored > 0


def test_replay_on_error_leaves_output_unchanged(tmp_path, log_path):
    original_content = log_path.read_bytes()
    with pytest.raises(GoalieError, match="is also an input"):
        replay(tmp_path / "*.csv", FakeRecognizer(), log_path)
    with pytest.raises(RuntimeError):
        replay(build_log().with_columns(action=pl.lit("crash")), FakeRecognizer(), log_path)
    with pytest.raises(DataError, match="nothing to replay"):
        replay(build_log().filter(pl.col("action").is_null()), FakeRecognizer(), log_path)
    assert (list(tmp_path.iterdir()), log_path.read_bytes()) == ([log_path], original_content)
