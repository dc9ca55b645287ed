import os
import subprocess
import sys

import pytest

from tests.support.servers import read_recorded_sessions

PROGRAM = """
import asyncio, os, sys
import goalie_sdk as goalie

async def record(server, session_id):
    async with goalie.Client(server.url) as client:
        session = await client.start(session_id)
        await session.action("walk")

async def main():
    async with goalie.Server(record=sys.argv[1], port=0) as server:
        await record(server, "before")
        if not (child_id := os.fork()):
            open_paths = [os.path.realpath(f"/proc/self/fd/{n}") for n in range(100)]
            with goalie.SyncRuntime(record=sys.argv[1]) as runtime:
                runtime.start("child").action("walk")
            os._exit(any(".goalie" in path for path in open_paths))
        assert os.waitpid(child_id, 0)[1] == 0, "the child inherited a recording file"
        await record(server, "after")

asyncio.run(main())
"""


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs fork and /proc")  # noqa: PTH112
def test_fork_beside_a_server_inherits_no_file_and_loses_no_event(tmp_path):
    subprocess.run([sys.executable, "-c", PROGRAM, tmp_path], check=True, timeout=120)
    counts = {name: len(records) for name, records in read_recorded_sessions(tmp_path).items()}
    assert counts == {"before": 1, "child": 1, "after": 1}


REMOVAL_PROGRAM = """
import os, sys, threading, time
import goalie_sdk as goalie
from goalie_sdk.recording import editing, erasure

with goalie.SyncRuntime(record=sys.argv[1]) as runtime:
    runtime.start(player="ann").action("walk")

is_editing = threading.Event()
editing.truncate_wal = lambda *_: (is_editing.set(), time.sleep(0.3))
threading.Thread(target=lambda: {removal}).start()
assert is_editing.wait(60)
if not (child_id := os.fork()):
    os._exit(any(".goalie" in os.path.realpath(f"/proc/self/fd/{{n}}") for n in range(100)))
assert os.waitpid(child_id, 0)[1] == 0, "the child inherited a recording file"
"""


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs fork and /proc")  # noqa: PTH112
@pytest.mark.parametrize(
    "removal",
    ["goalie.erase(sys.argv[1], player='ann')", "erasure.expire(sys.argv[1], older_than_s=-1)"],
    ids=["erase", "expire"],
)
def test_fork_during_a_removal_inherits_no_file(tmp_path, removal):
    program = REMOVAL_PROGRAM.format(removal=removal)
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True, timeout=120)
