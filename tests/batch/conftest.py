import shutil
from pathlib import Path

import pytest

import pestscout
from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.identification import Identifier


class StoppedError(Exception):
    pass


@pytest.fixture(scope="session")
def tiny(tmp_path_factory, save_encoder):
    """A folder with `model`, whose encoder takes no time, and twelve `photos`."""
    folder = tmp_path_factory.mktemp("tiny")
    write_guide(folder / "guide", DRAWN_SPECIES[:3], 4)
    encoder = save_encoder("resnet", folder / "encoder")
    pestscout.train(folder / "guide", encoder=str(encoder), from_scratch=True).save(folder / "model")
    (folder / "photos").mkdir()
    for number, photo in enumerate(sorted((folder / "guide").rglob("*.jpg"))):
        shutil.copy(photo, folder / "photos" / f"{number:02}.jpg")
    return folder


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, tiny):
    monkeypatch.chdir(tmp_path)
    shutil.copy(tiny / "model", "model")
    shutil.copytree(tiny / "photos", "in")


@pytest.fixture
def identified(monkeypatch):
    """The names of the photos that this process was asked to identify."""
    names, stream = [], Identifier.stream

    def noting(self, jobs):
        names.extend(Path(job.label).name for job in jobs)
        return stream(self, jobs)

    monkeypatch.setattr(Identifier, "stream", noting)
    return names


@pytest.fixture
def stop_after(identified):
    """Leaves the journal of a run that was stopped after some photos."""

    def stopped_run(count, output="out.csv", photos="in", **options):
        steps = iter(range(1, count + 1))

        def step(rows):
            if next(steps) == count:
                raise StoppedError

        with pytest.raises(StoppedError):
            pestscout.identify_batch(photos, output, model=pestscout.load("model"), on_photo=step, **options)
        identified.clear()

    return stopped_run
