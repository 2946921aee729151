"""Score the finder on pests that it never saw: python scripts/hold_out_finder.py ../shared/data PEST_FREE_FOLDER

It is trained as the built-in one is, but without ten species of `crop-pests`, and scored on their test photos.
"""

import sys
from pathlib import Path

from build_builtin import train_on_close_ups

from pestscout.cli.terminal import reporting
from pestscout.defaults import DEFAULT_ENCODER
from pestscout.detectors.matching import average_precision
from pestscout.encoders.encoder import resolve_encoder
from pestscout.formats.guide_folder import read_guide
from pestscout.formats.photos import open_photo

IN_COLONIES = {"spotted alfalfa aphid", "black citrus aphid", "english grain aphid", "red spider mite"}
IN_COLONIES |= {"cottony cushion scale", "small brown planthopper"}
HELD_OUT = IN_COLONIES | {"beet webworm", "slug caterpillar moths", "bean blister beetle", "wheat sawfly"}


def main(data: Path, pest_free: Path) -> None:
    photos = read_guide(data / "crop-pests").photos
    known = [photo for photo in photos if photo.split != "test" and photo.specimens[0].species not in HELD_OUT]
    finder = train_on_close_ups(known, pest_free, resolve_encoder(DEFAULT_ENCODER))
    for title, species in (("all ten", HELD_OUT), ("the six in colonies", IN_COLONIES)):
        tested = [photo for photo in photos if photo.split == "test" and photo.specimens[0].species in species]
        truth = [photo.xyxy for photo in tested]
        ap, ap50 = average_precision([finder.propose(open_photo(photo.path)) for photo in tested], truth)
        print(f"{title}: {len(tested)} photos, {sum(map(len, truth))} specimens, AP {ap:.1f}, AP50 {ap50:.1f}")


if __name__ == "__main__":
    with reporting():
        main(*map(Path, sys.argv[1:3]))
