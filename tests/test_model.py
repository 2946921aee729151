"""The Python API, on drawn moths."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

import pestscout
from pestscout.defaults import DEFAULT_ENCODER
from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.demo.scenes import draw_scene

UNSEEN, SEEN, OUTSIDER = DRAWN_SPECIES[0], DRAWN_SPECIES[5], DRAWN_SPECIES[13]


@pytest.fixture
def photos_of(drawn):
    return lambda species: sorted((drawn / "new" / "photos" / species.name).iterdir())


def share(findings, **expected):
    return np.mean([all(getattr(row, name) == value for name, value in expected.items()) for row in findings])


class TestIdentify:
    def test_names_a_photographed_species(self, model, photos_of):
        findings = model.identify(photos_of(SEEN))
        assert share(findings, status="named", species=SEEN.name, basis="photos", traits_agreed=()) > 0.8
        assert share(findings, xmin=0, ymin=0, xmax=224, ymax=224, box_score=None) == 1

    def test_names_a_species_from_traits_and_says_which_agreed(self, model, photos_of):
        findings = [row for row in model.identify(photos_of(UNSEEN)) if row.best_guess == UNSEEN.name]
        assert len(findings) >= 4
        assert all(row.basis == "traits" and "wings colour green" in row.traits_agreed for row in findings)

    def test_says_which_traits_did_not_agree(self, model, photos_of):
        (row,) = model.identify(photos_of(SEEN)[0], only=[UNSEEN.name])
        assert (row.status, row.species, row.best_guess) == ("unknown", None, UNSEEN.name)
        assert {"wings colour green", "not wings colour yellow"} <= set(row.traits_disagreed)

    def test_other_species_and_other_things_are_unknown(self, model, photos_of):
        assert (
            share(model.identify([p for kind in DRAWN_SPECIES[12:] for p in photos_of(kind)]), status="unknown") > 0.6
        )
        assert model.identify(Image.new("RGB", (300, 200), "white"))[0].status == "unknown"

    def test_no_answer_depends_on_the_batch_or_on_the_form_of_the_photo(self, model, photos_of):
        paths = photos_of(SEEN) + photos_of(UNSEEN)
        together = model.identify(paths)
        assert together == [model.identify(path)[0] for path in paths] == model.identify(paths[::-1])[::-1]
        image = Image.open(paths[0])
        in_memory = model.identify([image, np.asarray(image)])
        assert in_memory == [replace(together[0], photo=f"<photo {number}>") for number in range(2)]

    def test_a_bad_photo_is_an_error_row_and_the_run_goes_on(self, model, photos_of, tmp_path):
        good = photos_of(SEEN)[0]
        (tmp_path / "cut.jpg").write_bytes(good.read_bytes()[:2000])
        findings = model.identify([tmp_path / "cut.jpg", tmp_path / "missing.jpg", good])
        assert [(row.status == "error", bool(row.message)) for row in findings] == [(True, True)] * 2 + [(False, False)]

    def test_a_photo_in_a_folder_that_is_also_given_counts_once(self, model, photos_of):
        paths = photos_of(SEEN)
        assert len(model.identify([paths[0].parent, paths[0], paths[0].parent])) == len(paths)

    def test_crop_leaves_out_species_of_other_hosts(self, model, photos_of):
        species = [
            replace(kind, hosts=("Maize",) if kind.name == SEEN.name else ("rice",)) for kind in model.namer.species
        ]
        hosted = replace(model, namer=replace(model.namer, species=tuple(species)))
        assert share(hosted.identify(photos_of(SEEN), crop="maize"), best_guess=SEEN.name) == 1
        assert share(hosted.identify(photos_of(SEEN), crop="rice"), best_guess=SEEN.name) == 0
        with pytest.raises(pestscout.PestscoutError, match="did you mean 'Maize'"):
            hosted.identify(photos_of(SEEN), crop="maze")


class TestModelFile:
    def test_loads_whole_and_names_its_encoder(self, model, model_path, photos_of):
        loaded = pestscout.load(model_path)
        assert loaded.species == model.species
        assert loaded.identify(photos_of(UNSEEN)) == model.identify(photos_of(UNSEEN))
        assert [len(each.revision) for each in loaded.encoder.members] == [40, 40]
        assert loaded.encoder.title == DEFAULT_ENCODER

    def test_the_same_input_gives_the_same_bytes(self, drawn, model_path, tmp_path):
        pestscout.train(drawn / "guide", from_scratch=True).save(tmp_path / "again")
        assert (tmp_path / "again").read_bytes() == model_path.read_bytes()

    @pytest.mark.parametrize(
        "damage",
        [
            lambda content: b"",
            lambda content: content[:-100],
            lambda content: content[:-1] + bytes([content[-1] ^ 1]),
            lambda content: content.replace(b"yellow banded", b"yellow bonded"),
            lambda content: safetensors.numpy.save({"other": np.zeros(1)}),
        ],
    )
    def test_damage_is_noticed(self, model_path, tmp_path, damage):
        (tmp_path / "model").write_bytes(damage(model_path.read_bytes()))
        with pytest.raises(pestscout.ModelError, match="damaged"):
            pestscout.load(tmp_path / "model")

    def test_a_newer_format_is_refused(self, tmp_path):
        safetensors.numpy.save_file({}, tmp_path / "model", {"pestscout": json.dumps({"format": 99})})
        with pytest.raises(pestscout.ModelError, match="newer pestscout"):
            pestscout.load(tmp_path / "model")

    def test_a_failed_write_leaves_the_earlier_file(self, model, tmp_path, monkeypatch):
        def full_disk(_):
            raise OSError(28, "No space left on device")

        (tmp_path / "model").write_text("earlier")
        monkeypatch.setattr("os.fsync", full_disk)
        with pytest.raises(OSError, match="No space"):
            model.save(tmp_path / "model")
        assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]

    def test_format_1_still_opens_names_and_grows(self, photos_of):
        stored = pestscout.load(Path(__file__).with_name("format-1.pestscout"))
        assert [(known.basis, known.photos) for known in stored.species] == [("traits", 0)] + [("photos", 6)] * 5
        assert share(stored.identify(photos_of(SEEN), whole=True), best_guess=SEEN.name) == 1
        assert len(pestscout.add(OUTSIDER.name, stored, photos=photos_of(OUTSIDER)).species) == 7

    def test_format_2_still_opens_names_and_grows(self, photos_of):
        stored = pestscout.load(Path(__file__).with_name("format-2.pestscout"))
        assert (stored.namer.method_name, stored.namer.settings["gate.thresholds"]) == ("dem", 2)
        assert share(stored.identify(photos_of(SEEN), whole=True), best_guess=SEEN.name) > 0.8
        grown = pestscout.add(OUTSIDER.name, stored, photos=photos_of(OUTSIDER))
        assert len(grown.species) == 7
        assert grown.namer.settings.items() >= stored.namer.settings.items()

    def test_format_3_still_opens_names_and_grows(self, photos_of):
        stored = pestscout.load(Path(__file__).with_name("format-3.pestscout"))
        described, *photographed = stored.species
        assert (described.basis, [look.stage for look in described.species.looks]) == ("text", ["adult", "larva"])
        findings = stored.identify(photos_of(SEEN), whole=True)
        assert share(findings, species=SEEN.name, role="pest", stage="adult") > 0.8
        assert pestscout.add(OUTSIDER.name, stored, photos=photos_of(OUTSIDER)).species[:-1] == stored.species
        assert len(photographed) == 5

    def test_format_4_still_opens_names_and_grows(self, photos_of):
        stored = pestscout.load(Path(__file__).with_name("format-4.pestscout"))
        assert stored.encoder.quick
        assert share(stored.identify(photos_of(SEEN), whole=True), best_guess=SEEN.name) == 1
        assert pestscout.add(OUTSIDER.name, stored, photos=photos_of(OUTSIDER)).species[:-1] == stored.species


class TestAdd:
    def test_from_traits(self, model_path, photos_of):
        grown = pestscout.add(OUTSIDER.name, pestscout.load(model_path), traits=OUTSIDER.traits)
        assert grown.species[-1] == pestscout.KnownSpecies(
            pestscout.Species(OUTSIDER.name, traits=OUTSIDER.traits), "traits", 0
        )
        assert share(grown.identify(photos_of(OUTSIDER)), best_guess=OUTSIDER.name) > 0.6
        assert share(grown.identify(photos_of(SEEN)), species=SEEN.name) > 0.8

    def test_from_two_photos(self, model, photos_of):
        grown = pestscout.add("新蛾", model, photos=photos_of(OUTSIDER)[:2])
        assert share(grown.identify(photos_of(OUTSIDER)[2:]), best_guess="新蛾", basis="photos") > 0.7

    def test_photos_join_a_species_that_is_there(self, model, photos_of):
        grown = pestscout.add(UNSEEN.name.upper(), model, photos=photos_of(UNSEEN)[:2])
        assert grown.species == [replace(model.species[0], basis="photos", photos=2), *model.species[1:]]

    def test_a_photo_that_is_added_again_counts_once(self, model_path, drawn):
        model = pestscout.load(model_path)
        assert pestscout.add(SEEN.name, model, photos=drawn / "guide" / "photos" / SEEN.name).species == model.species

    def test_refuses_to_add_nothing(self, model):
        with pytest.raises(pestscout.PestscoutError, match="already"):
            pestscout.add(SEEN.name, model)

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({}, "neither photos nor traits"),
            ({"traits": "wings colour gren"}, "did you mean 'wings colour green'"),
            ({"traits": "snout colour teal"}, "knows no trait"),
            ({"traits": "legs size long"}, "no species with photos shows"),
            ({"photos": "missing.jpg"}, "no photo could be read"),
        ],
    )
    def test_refuses_what_cannot_be_learned(self, model, options, message):
        with pytest.raises(pestscout.PestscoutError, match=message):
            pestscout.add("new moth", model, **options)


class TestTrain:
    def test_a_table_alone_borrows_the_finder_and_the_knowledge_of_traits(self, tmp_path, photos_of):
        species = DRAWN_SPECIES[4:8]
        write_guide(tmp_path, species, 0)
        trained = pestscout.train(tmp_path)
        assert [(known.species.name, known.basis) for known in trained.species] == [(s.name, "traits") for s in species]
        findings = [(kind, row) for kind in species for row in trained.identify(photos_of(kind))]
        assert np.mean([row.best_guess == kind.name and row.box_score > 0 for kind, row in findings]) > 0.6
        with pytest.raises(pestscout.GuideError, match="no species with photos"):
            pestscout.train(tmp_path, from_scratch=True)

    def test_a_style_that_the_borrowed_photos_lack_does_not_drown_a_species_without_photos(self, drawn, photos_of):
        trained = pestscout.train(drawn / "guide")
        findings = trained.identify(photos_of(UNSEEN), whole=True)
        assert share(findings, best_guess=UNSEEN.name) > 0.3
        assert share(findings, status="named", basis="photos") == 0
        strangers = [path for kind in DRAWN_SPECIES[12:] for path in photos_of(kind)]
        assert share(trained.identify(strangers, whole=True), status="named") < 0.5

    def test_a_list_of_built_in_names_makes_a_model_of_just_those(self, tmp_path):
        (tmp_path / "list.csv").write_text("species\nLuna Moth\n二化螟\n", encoding="utf-8")
        known = pestscout.train(tmp_path / "list.csv").species
        assert [(each.species.name, each.basis) for each in known] == [("Luna Moth", "photos"), ("二化螟", "photos")]

    def test_several_guides_pool_their_photos_and_never_read_the_test_split(self, tmp_path, drawn):
        write_guide(tmp_path / "first", DRAWN_SPECIES[1:3], 3)
        for split in ("train", "test"):
            for kind in DRAWN_SPECIES[2:4]:
                shutil.copytree(drawn / "new" / "photos" / kind.name, tmp_path / "second" / split / kind.name)
        for path in (tmp_path / "second" / "test").rglob("*.jpg"):
            path.write_bytes(b"")
        broken = tmp_path / "first" / "photos" / DRAWN_SPECIES[1].name / "000.jpg"
        broken.write_bytes(b"")
        bad = []
        guides = [tmp_path / "first", tmp_path / "second"]
        trained = pestscout.train(guides, from_scratch=True, on_bad_photo=lambda path, _: bad.append(path))
        assert [known.photos for known in trained.species] == [2, 9, 6]
        assert bad == [broken]

    def test_small_specimens_in_unboxed_photos_are_cropped_as_identify_will(self, tmp_path):
        rng = np.random.default_rng(0)
        for kind in DRAWN_SPECIES[:3]:
            (tmp_path / kind.name).mkdir()
            for number in range(3):
                draw_scene([kind], rng, fill=(0.35, 0.45))[0].save(tmp_path / kind.name / f"{number}.jpg")
        trained = pestscout.train(tmp_path)
        assert np.count_nonzero(trained.examples.labels < 3) > 12
        scene, _ = draw_scene(DRAWN_SPECIES[:3], rng, (600, 500))
        findings = trained.identify(scene)
        sure = [row.species for row in findings if row.confidence > 0.7]
        assert len(findings) == 3
        assert len(set(sure)) == len(sure) >= 2
