"""What an officer's results carry beside a name: crop, role, stage, taxon and short list."""

from dataclasses import replace

import numpy as np
import pytest

import pestscout
from pestscout.cli.tally import Tally
from pestscout.guide import Species
from pestscout.naming import Namer
from pestscout.narrowing import allowed_species, known_crops
from pestscout.semantics.kind_reader import KindReader

HOSTS = {"borer": ("Corn",), "armyworm": ("cereals",), "looper": ("甘蓝",), "ladybird": ("any",), "unstated": ()}


@pytest.mark.parametrize(
    ("crop", "expected"),
    [("maize", "borer armyworm"), ("玉米", "borer armyworm"), ("rice", "armyworm"), ("brassicas", "looper")],
)
def test_crop_knows_other_names_and_groups(crop, expected):
    allowed = allowed_species([Species(name, hosts=hosts) for name, hosts in HOSTS.items()], None, crop)
    assert np.array(list(HOSTS))[allowed].tolist() == [*expected.split(), "ladybird", "unstated"]


def test_every_built_in_species_has_its_facts_and_known_hosts():
    species = [known.species for known in pestscout.load().species]
    assert all(kind.role and kind.chinese_name and kind.hosts for kind in species)
    assert {host for kind in species for host in kind.hosts} <= {"any", *(row["crop"] for row in known_crops())}
    roles = {kind.name: kind.role for kind in species}
    assert (roles["fall armyworm"], roles["hoverflies"], roles["luna moth"]) == ("pest", "natural enemy", "other")


def test_counts_keep_pests_apart(capsys):
    rows = [("bee", "natural enemy")] * 3 + [("aphid", "pest")]
    findings = [pestscout.Finding("a.jpg", "named", name, name, role=role) for name, role in rows]
    assert pestscout.count_species(findings, "pest") == {"aphid": 1}
    tally = Tally()
    tally.add(findings)
    tally.show(with_rows=False)
    output = capsys.readouterr().out
    assert output.index("aphid") < output.index("bee")
    assert "pest 1, natural enemy 3, other 0" in output


def test_stage_and_family_of_a_species_that_was_never_seen(invent):
    examples = invent([10] * 61)
    first, second = np.array([list(kind.traits.values())[:2] for kind in examples.species], int).T
    families = np.array(["Noctuidae", "Pieridae"])[first]
    species = tuple(replace(kind, family=str(family)) for kind, family in zip(examples.species, families, strict=True))
    examples = replace(examples, species=species, stated_stages=1 + second[examples.labels])
    reader = KindReader.fit(examples.only(range(50)))
    new = examples.rows(examples.labels >= 50)
    stages, told, orders = np.array([reader.read(row) for row in new.embeddings]).T
    assert np.mean(stages == np.array(["adult", "larva"])[second[new.labels]]) > 0.7
    assert np.mean(told == families[new.labels]) > 0.5
    assert np.mean((told == families[new.labels]) | (told.astype(str) == "None")) > 0.9
    assert not any(orders)


def test_one_order_alone_is_never_told(invent):
    examples = invent([10] * 6)
    moths = replace(examples, species=tuple(replace(kind, order="Lepidoptera") for kind in examples.species))
    assert KindReader.fit(moths).read(examples.embeddings[0]) == [None] * 3


def test_the_short_list_holds_the_right_species_nine_times_in_ten(invent):
    namer, probes = Namer.fit(invent([20] * 40, noise=6), "prototypes"), invent([20] * 40, seed=1, noise=6)
    verdicts = namer.judge(probes.embeddings)
    lists = [namer.calibration.shortlist(*each) for each in zip(verdicts.guesses, verdicts.chances, strict=True)]
    assert np.mean(verdicts.guesses == probes.labels) < 0.8
    assert 0.87 < np.mean([label in each for label, each in zip(probes.labels, lists, strict=True)]) < 0.96


def test_low_odds_hold_a_species_back_unless_it_is_asked_for(model, drawn):
    unseen, *others = model.namer.species
    unlikely = replace(model, namer=replace(model.namer, species=(replace(unseen, odds=1e-9), *others)))
    photos, names = drawn / "new" / "photos" / unseen.name, [kind.name for kind in model.namer.species]
    assert unseen.name not in {row.best_guess for row in unlikely.identify(photos)}
    assert unlikely.identify(photos, only=names) == model.identify(photos)


def test_given_boxes_are_named_and_look_alikes_share_a_trait(model, drawn):
    known = model.species[5].species
    photo = drawn / "new" / "photos" / known.name / "000.jpg"
    whole, corner = model.examine(photo, boxes=[(0, 0, 224, 224), (0, 0, 20, 20)])
    assert whole.finding == model.identify(photo)[0]
    assert (corner.finding.xmax, corner.finding.status) == (20, "unknown")
    nearest = next(each.species for each in model.species if each.species.name == model.look_alikes(known.name)[0][0])
    assert {trait for trait, strength in known.traits.items() if strength and nearest.traits.get(trait)}
