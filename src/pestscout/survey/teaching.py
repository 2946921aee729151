"""Teaching the model one species, and foreseeing which it will be confused with."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pestscout.arrays import unit_rows
from pestscout.errors import PestscoutError
from pestscout.formats.guide_folder import read_guide
from pestscout.formats.species_table import read_traits
from pestscout.formats.spelling import suggestion
from pestscout.guide import Species, Specimen, trait_group
from pestscout.model import Model
from pestscout.semantics.descriptions import MAX_CHARACTERS
from pestscout.semantics.text_traits import with_text_read
from pestscout.semantics.traits import trait_table
from pestscout.standard_traits import STANDARD_TRAITS
from pestscout.survey import catalogue
from pestscout.survey.database import Connection, Survey
from pestscout.survey.importing import Arrival, add_example
from pestscout.survey.inputs import Input, Name, Role
from pestscout.survey.jobs import LookAlike, Outcome, add_job, finish_job
from pestscout.survey.originals import copy_out, scratch_folder
from pestscout.survey.shelf import Shelf, file_content, id_in_use, put_in_use, shelve
from pestscout.survey.wording import SurveyError
from pestscout.training.adding import add
from pestscout.training.merging import same_rows

_EXAMPLES_A_SPECIES = 20


class Looks(Input):
    traits: dict[Name, Annotated[float, Field(ge=0, le=1)]] = Field(default={}, max_length=2000)
    """Such as {"wings colour green": 1}. Group by group, these win over those read from the description."""
    description: str = Field(default="", max_length=MAX_CHARACTERS)


class Lesson(Looks):
    name: Name
    scientific_name: Name = ""
    chinese_name: Name = ""
    role: Role = ""
    watched: bool = False


def known_traits(model: Model) -> list[str]:
    return list(dict.fromkeys([*STANDARD_TRAITS, *(trait for kind in model.examples.species for trait in kind.traits)]))


def typed_traits(text: str) -> dict[str, float]:
    """As `add --traits` reads them, but never as the path of a table, which would be a file outside the survey."""
    items = (item.strip() for item in re.split(r"[,;，；\n]", text))
    pairs = [item if "=" in item else f"{item}=1" for item in items if item]
    if strange := [pair for pair in pairs if not re.fullmatch(r"[^=/\\]+=[\d.]*\d%?", pair)]:
        raise SurveyError("unknown_trait", name=strange[0].removesuffix("=1"), hint="")
    return dict(read_traits(pairs, "").traits) if pairs else {}


def foresee_look_alikes(model: Model, looks: Looks, count: int = 5) -> list[LookAlike]:
    """The species that agree best on the stated groups of traits. It takes no fitting, so it can follow a form."""
    traits = with_text_read(Species("", description=looks.description, traits=looks.traits)).traits
    groups, species = set(map(trait_group, traits)), model.namer.species
    columns = [trait for trait in known_traits(model) if trait_group(trait) in groups]
    rows = unit_rows(np.nan_to_num(trait_table([Species("", traits=traits), *species], columns)))
    cosines = rows[1:] @ rows[0]
    nearest = np.argsort(-cosines, kind="stable")[:count]
    return [LookAlike(species[each].name, round(float(cosines[each]), 3)) for each in nearest if cosines[each] > 0]


def ask_to_teach(survey: Survey, model: Model, lesson: Lesson, photos: Sequence[Arrival]) -> int:
    """Refuse at once what could not be taught, and otherwise store the job."""
    if not (photos or any(lesson.traits.values()) or lesson.description.strip()):
        raise SurveyError("nothing_to_teach")
    if unreadable := next((photo for photo in photos if photo.fault), None):
        raise SurveyError("bad_field", field=unreadable.name, cause=unreadable.fault)
    if strange := sorted(set(lesson.traits) - set(known := known_traits(model))):
        raise SurveyError("unknown_trait", name=strange[0], hint=suggestion(strange[0], known))
    facts = lesson.model_dump(exclude_defaults=True, exclude={"traits", "description"})
    with survey.writing() as db:
        _refuse_twin(db, lesson)
        name = catalogue.change(db, catalogue.EntryChange(**facts)).name
        examples = [add_example(db, photo, [Specimen(name)]) for photo in photos]
        request = {"name": name, "traits": lesson.traits, "description": lesson.description, "photos": examples}
        return add_job(db, "teach", request)


def _refuse_twin(db: Connection, lesson: Lesson) -> None:
    """A second entry for one species would split its counts, and the model's confidence."""
    if not catalogue.find(db, lesson.name):
        listed = list(map(catalogue.by_own_names, catalogue.entries(db).values()))
        (twin,) = same_rows([Species(lesson.name, lesson.scientific_name, lesson.chinese_name)], listed)
        if twin is not None:
            raise SurveyError("listed_already", name=listed[twin].name)


def teach(survey: Survey, shelf: Shelf, job_id: int, request: Mapping[str, Any]) -> None:
    parent_id, parent = shelf.in_use()
    name = request["name"]
    with scratch_folder() as folder:
        photos = [copy_out(survey, photo_id, folder) for photo_id in dict.fromkeys(request["photos"])]
        try:
            model = add(name, parent, photos=photos, traits=request["traits"], describe=request["description"])
        except PestscoutError as error:
            raise PestscoutError(str(error).replace(f"{folder}/", "")) from error
    look_alikes = [LookAlike(*each) for each in model.look_alikes(name)]
    content = file_content(model)
    with survey.writing() as db:
        model_id = shelve(db, "taught", name, content, parent_id)
        if is_wanted := id_in_use(db) == parent_id:  # Someone may have chosen another meanwhile.
            put_in_use(db, model_id, model)
        finish_job(db, job_id, Outcome(model_id, is_wanted, look_alikes))


def add_guide_examples(survey: Survey, guide: Path) -> None:
    """A few of a guide's training photos for each species, to be shown beside findings."""
    taken: Counter[str] = Counter()
    for photo in read_guide(guide, with_test=False).photos:
        if names := {each.species for each in photo.specimens if taken[each.species] < _EXAMPLES_A_SPECIES}:
            arrival = Arrival.of(photo.path, photo.path.name)
            if not arrival.fault:
                taken.update(names)
                with survey.writing() as db:
                    add_example(db, arrival, photo.specimens[:_EXAMPLES_A_SPECIES])
