import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

import psutil
import pytest

from goalie_sdk.errors import DataError, GoalieError, MissingExtraError
from goalie_sdk.evaluation import parallel_map, replay, score
from tests.support.corpus_samples import create_limited_source
from tests.support.evaluation_logs import build_log
from tests.support.recognizers import FakeRecognizer, write_fake_model
from tests.support.servers import wait_until


def test_parallel_map_with_one_item_or_one_job_runs_in_this_process():
    assert list(parallel_map(lambda _: os.getpid(), [0])) == [os.getpid()]
    assert list(parallel_map(lambda _: os.getpid(), [0, 1], jobs=1)) == [os.getpid()] * 2


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_parallel_map_on_ctrl_c_does_not_wait_for_running_tasks(tmp_path):
    parent_pid, finished_path = os.getpid(), tmp_path / "finished"

    def run_task(sends_interrupt):
        if sends_interrupt:
            os.kill(parent_pid, signal.SIGINT)
        time.sleep(20)
        finished_path.touch()

    with pytest.raises(KeyboardInterrupt):
        list(parallel_map(run_task, [True, False], jobs=2))
    assert not finished_path.exists()


def test_parallel_map_in_processes_keeps_order_and_reports_progress():
    fractions = []
    results = list(
        parallel_map(lambda item: (item, os.getpid()), range(4), jobs=2, progress=fractions.append)
    )
    assert [item for item, _ in results] == [0, 1, 2, 3]
    assert os.getpid() not in {pid for _, pid in results}
    assert fractions == [0.25, 0.5, 0.75, 1]


def test_parallel_map_consumes_iterator_lazily_and_propagates_errors():
    def fail_unless_zero(item):
        if item:
            raise DataError("bad part")
        return item

    items = iter(range(100))
    results = parallel_map(fail_unless_zero, items, jobs=2)
    assert next(results) == 0
    assert next(items) == 3
    with pytest.raises(DataError, match="bad part"):
        next(results)


def test_parallel_map_with_dead_worker_raises():
    with pytest.raises(GoalieError, match="worker process died"):
        list(parallel_map(os._exit, [1, 1], jobs=2))


@pytest.fixture
def unreachable_address():
    """The address of a loopback port that is bound but not listening."""
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        yield f"tcp://127.0.0.1:{bound_socket.getsockname()[1]}"


def test_parallel_map_with_unreachable_scheduler_raises(unreachable_address):
    with pytest.raises(GoalieError, match="Cannot connect to a Dask scheduler"):
        list(parallel_map(abs, [1], scheduler=unreachable_address, connect_timeout_s=0.2))


def test_parallel_map_without_dask_advises_installing_from_checkout(
    monkeypatch, unreachable_address
):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MissingExtraError, match=r'pip install "\.\[cluster\]"'):
        list(parallel_map(abs, [1], scheduler=unreachable_address))


@pytest.mark.parametrize("address", ["nonsense://127.0.0.1:1", "127.0.0.1"])
def test_parallel_map_with_malformed_address_raises(address):
    with pytest.raises(GoalieError, match="tcp://HOST:PORT"):
        list(parallel_map(abs, [1], scheduler=address))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler's address, and its two worker processes by PID, all on loopback."""
    from distributed import Client

    directory = tmp_path_factory.mktemp("dask")
    scheduler_file = directory / "scheduler.json"
    common_flags = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    common_flags.append(f"--scheduler-file={scheduler_file}")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}
    with ExitStack() as stack:

        def start_dask(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *common_flags]
            process = subprocess.Popen(command, cwd=directory, env=environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        scheduler = start_dask("scheduler", "--port=0")
        worker_flags = ["--nthreads=1", "--no-nanny", f"--local-directory={directory}"]
        workers = [start_dask("worker", *worker_flags) for _ in range(2)]
        with Client(scheduler_file=str(scheduler_file), set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        connections = (psutil.Process(p.pid).net_connections() for p in (scheduler, *workers))
        assert {connection.laddr.ip for connection in chain(*connections)} == {"127.0.0.1"}
        yield address, {worker.pid: worker for worker in workers}


@pytest.fixture
def source():
    """A source of several parts, each of which becomes one task."""
    source = create_limited_source(build_log(players=12, a=0.5, b=0.9), memory_bytes=20_000)
    assert len(list(source.parts())) > 2
    return source


def test_score_and_replay_on_cluster_match_local_results(cluster, source, tmp_path):
    address, _ = cluster
    model = write_fake_model(tmp_path / "fake.onnx")
    assert score(source, model, scheduler=address) == score(source, model, jobs=1)
    assert score(source, predictions="a,b", scheduler=address) == score(source, predictions="a,b")
    replay(source, model, tmp_path / "remote.csv", scheduler=address)
    replay(source, model, tmp_path / "local.csv", jobs=1)
    assert (tmp_path / "remote.csv").read_bytes() == (tmp_path / "local.csv").read_bytes()


def test_score_on_cluster_survives_killed_worker(cluster, source, tmp_path):
    address, workers = cluster

    class BlockingRecognizer(FakeRecognizer):
        """Writes its PID to a file and blocks, the first time that it starts session s006."""

        def start(self, context):
            if context.session == "s006" and not any(tmp_path.iterdir()):
                (tmp_path / str(os.getpid())).touch()
                wait_until(lambda: False)
            return super().start(context)

    with ThreadPoolExecutor() as pool:
        future = pool.submit(score, source, BlockingRecognizer(), scheduler=address)
        (pid_file,) = wait_until(lambda: list(tmp_path.iterdir()))
        workers[int(pid_file.name)].kill()
        assert future.result() == score(source, FakeRecognizer())
