"""The model's background work on photos: checking those that wait, and naming boxes that people drew."""

import logging
import sqlite3
import threading
from collections import deque
from collections.abc import Sequence

import numpy as np

from pestscout.identification import Sighting
from pestscout.model import Model
from pestscout.survey.database import Survey
from pestscout.survey.findings import Corners, corners
from pestscout.survey.hosts import species_on
from pestscout.survey.lenses import Lens, lens_for
from pestscout.survey.originals import copy_out, scratch_folder
from pestscout.survey.reconciling import store_found, store_opinion
from pestscout.survey.shelf import Shelf
from pestscout.survey.wording import SurveyError

logger = logging.getLogger(__name__)

# Photos fetched at once, since sorting a long queue for each would be slow. More than there are threads to check them.
_LOOK_AHEAD = 16


class Checker:
    def __init__(self, survey: Survey, shelf: Shelf) -> None:
        self._survey, self._shelf = survey, shelf
        self._preparing = threading.Lock()
        self._prepared: tuple[int, Model, Lens] | None = None
        self._claiming = threading.Lock()
        self._upcoming: deque[sqlite3.Row] = deque()
        self._in_hand: set[int] = set()
        self.progressed = threading.Condition()

    @property
    def is_ready(self) -> bool:
        return self._prepared is not None

    def prepared(self) -> tuple[int, Model, Lens]:
        """The first call may download and compile the encoder. If that fails, it is no fault of any photo's."""
        with self._preparing:
            model_id, model = self._shelf.in_use()
            if self._prepared is None or self._prepared[1] is not model:
                model.examine(np.zeros((64, 64, 3), np.uint8))
                model.examine(np.zeros((64, 64, 3), np.uint8), whole=True)
                self._prepared = model_id, model, lens_for(self._survey, model)
            return self._prepared

    def check_next(self) -> bool:
        """Whether a photo was waiting. Threads that call this at once take different photos."""
        model_id, model, lens = self.prepared()
        if (photo := self._claim()) is None:
            return False
        try:
            self._store(photo, self._examine(model, photo), model_id, lens)
        finally:
            with self._claiming:
                self._in_hand.remove(photo["id"])
        with self.progressed:
            self.progressed.notify_all()
        return True

    def name_drawn_boxes(self) -> bool:
        """Those of one photo. Whether there were any."""
        with self._survey.reading() as db:
            rows = db.execute(
                "SELECT findings.id AS finding, box, photos.id, whole, crop FROM findings JOIN photos "
                "ON photos.id = photo_id WHERE stale AND photo_id = (SELECT max(photo_id) FROM findings WHERE stale)"
            ).fetchall()
        if not rows:
            return False
        _, model, lens = self.prepared()
        seen = _specimens(self._examine(model, rows[0], [corners(row["box"]) for row in rows]))
        with self._survey.writing() as db:
            for place, row in enumerate(rows):
                # The box may have been moved again meanwhile, and then its turn comes again.
                unmoved = "UPDATE findings SET stale = 0 WHERE id = ? AND box = ?"
                if db.execute(unmoved, (row["finding"], row["box"])).rowcount and seen:
                    store_opinion(db, row["finding"], seen[place].finding)
                    lens.store(db, row["finding"], seen[place].embedding)
        return True

    def _claim(self) -> sqlite3.Row | None:
        """New photos go before those that wait for a re-run."""
        with self._claiming:
            if not self._upcoming:
                query = "SELECT id, whole, crop FROM photos WHERE queued ORDER BY state = 'checked', id LIMIT ?"
                with self._survey.reading() as db:
                    rows = db.execute(query, (_LOOK_AHEAD,))
                    self._upcoming.extend(row for row in rows if row["id"] not in self._in_hand)
            if not self._upcoming:
                return None
            photo = self._upcoming.popleft()
            self._in_hand.add(photo["id"])
            return photo

    def _examine(
        self, model: Model, photo: sqlite3.Row, drawn: Sequence[Corners] | None = None
    ) -> list[Sighting] | str:
        """What the model saw, or why it could not look. One photo's failure must not hold up the rest."""
        with self._survey.reading() as db:
            watched = {name for (name,) in db.execute("SELECT name FROM species WHERE watched")}
        only = species_on(model, photo["crop"], watched)
        with scratch_folder() as folder:
            try:
                path = copy_out(self._survey, photo["id"], folder)
            except SurveyError as error:
                return str(error)
            try:
                return model.examine(path, boxes=drawn, whole=bool(photo["whole"]), only=only)
            except Exception as error:
                logger.warning("Photo %d could not be checked: %r", photo["id"], error)
                return str(SurveyError("unexpected", cause=repr(error)))

    def _store(self, photo: sqlite3.Row, seen: list[Sighting] | str, model_id: int, lens: Lens) -> None:
        photo_id = photo["id"]
        with self._survey.writing() as db:
            if not db.execute("SELECT 1 FROM photos WHERE (id, whole, crop) = (?, ?, ?)", tuple(photo)).fetchone():
                return  # It was removed meanwhile, or is to be checked in another way.
            # A re-run that fails leaves the earlier findings standing, and they are still the earlier model's.
            fail = "UPDATE photos SET queued = 0, message = ?, state = iif(state = 'checked', state, ?) WHERE id = ?"
            if isinstance(seen, str):
                db.execute(fail, (seen, "not_checked", photo_id))
            elif seen[0].finding.status == "error":
                db.execute(fail, (seen[0].finding.message, "unreadable", photo_id))
            else:
                finish = "UPDATE photos SET queued = 0, message = NULL, state = 'checked', model_id = ? WHERE id = ?"
                db.execute(finish, (model_id, photo_id))
                specimens = _specimens(seen)
                for place, finding_id in store_found(db, photo_id, [each.finding for each in specimens]).items():
                    lens.store(db, finding_id, specimens[place].embedding)


def _specimens(seen: list[Sighting] | str) -> list[Sighting]:
    return [] if isinstance(seen, str) else [each for each in seen if each.embedding is not None]
