import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import pestscout
from pestscout import identification
from pestscout.formats import photos
from pestscout.runtime import network, processes
from pestscout.runtime.processes import map_in_processes

pytestmark = pytest.mark.skipif(not hasattr(os, "memfd_create"), reason="other systems than Linux stay with threads")

WORK = """
import os, time

def misbehave(items):
    for item in items:
        if item == "fail":
            raise ValueError("as asked")
        if item == "die":
            os._exit(1)
        if item == "hang":
            time.sleep(60)
        yield os.getpid()
"""
UNGUARDED_SCRIPT = """
import signal, time
from pestscout.runtime import processes
from work import misbehave

signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell makes its background jobs ignore it.
processes._MOST_PROCESSES = 1
results = processes.map_in_processes(misbehave, ["pass"] * 16 + ["hang"] * 16)
try:
    print(next(results), flush=True)
    time.sleep(60)
except KeyboardInterrupt:
    pass
"""


@pytest.fixture
def misbehave(tmp_path, monkeypatch):
    (tmp_path / "work.py").write_text(WORK)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(processes, "_MOST_PROCESSES", 1)
    yield __import__("work").misbehave
    del sys.modules["work"]


def has_ended(pid):
    """One whose parent was killed may stay listed as a zombie."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


class StandIn:
    """Answers that depend on the pixels, in the shape of the head's or of the encoder's."""

    precision = "made up"

    def __init__(self, recipe, stored):
        self.is_head, self.stored = recipe.key.startswith("finder"), stored

    def __call__(self, squares):
        shades = squares[:, 0, 0, 0]
        if not self.is_head:
            return self.stored[shades]
        cells = np.tile(np.float32([-9, 0.1, 0.1, 0.1, 0.1]), (len(squares), 256, 1))
        cells[range(len(squares)), shades, 0] = 3
        return cells


@pytest.mark.parametrize("whole", [True, False])
def test_processes_give_the_rows_that_threads_give(whole, tmp_path, monkeypatch):
    model = pestscout.load()
    model = replace(model, finder=replace(model.finder, general_scout=None))
    for shade in range(40):
        Image.new("RGB", (64, 48), (6 * shade, 0, 0)).save(tmp_path / f"{shade:02}.png")
    (tmp_path / "07.png").write_bytes(b"no photo")
    Image.new("1", (photos._LARGE_PIXELS // 5000 + 1, 5000)).save(tmp_path / "38.png")
    monkeypatch.setattr(network, "_load", lambda recipe: StandIn(recipe, model.examples.embeddings))
    expected = model.identify(tmp_path, whole=whole)

    opened_here, steps = [], []
    monkeypatch.setattr(identification, "open_photo", lambda path: opened_here.append(path) or photos.open_photo(path))
    monkeypatch.setattr(identification, "has_cuda", lambda: True)
    monkeypatch.setattr(identification, "_FEWEST_FOR_PROCESSES", 40)
    monkeypatch.setattr(processes, "_MOST_PROCESSES", 2)
    with pestscout.on_progress(lambda *step: steps.append(step)):
        assert model.identify(tmp_path, whole=whole) == expected
    assert expected[7].status == "error"
    assert len({row.best_guess for row in expected}) > 5
    assert {Path(path).stem for path in opened_here} == set(map(str, range(32, 40))), (
        "only the task with the large photo"
    )
    assert steps == [("Identifying", done, 40) for done in range(41)]


@pytest.mark.parametrize(("fault", "error"), [("fail", ValueError), ("die", pestscout.PestscoutError)])
def test_a_fault_in_a_worker_ends_the_work_at_once(misbehave, fault, error):
    started = time.monotonic()
    with pytest.raises(error):
        list(map_in_processes(misbehave, [fault] + ["hang"] * 99))
    assert time.monotonic() - started < 30


def test_workers_end_when_their_results_are_abandoned(misbehave):
    results = map_in_processes(misbehave, ["pass"] * 16 + ["hang"] * 200)
    worker = next(results)
    assert not has_ended(worker)
    results.close()
    assert has_ended(worker)


@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_no_worker_outlives_a_script(misbehave, tmp_path, name):
    (tmp_path / "script.py").write_text(UNGUARDED_SCRIPT)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, tmp_path / "script.py"], **pipes) as script:
        worker = int(script.stdout.readline())
        script.send_signal(getattr(signal, name))
        # The worker holds these pipes too, so they close only as it ends.
        assert script.communicate(timeout=30) == (b"", b"")
    assert worker not in (script.pid, os.getpid())
