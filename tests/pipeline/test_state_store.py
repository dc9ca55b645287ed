import numpy as np
import pytest

from goalie_sdk.events import Action, Start
from goalie_sdk.pipeline.state_store import StateStore
from goalie_sdk.recognizers.onnx_model import Model
from tests.support.recognizers import ACTIONS, GOALS, FakeRecognizer, write_fake_model

UNIFORM = 1 / len(GOALS)


def create_store(recognizer, session_count, **options):
    store = StateStore(recognizer, **options)
    return store, [store.allocate_slot(Start(f"s{index}")) for index in range(session_count)]


def step_actions(store, slots, actions):
    events = np.fromiter((Action("s", 0, action) for action in actions), object)
    return store.step_sessions(np.array(slots, np.intp), [events], len(GOALS))


@pytest.mark.parametrize("batch_size", [1, 4, 256])
def test_step_sessions_batched_matches_single_events(batch_size):
    rng = np.random.default_rng(0)
    batched, slots = create_store(FakeRecognizer(), 20, batch_size=batch_size)
    unbatched, _ = create_store(FakeRecognizer(), 20)
    for row_count in (1, 3, 200, 20, 2):
        row_slots = rng.choice(slots, row_count).tolist()
        actions = rng.choice(ACTIONS, row_count).tolist()
        expected = [
            step_actions(unbatched, [slot], [action])[0]
            for slot, action in zip(row_slots, actions, strict=True)
        ]
        assert step_actions(batched, row_slots, actions) == pytest.approx(np.array(expected))


def test_step_sessions_without_events_returns_no_rows():
    assert step_actions(StateStore(FakeRecognizer()), [], []).shape == (0, len(GOALS))


def test_step_sessions_failure_in_last_call_changes_no_state():
    store, slots = create_store(FakeRecognizer(), 6, batch_size=2)
    with pytest.raises(RuntimeError):
        step_actions(store, slots * 2, ["go_lab"] * 11 + ["crash"])
    assert step_actions(store, slots, ["wait"] * 6) == pytest.approx(UNIFORM)


@pytest.mark.parametrize("slots", [(1,), (0, 0), (1, 0), (0, 1, 2, 0, 1, 0), (2, 1, 0, 0, 1, 2, 1)])
def test_step_sessions_with_model_file_is_atomic_and_matches_python_recognizer(tmp_path, slots):
    model = Model(write_fake_model(tmp_path / "fake.onnx"), device="cpu")
    model.batch_size = 2
    store, _ = create_store(model, 3)
    reference, _ = create_store(FakeRecognizer(), 3)
    rng, t = np.random.default_rng(0), np.zeros((len(slots), 1))
    for _ in range(3):
        actions = rng.choice(ACTIONS, len(slots)).tolist()
        indices = model.encoder.encode_events([Action("s", 0, action) for action in actions])
        invalid_indices = np.vstack([indices[:-1], np.full_like(indices[0], 999)])
        with pytest.raises(Exception, match="indices"):
            store.step_sessions(np.array(slots), (invalid_indices, t, t[:, :0]), len(GOALS))
        actual = store.step_sessions(np.array(slots), (indices, t, t[:, :0]), len(GOALS))
        assert actual == pytest.approx(step_actions(reference, slots, actions), abs=1e-6)


@pytest.mark.parametrize("repeats", [1, 2])
def test_step_sessions_accepts_padded_scores_and_reused_buffers(repeats):
    class BufferReusingRecognizer(FakeRecognizer):
        buffer = np.zeros((4, len(GOALS)), np.float32)

        def step(self, events, state):
            scores, (self.buffer[: len(events)],) = super().step(events, state)
            return np.pad(scores, ((0, 0), (0, 2))).tolist(), [self.buffer[: len(events)]]

    store, slots = create_store(BufferReusingRecognizer(), 4, batch_size=4 // repeats)
    reference, _ = create_store(FakeRecognizer(), 4)
    slots, actions = slots * repeats, ["go_lab", "go_lab", "go_cave", "wait"] * repeats
    for _ in range(2):
        expected = step_actions(reference, slots, actions)
        assert step_actions(store, slots, actions) == pytest.approx(expected)


def test_step_sessions_accepts_input_arrays_as_outputs():
    class DelayedRecognizer(FakeRecognizer):
        """Returns the one-hot encoding of the action two events earlier."""

        def start(self, context):
            return [np.zeros(len(GOALS), np.float32)] * 2

        def step(self, events, state):
            action_indices = [ACTIONS.index(event.action) for event in events]
            return state[1], [np.eye(len(GOALS), dtype=np.float32)[action_indices], state[0]]

    store, slots = create_store(DelayedRecognizer(), 1)
    actions = [*ACTIONS, *ACTIONS[:2]]
    scores = [step_actions(store, slots, [action]).tolist()[0] for action in actions]
    assert scores[2:] == np.eye(len(GOALS)).tolist()


def test_allocate_slot_after_release_resets_state():
    store, (slot,) = create_store(FakeRecognizer(), 1)
    step_actions(store, [slot], ["go_lab"])
    store.release_slot(slot)
    assert store.allocate_slot(Start("next")) == slot
    assert step_actions(store, [slot], ["wait"]) == pytest.approx(UNIFORM)
