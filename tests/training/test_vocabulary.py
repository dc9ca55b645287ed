import polars as pl
import pytest

from goalie_sdk.corpus import Source, load
from goalie_sdk.errors import DataError, GoalieError
from goalie_sdk.evaluation import score
from goalie_sdk.training import train
from goalie_sdk.training.comparing import compare
from goalie_sdk.training.vocabulary import PropKinds, build_vocabulary, load_with_props
from tests.support.training_logs import generate_log

ROW, SESSION = pl.int_range(pl.len()), pl.col("session")


def load_numbers(**mapping):
    log = generate_log().with_columns(hp=ROW * 37 % 100, item=1001 + ROW % 3 * 523)
    return load(log, properties=["hp", "item"], mapping=mapping)


def test_build_vocabulary_reads_quantities_as_numbers_and_ids_as_categories():
    vocabulary, _ = build_vocabulary(load_numbers())
    assert (vocabulary.numeric, vocabulary.props) == (("hp",), {"item": ("1001", "1524", "2047")})


def test_build_vocabulary_follows_given_kinds():
    vocabulary, _ = build_vocabulary(load_numbers(), PropKinds(("item",), ("hp",)))
    assert (vocabulary.numeric, list(vocabulary.props)) == (("item",), ["hp"])


def test_build_vocabulary_bins_numbers_for_a_family_without_values():
    vocabulary, report = build_vocabulary(load_numbers(), reads_numbers=False)
    assert (vocabulary.numeric, report.binned) == ((), ["hp"])
    assert len(vocabulary.props["hp"]) == len(vocabulary.rules.bins["hp"]) + 1 == 16


@pytest.mark.parametrize("reads_numbers", [True, False])
def test_build_vocabulary_keeps_explicit_bins(reads_numbers):
    corpus = load_numbers(bins={"hp": [30]})
    vocabulary, _ = build_vocabulary(corpus, PropKinds(("hp",)), reads_numbers=reads_numbers)
    assert (vocabulary.numeric, vocabulary.props["hp"]) == ((), ("<30", ">=30"))


def test_build_vocabulary_reads_a_prop_with_renamed_numbers_as_categories():
    corpus = load_numbers(renames={"hp": {"0": "dead"}})
    assert "dead" in build_vocabulary(corpus)[0].props["hp"]
    with pytest.raises(GoalieError, match="renames apply only to categories"):
        build_vocabulary(corpus, PropKinds(("hp",)))


@pytest.mark.parametrize(
    ("kinds", "message"),
    [
        (PropKinds(("location",)), "no value of it is a number"),
        (PropKinds(("location",), ("location",)), "both numeric and categorical"),
        (PropKinds(("mana",)), "no column `mana`"),
    ],
)
def test_invalid_kinds_raise(kinds, message):
    with pytest.raises(GoalieError, match=message):
        build_vocabulary(load_with_props(Source.of(generate_log()), kinds), kinds)


def test_load_with_props_adds_to_the_default_props():
    source = Source.of(generate_log().with_columns(hp=ROW))
    assert load_with_props(source, PropKinds(("hp",), ())).properties == ("location", "hp")


def test_build_vocabulary_excludes_empty_and_id_props_with_a_reason():
    log = generate_log().with_columns(serial=ROW, blank=pl.lit(None, pl.String))
    vocabulary, report = build_vocabulary(load(log, properties=["location", "serial", "blank"]))
    assert (list(vocabulary.props), vocabulary.numeric) == (["location"], ())
    assert "hardly repeat" in report.left_out["serial"]
    assert "empty" in report.left_out["blank"]


def test_build_vocabulary_with_one_goal_raises():
    with pytest.raises(DataError, match="Every action leads to the goal 'g0'"):
        build_vocabulary(load(generate_log(goals=1)))


def test_build_vocabulary_without_shared_goals_raises():
    with pytest.raises(DataError, match="pursued by more than one player"):
        build_vocabulary(load(generate_log().with_columns(goal=pl.col("goal") + SESSION)))


@pytest.mark.parametrize("player_count", [2, 5, 30])
def test_model_file_contains_no_value_of_too_few_players(player_count, tmp_path):
    log = generate_log(players=player_count).with_columns(
        email=SESSION + "@secret.example",
        chat=pl.when(ROW % 4 == 0).then(pl.lit("secret of ") + SESSION).otherwise(pl.lit("gg")),
        secret_prop=pl.when(SESSION == "s000").then(pl.lit("on")),
    )
    corpus = load(log, properties=["location", "email", "chat", "secret_prop"])
    info = train(corpus, path := tmp_path / "model.onnx", recognizer="majority")
    assert b"secret" not in path.read_bytes()
    assert b"s000" not in path.read_bytes()
    assert info.vocabulary.props["chat"] == ("gg",)
    assert list(info.settings["left_out"]) == ["email"]
    assert info.settings["rare_counts"] == {"values": player_count, "props": 1}


@pytest.mark.parametrize(("sharing_count", "is_kept"), [(2, False), (3, True)])
def test_build_vocabulary_of_many_players_needs_three_for_a_value(sharing_count, is_kept):
    location = pl.when(f"s{sharing_count:03}" > SESSION).then(pl.lit("home")).otherwise("location")
    vocabulary, _ = build_vocabulary(load(generate_log().with_columns(location=location)))
    assert ("home" in vocabulary.props["location"]) == is_kept


@pytest.mark.parametrize("player_count", [1, 5])
def test_small_playtest_trains_a_useful_model(player_count, tmp_path):
    log = generate_log(players=player_count, sequences=40 // player_count)
    train(log, path := tmp_path / "model.onnx", recognizer="mln")
    assert score(generate_log(seed=1), path, detail=False, jobs=1).accuracy_rate > 0.7


def test_build_vocabulary_of_one_player_omits_constants_and_free_text():
    log = generate_log(players=1).with_columns(email=pl.lit("a@b"), chat=pl.format("hi {}", ROW))
    vocabulary, _ = build_vocabulary(load(log, properties=["location", "email", "chat"]))
    assert list(vocabulary.props) == ["location"]


def add_junk_player(log):
    junk = generate_log(players=1, sequences=80, actions=2, seed=1).with_columns(
        session=pl.lit("junk"),
        action=pl.format("junk {}", ROW),
        location=pl.format("junk {}", ROW),
        goal=pl.when(pl.col("goal").is_not_null()).then(pl.format("junk {}", ROW)),
    )
    return pl.concat([log, junk])


@pytest.mark.parametrize("player_count", [5, 12])
def test_build_vocabulary_is_unchanged_by_one_players_junk(player_count):
    log = generate_log(players=player_count)
    assert build_vocabulary(load(add_junk_player(log)))[0] == build_vocabulary(load(log))[0]


def test_compare_succeeds_with_one_players_junk():
    result = compare(add_junk_player(generate_log()), recognizers=["majority"], folds=3, jobs=1)
    assert result.settings["folds"] == 3


@pytest.mark.parametrize(
    ("cells", "numeric", "expected"),
    [(["1,234.5", "950"], (), ["1234.5", "950"]), (["1,5", "2"], ("gold",), ["1.5", "2"])],
)
def test_load_with_props_parses_separators_of_quantities(tmp_path, cells, numeric, expected):
    pl.DataFrame({"session": "s", "action": "buy", "gold": cells}).write_csv(tmp_path / "log.csv")
    source = Source.of(tmp_path / "log.csv", properties=["gold"])
    corpus = load_with_props(source, PropKinds(numeric, ()))
    assert corpus.events["props.gold"].to_list() == expected
