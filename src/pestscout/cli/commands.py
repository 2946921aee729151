"""The commands and their options. Each docstring is that command's help."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import pestscout
from pestscout.cli import tables
from pestscout.cli.identify import identify
from pestscout.cli.parameters import (
    BadPhotos,
    JsonFlag,
    ModelOption,
    ModelOutput,
    SetOption,
    Several,
    assignments,
    distrusting,
)
from pestscout.cli.research import evaluate, methods
from pestscout.cli.surveys import report, serve
from pestscout.defaults import DEFAULT_DETECTOR, DEFAULT_ENCODER, DEFAULT_METHOD, Preset
from pestscout.errors import PestscoutError

app = App(
    name="pestscout",
    help="Find, count and name crop pests in field photos, including species with no photos.",
    help_format="plaintext",  # Reading Markdown would take a fifth of the time of --help.
    default_parameter=Parameter(negative=()),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


app.command(identify, sort_key=1)


@app.command(sort_key=2)
def train(
    *guides: Path,
    output: ModelOutput,
    method: str = DEFAULT_METHOD,
    encoder: str = DEFAULT_ENCODER,
    detector: str = DEFAULT_DETECTOR,
    from_scratch: bool = False,
    preset: Preset = "default",
    settings: SetOption = None,
    plots: Path | None = None,
) -> int:
    """Make a model from guides: photos, boxes, a species table, or a mix.

    Args:
        guides: Guide folders or species tables.
        output: The model file to write.
        method: How species are scored; `pestscout methods` lists the choices.
        encoder: A timm, transformers or open_clip image model, by name or as a folder.
        detector: The finder that the guides' boxes train.
        from_scratch: Borrow neither the built-in model's finder nor its knowledge of traits.
        preset: "paper" gives the method and the detector their papers' settings.
        settings: Changes to the preset, such as steps=900 or detector.backbone=resnet18.
        plots: Draw a published detector's loss and validation mAP in this folder.
    """
    _check_model_output(output)
    bad_photos = BadPhotos()
    model = pestscout.train(
        guides,
        method=method,
        encoder=encoder,
        detector=detector,
        from_scratch=from_scratch,
        preset=preset,
        settings=assignments("--set", settings),
        plots=plots,
        on_bad_photo=bad_photos,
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
    """Put one more species into a model, from photos, traits, a description or any mix.

    Args:
        name: The species. If the model knows it, the photos and traits are added to it.
        output: The model file to write.
        model: The model to start from; the built-in model by default.
        photos: Photos, or folders of them, with one specimen each.
        traits: Such as "wings colour green" "wings shape tailed=80%", or a species table.
        describe: Its looks, in English or Chinese prose. Typed traits win over those read from it.
        encoder: A folder that holds the model's encoder, if it cannot be downloaded.
    """
    _check_model_output(output)
    bad_photos = BadPhotos()
    with distrusting(model):
        grown = pestscout.add(
            name,
            pestscout.load(model, encoder=encoder),
            photos=photos or (),
            traits=traits or (),
            describe=describe,
            on_bad_photo=bad_photos,
        )
        _save(grown, output)
    is_read = describe and grown.namer.method_name != "cvl"
    if is_read and any(each.species.from_text and each.species.description == describe for each in grown.species):
        tables.show_reading(pestscout.read_description(describe))
        tables.show('Read from the description. To correct a group, type it: --traits "wings colour brown=0.8".')
    return bad_photos.status


@app.command(sort_key=4)
def species(
    *,
    model: ModelOption = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    blank: bool = False,
    chinese: bool = False,
    as_json: JsonFlag = False,
) -> None:
    """List the species that a model can answer with, or write them as a species table to start a guide from.

    Args:
        model: A model file; the built-in model by default.
        output: Write a species table to this new .csv or .xlsx file.
        blank: Write only the table's headers.
        chinese: Write the headers in Chinese.
        as_json: Print a JSON list, with traits and descriptions.
    """
    if (blank or chinese) and not output:
        raise PestscoutError("--blank and --chinese are for a table: name its file, as in -o species.xlsx")
    with distrusting(model):
        known = [] if blank else pestscout.load(model).species
        if output:
            pestscout.write_species(output, known, chinese=chinese)
        if as_json:
            print(json.dumps(list(map(_record, known))))
        elif output:
            tables.show(f"Wrote {output}: {'a blank table' if blank else f'{len(known)} species'}.")
        else:
            tables.show_species(known)


@app.command(sort_key=4)
def describe(text: str, /, *, as_json: JsonFlag = False) -> None:
    """Show the traits that are read from a description, and the words behind each.

    Args:
        text: An insect's looks, in English or Chinese prose.
        as_json: Print one JSON object.
    """
    from pestscout.semantics.text_traits import NOTHING_VISUAL

    if not (reading := pestscout.read_description(text)).traits:
        raise PestscoutError(f"the description {NOTHING_VISUAL}")
    if as_json:
        print(json.dumps({"traits": reading.traits, "stages": reading.stages, "evidence": reading.evidence}))
    else:
        tables.show_reading(reading)


app.command(serve, sort_key=4)
app.command(report, sort_key=4)
app.command(evaluate, sort_key=5)
app.command(methods, sort_key=6)


@app.command(sort_key=7)
def demo(*, keep: Path | None = None) -> None:
    """Draw moths from traits, train on some species, and name one that was never seen.

    Args:
        keep: Keep the drawings, the guide and the model in this new folder.
    """
    tables.show_demo(pestscout.run_demo(keep))


def _record(known: "pestscout.KnownSpecies") -> dict[str, object]:
    cells = asdict(known.species)
    del cells["name_vector"]
    return {"species": cells.pop("name"), **cells, "basis": known.basis, "photos": known.photos}


def _check_model_output(path: Path) -> None:
    """Before the work, not after it."""
    from pestscout.formats.model_file import check_model_path

    check_model_path(path)


def _save(model: "pestscout.Model", path: Path) -> None:
    model.save(path)
    bases = Counter(known.basis for known in model.species)
    from_text = f" and {bases['text']} from text alone" * bool(bases["text"])
    tables.show(f"Wrote {path}: {bases.total()} species, {bases['traits']} of them from traits alone{from_text}.")
