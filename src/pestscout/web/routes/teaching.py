"""Teach: species, the watch list, retraining and the models."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Form, Response, UploadFile
from pydantic import Field

from pestscout.formats.species_headers import chinese_header
from pestscout.guide import trait_group
from pestscout.semantics.descriptions import read_description
from pestscout.survey import catalogue, shelf, teaching
from pestscout.survey.catalogue import Entry, EntryChange
from pestscout.survey.hosts import crops_of
from pestscout.survey.inputs import FormInput, Name
from pestscout.survey.jobs import Job, LookAlike
from pestscout.survey.retraining import ask_to_retrain
from pestscout.survey.shelf import Version
from pestscout.survey.teaching import Lesson, Looks
from pestscout.web.requests import AtStation, Id, InLanguage, Translator, arrival_of

router = APIRouter(prefix="/api", tags=["teach"])


class LessonForm(Lesson, FormInput):
    traits: str = ""  # type: ignore[assignment]
    """`wings colour green, wings shape tailed=80%`. Group by group, these win over those of the description."""
    files: list[UploadFile] = Field(default=[], max_length=200)
    """Photos with one specimen each."""


@dataclass(frozen=True)
class Preview:
    traits: dict[str, float]
    """Those that were read from the description."""
    evidence: dict[str, str]
    """The words that gave each."""
    look_alikes: list[LookAlike]


@dataclass(frozen=True)
class Trait:
    name: str
    group: str
    value: str


@router.get("/species")
def list_species(station: AtStation) -> list[Entry]:
    """The model's species, and those that people have typed. `watched` ones are the watch list."""
    with station.survey.reading() as db:
        return list(catalogue.entries(db).values())


@router.patch("/species")
def change_species(change: EntryChange, station: AtStation) -> Entry:
    """Put a species on the watch list or take it off, or set its threshold, role or other names."""
    with station.writing() as db:
        return catalogue.change(db, change)


@router.post("/species", status_code=202)
def teach_species(form: Annotated[LessonForm, Form(media_type="multipart/form-data")], station: AtStation) -> Job:
    """Teach a species from traits, a description, photos or any mix. The job's outcome lists its look-alikes."""
    traits = teaching.typed_traits(form.traits)
    lesson = Lesson.model_validate({key: getattr(form, key) for key in Lesson.model_fields} | {"traits": traits})
    job_id = teaching.ask_to_teach(station.survey, station.shelf.in_use()[1], lesson, list(map(arrival_of, form.files)))
    station.wake()
    return station.jobs(job_id)[0]


@router.post("/species/preview")
def preview_species(looks: Looks, station: AtStation) -> Preview:
    """At once, and storing nothing: the traits in a description, and the species that agree best with them."""
    reading = read_description(looks.description)
    return Preview(reading.traits, reading.evidence, teaching.foresee_look_alikes(station.shelf.in_use()[1], looks))


@router.get("/species/look-alikes")
def look_alikes(name: Name, station: AtStation) -> list[LookAlike]:
    """The species that the model in use most easily confuses with one that it knows."""
    with station.survey.reading() as db:
        name = catalogue.existing(db, name)
    return [LookAlike(*each) for each in station.shelf.in_use()[1].look_alikes(name)]


@router.get("/traits")
def list_traits(station: AtStation, language: InLanguage) -> list[Trait]:
    """Those that the model in use knows, with the words to show for each."""
    names = teaching.known_traits(station.shelf.in_use()[1])
    labels = map(chinese_header, names) if language == "zh" else names
    return [
        Trait(name, trait_group(label), label.split(maxsplit=2)[-1]) for name, label in zip(names, labels, strict=True)
    ]


@router.get("/crops")
def list_crops(station: AtStation, language: InLanguage) -> list[str]:
    """What `crop` may be. Empty where the model in use lists no hosts."""
    return crops_of(station.shelf.in_use()[1], language)


@router.post("/retrain", status_code=202)
def retrain(station: AtStation) -> Job:
    """Retrain from the confirmed findings in the background. The job's outcome has the accuracy before and after."""
    with station.writing() as db:
        job_id = ask_to_retrain(db)
    return station.jobs(job_id)[0]


@router.get("/jobs")
def list_jobs(station: AtStation, translated: Translator) -> list[Job]:
    return [replace(job, message=translated(job.message)) for job in station.jobs()]


@router.get("/jobs/{job_id}")
def get_job(job_id: Id, station: AtStation, translated: Translator) -> Job:
    (job,) = station.jobs(job_id)
    return replace(job, message=translated(job.message))


@router.get("/models")
def list_models(station: AtStation) -> list[Version]:
    """Every model that the survey has had, the latest first."""
    with station.survey.reading() as db:
        return shelf.list_versions(db)


@router.post("/models/{model_id}/use")
def use_model(model_id: Id, station: AtStation) -> list[Version]:
    """Go back, or forward, to a model. Findings stay as they are until a re-run."""
    station.shelf.use(model_id)
    station.wake()
    return list_models(station)


@router.get("/models/{model_id}/file", response_class=Response)
def download_model(model_id: Id, station: AtStation) -> Response:
    """For `pestscout identify -m`, with the survey's names and roles."""
    disposition = {"Content-Disposition": f'attachment; filename="model-{model_id}.pestscout"'}
    return Response(station.shelf.download(model_id), media_type="application/octet-stream", headers=disposition)
