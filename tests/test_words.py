"""Species that are known from words: descriptions, word vectors and bare names."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest

import pestscout
from pestscout.cli import run
from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.encoders.encoder import resolve_encoder
from pestscout.encoders.open_clip_towers import embed_texts
from pestscout.evaluation.semantics import Semantics
from pestscout.examples import NO_EXAMPLES
from pestscout.formats.species_table import read_species_table
from pestscout.guide import Look, Species
from pestscout.naming import Namer
from pestscout.semantics.text_traits import text_only, with_text_read
from pestscout.semantics.word2vec import word2vec_vectors
from pestscout.training.merging import merge

NEW = DRAWN_SPECIES[13]
CHINESE = "成虫翅黄色，翅尖，翅上散布黑色小斑点。分布于华南，为害红花。"


def share_guessed(model, drawn, name, **expected):
    findings = model.identify(drawn / "new" / "photos" / NEW.name)
    expected["best_guess"] = name
    return np.mean([all(getattr(row, key) == value for key, value in expected.items()) for row in findings])


@pytest.mark.parametrize("text", [NEW.description, CHINESE])
def test_a_description_alone_names_a_species(model, drawn, text, tmp_path):
    pestscout.add("new", model, describe=text).save(tmp_path / "model")
    grown = pestscout.load(tmp_path / "model")
    assert grown.species[-1].basis == "text"
    assert share_guessed(grown, drawn, "new", basis="text") > 0.6


def test_typed_traits_correct_one_group_and_leave_the_rest(model):
    misread = pestscout.add("new", model, describe="A moth with red wings that bear small spots.")
    mended = pestscout.add("new", misread, traits="wings colour yellow").species[-1]
    traits = mended.species.traits
    assert (traits["wings colour yellow"], traits.get("wings colour red", 0), mended.basis) == (1, 0, "traits")
    assert traits["wings pattern small spots"] > 0.5
    assert "wings pattern small spots" in mended.species.from_text


def test_a_new_description_takes_the_place_of_what_was_read_before():
    first = with_text_read(Species("new", description="A green moth with tailed wings."))
    second = with_text_read(replace(first, description="A red moth."))
    assert second == with_text_read(Species("new", description="A red moth.")) == with_text_read(second)


def test_a_text_on_two_stages_gives_two_looks_unless_traits_were_typed():
    species = Species("new", description="The adult is a brown moth. The larva is green with white stripes.")
    adult, larva = with_text_read(species).looks
    assert (adult.stage, larva.stage) == ("adult", "larva")
    assert adult.traits["wings colour brown"] > 0.5 < larva.traits["back colour green"]
    assert not with_text_read(replace(species, traits={"back colour black": 1})).looks


def test_a_rows_stage_picks_its_part_of_a_text_on_two():
    text = "The adult is a brown moth. The larva is green with white stripes."
    larva = with_text_read(Species("new", stage="幼虫", description=text))
    assert (larva.looks, larva.traits.get("wings colour brown", 0)) == ((), 0)


def test_a_typed_trait_goes_to_the_stages_that_show_its_group():
    looks = Look("adult", traits={"wings colour red": 1}), Look("larva", traits={"wings colour red": 0})
    old, new = Species("new", looks=looks), Species("new", traits={"wings colour blue": 1})
    adult, larva = merge([NO_EXAMPLES.relabelled([kind], []) for kind in (old, new)]).species[0].looks
    assert (adult.traits, larva) == (new.traits, looks[1])


def test_a_cells_line_breaks_are_kept(tmp_path):
    (tmp_path / "species.csv").write_text('species,description\nnew,"Hosts:  clover\r\n\r\nAn orange moth"\n')
    assert read_species_table(tmp_path / "species.csv")[0].description == "Hosts: clover\nAn orange moth"


def test_text_only_forgets_typed_traits_of_every_stage():
    look = Look("larva", "A green caterpillar.", {"back colour black": 1})
    read = text_only(Species("new", traits=look.traits, looks=(look,)))
    assert not read.has_typed_traits
    assert read.traits["back colour green"] > 0.5 > read.traits.get("back colour black", 0)


def test_a_description_of_habits_is_refused_or_only_kept(model, tmp_path, capsys, caplog):
    habits = "Widespread in the south. It flies from May to July and feeds on red clover."
    with pytest.raises(pestscout.PestscoutError, match="nothing of how it looks"):
        pestscout.add("new", model, describe=habits)
    assert pestscout.add("new", model, traits=NEW.traits, describe=habits).species[-1].species.description == habits
    assert "only kept" in caplog.text
    (tmp_path / "species.csv").write_text(f'species,description\nnew,"{habits}"\n')
    assert [run(["train", str(tmp_path), "-o", str(tmp_path / "m")]), run(["describe", habits])] == [2, 2]
    assert capsys.readouterr().err.count("nothing of how it looks") == 2


def test_the_commands_show_what_was_read(model_path, tmp_path, capsys):
    assert run(["describe", "A tawny moth without spots.", "--json"]) == 0
    assert "tawny" in json.loads(capsys.readouterr().out)["evidence"]["wings colour orange"]
    assert run(["add", "new", "-m", str(model_path), "-o", str(tmp_path / "m"), "--describe", CHINESE]) == 0
    output = capsys.readouterr().out
    assert "1 from text alone" in output
    assert "wings colour yellow" in output


def test_a_fold_on_text_passes_over_the_unseen_species_typed_traits(tmp_path):
    first, second = DRAWN_SPECIES[0], DRAWN_SPECIES[5]
    swapped = {first.name: replace(first, traits=second.traits), second.name: replace(second, traits=first.traits)}
    write_guide(tmp_path, DRAWN_SPECIES, 6, seed=1)
    write_guide(tmp_path, [swapped.get(kind.name, kind) for kind in DRAWN_SPECIES], 0)
    (tmp_path / "folds.csv").write_text(f"repeat,fold,unseen_species\n0,0,{first.name}\n0,0,{second.name}\n")
    by_text, by_traits = (pestscout.evaluate(tmp_path, semantics=name, unseen_only=True) for name in ("text", "traits"))
    assert by_text.t1 > 80 > 20 > by_traits.t1


@pytest.mark.parametrize("semantics", ["text", "word2vec"])
def test_species_with_descriptions_alone_are_dealt_into_folds(semantics, tmp_path):
    write_guide(tmp_path, DRAWN_SPECIES[:6], 6, seed=1)
    write_guide(tmp_path, [replace(kind, traits={}) for kind in DRAWN_SPECIES[:6]], 0)
    result = pestscout.evaluate(tmp_path, semantics=semantics)
    assert (result.semantics, [len(fold["unseen"]) for fold in result.folds]) == (semantics, [2, 2, 2])
    with pytest.raises(pestscout.GuideError, match="four species"):
        pestscout.evaluate(tmp_path, protocol="folds")


@pytest.mark.parametrize("name", ["text", "word2vec"])
def test_an_unseen_species_teaches_no_reading(name):
    changed = replace(DRAWN_SPECIES[0], traits={"back colour black": 1}, description="A green striped moth.")
    before, after = (
        Semantics(name).told([kind, *DRAWN_SPECIES[1:]], [kind.name]) for kind in (DRAWN_SPECIES[0], changed)
    )
    assert before[1:] == after[1:]
    assert before[0].traits != after[0].traits
    assert not after[0].traits.get("back colour black")


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    import open_clip
    import torch
    from safetensors.torch import save_file

    folder, tower = tmp_path_factory.mktemp("clip"), {"width": 32, "layers": 2}
    vision = tower | {"image_size": 64, "patch_size": 16, "head_width": 16}
    config = {"embed_dim": 24, "vision_cfg": vision, "text_cfg": tower | {"heads": 2, "context_length": 32}}
    colours = {"mean": [0.5] * 3, "std": [0.25] * 3}
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config, "preprocess_cfg": colours}))
    torch.manual_seed(0)
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    return folder


def test_an_open_clip_encoder_gives_its_librarys_vectors(clip):
    import open_clip
    import torch

    from pestscout.runtime.network import load_network

    reference = open_clip.create_model(f"local-dir:{clip}").eval()
    squares = np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), dtype=np.uint8)
    with torch.no_grad():
        images = reference.encode_image((torch.tensor(squares).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25, normalize=True)
        texts = reference.encode_text(open_clip.tokenize(["Actias luna"], 32), normalize=True)
    np.testing.assert_allclose(load_network(resolve_encoder(clip).recipe())(squares)[:, :24], images, atol=0.02)
    np.testing.assert_allclose(embed_texts(clip, ["Actias luna"]), texts, atol=1e-5)


def test_with_an_open_clip_encoder_a_bare_name_adds_a_species(clip, drawn, tmp_path):
    write_guide(tmp_path / "guide", DRAWN_SPECIES[:4], 4)
    pestscout.add("Actias luna", pestscout.train(tmp_path / "guide", encoder=clip)).save(tmp_path / "model")
    grown = pestscout.load(tmp_path / "model")
    assert (grown.species[-1].basis, len(grown.species[-1].species.name_vector)) == ("text", 24)
    # The weights are random, so the specimen is made to order: the centre, moved towards the name.
    names = np.array([each.species.name_vector for each in grown.species])
    specimen = grown.namer.scorer.method.centre.copy()
    specimen[:24] += names[-1] - names.mean(axis=0)
    assert grown.namer.scorer(specimen[None])[0].argmax() == 4


def test_names_alone_make_a_model_that_takes_the_nearest_name(clip, drawn, tmp_path):
    (tmp_path / "species.csv").write_text("species\nActias luna\nPieris rapae\nApis mellifera\n")
    pestscout.train(tmp_path, encoder=clip, from_scratch=True).save(tmp_path / "model")
    model = pestscout.load(tmp_path / "model")
    ((finding, embedding),) = model.examine(drawn / "new" / "photos" / NEW.name / "000.jpg")
    cosines = np.array([each.species.name_vector for each in model.species]) @ embedding[:24]
    assert (finding.best_guess, finding.basis) == (model.species[cosines.argmax()].species.name, "text")
    assert len(pestscout.add("Bombus terrestris", model).species) == 4


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"protocol": "split"}, True), ({"folds": 1}, True), ({"folds": 1, "semantics": "text"}, False)],
)
def test_evaluate_gives_names_to_the_method_that_train_gives_them_to(clip, tmp_path, monkeypatch, options, expected):
    write_guide(tmp_path / "guide", DRAWN_SPECIES[:4], 4)
    write_guide(tmp_path / "other", DRAWN_SPECIES[4:6], 2)
    named, fit = set(), Namer.fit

    def spy(examples, method, **options):
        named.update((method.name, bool(kind.name_vector)) for kind in examples.species)
        return fit(examples, method, **options)

    monkeypatch.setattr(Namer, "fit", spy)
    methods = ["sae", "prototypes"]
    runs = pestscout.compare(tmp_path / "guide", methods, encoder=clip, with_guides=tmp_path / "other", **options)
    assert [each.method for each in runs] == methods
    assert named == {("sae", False), ("prototypes", expected)}


def test_species_with_names_alone_are_dealt_into_folds(clip, tmp_path):
    write_guide(tmp_path, DRAWN_SPECIES[:4], 4)
    (tmp_path / "species.csv").unlink()
    result = pestscout.evaluate(tmp_path, encoder=clip, protocol="folds")
    assert [len(fold["unseen"]) for fold in result.folds] == [2, 2]
    assert np.isfinite([result.t1, result.h]).all()


def test_a_corpus_is_learned_once_for_all_folds(clip, tmp_path, monkeypatch):
    write_guide(tmp_path / "guide", DRAWN_SPECIES[:6], 4)
    (corpus := tmp_path / "corpus.txt").write_text("\n".join(kind.description for kind in DRAWN_SPECIES))
    sources = []
    monkeypatch.setattr(
        "pestscout.evaluation.semantics.word2vec_vectors",
        lambda *given: sources.append(given[1]) or word2vec_vectors(*given),
    )
    result = pestscout.evaluate(tmp_path / "guide", encoder=clip, semantics="word2vec", corpus=corpus, unseen_only=True)
    assert (len(result.folds), sources) == (3, [corpus])


def test_open_clip_names_its_extra(clip, monkeypatch):
    monkeypatch.setitem(sys.modules, "open_clip", None)
    with pytest.raises(pestscout.ModelError, match=r"pestscout\[open-clip\]"):
        resolve_encoder(clip).build_backbone()


@pytest.mark.parametrize("text", ["A moth. HW tailed, with white bands.", "A moth with tailed wings that bear bands."])
def test_marks_after_tailed_are_the_wings(text):
    assert pestscout.read_description(text).traits["wings pattern cross bands"] > 0.3
