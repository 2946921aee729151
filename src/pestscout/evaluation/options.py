"""What `evaluate` can be asked, checked before any work is done."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypedDict, get_args

from pestscout.defaults import DEFAULT_DETECTOR, DEFAULT_ENCODER, DEFAULT_METHOD, Preset, Protocol
from pestscout.detectors import DetectorChoice
from pestscout.encoders.encoder import Encoder, resolve_encoder
from pestscout.errors import PestscoutError, look_up
from pestscout.evaluation.runs import Run
from pestscout.formats.locations import Location, Locations, as_paths
from pestscout.settings import Settings, Whole, under
from pestscout.training.choices import choose
from pestscout.training.describing import places_names
from pestscout.training.embedding import BadPhotoHandler, warn_of_bad_photo
from pestscout.training.tuning import TuningSettings

Sweeps = Mapping[str, Sequence[object]]


class Options(TypedDict, total=False):
    """The keywords of `evaluate` and `compare`."""

    encoder: Location | None
    """A timm, transformers or open_clip image model, by name or as a folder. With a model, a copy of its own."""
    detector: str
    """The finder that the guide's boxes train."""
    semantics: str
    """What describes a species without photos: `traits`, `text`, `word2vec`, or a benchmark's own."""
    corpus: Location | None
    """For `word2vec`: a text file, a folder of them, or ready vectors."""
    shots: int
    """Photos of each unseen species that training may use."""
    with_guides: Locations
    """Guides whose species are knowledge, never candidates."""
    preset: Preset
    settings: Mapping[str, object]
    """Changes to the preset, by the names that `--set` takes."""
    protocol: Protocol | None
    unseen: int | None
    """How many species each fold of the protocol `every` holds out."""
    folds: int | None
    """Run only the first so many."""
    seeds: int
    unseen_only: bool
    """Score T1 and AUC, and not U, S and H."""
    photos: Location | None
    """The folder of a benchmark's photos, to be encoded in place of its features."""
    sentences: Location | None
    """For `cvl` on a benchmark: a folder with a text file for each photo."""
    features: str | None
    """Which features file of an xlsa17 folder."""
    fine_tune: bool
    plots: Location | None
    """A folder for a published detector's curves."""
    on_bad_photo: BadPhotoHandler
    """Called for each photo that cannot be read, which is left out."""


@dataclass(frozen=True, kw_only=True)
class _Shots(Settings):
    shots: Whole = 0


@dataclass(frozen=True, kw_only=True)
class Request:
    """`Options` with their defaults."""

    methods: Sequence[str] = (DEFAULT_METHOD,)
    sweeps: Sweeps = field(default_factory=dict)
    encoder: Location | None = None
    detector: str = DEFAULT_DETECTOR
    semantics: str = "traits"
    corpus: Location | None = None
    shots: int = 0
    with_guides: Locations = ()
    preset: Preset = "default"
    settings: Mapping[str, object] = field(default_factory=dict)
    protocol: Protocol | None = None
    unseen: int | None = None
    folds: int | None = None
    seeds: int = 1
    unseen_only: bool = False
    photos: Location | None = None
    sentences: Location | None = None
    features: str | None = None
    fine_tune: bool = False
    plots: Location | None = None
    on_bad_photo: BadPhotoHandler = warn_of_bad_photo

    def __post_init__(self) -> None:
        if self.shots < 0:
            raise PestscoutError("--shots cannot be negative")
        if self.seeds < 1 or (self.folds is not None and self.folds < 1):
            raise PestscoutError("--seeds and --folds must be 1 or more")
        if self.protocol:
            look_up("protocol", self.protocol, dict.fromkeys(get_args(Protocol)))
        if self.unseen is not None and self.protocol not in (None, "every"):
            raise PestscoutError("--unseen belongs to --protocol every")
        if under("tuning", self.settings) and not self.fine_tune:
            raise PestscoutError("the settings of tuning need --fine-tune")
        self.tuning()  # Refuses a wrong setting now.

    @property
    def given(self) -> list[str]:
        """The options for training that differ from their defaults."""
        usual = Request()
        compared = [each.name for each in fields(self) if each.name not in ("encoder", "on_bad_photo")]
        return [name for name in compared if (getattr(self, name) or None) != (getattr(usual, name) or None)]

    @property
    def sentence_tree(self) -> Path | None:
        return Path(self.sentences) if self.sentences else None

    @cached_property
    def plain_encoder(self) -> Encoder:
        """Before any tuning."""
        return resolve_encoder(self.encoder or DEFAULT_ENCODER)

    def places_names(self, run: Run) -> bool:
        """As `train` would, unless other semantics are to be measured alone."""
        return bool(self.semantics == "traits" and self.encoder and places_names(self.plain_encoder, run.choice.name))

    def tuning(self) -> TuningSettings | None:
        return TuningSettings().changed(under("tuning", self.settings)) if self.fine_tune else None

    def plan(self, *, has_photos: bool) -> tuple[list[Run], DetectorChoice]:
        changes = {name: value for name, value in self.settings.items() if not name.startswith("tuning.")}
        if not has_photos:  # There is no feature map, so the gate reads the vectors.
            changes["gate.feature_map"] = False
        choices, detector = choose(self.methods, self.detector, self.preset, changes)
        runs = [Run(choice, self.shots, self.seeds) for choice in choices]
        swept = [each for name, values in self.sweeps.items() for each in _sweep(runs, name, values)]
        runs = swept + [run for run in runs if all(run.choice.name != each.choice.name for each in swept)]
        if not has_photos and any(run.choice.settings.gate.reads_maps for run in runs):
            raise PestscoutError("gate.feature_map needs photos: give them with --photos")
        return runs, detector

    def settings_of(self, run: Run) -> dict[str, Any]:
        """By the names that `--set` takes."""
        tuned = tuning.flat() if (tuning := self.tuning()) else {}
        return run.choice.settings.flat() | {f"tuning.{name}": value for name, value in tuned.items()}

    def record(self, root: Path, run: Run) -> dict[str, Any]:
        """The fields of its `Evaluation` that are needed to run it again."""
        return {
            "data": str(root),
            "photos": str(self.photos) if self.photos else None,
            "sentences": str(self.sentences) if self.sentences and run.choice.reads_sentences else None,
            "semantics": self.semantics,
            "corpus": str(self.corpus) if self.corpus else None,
            "with_guides": tuple(map(str, as_paths(self.with_guides))),
            "shots": run.shots,
            "preset": self.preset,
            "settings": self.settings_of(run),
            "seeds": tuple(choice.settings.seed for choice in run.seeded()),
            "swept": run.swept,
            "version": version("pestscout"),
        }


def _sweep(runs: Sequence[Run], name: str, values: Sequence[object]) -> list[Run]:
    """Of the methods that have this setting."""
    look_up("setting to sweep", name, {"shots": 0} | {k: 0 for run in runs for k in run.choice.settings.flat()})
    if not len(values):
        raise PestscoutError(f"the sweep of {name} has no values")
    swept = []
    for run in runs:
        for value in values:
            if name == "shots":
                shots = _Shots().changed({name: value}).shots
                swept.append(replace(run, shots=shots, swept={name: shots}))
            elif name in run.choice.settings.flat():
                settings = run.choice.settings.changed({name: value})
                choice = replace(run.choice, settings=settings)
                swept.append(replace(run, choice=choice, swept={name: settings.flat()[name]}))
    return swept
