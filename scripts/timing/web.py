"""The web app: one photo against the Python API, and every page of a survey with 100,000 findings."""

import datetime
import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import numpy as np

import pestscout
from pestscout.arrays import evenly
from pestscout.survey import catalogue
from pestscout.survey.database import Survey
from pestscout.survey.importing import Arrival, insert_photo
from pestscout.survey.lenses import lens_for
from pestscout.survey.shelf import Shelf
from pestscout.survey.visits import Placing, visit_for
from timing.clock import PESTSCOUT, seconds
from timing.inputs import Inputs

SITES, TRAPS, WEEKS, SPECIES, FINDINGS_A_PHOTO = 40, 3, 26, 60, 5
FINDINGS, TIMED_PHOTOS, REPEATS = 100_000, 20, 5
PAGES = {
    "Photos": ["photos?limit=24", "sites", "crops"],
    "Photos, searched": ["photos?limit=24&search=site+7"],
    "Photos with none found": ["photos?limit=24&state=empty"],
    "One photo": ["photos/9", "findings/44/examples"],
    "Sites and effort": ["visits"],
    "Review": ["findings?limit=12", "photos/9", "findings/44/examples"],
    "Review of a species": ["findings?limit=12&species={species}"],
    "Unknowns": ["unknowns?limit=12"],
    "Add a species": ["jobs", "traits"],
    "Retraining": ["models", "jobs"],
    "Watch list, species, thresholds": ["species", "status"],
    "Report": ["report/view?limit=15", "sites"],
    "Report of a species": ["report/view?limit=15&species={species}&measure=per_trap_day"],
    "Report of a site": ["report/view?limit=15&site=site+7"],
    "Report as JSON": ["report"],
}
"""What each page asks for as it opens."""


@contextmanager
def serving(survey: Path) -> Iterator[httpx.Client]:
    command = [*PESTSCOUT, "serve", str(survey), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(line.split()[1] for line in process.stdout or () if line.startswith("Open "))
            with httpx.Client(base_url=f"{link}api/", timeout=600, trust_env=False) as client:
                while not client.get("status").json()["model_ready"]:
                    time.sleep(0.5)
                yield client
        finally:
            process.terminate()


def invent_season(path: Path, findings: int) -> None:
    """Weekly visits to every trap, a long tail of species, a tenth unknown and a fifth confirmed."""
    rng = np.random.default_rng(0)
    with Survey(path) as survey:
        model_id, model = Shelf(survey).in_use()
        lens, examples = lens_for(survey, model), model.examples
        names = [known.species.name for known in model.species[:SPECIES]]
        shares = 1 / np.arange(1, len(names) + 1)
        kinds = rng.choice(len(names), findings, p=shares / shares.sum())
        with survey.writing() as db:
            dates = [datetime.date(2026, 4, 6) + datetime.timedelta(weeks=week) for week in range(WEEKS)]
            visits = [
                visit_for(db, Placing(site=f"site {site}", trap=f"T{trap}", date=date, trap_days=7))
                for date in dates
                for site in range(SITES)
                for trap in range(TRAPS)
            ]
            for name in names[:5]:
                catalogue.change(db, catalogue.EntryChange(name=name, threshold=1, measure="per_trap_day"))
            catalogue.change(db, catalogue.EntryChange(name=names[-1], watched=True))
            for number, (kind, luck) in enumerate(zip(kinds, rng.random(findings).tolist(), strict=True)):
                visit_id = visits[number // FINDINGS_A_PHOTO * FINDINGS_A_PHOTO * len(visits) // findings]
                if not number % FINDINGS_A_PHOTO:
                    arrival = Arrival(f"IMG_{number}.jpg", b"", f"{number:064}", (4000, 3000), Placing(), None)
                    photo_id = insert_photo(db, arrival, visit_id=visit_id, state="checked", model_id=model_id)
                decision = ("confirmed", names[kind]) if luck > 0.8 else (None, None)
                reasons = json.dumps({"basis": "photos", "box_score": 0.9, "shortlist": [names[kind], *names[:2]]})
                db.execute(
                    "INSERT INTO findings (photo_id, visit_id, found_box, best_guess, confidence, named, reasons, "
                    "decision, decided_species) VALUES (?, ?, '[100, 100, 300, 300]', ?, ?, ?, ?, ?, ?)",
                    (photo_id, visit_id, names[kind], luck, luck > 0.1, reasons, *decision),
                )
                if number < 2000:  # The rest repeat these, which saves minutes of projecting.
                    lens.store(db, number + 1, examples.embeddings[rng.integers(len(examples.labels))])
            db.execute(
                "INSERT OR IGNORE INTO sketches SELECT id, lens_id, sketch FROM findings JOIN sketches "
                "ON finding_id = id % 2000 + 1"
            )


def time_pages(client: httpx.Client) -> None:
    def ask(paths: Sequence[str]) -> None:
        for path in paths:
            client.get(path.format(species=commonest)).raise_for_status()

    commonest = client.get("report?limit=1").json()["species"][0]["species"]
    print(f"  {'page':34}{'first':>8}{'median':>8}{'best':>8}  ms")
    for page, paths in PAGES.items():
        times = [1000 * seconds(partial(ask, paths)) for _ in range(REPEATS)]
        print(f"  {page:34}{times[0]:8.0f}{statistics.median(times):8.0f}{min(times):8.0f}")


def time_photos(client: httpx.Client, photos: Sequence[Path]) -> None:
    """In turns, so that all three meet the same load. The stored copy gains a tail, or it would be a duplicate."""
    model = pestscout.load()
    model.identify(photos[0])

    def post(path: str, field: str, photo: Path) -> None:
        content = photo.read_bytes() + str(time.time()).encode()
        client.post(path, files={field: content}, data={"wait": True} if field == "files" else {}).raise_for_status()

    ways: dict[str, Callable[[Path], object]] = {
        "Model.identify": model.identify,
        "POST /api/identify": partial(post, "identify", "file"),
        "POST /api/photos, stored": partial(post, "photos", "files"),
    }
    times = np.array([[seconds(partial(way, photo)) for way in ways.values()] for photo in photos])
    for name, own, ratios in zip(ways, times.T, (times / times[:, :1]).T, strict=True):
        print(f"  {name:34}{1000 * np.median(own):8.0f} ms{np.median(ratios):8.2f}× (medians of {len(photos)} photos)")


def measure(inputs: Inputs) -> None:
    invent_season(survey := inputs.scratch / "survey.sqlite", FINDINGS)
    with serving(survey) as client:
        time_pages(client)
        time_photos(client, evenly(inputs.field_photos(), TIMED_PHOTOS))
