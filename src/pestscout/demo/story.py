"""The demo: draw moths from traits, train on most species, and name one that training never saw."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from pestscout.demo.drawn_guide import DRAWN_SPECIES, write_guide
from pestscout.errors import PestscoutError
from pestscout.formats.locations import Location
from pestscout.guide import Species
from pestscout.results import Finding
from pestscout.training.models import train

_PHOTOS_EACH = 10
_NEW_PHOTOS = 8


@dataclass(frozen=True)
class Demo:
    photographed: tuple[Species, ...]
    newcomer: Species
    """Known to the model from its traits alone."""
    findings: list[Finding]
    """For new drawings of the newcomer."""


def run_demo(folder: Location | None = None) -> Demo:
    """With `folder`, which must be new or empty, the drawings, the guide and the model are kept there."""
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(folder or scratch)
        if home.exists() and any(home.iterdir()):
            raise PestscoutError(f"{home} is not empty; name a new folder for the demo")
        newcomer, *photographed = DRAWN_SPECIES
        write_guide(home / "guide", DRAWN_SPECIES, _PHOTOS_EACH, without_photos=[newcomer.name])
        write_guide(home / "new", [newcomer], _NEW_PHOTOS, seed=1)
        model = train(home / "guide", from_scratch=True)
        model.save(home / "moths.pestscout")
        findings = model.identify(home / "new")
    if folder is None:  # The drawings are gone, so their paths would only be clutter.
        findings = [replace(finding, photo=Path(finding.photo).name) for finding in findings]
    return Demo(tuple(photographed), newcomer, findings)
