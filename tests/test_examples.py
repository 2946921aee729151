import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pestscout.examples import Examples
from pestscout.guide import Species
from pestscout.semantics.traits import learnable_traits, trait_table
from pestscout.training.merging import borrow, merge


def examples_of(species, labels, photos=None):
    rows = np.arange(len(labels))
    photos = rows if photos is None else np.array(photos, dtype=int)
    return Examples(
        tuple(species),
        len(species),
        np.random.default_rng(len(species[0].name)).normal(size=(len(rows), 8)),
        np.array(labels, dtype=int),
        photos,
    )


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1), st.integers(1, 5))
def test_counting_ranking_and_thinning_photos(rows, most):
    examples = examples_of([Species(name) for name in "abcd"], *zip(*rows, strict=True))
    photos_of = [sorted({photo for each, photo in rows if each == label}) for label in range(4)]
    assert examples.photo_counts.tolist() == list(map(len, photos_of))
    assert examples.photo_ranks.tolist() == [photos_of[label].index(photo) for label, photo in rows]
    thinned = examples.at_most(most)
    assert thinned.photo_counts.tolist() == [min(len(photos), most) for photos in photos_of]
    assert np.bincount(thinned.labels).max() <= most


def test_a_missing_trait_is_absent_beside_its_group_and_otherwise_not_stated():
    table = trait_table(
        [Species("a", traits={"wings colour red": 1})], ["wings colour red", "wings colour blue", "x y z"]
    )
    np.testing.assert_array_equal(table, [[1, 0, np.nan]])


def test_only_traits_that_photographed_species_differ_on_are_learnable():
    species = [
        Species("a", traits={"wings colour red": 1, "legs size long": 1}),
        Species("b", traits={"wings colour blue": 1, "legs size long": 1}),
        Species("c", traits={"wings colour gold": 1, "legs size long": 0}),
    ]
    assert learnable_traits(examples_of(species, [0, 1])) == ("wings colour blue", "wings colour red")


def test_guides_merge_a_species_by_any_of_its_names():
    first = examples_of([Species("luna moth", "Actias luna", traits={"wings colour green": 1}), Species("x")], [0, 1])
    second = examples_of(
        [Species("y"), Species("月蛾", "Actias luna (Linnaeus, 1758)", traits={"wings shape tailed": 1})], [1, 1, 0]
    )
    merged = merge([first, second])
    assert [kind.name for kind in merged.species] == ["luna moth", "x", "y"]
    assert merged.species[0].traits == {"wings colour green": 1, "wings shape tailed": 1}
    assert merged.species[0].aliases == ("月蛾",)
    assert merged.photo_counts.tolist() == [3, 1, 1]


def test_stages_and_members_of_one_genus_stay_apart():
    first = [Species("grub", "Aa bb", stage="larva"), Species("one aphid", "Aphis sp.")]
    second = [Species("beetle", "Aa bb", stage="adult"), Species("another aphid", "Aphis sp.")]
    assert len(merge([examples_of(first, [0]), examples_of(second, [0])]).species) == 4


def test_borrowing():
    green = {"wings colour green": 1}
    knowledge = examples_of([Species(name, traits=green) for name in "abcd"], [0, 0, 1, 1, 2, 2, 3, 3])
    own = examples_of([Species("A"), Species("b"), knowledge.species[2]], [1])
    joined = borrow(own, knowledge)
    assert joined.candidates == 3
    # The bare name takes its twin's photos, the photographed one drops its twin, and the described one keeps to traits.
    assert [kind.name for kind in joined.species] == ["A", "b", "c", "c", "d"]
    assert joined.photo_counts.tolist() == [2, 1, 0, 2, 2]
    assert joined.species[0].traits == green
