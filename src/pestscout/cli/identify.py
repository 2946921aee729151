"""The `identify` command. Its docstring is its help."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

from cyclopts import Parameter

import pestscout
from pestscout.cli.parameters import SOME_PHOTOS_FAILED, ModelOption, Several, distrusting
from pestscout.cli.tally import Tally
from pestscout.errors import PestscoutError


def identify(
    *photos: str,
    model: ModelOption = None,
    output: Annotated[str | None, Parameter(alias="-o")] = None,
    whole: bool = False,
    draw: str | None = None,
    annotations: str | None = None,
    annotation_format: Annotated[str, Parameter(name="--format")] = "voc",
    only: Several = None,
    crop: str | None = None,
    encoder: str | None = None,
    ray: str | None = None,
) -> int:
    """Find, name and count the pests in photos.

    Args:
        photos: Photos, or folders of them, also as URIs such as s3://bucket/folder.
        model: A model file; the built-in model by default.
        output: Write a row a specimen to this .csv, .xlsx, .jsonl or .parquet file. A run that was stopped goes on.
        whole: Skip finding, and take each photo as one specimen.
        draw: Write labelled copies of the photos to this folder.
        annotations: Write the boxes to this folder, to be corrected in LabelImg and trained on.
        annotation_format: Of the annotations: voc, yolo, yolo-polygons or coco.
        only: Answer with these species only.
        crop: Leave out species whose listed hosts do not include this plant.
        encoder: A folder that holds the model's encoder, if it cannot be downloaded.
        ray: Run on a Ray cluster: the head's HOST:PORT, auto, or local to start one here.
    """
    if not photos:
        raise PestscoutError("give at least one photo or folder" + (", before --only" if only else ""))
    if annotations is None and annotation_format != "voc":
        raise PestscoutError("--format is that of --annotations; the results' format follows the name given to -o")
    with distrusting(model):
        tally = Tally()
        # Ray prints news, such as that of a lost worker, where only the answer belongs.
        with redirect_stdout(sys.stderr if ray else sys.stdout):
            statuses = pestscout.identify_batch(
                photos,
                output,
                model=pestscout.load(model, encoder=encoder),
                whole=whole,
                only=only,
                crop=crop,
                draw=draw,
                annotations=annotations,
                annotation_format=annotation_format,
                ray=ray,
                on_photo=tally.add,
            )
        tally.show(with_rows=output is None)
    return SOME_PHOTOS_FAILED if statuses["error"] else 0
