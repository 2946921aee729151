"""The commands and their options. Each docstring is that command's help."""

import json
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import pestscout
from pestscout.cli import tables
from pestscout.cli.terminal import say
from pestscout.defaults import DEFAULT_DETECTOR, DEFAULT_ENCODER, DEFAULT_METHOD
from pestscout.errors import PestscoutError, PhotoError

app = App(
    name="pestscout",
    help="Find, count and name crop pests in field photos, including species with no photos.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

ModelOption = Annotated[str | None, Parameter(alias="-m")]
ModelOutput = Annotated[Path, Parameter(alias="-o")]
Several = Annotated[list[str] | None, Parameter(consume_multiple=(1, 1_000_000), json_list=False)]
JsonFlag = Annotated[bool, Parameter(name="--json")]
SOME_PHOTOS_FAILED = 1


class _BadPhotos:
    status = 0

    def __call__(self, path: Path, error: PhotoError) -> None:
        from pestscout.training.embedding import warn_of_bad_photo

        self.status = SOME_PHOTOS_FAILED
        warn_of_bad_photo(path, error)


@app.command(sort_key=1)
def identify(
    *photos: str,
    model: ModelOption = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    whole: bool = False,
    draw: Path | None = None,
    only: Several = None,
    crop: str | None = None,
    encoder: str | None = None,
) -> int:
    """Find, name and count the pests in photos.

    Args:
        photos: Photos, or folders of them.
        model: A model file; the built-in model by default.
        output: Write a row a specimen to this .csv, .xlsx or .jsonl file.
        whole: Skip finding, and take each photo as one specimen.
        draw: Write labelled copies of the photos to this folder.
        only: Answer with these species only.
        crop: Leave out species whose listed hosts do not include this plant.
        encoder: A folder that holds the model's encoder, if it cannot be downloaded.
    """
    from pestscout.formats.results_file import check_results_path

    if not photos:
        raise PestscoutError("give at least one photo or folder" + (", before --only" if only else ""))
    if output:
        check_results_path(output)
    loaded = pestscout.load(model, encoder=encoder)
    stream = loaded.stream(photos, whole=whole, only=only, crop=crop, draw=draw)
    if not (whole or loaded.finder):
        say("This model has no finder, so each photo is taken as one specimen.")
    tally = tables.Tally()
    if output:
        pestscout.write_results(output, chain.from_iterable(map(tally.add, stream)))
    else:
        for findings in stream:
            tally.add(findings)
    tally.show(with_rows=output is None)
    return SOME_PHOTOS_FAILED if tally.statuses["error"] else 0


@app.command(sort_key=2)
def train(
    *guides: Path,
    output: ModelOutput,
    method: str = DEFAULT_METHOD,
    encoder: str = DEFAULT_ENCODER,
    detector: str = DEFAULT_DETECTOR,
    from_scratch: bool = False,
) -> int:
    """Make a model from guides: photos, boxes, a species table, or a mix.

    Args:
        guides: Guide folders or species tables.
        output: The model file to write.
        method: How species are scored.
        encoder: A timm or transformers image model, by name or as a folder.
        detector: The finder that the guides' boxes train.
        from_scratch: Borrow neither the built-in model's finder nor its knowledge of traits.
    """
    _check_model_output(output)
    bad_photos = _BadPhotos()
    model = pestscout.train(
        guides, method=method, encoder=encoder, detector=detector, from_scratch=from_scratch, on_bad_photo=bad_photos
    )
    _save(model, output)
    return bad_photos.status


@app.command(sort_key=3)
def add(
    name: str,
    /,
    *,
    output: ModelOutput,
    model: ModelOption = None,
    photos: Several = None,
    traits: Several = None,
    describe: str = "",
    encoder: str | None = None,
) -> int:
    """Put one more species into a model, from photos, traits or both.

    Args:
        name: The species. If the model knows it, the photos and traits are added to it.
        output: The model file to write.
        model: The model to start from; the built-in model by default.
        photos: Photos, or folders of them, with one specimen each.
        traits: Such as "wings colour green" "wings shape tailed=80%", or a species table.
        describe: A description to keep with the species.
        encoder: A folder that holds the model's encoder, if it cannot be downloaded.
    """
    _check_model_output(output)
    bad_photos = _BadPhotos()
    grown = pestscout.add(
        name,
        pestscout.load(model, encoder=encoder),
        photos=photos or (),
        traits=traits or (),
        describe=describe,
        on_bad_photo=bad_photos,
    )
    _save(grown, output)
    return bad_photos.status


@app.command(sort_key=4)
def species(*, model: ModelOption = None, as_json: JsonFlag = False) -> None:
    """List the species that a model can answer with.

    Args:
        model: A model file; the built-in model by default.
        as_json: Print a JSON list, with traits and descriptions.
    """
    known = pestscout.load(model).species
    if as_json:
        rows = [asdict(each.species) | {"basis": each.basis, "photos": each.photos} for each in known]
        print(json.dumps([{"species": row.pop("name"), **row} for row in rows]))
    else:
        tables.show_species(known)


@app.command(sort_key=5)
def evaluate(
    data: Path,
    /,
    *,
    model: ModelOption = None,
    method: str = DEFAULT_METHOD,
    encoder: str | None = None,
    detector: str = DEFAULT_DETECTOR,
    semantics: str = "traits",
    shots: int = 0,
    with_guides: Annotated[Several, Parameter(name="--with")] = None,
    as_json: JsonFlag = False,
) -> int:
    """Score a method on a guide's folds or splits, or a finished model on its test split.

    Args:
        data: The guide.
        model: Score this model file, or "builtin", and train nothing.
        method: How species are scored.
        encoder: A timm or transformers image model, by name or as a folder. With -m, a copy of the model's own.
        detector: The finder that the guide's boxes train.
        semantics: What describes a species without photos.
        shots: Photos of each unseen species that training may use.
        with_guides: Guides whose species are knowledge, never candidates.
        as_json: Print one JSON object.
    """
    bad_photos = _BadPhotos()
    evaluation = pestscout.evaluate(
        data,
        model=model,
        method=method,
        encoder=encoder,
        detector=detector,
        semantics=semantics,
        shots=shots,
        with_guides=with_guides or (),
        on_bad_photo=bad_photos,
    )
    if as_json:
        print(json.dumps(evaluation.as_dict()))
    else:
        tables.show_evaluation(evaluation)
    return bad_photos.status


@app.command(sort_key=6)
def demo(*, keep: Path | None = None) -> None:
    """Draw moths from traits, train on some species, and name one that was never seen.

    Args:
        keep: Keep the drawings, the guide and the model in this new folder.
    """
    tables.show_demo(pestscout.run_demo(keep))


def _check_model_output(path: Path) -> None:
    """Before the work, not after it."""
    from pestscout.formats.model_file import check_model_path

    check_model_path(path)


def _save(model: "pestscout.Model", path: Path) -> None:
    model.save(path)
    from_traits = sum(known.basis == "traits" for known in model.species)
    tables.show(f"Wrote {path}: {len(model.species)} species, {from_traits} of them from traits alone.")
