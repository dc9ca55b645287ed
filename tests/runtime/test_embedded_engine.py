"""A `KeyboardInterrupt` at any instruction of an embedded call leaves the runtime usable."""

import signal
import sys
import threading
from contextlib import suppress
from itertools import count

import pytest

import goalie_sdk
from goalie_sdk.intents import Policy
from goalie_sdk.runtime.embedded import Runtime, SyncRuntime
from tests.support.recognizers import FakeRecognizer, write_fake_model
from tests.support.runtime_harness import ReversedGoalsRecognizer
from tests.support.servers import read_recorded_sessions

PACKAGE_DIRECTORY = goalie_sdk.__path__[0]
POLICY = Policy(enter=0.5, leave=0.5, smoothing=0, hold_actions=0)


def interrupt_call(instruction_index, function, *arguments):
    """Interrupt a call before one of the SDK's instructions. Return False if it has too few."""
    counter = count()

    def trace_frame(frame, event, _):
        if not frame.f_code.co_filename.startswith(PACKAGE_DIRECTORY):
            return None
        frame.f_trace_opcodes = True
        if event == "opcode" and next(counter) == instruction_index:
            raise KeyboardInterrupt
        return trace_frame

    previous_trace = sys.gettrace()
    sys.settrace(trace_frame)
    try:
        function(*arguments)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous_trace)
    return False


@pytest.fixture
def model_path(tmp_path):
    return write_fake_model(tmp_path / "model.onnx", weight=8)


@pytest.mark.parametrize(("is_recorded", "stride"), [(False, 1), (True, 11)])
def test_next_action_works_after_interrupt(tmp_path, model_path, is_recorded, stride):
    """With a recording, each repair reopens the file, so only some instructions are tested."""
    directory = tmp_path / "recordings" if is_recorded else None
    answered_seqs = {}
    with SyncRuntime(model_path, record=directory, policy=POLICY) as runtime:
        bystander = runtime.start("bystander")
        for index in count(0, stride):
            session = runtime.start(f"s{index}")
            first_seq = session.action("unknown").seq
            if not interrupt_call(index, session.action, "go_lab"):
                break
            prediction = session.action("go_lab")
            assert (prediction.goal, session.intent) == ("lab", "lab"), index
            assert bystander.action("go_cave").goal == "cave"
            answered_seqs[session.id] = {first_seq, prediction.seq}
    assert index > 500
    if is_recorded:
        sessions = read_recorded_sessions(directory)
        assert len(sessions["bystander"]) == len(answered_seqs)
        for session_id, expected_seqs in answered_seqs.items():
            records = sessions[session_id]
            assert [record.seq for record in records] == list(range(max(expected_seqs) + 1))
            assert expected_seqs <= {record.seq for record in records if record.kind == "action"}


def test_interrupted_swap_leaves_every_session_on_one_model_with_its_history():
    with SyncRuntime(FakeRecognizer()) as runtime:
        for index in count(0, 7):
            runtime.swap(FakeRecognizer())
            sessions = [runtime.start() for _ in range(2)]
            for session in sessions:
                session.action("go_cave")
            if not interrupt_call(index, runtime.swap, ReversedGoalsRecognizer()):
                break
            predictions = [session.action("x") for session in sessions]
            expected_goal = (new_session := runtime.start()).action("go_cave").goal
            for prediction in predictions:
                assert prediction.goal == expected_goal, index
                assert prediction.confidence == pytest.approx(0.576, abs=1e-3), index
            for session in (*sessions, new_session):
                session.end()
    assert index > 1000


def test_next_start_works_after_interrupted_start_or_end(model_path):
    with SyncRuntime(model_path) as runtime:
        for index in count(0, 3):
            interrupt_call(index, runtime.start("ending").end)
            if not interrupt_call(index, runtime.start, f"s{index}") and index > 2000:
                break
            assert runtime.start(f"s{index}").action("go_lab").goal == "lab", index


@pytest.mark.skipif(sys.platform == "win32", reason="needs interval timers")
@pytest.mark.timeout(method="thread")  # the default method uses SIGALRM too
def test_other_thread_can_call_after_signal_interrupts_action():
    """A real signal, because `interrupt_call` also interrupts where the interpreter cannot."""
    previous_handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with SyncRuntime(FakeRecognizer()) as runtime:
            session = runtime.start()
            for index in range(3000):
                with suppress(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_REAL, (1 + index % 100) * 1e-6)
                    for _ in range(1000):
                        session.action("go_lab")
                thread = threading.Thread(target=session.action, args=["go_lab"], daemon=True)
                thread.start()
                thread.join(30)
                assert not thread.is_alive()
    finally:
        signal.signal(signal.SIGALRM, previous_handler)


async def test_next_async_action_works_after_interrupt(model_path):
    async with Runtime(model_path) as runtime:
        session = await runtime.start()
        for index in count():
            if not interrupt_call(index, session.action, "go_cave"):
                break
            prediction = await session.action("go_lab")
            assert (prediction.goal, prediction.seq) == ("lab", session.next_seq - 1), index
    assert index > 100
