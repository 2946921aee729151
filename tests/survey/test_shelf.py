"""Surveys that outlive a model."""

import shutil
from dataclasses import replace

import pytest

import pestscout
from pestscout.identification import Sighting
from pestscout.survey import catalogue, shelf
from pestscout.survey.catalogue import EntryChange
from pestscout.survey.checking import Checker
from pestscout.survey.database import Survey
from pestscout.survey.hosts import crops_of
from pestscout.survey.importing import Arrival, add_photo
from pestscout.survey.photos import get_photo, queue_again
from pestscout.survey.reports.figures import Figures, Scope
from pestscout.survey.shelf import Shelf
from pestscout.survey.visits import Placing


@pytest.fixture
def survey(tmp_path):
    with Survey(tmp_path / "survey.sqlite") as opened:
        yield opened


@pytest.fixture
def edition(model, tmp_path):
    """Saves the model with other facts for the species at some places."""

    def save(changes):
        species = tuple(replace(kind, **changes.get(place, {})) for place, kind in enumerate(model.namer.species))
        replace(model, kept=replace(model.examples, species=species)).save(tmp_path / "edition")
        return tmp_path / "edition"

    return save


def change(survey, name, **facts):
    with survey.writing() as db:
        catalogue.change(db, EntryChange(name=name, **facts))


def names(model):
    return [kind.name for kind in model.namer.species]


def test_an_upgrade_keeps_the_old_builtin_model_and_what_was_taught(survey, edition, model_path, monkeypatch):
    def start():
        model_id, model = Shelf(survey).in_use()
        return model_id, names(model)[0]

    builtin = edition({0: {"name": "first"}})
    for module in (shelf, pestscout.model):
        monkeypatch.setattr(module, "BUILTIN_PATH", builtin)
    assert start() == (1, "first")
    edition({0: {"name": "second"}})
    assert start() == (2, "second")
    Shelf(survey).use(1)
    assert start() == (1, "first")

    with survey.writing() as db:
        taught = shelf.shelve(db, "taught", "x", builtin.read_bytes(), 1)
    Shelf(survey).use(taught)
    shutil.copy(model_path, builtin)
    assert start() == (taught, "second")
    assert Shelf(survey).load(4).namer.species == pestscout.load(model_path).namer.species


def test_a_stored_model_that_no_longer_loads_says_how_to_go_on(survey, model_path):
    Shelf(survey, model_path)
    with survey.writing() as db:
        db.execute("UPDATE model_files SET content = x'00'")
    with pytest.raises(pestscout.PestscoutError, match=r"model 1 .*its file.*serve -m builtin"):
        Shelf(survey)


def test_a_species_that_a_later_model_calls_otherwise_keeps_the_surveys_name(survey, edition):
    change(survey, "草地贪夜蛾", watched=True)
    change(survey, "seven-spot", watched=True)
    change(survey, "borer", scientific_name="Chilo suppressalis", threshold=1)
    later = {
        0: {"name": "fall armyworm", "chinese_name": "草地贪夜蛾"},
        1: {"name": "ladybirds", "aliases": ("seven-spot",)},
        2: {"name": "borer larva", "scientific_name": "Chilo suppressalis"},
    }
    for given in (edition(later), None):
        assert names(Shelf(survey, given).in_use()[1])[:3] == ["草地贪夜蛾", "ladybirds", "borer larva"]
    with survey.reading() as db:
        entry = catalogue.entries(db)[catalogue.existing(db, "fall armyworm")]
    assert (entry.watched, bool(entry.basis)) == (True, True)


def test_a_downloaded_model_has_the_names_and_role_that_were_typed(survey, model, model_path, tmp_path):
    kept = Shelf(survey, model_path)
    assert kept.download(1) == model_path.read_bytes()
    facts = {"role": "natural enemy", "chinese_name": "草蛉", "scientific_name": "Chrysopa pallens"}
    change(survey, names(model)[1], **facts)
    (tmp_path / "downloaded").write_bytes(kept.download(1))
    assert pestscout.load(tmp_path / "downloaded").namer.species[1] == replace(model.namer.species[1], **facts)


def test_a_crop_can_be_mended_and_never_hides_a_watched_pest(survey, model, edition, drawn):
    hosts = {3: {"hosts": ("cucurbits",)}, 4: {"hosts": ("rice",)}, 5: {"hosts": ("any",)}}
    kept, name = Shelf(survey, edition(hosts)), names(model)[3]
    checker, arrival = Checker(survey, kept), Arrival.of(min((drawn / "new/photos" / name).iterdir()), "a.jpg")
    crops = set(crops_of(kept.in_use()[1], "en"))
    assert crops & {"cucumber", "rice", "any", "wheat"} == {"cucumber", "rice"}

    def guess(crop, site="north"):
        with survey.writing() as db:
            photo_id, _ = add_photo(db, arrival, Placing(site=site), whole=True, crop=crop)
        checker.check_next()
        with survey.reading() as db:
            (finding,) = get_photo(db, photo_id).findings
        return finding.best_guess

    assert guess("rice") != name
    assert guess("cucumber", site="south") != name
    assert guess("cucumber") == name
    change(survey, name, watched=True)
    assert guess("rice") == name


@pytest.mark.parametrize("failure", ["it broke", [Sighting(pestscout.Finding("", "error", message="no memory"), None)]])
def test_a_failed_rerun_leaves_a_photo_to_the_earlier_model(survey, model_path, edition, drawn, monkeypatch, failure):
    with survey.writing() as db:
        add_photo(db, Arrival.of(min((drawn / "new").rglob("*.jpg")), "a.jpg"), Placing(), whole=True, crop="")
    Checker(survey, Shelf(survey, model_path)).check_next()
    later = Checker(survey, Shelf(survey, edition({0: {"role": "other"}})))
    monkeypatch.setattr(later, "_examine", lambda *_: failure)
    with survey.writing() as db:
        queue_again(db, everything=False)
    assert [later.check_next(), later.check_next()] == [True, False]
    with survey.reading() as db:
        assert (len(get_photo(db, 1).findings), Figures(db, Scope()).outdated()) == (1, 1)
