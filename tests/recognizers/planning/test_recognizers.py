import runpy

import pytest
from msgspec.structs import replace

from goalie_sdk import Client, Refused, Server, SyncRuntime, World, contract, corpus, score
from goalie_sdk.corpus.problems import build_corpus
from goalie_sdk.errors import ModelError
from goalie_sdk.events import Action, Start
from goalie_sdk.pipeline.pipeline import Pipeline
from goalie_sdk.planning.domain import parse_domain
from goalie_sdk.recognizers.planning import RECOGNIZERS, create_recognizer, from_domain
from tests.support.planning_domains import (
    COURIER,
    EXAMPLE_DIRECTORY,
    PLAY,
    PROBLEMS,
    QUEST,
    RULES,
    TOWNS,
    WORLD,
)

parametrize_recognizer = pytest.mark.parametrize("name", RECOGNIZERS)
CURE, DRAGON = PLAY


def send_actions(session, actions):
    return [session.action(action, args=args) for action, *args in map(str.split, actions)]


def predict_in_new_session(recognizer, world, actions):
    with SyncRuntime(recognizer) as runtime:
        return send_actions(runtime.start("s", world=world, distribution=True), actions)


@parametrize_recognizer
def test_recognizer_passes_contract_check(name):
    assert contract.check(from_domain(RULES, name), build_corpus(PROBLEMS))


def test_lookahead_with_deep_crafting_tree_predicts_top_item():
    rules = RULES.read_text().replace("(not (carries ?first)) (not (carries ?second))", "")
    items = {f"{side}{tier}": "item" for tier in range(141) for side in "ab"}
    recipes = [f"recipe a{tier} b{tier} {side}{tier + 1} p" for tier in range(140) for side in "ab"]
    facts = ("hero-at p", "lies a0 p", "lies b0 p", "lies gem p", *recipes)
    goals = {"top": ("carries a140",), "gem": ("carries gem",)}
    world = World(items | {"p": "place", "gem": "item"}, facts, goals)
    actions = ["take a0 p", "take b0 p", "craft a0 b0 a1 p", "craft a0 b0 b1 p"]
    predictions = predict_in_new_session(create_recognizer(parse_domain(rules)), world, actions)
    assert predictions[-1].distribution["top"] > 0.9


@parametrize_recognizer
def test_recognizer_with_consecutive_quests_predicts_each(name):
    with SyncRuntime(from_domain(RULES, name)) as runtime:
        session = runtime.start(world=WORLD, distribution=True)
        for quest, actions in PLAY.items():
            predictions = send_actions(session, actions)
            assert [prediction.goal for prediction in predictions[3:]] == [quest] * 5
            assert session.intent == quest
            session.achieved(quest)
        assert all(prediction.distribution[CURE] < 0.5 for prediction in predictions)


CROSSING_DOMAIN = """(define (domain crossing) (:predicates (west) (east) (fed) (rested) (flying))
  (:action cross :parameters () :precondition (west) :effect (and (east) (not (west))))
  (:action eat :parameters () :precondition (west) :effect (fed))
  (:action rest :parameters () :precondition (east) :effect (rested)))"""


@parametrize_recognizer
@pytest.mark.parametrize("facts", [("east", "flying"), ("east", "fed"), ("east", "west")])
def test_recognizer_never_predicts_unreachable_goal(name, facts):
    """No action adds `flying`; `cross` makes `fed` unreachable; `east` excludes `west`."""
    world = World({}, ("west",), {"unreachable": facts, "open": ("rested",)})
    with SyncRuntime(create_recognizer(parse_domain(CROSSING_DOMAIN), name)) as runtime:
        session = runtime.start(world=world, distribution=True)
        assert session.action("cross").distribution == {"unreachable": 0, "open": 1}
        session = runtime.start(world=world, candidates=["unreachable"])
        assert (session.action("cross").goal, session.intent) == (None, None)


@parametrize_recognizer
def test_recognizer_with_only_achieved_candidate_predicts_none(name):
    with SyncRuntime(from_domain(RULES, name)) as runtime:
        session = runtime.start(world=WORLD, candidates=[CURE])
        assert send_actions(session, PLAY[CURE])[-1].goal == CURE
        session.achieved(CURE)
        assert (session.action("dance").goal, session.intent) == (None, None)


@pytest.mark.parametrize(("record", "old", "new"), [(True, "(at ", "(in "), (False, "", "")])
def test_swap_when_session_cannot_be_rebuilt_keeps_old_domain(tmp_path, record, old, new):
    (new_rules := tmp_path / "new.pddl").write_text(RULES.read_text().replace(old, new))
    actions = [*PLAY[CURE][:4], *["dance"] * 120, PLAY[CURE][4]]
    expected = predict_in_new_session(from_domain(RULES), WORLD, actions)[-1:]
    with SyncRuntime(RULES, record=tmp_path) as runtime:
        session = runtime.start("s", world=WORLD, distribution=True, record=record)
        send_actions(session, actions[:-1])
        runtime.swap(new_rules)
        assert send_actions(session, actions[-1:]) == expected


@parametrize_recognizer
def test_recognizer_with_missing_noisy_and_impossible_actions_predicts_goal(name):
    recognizer = from_domain(RULES, name)
    actions = ["dance", "TAKE Wood forest", "walk village inn", "walk peak lake", "take ore mine"]
    predictions = predict_in_new_session(recognizer, WORLD, [*actions, "walk forge peak"])
    assert predictions[-1].goal == DRAGON
    assert predictions[3].distribution == predictions[2].distribution


@parametrize_recognizer
def test_pipeline_step_with_undefined_actions_reports_unseen_names(name):
    pipeline = Pipeline(from_domain(RULES, name))
    session = pipeline.open_session(Start(session="s", world=WORLD))
    actions = ["dance", "TAKE Wood forest", "walk peak lake"]
    events = [
        Action(session="s", seq=seq, action=action, args=tuple(args))
        for seq, (action, *args) in enumerate(map(str.split, actions))
    ]
    result = pipeline.step([session] * len(events), events)
    assert result.unseen_names == [("action", "dance"), ("action", "walk peak lake")]


@parametrize_recognizer
def test_recognizer_with_reversed_candidates_gives_same_prediction(name):
    goals = TOWNS.goals | {"duplicate": TOWNS.goals["p to c"]}
    (forward,), (backward,) = (
        predict_in_new_session(
            create_recognizer(COURIER, name), replace(TOWNS, goals=dict(order)), ["load p a"]
        )
        for order in (goals.items(), reversed(goals.items()))
    )
    assert forward.goal == backward.goal
    assert forward.distribution == pytest.approx(backward.distribution, abs=1e-4)


def test_lookahead_with_unreachable_goal_gives_near_zero_probability():
    actions = [*PLAY[CURE][:3], "take ring lake", *PLAY[CURE][4:6], "give ring elder village"]
    *_, before, after = predict_in_new_session(from_domain(RULES), WORLD, actions)
    assert before.goal == "return the ring"
    assert after.distribution["return the ring"] < 0.01


def test_landmarks_ranks_by_achieved_fraction():
    # "at p c" has 7 landmarks and "at q a" has 6; 3 of each are true in the initial state.
    world = replace(TOWNS, goals={"p": ("at p c",), "q": ("at q a",)})
    recognizer = create_recognizer(COURIER, "landmarks")
    predictions = predict_in_new_session(recognizer, world, ["load p a", "drive a b"])
    assert [prediction.goal for prediction in predictions] == ["p", "p"]
    assert predict_in_new_session(recognizer, world, ["drive a b"])[0].goal == "q"  # 4/6 > 4/7


def test_lookahead_after_100_irrelevant_actions_predicts_goal():
    actions = ["walk village inn", "walk inn village"] * 50 + PLAY[DRAGON]
    assert predict_in_new_session(from_domain(RULES), WORLD, actions)[-1].goal == DRAGON


def test_start_with_missing_or_mismatched_world_is_refused():
    with SyncRuntime(RULES) as runtime:
        with pytest.raises(Refused, match="no `world`"):
            runtime.start()
        with pytest.raises(Refused, match="type 'town'"):
            runtime.start(world=TOWNS)


async def test_start_with_world_over_grounding_limit_is_refused_and_not_recorded(tmp_path):
    survey = "(:action survey :parameters (?a ?b ?c ?d - place) :precondition () :effect (and))"
    rules, recording = tmp_path / "rules.pddl", tmp_path / "recording"
    rules.write_text(RULES.read_text().replace("(:action walk", f"{survey} (:action walk"))
    extra_objects = {f"moor{index}": "place" for index in range(50)}  # 57 ** 4 bindings
    large_world = replace(WORLD, objects=WORLD.objects | extra_objects)
    async with Server(rules, record=recording, port=0) as server, Client(server.url) as client:
        with pytest.raises(Refused, match="steps to ground"):
            await (await client.start("s", world=large_world)).action("wait")
        session = await client.start("s", world=WORLD)
        assert (await session.action("walk", args=["village", "inn"])).goal in WORLD.goals
    recorded_sessions = corpus.iter_sessions(corpus.load(recording))
    assert [session.start.world for session in recorded_sessions] == [WORLD]


def test_recognizer_id_depends_on_domain_and_name():
    ids = [
        create_recognizer(domain, name).id for domain in (QUEST, COURIER) for name in RECOGNIZERS
    ]
    assert len(set(ids)) == 4
    assert from_domain(RULES).id == ids[0]


def test_from_domain_with_missing_file_raises(tmp_path):
    with pytest.raises(ModelError, match="Cannot read"):
        from_domain(tmp_path / "missing.pddl")


def test_replay_of_recording_matches_served_scores(tmp_path):
    with SyncRuntime(RULES, record=tmp_path) as runtime:
        session = runtime.start(world=WORLD)
        for quest, actions in PLAY.items():
            send_actions(session, actions)
            session.achieved(quest)
    served, replayed = score(tmp_path, jobs=1), score(tmp_path, RULES, jobs=1)
    assert served.ranked_first == replayed.ranked_first > 0.6
    assert served.intents == replayed.intents


def test_quest_example_prints_both_intents(capsys):
    runpy.run_path(str(EXAMPLE_DIRECTORY / "play.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert all(f"intent: {quest}" in output for quest in PLAY)
