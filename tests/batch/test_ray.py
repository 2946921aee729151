import os
import shutil
import signal
import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from types import SimpleNamespace

import psutil
import pyarrow.parquet as pq
import pytest
import ray
from ray.cluster_utils import Cluster

import pestscout
from pestscout.batch.ray_connection import private_nodes
from pestscout.batch.ray_engine import Crew, crew_for
from pestscout.batch.ray_worker import _keep_to_own_cores
from pestscout.cli import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Ray's clusters are Linux's")


@pytest.fixture(autouse=True)
def _no_token_in_the_users_home(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")


def identify(output, *options):
    return run(["identify", "in", "-m", "model", "-o", output, *options])


def wait_for_readers(pipes, count):
    """Gives the writing ends, which keep the readers waiting."""
    ends, deadline = {}, time.monotonic() + 300
    while len(ends) < count:
        assert time.monotonic() < deadline
        time.sleep(0.05)
        for pipe in set(pipes) - set(ends):
            with suppress(OSError):
                ends[pipe] = os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
    return ends.values()


def test_two_nodes_give_every_photo_once_though_a_worker_is_killed_and_a_node_is_lost():
    for number in range(12, 40):
        shutil.copy(f"in/{number % 12:02}.jpg", f"in/{number}.jpg")
    Path("in/03.jpg").write_bytes(b"")
    assert identify("plain.parquet") == 1
    # A worker stops at a pipe, in the middle of its share of five photos.
    pipes = [Path(f"in/{number:02}.jpg") for number in range(7, 40, 5)]
    for pipe in pipes:
        pipe.rename(pipe.name)
        os.mkfifo(pipe)
    cluster = Cluster(enable_token_auth=False)

    def break_both_workers():
        ends = wait_for_readers(pipes, 2)
        for pipe in pipes:
            Path(pipe.name).replace(pipe)
        workers = [each for each in psutil.Process().children(True) if each.name().startswith("ray::MapWorker")]
        nodes = {worker.ppid() for worker in workers}
        for worker in workers:
            worker.kill()
        cluster.remove_node(second, allow_graceful=False)
        for end in ends:
            os.close(end)
        return nodes

    with private_nodes(), ThreadPoolExecutor() as pool:
        try:
            soon_missed = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 300}
            cluster.add_node(num_cpus=1, resources={"TPU": 0}, _system_config=soon_missed)
            second = cluster.add_node(num_cpus=1, resources={"TPU": 0})
            breaking = pool.submit(break_both_workers)
            assert identify("out.parquet", "--ray", cluster.address) == 1
            assert len(breaking.result()) == 2
        finally:
            cluster.shutdown()
    assert pq.read_table("out.parquet") == pq.read_table("plain.parquet")
    assert pq.read_table("out.parquet").to_pandas()["photo"].tolist() == [f"in/{n:02}.jpg" for n in range(40)]


def test_local_goes_on_from_a_plain_run_and_keeps_to_this_machine(stop_after, identified, caplog):
    photos, model = Path("in").absolute().as_uri(), pestscout.load("model")
    pestscout.identify_batch(photos, "plain.csv", model=model, draw="plain")
    stop_after(4, photos=photos, draw="drawn")
    Path("model").unlink()
    on_termination, addresses, commands = signal.getsignal(signal.SIGTERM), set(), set()

    def look_around(rows):
        for process in psutil.Process().children(True) if rows[0].photo.endswith("05.jpg") else ():
            with suppress(psutil.Error):
                addresses.update(
                    end.ip for each in process.net_connections() for end in (each.laddr, each.raddr) if end
                )
                commands.update(Path(word).name for word in process.cmdline())

    with caplog.at_level("INFO", "pestscout"):
        pestscout.identify_batch(photos, "out.csv", model=model, draw="drawn", ray="local", on_photo=look_around)
    assert ("4 of 12 photos are done" in caplog.text, identified) == (True, [])
    assert Path("out.csv").read_bytes() == Path("plain.csv").read_bytes()
    assert Path("drawn/11.labelled.jpg").read_bytes() == Path("plain/11.labelled.jpg").read_bytes()
    assert {ip_address(each.removeprefix("::ffff:")).is_loopback for each in addresses} == {True}
    assert commands & {"raylet", "dashboard.py"} == {"raylet"}
    assert signal.getsignal(signal.SIGTERM) == on_termination


def test_a_cluster_that_does_not_answer(capsys):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        assert identify("out.csv", "--ray", f"127.0.0.1:{silent.getsockname()[1]}") == 2
    assert "cannot join the Ray cluster" in capsys.readouterr().err
    assert not list(Path().glob(".*"))


@pytest.mark.parametrize(
    ("nodes", "crew"),
    [
        ([{"CPU": 2.0}], Crew(1, 2, 0)),
        ([{}, {"CPU": 64.0}, {"CPU": 12.0}], Crew(9, 8, 0)),
        ([{"CPU": 4.0}, {"CPU": 16.0}], Crew(5, 4, 0)),
        ([{"CPU": 2.0}, {"CPU": 24.0, "GPU": 4.0}], Crew(4, 6, 1)),
    ],
)
def test_workers_fill_the_nodes(nodes, crew):
    assert crew_for(nodes) == crew


@pytest.mark.parametrize(("offered", "taken"), [(5, {(0, 1), (2, 3)}), (4, set())], ids=["machine", "container"])
def test_workers_on_one_node_keep_to_different_cores(offered, taken, monkeypatch, tmp_path):
    pinned = set()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(ray, "get_runtime_context", lambda: SimpleNamespace(get_node_id=lambda: "node"))
    monkeypatch.setattr(ray, "nodes", lambda: [{"NodeID": "node", "Resources": {"CPU": offered}}])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(5)))
    monkeypatch.setattr(os, "sched_setaffinity", lambda _, cores: pinned.add(tuple(cores)))
    for claim in filter(None, [_keep_to_own_cores(2) for _ in range(3)]):
        claim.close()
    assert pinned == taken
