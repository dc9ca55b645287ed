import asyncio

from goalie_sdk import Runtime, SyncRuntime
from goalie_sdk.callbacks import run_callback
from tests.support.risk_recognizer import RiskRecognizer


def add_async_callbacks(session):
    states = []

    async def append_state(update):
        await asyncio.sleep(0)
        states.append(update.state)

    session.on_intent = session.on_struggle = append_state
    return states


def test_async_callbacks_run_as_tasks_in_order():
    async def play_session():
        async with Runtime(RiskRecognizer()) as runtime:
            session = await runtime.start()
            states = add_async_callbacks(session)
            session.action("go_lab", risk=1)
            session.action("go_lab", risk=1)
            await session.achieved("lab")
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})
        return states

    assert asyncio.run(play_session()) == ["committed", "started", "released", "ended"]


def test_async_callbacks_without_event_loop_finish_before_call_returns():
    with SyncRuntime(RiskRecognizer()) as runtime:
        states = add_async_callbacks(session := runtime.start())
        session.action("go_lab", risk=1)
        assert (states, session.struggling) == (["committed"], False)
        session.action("go_lab", risk=1)
        assert (states, session.struggling) == (["committed", "started"], True)


def test_exception_in_async_callback_is_logged(caplog):
    async def raise_error(_):
        raise ValueError("bug in the game")

    run_callback("on_intent", raise_error, None)
    assert "The on_intent callback raised" in caplog.text
    assert "bug in the game" in caplog.text
