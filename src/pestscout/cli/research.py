"""The researchers' commands. Each docstring is that command's help."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import pestscout
from pestscout.cli import tables
from pestscout.cli.evaluation_tables import show_ablations, show_evaluations
from pestscout.cli.parameters import BadPhotos, JsonFlag, ModelOption, SetOption, Several, assignments
from pestscout.defaults import DEFAULT_DETECTOR, DEFAULT_METHOD, Preset, Protocol
from pestscout.errors import PestscoutError, look_up

if TYPE_CHECKING:
    from pestscout.evaluation.options import Options


def evaluate(
    data: Path,
    /,
    *,
    model: ModelOption = None,
    method: Annotated[list[str] | None, Parameter(json_list=False)] = None,
    encoder: str | None = None,
    detector: str = DEFAULT_DETECTOR,
    semantics: str = "traits",
    corpus: Path | None = None,
    shots: int = 0,
    with_guides: Annotated[Several, Parameter(name="--with")] = None,
    preset: Preset = "default",
    settings: SetOption = None,
    sweep: Several = None,
    protocol: Protocol | None = None,
    unseen: int | None = None,
    folds: int | None = None,
    seeds: int = 1,
    unseen_only: bool = False,
    photos: Path | None = None,
    sentences: Path | None = None,
    features: str | None = None,
    fine_tune: bool = False,
    ablations: bool = False,
    report: Path | None = None,
    plots: Path | None = None,
    as_json: JsonFlag = False,
) -> int:
    """Score methods on folds or splits, or a finished model on a test split.

    Args:
        data: A guide, an xlsa17 folder, or a relative-attributes data.mat or orderings.csv.
        model: Score this model file, or "builtin", and train nothing.
        method: How species are scored. Several, parted by commas, are run side by side.
        encoder: A timm, transformers or open_clip model, by name or as a folder. With -m, a copy of the model's own.
        detector: The finder that the guide's boxes train.
        semantics: What describes a species without photos: traits, text, word2vec, or an xlsa17 splits file's prefix.
        corpus: For word2vec: a text file, a folder of them, or ready vectors. By default, the descriptions.
        shots: Photos of each unseen species that training may use.
        with_guides: Guides whose species are knowledge, never candidates.
        preset: "paper" gives the methods and the detector their papers' settings.
        settings: Changes to the preset, such as contrast=no or gate.thresholds=2; `pestscout methods` lists them.
        sweep: Run once for each value, such as batch=64,128,256 or shots=0,1,3,5.
        protocol: How species are held out. By default, the data's own way.
        unseen: Hold out every choice of this many species.
        folds: Run only the first so many folds.
        seeds: Run each fold with this many seeds.
        unseen_only: Score T1 and AUC, and not U, S and H, which take most of the time.
        photos: Encode a benchmark's photos from this folder, in place of its features.
        sentences: For cvl on a benchmark: a folder with a text file for each photo, as Reed's text_c10.
        features: Which features file of an xlsa17 folder.
        fine_tune: First tune the encoder's last layers on each fold's seen species.
        ablations: Print the CVL paper's tables on CUB. It needs --photos and --sentences.
        report: Write the figures, with plots, to this HTML file.
        plots: Draw a published detector's loss and validation mAP in this folder.
        as_json: Print one JSON object; several runs are a list under "runs".
    """
    if report:
        from pestscout.evaluation.report import check_report_path

        check_report_path(report)
    bad_photos = BadPhotos()
    names = [name for each in method or [DEFAULT_METHOD] for name in _items(each)]
    sweeps = {name: _items(values) for name, values in assignments("--sweep", sweep).items()}
    options: Options = {
        "encoder": encoder,
        "detector": detector,
        "semantics": semantics,
        "corpus": corpus,
        "shots": shots,
        "with_guides": with_guides or (),
        "preset": preset,
        "settings": assignments("--set", settings),
        "protocol": protocol,
        "unseen": unseen,
        "folds": folds,
        "seeds": seeds,
        "unseen_only": unseen_only,
        "photos": photos,
        "sentences": sentences,
        "features": features,
        "fine_tune": fine_tune,
        "plots": plots,
        "on_bad_photo": bad_photos,
    }
    if ablations:
        from pestscout.evaluation.ablations import ablate_cvl

        if model or sweeps or report or (method and names != ["cvl"]):
            raise PestscoutError("--ablations is for --method cvl alone, without -m, --sweep and --report")
        result = ablate_cvl(data, **options)
        if as_json:
            print(json.dumps(result.as_dict()))
        else:
            show_ablations(result)
        return bad_photos.status
    if len(names) == 1 and not sweeps:
        runs = [pestscout.evaluate(data, model=model, method=names[0], **options)]
    elif model is None:
        runs = pestscout.compare(data, names, sweeps, **options)
    else:
        raise PestscoutError("a finished model is scored as it is: leave out --method and --sweep")
    if as_json:
        records = [run.as_dict() for run in runs]
        print(json.dumps({"runs": records} if len(names) > 1 or sweeps else records[0]))
    else:
        show_evaluations(runs)
    if report:
        pestscout.write_report(report, runs)
    return bad_photos.status


def methods(name: str | None = None, /) -> None:
    """List the methods and detectors, or show one's settings.

    Args:
        name: A method or a detector.
    """
    from pestscout.detectors import DETECTORS
    from pestscout.methods import METHODS

    if name is None:
        tables.show(f"--method: {', '.join(METHODS)}\n--detector: {', '.join(DETECTORS)}")
        return
    presets = look_up(
        "method or detector", name, {key: table[key].presets for table in (METHODS, DETECTORS) for key in table}
    )
    prefix, columns = "detector." * (name in DETECTORS), [settings.flat() for settings in presets.values()]
    tables.show_table(["--set", *presets], [[prefix + key, *(each[key] for each in columns)] for key in columns[0]])


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.replace("，", ",").split(",") if item.strip()]
