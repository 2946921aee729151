"""The survey's photos and boxes, as people left them, as a guide to train on."""

import re
import zipfile
from pathlib import Path, PurePosixPath

from pestscout.formats.annotations.writing import write_annotations
from pestscout.formats.atomic import replacing
from pestscout.formats.photos import PHOTO_SUFFIXES
from pestscout.results import Finding
from pestscout.survey.database import Survey
from pestscout.survey.originals import read_original, scratch_folder
from pestscout.survey.photos import PhotoRecord, get_photo
from pestscout.survey.reports.figures import Figures
from pestscout.survey.wording import SurveyError


def export_annotations(survey: Survey, figures: Figures, folder: Path, format: str) -> None:
    """With `confirmed_only`, just the photos whose every box was reviewed."""
    kept = "SELECT 1 FROM originals WHERE photo_id = ?"
    photos = [
        photo
        for visit in figures.visits
        for (photo_id,) in figures.db.execute(
            "SELECT id FROM photos WHERE visit_id = ? AND state = 'checked'", (visit.id,)
        )
        if photo_id in survey.outside_photos or figures.db.execute(kept, (photo_id,)).fetchone()
        if _is_wanted(figures, photo := get_photo(figures.db, photo_id))
    ]
    if not photos:
        raise SurveyError("nothing_to_annotate")
    findings = []
    folder.mkdir(parents=True, exist_ok=True)
    for photo in photos:
        path = folder / _file_name(photo)
        if not path.exists():
            with replacing(path) as scratch:  # Or the next run would take half a photo for the whole.
                scratch.write_bytes(read_original(survey, photo.id))
        rows = [
            Finding(str(path), "named" if each.species else "unknown", each.species, None, None, None, *each.box, 1.0)
            for each in photo.findings
            if each.standing != "not_pest"
        ]
        findings += rows or [Finding(str(path), "none")]
    write_annotations(folder, findings, format)


def zip_annotations(survey: Survey, figures: Figures, path: Path, format: str) -> None:
    with scratch_folder() as folder, zipfile.ZipFile(path, "w") as archive:
        export_annotations(survey, figures, folder, format)
        for file in sorted(folder.iterdir()):
            archive.write(file, file.name)
            file.unlink()


def _is_wanted(figures: Figures, photo: PhotoRecord) -> bool:
    if figures.focus and all(each.species != figures.focus.name for each in photo.findings):
        return False
    decided = figures.db.execute("SELECT min(decision IS NOT NULL) FROM findings WHERE photo_id = ?", (photo.id,))
    return not figures.scope.confirmed_only or bool(decided.fetchone()[0])


def _file_name(photo: PhotoRecord) -> str:
    """Safe on any system, and with the content's mark, since cameras use a name again."""
    name = PurePosixPath(photo.name)
    stem = re.sub(r"[^\w-]+", "_", name.stem).strip("_")[:50] or "photo"
    return f"{stem}_{photo.digest[:10]}{name.suffix.lower() if name.suffix.lower() in PHOTO_SUFFIXES else '.jpg'}"
