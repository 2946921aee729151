"""The survey's models: all that it has had, and the one in use."""

import hashlib
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pestscout.errors import ModelError
from pestscout.formats.locations import Location
from pestscout.model import BUILTIN_PATH, Model, load
from pestscout.survey import catalogue
from pestscout.survey.database import Connection, Survey, one_row
from pestscout.survey.originals import scratch_folder
from pestscout.survey.relabelling import under_surveys_names, with_surveys_facts
from pestscout.survey.wording import SurveyError

Kind = Literal["builtin", "given", "taught", "retrained"]


@dataclass(frozen=True)
class Version:
    id: int
    kind: Kind
    label: str
    """The file that was given, or the species that was taught."""
    parent_id: int | None
    created: str
    in_use: bool


def list_versions(db: Connection) -> list[Version]:
    rows = db.execute("SELECT id, kind, label, parent_id, created FROM models ORDER BY id DESC").fetchall()
    return [Version(**dict(row), in_use=row["id"] == id_in_use(db)) for row in rows]


def id_in_use(db: Connection) -> int:
    return int(db.execute("SELECT coalesce(model_id, 0) FROM about").fetchone()[0])


def lineage(db: Connection, model_id: int) -> list[Version]:
    """The model, its parent, and so on to the one that was built in or given."""
    versions = {version.id: version for version in list_versions(db)}
    line = [versions[model_id]]
    while parent := line[-1].parent_id:
        line.append(versions[parent])
    return line


def file_content(model: Model) -> bytes:
    with scratch_folder() as folder:
        model.save(folder / "model")
        return (folder / "model").read_bytes()


def shelve(db: Connection, kind: Kind, label: str, content: bytes, parent_id: int | None = None) -> int:
    """A file that the survey was given before keeps its number."""
    digest = hashlib.sha256(content).hexdigest()
    same = "SELECT id FROM models WHERE digest = ? AND kind = ? AND parent_id IS ?"
    if row := db.execute(same, (digest, kind, parent_id)).fetchone():
        return int(row[0])
    ((model_id,),) = db.execute(
        "INSERT INTO models (kind, label, digest, parent_id) VALUES (?, ?, ?, ?) RETURNING id",
        (kind, label, digest, parent_id),
    )
    db.execute("INSERT INTO model_files VALUES (?, ?)", (model_id, content))
    return int(model_id)


def put_in_use(db: Connection, model_id: int, model: Model) -> None:
    db.execute("UPDATE about SET model_id = ?", (model_id,))
    catalogue.list_model_species(db, model.species)


class Shelf:
    """Loads models, and keeps the one in use in memory."""

    def __init__(self, survey: Survey, given: Location | None = None, encoder: Location | None = None) -> None:
        self._survey, self._encoder = survey, encoder
        self._loading = threading.Lock()
        self._held: tuple[int, Model] | None = None
        with survey.reading() as db:
            model_id = id_in_use(db)
        if given is None and model_id:
            self.use(self._after_upgrade(model_id))
            return
        model = load(given, encoder=encoder)
        file = None if given in (None, "builtin") else Path(str(given))
        with survey.writing() as db:
            given_id = shelve(db, "given", file.name, file.read_bytes()) if file else _shelve_builtin(db)
            # The same command tomorrow must not throw away what was taught today.
            if not model_id or lineage(db, model_id)[-1].id != given_id:
                self._held = given_id, under_surveys_names(db, model)
                put_in_use(db, *self._held)

    def in_use(self) -> tuple[int, Model]:
        with self._loading:
            with self._survey.reading() as db:
                model_id = id_in_use(db)
            if self._held is None or self._held[0] != model_id:
                self._held = model_id, self.load(model_id)
            return self._held

    def use(self, model_id: int) -> None:
        model = self.load(model_id)
        with self._loading, self._survey.writing() as db:
            put_in_use(db, model_id, model)
            self._held = model_id, model

    def download(self, model_id: int) -> bytes:
        """Its file, with the names and roles that the survey has for its species."""
        content = self._content(model_id)
        model = self._opened(model_id, content)
        with self._survey.reading() as db:
            relabelled = with_surveys_facts(db, under_surveys_names(db, model))
        return content if relabelled is model else file_content(relabelled)

    def load(self, model_id: int) -> Model:
        model = self._opened(model_id, self._content(model_id))
        with self._survey.reading() as db:
            return under_surveys_names(db, model)

    def _after_upgrade(self, model_id: int) -> int:
        """A new built-in model takes the old one's place once. Beside one that was taught, it is only offered."""
        with self._survey.writing() as db:
            line, newest = lineage(db, model_id), list_versions(db)[0].id
            if line[-1].kind != "builtin":
                return model_id
            builtin_id = _shelve_builtin(db)
        return builtin_id if builtin_id > newest and len(line) == 1 else model_id

    def _content(self, model_id: int) -> bytes:
        with self._survey.reading() as db:
            query = "SELECT content FROM models LEFT JOIN model_files ON model_id = id WHERE id = ?"
            content: bytes | None = one_row(db, "no_model", query, model_id)[0]
        return content or BUILTIN_PATH.read_bytes()  # The first surveys kept no copy of that.

    def _opened(self, model_id: int, content: bytes) -> Model:
        with scratch_folder() as folder:
            (path := folder / "model").write_bytes(content)
            try:
                return load(path, encoder=self._encoder)
            except ModelError as error:
                cause = str(error).replace(str(path), "its file")
                raise SurveyError("model_unusable", model=model_id, cause=cause) from error


def _shelve_builtin(db: Connection) -> int:
    """As a copy, since the package's changes with its version, and retraining starts from the one that was taught."""
    return shelve(db, "builtin", "", BUILTIN_PATH.read_bytes())
